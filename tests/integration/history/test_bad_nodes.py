"""`recovery.avoidNodeAfter` with the real kube-scheduler, over Nodes that have no kubelet."""

import asyncio

import pytest

from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.trainjobs import replicated, runtime, train_job
from training_operator.history import bad_nodes
from training_operator.kube.resources import EVENTS, NODES
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.testing.waiting import eventually

POOL = "example.com/pool"


@pytest.fixture
async def nodes(control_plane, client, namespace, tmp_path):
    """Three Nodes, and a scheduler for the pods that ask for it by the namespace's name."""
    names = [f"{namespace}-{letter}" for letter in "abc"]
    room = {"pods": "10", "cpu": "8", "memory": "8Gi"}
    for name in names:
        metadata = {"name": name, "labels": {POOL: namespace, "kubernetes.io/hostname": name}}
        await client.create(NODES, {"metadata": metadata, "status": {"allocatable": room}})
        # Admission taints a new Node as not ready.
        await client.patch(NODES, "", name, {"spec": {"taints": None}})
    config = tmp_path / "scheduler.yaml"
    config.write_text(
        "apiVersion: kubescheduler.config.k8s.io/v1\n"
        "kind: KubeSchedulerConfiguration\n"
        f"clientConnection: {{kubeconfig: {control_plane.kubeconfig}}}\n"
        "leaderElection: {leaderElect: false}\n"
        f"profiles: [{{schedulerName: {namespace}}}]\n"
    )
    program = kubernetes_bin() / "kube-scheduler"
    scheduler = await asyncio.create_subprocess_exec(
        program, f"--config={config}", "--secure-port=0", env={}
    )
    yield names
    scheduler.kill()
    await scheduler.wait()
    for name in names:
        await client.delete(NODES, "", name)


def manifests(kind, namespace, favourite):
    """A job whose one pod goes to the favourite node whenever it may."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [favourite]}]}
    pool = {"matchExpressions": [{"key": POOL, "operator": "In", "values": [namespace]}]}
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pool]},
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "preference": term}],
    }
    pod = {"schedulerName": namespace, "affinity": {"nodeAffinity": affinity}}
    if kind == "PyTorchJob":
        return [pytorch("job", pod=pod, runPolicy={"recovery": {"avoidNodeAfter": 2}})]
    recovery = {"restartScope": "Job", "avoidNodeAfter": 2}
    return [runtime(replicated(pod=pod)), train_job("job", recovery=recovery)]


@pytest.mark.parametrize("kind", ["PyTorchJob", "TrainJob"])
async def test_a_job_leaves_a_bad_node_and_goes_back_only_if_it_must(
    operator, nodes, client, namespace, kubelet, kind, monkeypatch
):
    monkeypatch.setattr(bad_nodes, "GIVE_WAY_SECONDS", 1)
    space, (bad, *others), seen = Workspace(client, namespace), nodes, set()
    *_, job = await space.create(*manifests(kind, namespace, bad))

    async def next_pod():
        async def scheduled():
            (pod,) = await kubelet.pods(count=1)
            assert pod["metadata"]["uid"] not in seen and pod["spec"].get("nodeName"), pod["status"]
            return pod

        pod = await eventually(scheduled)
        seen.add(pod["metadata"]["uid"])
        return await kubelet.run(pod)

    for _ in range(2):
        pod = await next_pod()
        assert pod["spec"]["nodeName"] == bad
        await kubelet.fail(pod, 137)
    pod = await next_pod()
    assert pod["spec"]["nodeName"] in others

    for name in others:
        await client.patch(NODES, "", name, {"spec": {"unschedulable": True}})
    await kubelet.fail(pod, 137)
    assert (await next_pod())["spec"]["nodeName"] == bad

    async def told():
        events = await client.list(EVENTS, namespace)
        return [each["message"] for each in events if each["reason"] == "NodeAvoidanceRelaxed"]

    assert bad in (await eventually(told))[0]
    status = await space.status(job)
    assert {"name": bad, "failures": 2, "avoidance": "Preferred"} in status["failedNodes"]
    assert (status["restarts"], status.get("freeRestarts", 0)) == (3, 0)

"""MPIJob's three versions, and what its launcher may do, on a real API server."""

import asyncio
import base64
import contextlib
import os
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization

from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.api.definition import resource_of
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.kube.errors import Invalid
from training_operator.kube.resources import (
    BATCH_JOBS,
    CONFIG_MAPS,
    EVENTS,
    PODS,
    ROLE_BINDINGS,
    ROLES,
    SECRETS,
    SERVICE_ACCOUNTS,
    Resource,
)
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.testing import eventually
from training_operator.testing.plugin_trial import PluginTrial
from training_operator.testing.sample import Sample

VERSIONS = ("v1alpha2", "v1", "v2beta1")
ROLE_COUNTS = {"Launcher": 1, "Worker": 2}
REVIEWS = Resource(
    "authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews", False
)


def served(version):
    return replace(resource_of(MPI()), version=version)


@pytest.fixture
async def submit(crds, client, namespace):
    async with contextlib.AsyncExitStack() as stack:

        async def create(version, roles=ROLE_COUNTS, **spec):
            job = manifest(MPI, roles, version=version, **spec)
            trial = PluginTrial(Sample(MPI(), job), client, namespace)
            stack.push_async_callback(trial.stop_operator)
            await trial.create(job)
            return trial

        yield create


async def may_exec(trial, pod, account="j-launcher"):
    action = {"namespace": trial.namespace, "verb": "create", "resource": "pods"}
    review = {
        "user": f"system:serviceaccount:{trial.namespace}:{account}",
        "resourceAttributes": action | {"subresource": "exec", "name": pod},
    }
    return (await trial.client.create(REVIEWS, {"spec": review}))["status"]["allowed"]


async def exec_rights_become(trial, expected, account="j-launcher"):
    async def check():
        assert {pod: await may_exec(trial, pod, account) for pod in expected} == expected
        return True

    await eventually(check)


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_job_keeps_its_transport_in_whichever_version_it_is_read(submit, version):
    trial = await submit(version)
    await trial.run()
    over_ssh = version == "v2beta1"
    assert bool(await trial.children(SECRETS)) == bool(await trial.children(BATCH_JOBS)) == over_ssh
    assert bool(await trial.children(ROLES)) != over_ssh
    specs = [(await trial.client.get(served(v), trial.namespace, "j"))["spec"] for v in VERSIONS]
    assert specs == [specs[0]] * 3
    assert specs[0].get("backoffLimit") == (6 if version == "v1alpha2" else None)


@pytest.mark.parametrize(
    ("created", "updated", "patch"),
    [("v1", "v2beta1", {"slotsPerWorker": 2}), ("v2beta1", "v1", {"sshAuthMountPath": None})],
)
async def test_an_update_cannot_switch_the_transport(submit, created, updated, patch):
    trial = await submit(created)
    with pytest.raises(Invalid, match="version that it was created in"):
        await trial.client.patch(served(updated), trial.namespace, "j", {"spec": patch})


async def test_a_v2beta1_job_can_be_updated_as_v1_which_kubectl_prefers(submit):
    queued = {"schedulingPolicy": {"queue": "a"}}
    trial = await submit("v2beta1", mpiImplementation="MPICH", runPolicy=queued)
    patch = {"spec": {"slotsPerWorker": 2, "runPolicy": {"schedulingPolicy": {"queue": "b"}}}}
    spec = (await trial.client.patch(served("v1"), trial.namespace, "j", patch))["spec"]
    assert (spec["mpiImplementation"], spec["sshAuthMountPath"]) == ("MPICH", "/root/.ssh")


@pytest.mark.parametrize(
    ("version", "roles", "message"),
    [
        ("v1", {"Worker": 1}, "Launcher is required"),
        ("v1alpha2", {"Launcher": 2}, "at most 1"),
        ("v2beta1", {"Launcher": 1, "Worker": {}}, "Worker.replicas"),
        ("v2beta1", {"Launcher": {"restartPolicy": "ExitCode"}}, "Never or OnFailure"),
    ],
)
async def test_the_crd_alone_refuses_bad_roles(crds, client, namespace, version, roles, message):
    job = manifest(MPI, roles, version=version)
    job["metadata"]["namespace"] = namespace
    with pytest.raises(Invalid, match=message):
        await client.create(served(version), job)


async def test_exec_rights_follow_the_workers_and_end_with_the_job(submit):
    trial = await submit("v1")
    await trial.run()
    await exec_rights_become(trial, {"j-worker-0": True, "j-worker-1": True, "other": False})
    await trial.update(mpiReplicaSpecs={"Worker": {"replicas": 1}})
    await exec_rights_become(trial, {"j-worker-0": True, "j-worker-1": False})
    await trial.kubelet.succeed("j-launcher")
    await exec_rights_become(trial, {"j-worker-0": False})


async def test_a_pod_that_only_has_a_workers_name_is_out_of_reach(submit, client, namespace):
    spec = {"containers": [{"name": "database", "image": "database"}]}
    metadata = {"namespace": namespace, "name": "j-worker-1"}
    await client.create(PODS, {"metadata": metadata, "spec": spec})
    trial = await submit("v1")
    await exec_rights_become(trial, {"j-worker-0": True, "j-worker-1": False})
    assert list(await trial.children(PODS)) == ["j-worker-0"]


async def test_a_role_that_only_has_the_launchers_name_is_never_bound(submit, client, namespace):
    await client.create(ROLES, {"metadata": {"namespace": namespace, "name": "j-launcher"}})
    trial = await submit("v1")

    async def waiting():
        return (await trial.read()).get("status", {}).get("waiting")

    assert "j-launcher" in (await eventually(waiting))["message"]
    assert await client.list(ROLE_BINDINGS, namespace) == []


async def test_a_launcher_without_workers_has_no_rights(submit):
    trial = await submit("v1", {"Launcher": 1})
    await trial.run()
    assert not (await trial.children(ROLES))["j-launcher"].get("rules")


async def test_an_existing_service_account_is_used_and_left_as_it_is(submit, client, namespace):
    account = {"metadata": {"namespace": namespace, "name": "trainer"}}
    before = await client.create(SERVICE_ACCOUNTS, account)
    spec = {"serviceAccountName": "trainer", "containers": [{"name": "mpi", "image": "train"}]}
    trial = await submit("v1", {"Launcher": {"template": {"spec": spec}}, "Worker": 1})
    await trial.run()
    await exec_rights_become(trial, {"j-worker-0": True}, account="trainer")
    await trial.idle()
    assert await client.get(SERVICE_ACCOUNTS, namespace, "trainer") == before


async def test_the_launcher_gets_kubectl_and_waits_for_ready_workers(
    submit, control_plane, kubelet, tmp_path
):
    trial = await submit("v1")
    launcher, *_ = await kubelet.pods("j", count=3)
    await exec_rights_become(trial, {"j-worker-1": True})
    await kubelet.run("j-worker-0")
    (delivery,) = launcher["spec"]["initContainers"]
    hostfile = tmp_path / "hostfile"
    hostfile.write_text((await trial.children(CONFIG_MAPS))["j-config"]["data"]["hostfile"])
    env = {
        "PATH": f"{kubernetes_bin()}:{os.defpath}",
        "HOME": str(tmp_path),
        "KUBECONFIG": str(control_plane.kubeconfig_for(trial.namespace, "j-launcher")),
        "NAMESPACE": trial.namespace,
        "TARGET_DIR": str(tmp_path),
    }
    command = *delivery["command"], str(hostfile), *delivery["args"][1:]
    process = await asyncio.create_subprocess_exec(
        *command, env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await process.stdout.readline() == b"waiting for j-worker-1 to be ready\n"
        await kubelet.run("j-worker-1")
        assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
    assert os.access(tmp_path / "kubectl", os.X_OK)
    (tmp_path / "kubectl").unlink()  # pytest keeps the directory, and this is large.


async def test_the_launcher_waits_for_ready_workers_again_after_a_resume(submit):
    trial = await submit("v2beta1", launcherCreationPolicy="WaitForWorkersReady")
    await trial.run()
    keys = await trial.children(SECRETS)
    await trial.update(runPolicy={"suspend": True})
    await trial.gone(PODS)
    await trial.update(runPolicy={"suspend": False})
    first, _ = await trial.kubelet.pods("j", count=2)
    await trial.kubelet.run(first)
    await trial.idle()
    assert not await trial.children(BATCH_JOBS)
    await trial.run()
    assert await trial.children(SECRETS) == keys


async def test_the_ssh_keys_are_a_pair(submit):
    trial = await submit("v2beta1")
    data = (await eventually(lambda: trial.children(SECRETS)))["j-ssh"]["data"]
    private = serialization.load_pem_private_key(base64.b64decode(data["ssh-privatekey"]), None)
    public = serialization.load_ssh_public_key(base64.b64decode(data["ssh-publickey"]))
    assert private.public_key() == public


@pytest.mark.parametrize("exit_code", [137, 0])
@pytest.mark.parametrize("version", ["v1", "v2beta1"])
async def test_an_evicted_worker_fails_the_job_and_frees_the_others(submit, version, exit_code):
    trial = await submit(version, runPolicy={"cleanPodPolicy": "Running"})
    await trial.run()
    await trial.kubelet.evict("j-worker-0", exit_code=exit_code)
    assert (await trial.reaches("Failed"))["conditions"][-1]["reason"] == "MPIJobEvicted"
    await trial.gone(PODS, but=frozenset(["j-worker-0"]))


async def test_over_ssh_a_failed_worker_is_counted_and_the_launcher_decides(submit):
    trial = await submit("v2beta1")
    pods = await trial.run()
    await trial.kubelet.fail("j-worker-0")
    counts = {"Launcher": {"active": 1}, "Worker": {"active": 1, "failed": 1}}
    await trial.reaches(replicaStatuses=counts)
    await trial.kubelet.succeed(pods["Launcher", 0])
    await trial.reaches("Succeeded")


@pytest.mark.parametrize(
    ("version", "component"), [("v1", "mpijob-controller"), ("v2beta1", "mpi-job-controller")]
)
@pytest.mark.usefixtures("operator")
async def test_events_come_from_where_the_go_operators_did(client, namespace, version, component):
    job = manifest(MPI, ROLE_COUNTS, version=version)
    job["metadata"]["namespace"] = namespace
    await client.create(served(version), job)
    selector = "involvedObject.kind=MPIJob"
    events = await eventually(lambda: client.list(EVENTS, namespace, field_selector=selector))
    sources = {(e["involvedObject"]["apiVersion"], e["source"]["component"]) for e in events}
    assert sources == {(f"kubeflow.org/{version}", component)}

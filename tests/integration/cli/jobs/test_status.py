"""`status` tells what real jobs are doing, why, and what to do next."""

import asyncio
import json

import pytest

from tests.support.commands import SWEEP, command, mpi, pytorch, sweep, train_job
from training_operator.history.kept_logs import logs_name
from training_operator.kube.resources import CONFIG_MAPS, ROLE_BINDINGS, ROLES
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIMES
from training_operator.trainjob.runtimes import shipped_runtimes


@pytest.fixture
def status(control_plane, namespace):
    async def status(*args, kubeconfig=control_plane.kubeconfig):
        flags = (f"--kubeconfig={kubeconfig}", "-n", namespace)
        return await asyncio.to_thread(command, "status", *flags, *args)

    return status


@pytest.fixture
def report(status):
    async def report(**expected):
        """Waits until the job's JSON report has these values."""

        async def look():
            found = json.loads((await status("job", "-o", "json")).out)
            assert {key: found[key] for key in expected} == expected
            return found

        return await eventually(look)

    return report


def rows(text):
    return [line.split() for line in text.splitlines()]


async def test_a_waiting_job_shows_its_cause_its_replicas_and_the_remedy(
    operator, submit, kubelet, report, status
):
    await submit(pytorch(2))
    master, first, second = await kubelet.pods("job", count=3)
    await kubelet.run(master)
    await kubelet.run(first)
    await kubelet.wait_with(second, "ImagePullBackOff", "no such \x1b[2Jimage")
    await report(state="Running", reason="ImagePullBackOff")
    text = (await status("PyTorchJob/job")).out
    assert "pod job-worker-1: no such \\x1b[2Jimage" in text and "imagePullSecrets" in text
    table = rows(text)
    assert ["Worker", "2", "1", "1", "0", "0"] in table
    first_pod = table[table.index(["POD", "STATUS", "RESTARTS", "NODE"]) + 1]
    assert first_pod[:2] == ["job-worker-1", "ImagePullBackOff"]


async def test_a_failed_job_shows_the_first_failure_after_its_pod_is_gone(
    operator, submit, kubelet, report, status, namespace
):
    await submit(pytorch(1, cleanPodPolicy="All"))
    _, worker = await kubelet.pods("job", count=2)
    await kubelet.fail(worker, 137, "OOMKilled")
    found = await report(state="Failed", reason="ReplicaFailed", pods=[])
    assert (found["lastFailure"]["pod"], found["lastFailure"]["exitCode"]) == ("job-worker-0", 137)
    assert "resources.limits.memory" in (await status("job")).out


async def test_a_retry_is_counted_against_the_limit(operator, submit, kubelet, report, status):
    await submit(pytorch(0, restart="ExitCode", backoffLimit=3))
    (master,) = await kubelet.pods("job", count=1)
    await kubelet.fail(master, 130)
    found = await report(state="Restarting", restarts=1)
    assert f"logs job -n {found['namespace']} --previous" in found["nextStep"]
    assert ["Restarts:", "1", "of", "3"] in rows((await status("job")).out)


async def test_a_trainjob_is_explained_while_it_waits_and_counted_once_it_runs(
    operator, submit, kubelet, report
):
    job = train_job(trainer={"numNodes": 2})
    job["spec"]["runtimeRef"]["kind"] = RUNTIMES.kind
    await submit(job)
    assert "Create the runtime" in (await report(reason="RuntimeNotFound"))["nextStep"]
    runtime = next(r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed")
    await submit(runtime | {"kind": RUNTIMES.kind})
    for pod in await kubelet.pods(count=2):
        await kubelet.run(pod)
    nodes = {"role": "node", "replicas": 2, "pending": 0, "active": 2, "succeeded": 0, "failed": 0}
    found = await report(state="Running", reason="", replicas=[nodes])
    assert [pod["status"] for pod in found["pods"]] == ["Running"] * 2


async def test_every_kind_is_listed_even_that_of_a_plugin_which_was_not_named(
    submit, status, control_plane, namespace, tmp_path
):
    empty = await status()
    assert (empty.status, empty.out) == (0, "") and "no jobs in namespace" in empty.err
    assert json.loads((await status("-o", "json")).out) == []
    (tmp_path / "sweep.py").write_text(SWEEP)
    printed = command("crds", "--plugin", tmp_path / "sweep.py", "--kind=SweepJob")
    control_plane.install_crds(printed.objects)
    for job in (pytorch(), mpi("v2beta1"), train_job(name="a"), sweep(name="z")):
        await submit(job)
    table = rows((await status()).out)
    assert [row[:2] for row in table[1:]] == [
        *(["a", "TrainJob"], ["job", "MPIJob"], ["job", "PyTorchJob"], ["z", "SweepJob"])
    ]
    assert {row[-1] for row in table[1:]} == {"NotPickedUp"}
    assert [namespace, "z", "SweepJob"] in [row[:3] for row in rows((await status("-A")).out)]
    assert f"MPIJob/job -n {namespace}" in (await status("job")).err
    assert (await status("mpijob.kubeflow.org/job")).out.startswith("MPIJob ")


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["absent"], "there is no job absent in namespace"),
        (["absent", "-A"], "there is no job absent in any namespace"),
        (["a,b=c"], "is not the name of a job"),
        (["pod/job"], "the cluster has no kind of job pod; it has"),
        (["--context=absent"], "has no context 'absent'"),
    ],
)
async def test_a_wrong_argument_is_explained(crds, status, args, advice):
    result = await status(*args)
    assert (result.status, result.out) == (1, "") and advice in result.err


async def test_a_user_sees_the_kinds_that_they_may_read(
    submit, status, client, control_plane, namespace
):
    await submit(pytorch())
    kubeconfig = control_plane.kubeconfig_for(namespace, "default")
    refused = await status(kubeconfig=kubeconfig)
    assert refused.status == 1 and "grant it with a Role" in refused.err
    metadata = {"name": "reader", "namespace": namespace}
    rule = {"apiGroups": ["kubeflow.org"], "resources": ["pytorchjobs"], "verbs": ["get", "list"]}
    await client.create(ROLES, {"metadata": metadata, "rules": [rule]})
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "default"}],
    }
    await client.create(ROLE_BINDINGS, {"metadata": metadata, **binding})

    async def listed():
        result = await status(kubeconfig=kubeconfig)
        return "PyTorchJob" in result.out and result

    assert "some jobs may be missing" in (await eventually(listed)).err
    one = await status("job", kubeconfig=kubeconfig)
    assert one.status == 0 and "pods are not shown" in one.err


async def test_the_history_shows_attempts_time_nodes_and_the_kept_log(
    operator, submit, client, kubelet, report, status, namespace
):
    job = await submit(pytorch(0, restart="ExitCode", recovery={"avoidNodeAfter": 1}))
    (master,) = await kubelet.pods("job", count=1)
    master = await kubelet.run(await kubelet.bind(master))
    await report(state="Running")
    await kubelet.fail(master, 137)
    await report(restarts=1, keptLogs={})
    metadata = {"name": logs_name("job", job["metadata"]["uid"]), "namespace": namespace}
    log = "".join(f"line {n}\n" for n in range(50)) + "10%\r99%\nKilled \x1b[2J\n"
    # This is where release 0.2.0 kept it.
    await client.create(CONFIG_MAPS, {"metadata": metadata, "data": {"attempt-0.log": log}})

    async def recovering():
        found = await report(keptLogs={"0": log})
        return found["timeSpent"]["recovering"]

    await eventually(recovering)
    text = (await status("job")).out

    attempt = next(row for row in rows(text) if row[:1] == ["0"])
    assert attempt[3:] == ["Error", "(exit", "code", "137)", "job-master-0", "test-node"]
    (listed,) = rows((await status("--nodes")).out)[1:]
    assert (listed[:4], listed[6:8]) == (["test-node", "0", "1", "1"], ["Unknown", "Error"])
    (node,) = json.loads((await status("--nodes", "-ojson", "job")).out)
    assert (node["name"], node["latest"]["exitCode"]) == ("test-node", 137)
    assert "no node has caused" in (await status("--nodes", "--failed")).err
    assert "s recovering" in text and "test-node: 1 failure, avoided" in text
    assert "  line 49\n  99%\n  Killed \\x1b[2J\n" in text and "line 1\n" not in text
    assert f"training-operator logs job -n {namespace} --attempt 0" in text

"""`cancel` and `delete`, and the commands that take several jobs or a selector."""

import asyncio
import json
from functools import partial

import pytest

from tests.support.commands import command, mpi, pytorch, train_job
from tests.support.running import says
from training_operator.client.errors import JobNotFound
from training_operator.client.job import DIRECTORY
from training_operator.client.lookup import MAX_SINGLE_LOOKUPS, Target
from training_operator.client.verbs import cancel, delete
from training_operator.kube.resources import Resource
from training_operator.operator import Settings, job_kinds
from training_operator.testing.waiting import eventually

PYTORCH_JOBS = Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")


def labelled(job, **labels):
    job["metadata"]["labels"] = labels
    return job


@pytest.fixture
def states(cli):
    async def states():
        jobs = json.loads((await cli("status", "-ojson")).out)
        return {job["name"]: job["reason"] or job["state"] for job in jobs}

    return states


async def test_jobs_of_every_kind_are_cancelled_and_deleted_and_no_others(
    operator, submit, cli, states
):
    with_files = train_job(name="c")
    with_files["metadata"]["annotations"] = {DIRECTORY: "claim:runs/c"}
    for job in (pytorch(name="a"), mpi("v2beta1"), with_files):
        await submit(labelled(job, sweep="lr"))
    await submit(pytorch(name="other"))
    for verb in ("cancel", "delete", "wait"):
        for words in ([], ["-l", ""], ["-l", " "], ["-l", ","], ["-l", "sweep=no"], [""]):
            refused = await cli(verb, *words)
            assert (refused.status, refused.out, refused.err[:6]) == (1, "", "error:")
    assert "not both" in (await cli("delete", "other", "-l", "sweep=lr")).err

    assert await cli("cancel", "-l", "sweep=lr") == (
        *(0, "PyTorchJob a cancelled\nTrainJob c cancelled\nMPIJob job cancelled\n", ""),
    )
    waited = await cli("wait", "-l", "sweep=lr")
    assert waited.status == 1 and "TrainJob c Failed (Cancelled)" in waited.err
    assert (await cli("wait", "a", "c")).err.count("Failed (Cancelled)") == 2
    assert await states() == dict.fromkeys(("a", "c", "job"), "Cancelled") | {"other": "Created"}
    assert (await cli("cancel", "a")).out == "PyTorchJob a was already cancelled\n"
    assert "Files:        claim:runs/c" in (await cli("status", "c")).out

    deleted = await cli("delete", "a", "typo", "c", "pytorchjob/a")
    assert (
        deleted.out == "PyTorchJob a deleted\nTrainJob c deleted. Its files stay in claim:runs/c\n"
    )
    assert deleted.status == 1 and "there is no job typo" in deleted.err
    assert (await states()).keys() == {"job", "other"}


async def test_wait_outlasts_the_save_and_the_logs_outlast_the_pods(
    operator, submit, kubelet, logs, cli, spawn
):
    await submit(pytorch(1))
    pods = await kubelet.pods(count=2)
    for pod in pods:
        logs[pod["metadata"]["name"]] = "step 1\nstep 2\n"
        await kubelet.run(await kubelet.bind(pod))
    waiting = await spawn("wait", "job")
    await says(waiting, b"Running (active 2)")
    await cli("cancel", "job")
    await says(waiting, b"may be saving")
    assert (await cli("wait", "job", "--timeout=0")).status == 1
    assert waiting.returncode is None

    async def terminating():
        return all("deletionTimestamp" in pod["metadata"] for pod in await kubelet.pods())

    await eventually(terminating)
    for pod in pods:
        await kubelet.finish_termination(pod)
    assert await waiting.wait() == 1
    assert (await cli("logs", "job", "--tail=1")).out == "[master-0] step 2\n[worker-0] step 2\n"
    assert (await cli("logs", "job", "--replica=worker")).out.count("\n") == 2


async def test_a_handle_never_reaches_a_successor_of_the_same_name(submit, client, namespace):
    await submit(pytorch())
    target = await Target.discover(client, job_kinds(Settings()), namespace)
    old = await target.job("job", print)
    await delete(client, old)
    with pytest.raises(JobNotFound):
        await target.job("job", print)
    for has_successor in (False, True):
        for verb in (cancel, delete):
            with pytest.raises(JobNotFound, match="PyTorchJob job was deleted"):
                await verb(client, old)
        if not has_successor:
            successor = await submit(pytorch())
    assert (await target.job("job", print)).object == successor


async def test_a_job_in_another_cluster_is_not_said_to_be_cancelled(submit, cli):
    await submit(pytorch(managedBy="kueue.x-k8s.io/multikueue"))
    await submit(pytorch(name="here"))
    result = await cli("cancel", "job", "here")
    assert result[:2] == (1, "PyTorchJob here cancelled\n") and "MultiKueue" in result.err


async def test_many_jobs_are_waited_for_with_one_watch(submit, proxy, client, namespace):
    names = [f"job-{n}" for n in range(MAX_SINGLE_LOOKUPS + 5)]
    for name in names:
        await submit(pytorch(name=name))
    flags = ("--kubeconfig", proxy.kubeconfig, "-n", namespace)
    waiting = asyncio.ensure_future(asyncio.to_thread(command, "wait", *flags, *names, "typo"))
    await eventually(lambda: any(request.verb == "watch" for request in proxy.log()))
    succeeded = {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}}
    for name in names:
        await client.patch(PYTORCH_JOBS, namespace, name, succeeded, subresource="status")
    result = await waiting
    assert result.status == 1 and "there is no job typo" in result.err
    assert all(f"PyTorchJob {name} Succeeded" in result.err for name in names)
    assert [request.verb for request in proxy.log()].count("watch") == 1
    assert len(proxy.log()) < len(names)


async def test_a_sweep_is_listed_with_its_labels_metrics_and_commands(
    submit, cli, client, namespace
):
    await submit(pytorch(name="other"))
    for number, loss in enumerate(["nan", "10", "9.5", None]):
        job = labelled(pytorch(0, name=f"run-{number}"), sweep="a", lr=str(number))
        pod = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
        pod["containers"][0]["command"] = ["train", "x" * 100, f"--lr={number}"]
        await submit(job)
        metrics = [{"name": "loss", "value": loss}] if loss else []
        report = {"trainerStatus": {"lastUpdatedTime": "2030-01-01T00:00:00Z", "metrics": metrics}}
        where = PYTORCH_JOBS, namespace, f"run-{number}"
        await client.patch(*where, {"status": report}, subresource="status")

    async def table(*words):
        rows = [line.split() for line in (await cli("status", *words)).out.splitlines()]
        return [(row[0], *row[10:12], row[-1]) for row in rows]

    assert await table("-l", "sweep=a", "-L", "lr", "--sort-by", "loss") == [
        ("NAME", "LR", "LOSS", "COMMAND"),
        ("run-2", "2", "9.5", "--lr=2"),
        ("run-1", "1", "10", "--lr=1"),
        ("run-0", "0", "nan", "--lr=0"),
        ("run-3", "3", "-", "--lr=3"),
    ]
    best_first = await table("--sort-by=loss", "--descending")
    assert [row[0] for row in best_first[1:3]] == ["run-1", "run-2"]
    assert (await table("run-1", "--metric=loss"))[1][:2] == ("run-1", "10")
    assert json.loads((await cli("status", "run-1", "-ojson", "--metric=loss")).out)["labels"]
    some = await cli("status", "run-1", "typo", "other", "-ojson")
    assert some.status == 1 and [job["name"] for job in json.loads(some.out)] == ["other", "run-1"]
    assert (await cli("status", "-l", "sweep=b", "-ojson"))[:2] == (0, "[]\n")
    assert (await cli("status", "-l", "=,", "-w")).status == 1


async def test_cancel_needs_only_to_get_and_patch_the_job(submit, control_plane, namespace):
    await submit(pytorch())

    def as_user(*verbs):
        kubectl = partial(control_plane.kubectl, "-n", namespace, "create")
        kubectl("role", "user", "--verb=get,patch", "--resource=pytorchjobs")
        kubectl("rolebinding", "user", "--role=user", f"--serviceaccount={namespace}:default")
        kubeconfig = control_plane.kubeconfig_for(namespace, "default")
        return [command(verb, "job", "--kubeconfig", kubeconfig) for verb in verbs]

    cancelled, deleted = await asyncio.to_thread(as_user, "cancel", "delete")
    assert cancelled == (0, "PyTorchJob job cancelled\n", "")
    assert deleted.status == 1 and deleted.err.startswith("error: PyTorchJob job: ")

"""`logs`, `wait`, `suspend`, `resume`, `rerun` and the filters of `status`, on real jobs."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.trainjob.test_takeover import crd_without_schema
from tests.support.commands import mpi, pytorch, train_job
from tests.support.running import says
from training_operator.kube.resources import CRDS
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS
from training_operator.trainjob.kueue import QUEUE_LABEL, WORKLOADS
from training_operator.trainjob.runtimes import shipped_runtimes


def log(*lines, second=0):
    return "".join(f"2030-01-01T00:00:{second:02}.{n:09}Z {x}\n" for n, x in enumerate(lines))


@pytest.fixture
def state(cli):
    async def reaches(wanted, name="job"):
        async def look():
            found = json.loads((await cli("status", name, "-o", "json")).out)
            assert found["state"] == wanted
            return found

        return await eventually(look)

    return reaches


async def test_logs_shows_every_rank_or_the_chosen_ones(operator, submit, kubelet, logs, cli):
    await submit(pytorch(2))
    for pod in await kubelet.pods("job", count=3):
        logs[pod["metadata"]["name"]] = log("\x1b[2Jbegun", "\r 10%\r 50%\r100%")
        await kubelet.run(await kubelet.bind(pod))
    assert (await cli("logs", "job")).out.splitlines() == [
        f"[{replica}] {line}"
        for replica in (
            "master-0",
            *(f"worker-{n}{c}" for n in "01" for c in ("/init-pytorch", "")),
        )
        for line in (r"\x1b[2Jbegun", "100%")
    ]
    chosen = await cli("logs", "pytorchjob/job", "--replica=Master-0", "--tail=1")
    assert chosen == (0, "[master-0] 100%\n", "")
    wrong = await cli("logs", "job", "--replica=worker-2")
    assert wrong.status == 1 and "there are master-0, worker-0, worker-1" in wrong.err
    assert "no attempt of PyTorchJob job has failed" in (await cli("logs", "job", "-p")).err


async def test_a_trainjobs_replicas_are_named_by_role_and_index(
    operator, submit, kubelet, logs, cli
):
    runtime = next(r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed")
    await submit(runtime | {"kind": RUNTIMES.kind})
    job = train_job(trainer={"numNodes": 2})
    job["spec"]["runtimeRef"]["kind"] = RUNTIMES.kind
    await submit(job)
    names = [pod["metadata"]["name"] for pod in await kubelet.pods(count=2)]
    for name in names:
        logs[name] = log("up")
        await kubelet.run(await kubelet.bind(name))
    assert (await cli("logs", "job", "--replica=node-1")).out == "[node-1] up\n"


async def test_logs_follows_across_restarts_and_the_failed_attempt_is_kept(
    operator, submit, kubelet, logs, spawn, cli
):
    await submit(pytorch(0, restart="ExitCode"))
    (first,) = await kubelet.pods("job", count=1)
    logs["job-master-0"] = log("first")
    await kubelet.run(await kubelet.bind(first))
    process = await spawn("logs", "job", "-f")
    assert await process.stdout.readline() == b"[master-0] first\n"
    logs["job-master-0"] += log("crash", second=1)
    assert await process.stdout.readline() == b"[master-0] crash\n"
    await kubelet.fail(first, 137)

    async def replacement():
        pods = await kubelet.pods("job")
        return next((p for p in pods if p["metadata"]["uid"] != first["metadata"]["uid"]), None)

    second = await eventually(replacement)
    logs["job-master-0"] = log("second", second=2)
    await kubelet.succeed(await kubelet.bind(second))
    out, err = await process.communicate()
    assert (process.returncode, out) == (0, b"[master-0] second\n")
    assert b"exit code 137" in err and err.endswith(b"PyTorchJob job Succeeded\n")
    kept = await cli("logs", "job", "--previous", "--tail=1")
    assert kept.out.startswith("[master-0] ") and kept.out.endswith("crash\n")
    assert "attempt 0" in kept.err and kept.out.count("\n") == 1


async def test_following_from_now_loses_nothing_when_a_container_restarts(
    operator, submit, kubelet, logs, spawn
):
    await submit(pytorch(0, restart="OnFailure"))
    (pod,) = await kubelet.pods("job", count=1)
    await kubelet.run(await kubelet.bind(pod))
    process = await spawn("logs", "job", "-f", "--tail=0")
    await eventually(lambda: "job-master-0" in logs)  # The empty log has been asked for.
    logs["job-master-0"] = log("one", "two")
    for line in (b"one", b"two"):
        assert await process.stdout.readline() == b"[master-0] %b\n" % line
    logs["job-master-0/previous"] = log("one", "two", "crash")
    await kubelet.restart_container(pod)
    assert await process.stdout.readline() == b"[master-0] crash\n"
    logs["job-master-0"] = log("again", second=1)
    await kubelet.succeed(pod)
    assert (await process.communicate())[0] == b"[master-0] again\n"


async def test_wait_exits_with_the_result_and_status_filters_by_it(
    operator, submit, kubelet, cli, state
):
    for name in ("good", "bad", "slow"):
        await submit(pytorch(0, name=name))
    bad, good, _ = await kubelet.pods(count=3)
    assert (await cli("wait", "good", "--timeout=0")).status == 124
    waiting = asyncio.ensure_future(cli("wait", "bad"))
    await kubelet.succeed(good)
    await kubelet.fail(bad, 137, "OOMKilled")
    failed = await waiting
    assert failed.status == 1 and "OOMKilled, exit code 137" in failed.err
    assert (await state("Succeeded", "good"))["ended"]
    assert (await cli("wait", "good", "--timeout=0")).status == 0
    assert (await cli("wait", "slow", "--timeout=1s")).status == 124

    async def listed(*flags):
        return [job["name"] for job in json.loads((await cli("status", "-ojson", *flags)).out)]

    assert await listed("--failed") == ["bad"]
    assert await listed("--since=1h") == ["bad", "good", "slow"]
    assert await listed("--since=0") == ["slow"]
    assert "has ended (Failed)" in (await cli("suspend", "bad")).err


async def test_a_watch_prints_what_changes(operator, submit, kubelet, spawn):
    await submit(pytorch(0))
    (pod,) = await kubelet.pods(count=1)
    listing, one = await spawn("status", "--watch"), await spawn("status", "job", "-w")
    assert (await listing.stdout.readline()).startswith(b"NAME")
    assert (await one.stdout.readline()).startswith(b"PyTorchJob")
    await kubelet.succeed(pod)
    while b"Succeeded" not in (line := await listing.stdout.readline()):
        assert line.startswith(b"job ")
    assert b"Ended:" in (await one.communicate())[0] and one.returncode == 0


async def test_a_job_that_is_deleted_is_no_success(operator, submit, spawn, client, namespace):
    await submit(train_job("absent"))
    process = await spawn("wait", "job")
    await says(process, b"RuntimeNotFound")
    await client.delete(TRAIN_JOBS, namespace, "job")
    assert b"was deleted" in (await process.communicate())[1] and process.returncode == 1


@pytest.mark.parametrize("job", [pytorch(), mpi("v2beta1"), train_job()], ids=lambda j: j["kind"])
async def test_every_kind_is_suspended_resumed_and_rerun(operator, submit, cli, state, job):
    await submit(job)
    assert (await cli("suspend", "job")).out == f"{job['kind']} job suspended\n"
    await state("Suspended")
    assert "Suspended (Suspended)" not in (await cli("status", "job")).out
    assert [(await cli("rerun", name)).out for name in ("job", "job", "job-r1")] == [
        *("job-r1\n", "job-r2\n", "job-r3\n")
    ]
    assert "not suspended" in (await cli("resume", "job-r1")).out
    assert "already exists" in (await cli("rerun", "job", "--name=job-r1")).err
    assert "already suspended" in (await cli("suspend", "job")).out
    assert (await cli("resume", "job")).out == f"{job['kind']} job resumed\n"
    assert "not suspended" in (await cli("resume", "job")).out


async def test_a_job_in_a_queue_is_suspended_through_its_workload(
    submit, cli, client, control_plane, namespace
):
    await asyncio.to_thread(control_plane.install_crds, [crd_without_schema(WORKLOADS)])
    try:
        job = train_job(suspend=True)
        job["metadata"]["labels"] = {QUEUE_LABEL: "team"}
        labels = {"kueue.x-k8s.io/job-uid": (await submit(job))["metadata"]["uid"]}
        assert "would jump the queue" in (await cli("resume", "job")).err
        metadata = {"name": "w", "namespace": namespace, "labels": labels}
        await client.create(WORKLOADS, {"metadata": metadata})
        for verb, active in (("suspend", False), ("resume", True)):
            assert "its queue" in (await cli(verb, "job")).out
            assert (await client.get(WORKLOADS, namespace, "w"))["spec"] == {"active": active}
        assert (await client.get(TRAIN_JOBS, namespace, "job"))["spec"]["suspend"] is True
    finally:
        await client.delete(CRDS, "", WORKLOADS.name)


async def test_bash_completes_commands_flags_and_jobs(submit, control_plane, namespace):
    await submit(pytorch(name="bert"))
    script = """
        eval "$(training-operator completion bash)"
        for COMP_LINE in "$@"; do
            COMP_POINT=${#COMP_LINE} _python_argcomplete training-operator 2>/dev/null
            echo ${COMPREPLY[*]}
        done"""
    logs = f"training-operator logs --kubeconfig {control_plane.kubeconfig} -n {namespace}"
    lines = ("training-operator rer", f"{logs} --prev", f"{logs} b")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-c", script, "bash", *lines], env={"PATH": path}, capture_output=True, text=True
    )
    assert result.stdout.split() == ["rerun", "--previous", "bert"], result.stderr

"""Jobs that the real training-operator and mpi-operator left behind go on under this one."""

import asyncio
import json

import pytest

from tests.integration.migration.stored import FIXTURES, condition, holds
from training_operator.kube.resources import BATCH_JOBS
from training_operator.model.children import OPERATOR_NAME
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

TRAINING_OPERATOR = FIXTURES / "training-operator-1.9.4.jsonl"
MPI_OPERATOR = FIXTURES / "mpi-operator-0.8.0.jsonl"


def identities(children):
    """A pod that restarts has another UID, and a new key is other data."""
    return {
        (kind, name): (child["metadata"]["uid"], child["data"] if kind == "Secret" else None)
        for (kind, name), child in children.items()
        if not child["metadata"].get("deletionTimestamp") and not name.startswith("suspended")
    }


async def all_claimed(jobs):
    for (_, name), child in (await jobs.children()).items():
        assert name.startswith("finished") or OPERATOR_NAME in child["metadata"].get("labels", ())
    return True


@pytest.mark.parametrize("recording", [TRAINING_OPERATOR, MPI_OPERATOR], ids=lambda path: path.stem)
async def test_every_job_finishes_with_no_pod_restarted_and_its_status_whole(
    jobs, settings, recording
):
    await jobs.restore(recording)
    before = {name: await jobs.get(name) for name in jobs.resources}
    children = identities(await jobs.children())

    async with running_operator(jobs.client, settings):
        await eventually(lambda: all_claimed(jobs))
        assert identities(await jobs.children()) == children
        assert await jobs.kubelet.pods("suspended") == []
        await jobs.suspend("suspended", False)
        await jobs.start("suspended")
        after = dict(zip(before, await asyncio.gather(*map(jobs.finish, before)), strict=True))

    left = identities(await jobs.children())
    assert left.items() <= children.items()
    assert {kind for kind, _ in children.keys() - left.keys()} <= {"HorizontalPodAutoscaler"}
    assert after["finished"]["status"] == before["finished"]["status"]
    for name, job in after.items():
        old, new = before[name]["status"], job["status"]
        assert condition(job, "Created") == condition(before[name], "Created")
        assert (new["startTime"] == old["startTime"]) == (name != "suspended")
        assert new["completionTime"] and not holds(job, "Running")
        assert new["replicaStatuses"].keys() == old["replicaStatuses"].keys()


@pytest.mark.parametrize(
    ("recording", "name"), [(TRAINING_OPERATOR, "mpi"), (MPI_OPERATOR, "running")], ids=("v1", "v2")
)
async def test_a_go_operator_would_know_our_objects_for_its_own(jobs, settings, recording, name):
    """It finds them by name, and hears of changes only if the owner's API version is its own."""

    def owners(objects):
        references = ((o, o["metadata"].get("ownerReferences", [{}])[0]) for o in objects)
        return {
            (obj["kind"], obj["metadata"]["name"], owner["apiVersion"], owner["kind"])
            for obj, owner in references
            if owner.get("name") == name
        }

    theirs = [json.loads(line) for line in recording.read_text().splitlines()]
    (job,) = (o for o in theirs if (o["kind"], o["metadata"]["name"]) == ("MPIJob", name))
    async with running_operator(jobs.client, settings):
        await jobs.create(job)
        await jobs.start(name)
    assert owners((await jobs.children()).values()) == owners(theirs)


async def test_restarts_from_before_count_against_the_limit(jobs, settings):
    await jobs.restore(TRAINING_OPERATOR, "restarted")
    async with running_operator(jobs.client, settings):
        job = await jobs.until("restarted", lambda status: status.get("restarts") == 1)
        assert holds(job, "Running")
        await jobs.kubelet.restart_container("restarted-worker-0")
        job = await jobs.reaches("restarted", "Failed")
    assert job["status"]["failureCause"] == "BackoffLimitExceeded"


async def test_jobs_that_ended_while_no_operator_ran_get_their_verdict(jobs, settings):
    await jobs.restore(TRAINING_OPERATOR, "mpi", "xgboost")
    await jobs.exit("mpi")
    await jobs.kubelet.fail("xgboost-master-0")
    async with running_operator(jobs.client, settings):
        await jobs.reaches("mpi", "Succeeded")
        await jobs.reaches("xgboost", "Failed")


async def test_a_launcher_is_followed_though_it_could_not_be_created_now(jobs, settings):
    await jobs.restore(MPI_OPERATOR, "patient")
    await jobs.kubelet.wait_with("patient-worker-0", "CrashLoopBackOff")
    await jobs.exit("patient")
    async with running_operator(jobs.client, settings):
        await jobs.reaches("patient", "Succeeded")


async def test_a_launcher_stops_if_its_job_was_suspended_while_no_operator_ran(jobs, settings):
    await jobs.restore(MPI_OPERATOR, "running")
    await jobs.suspend("running")

    async def launcher_is_going():
        found = await jobs.client.list(BATCH_JOBS, jobs.namespace)
        return all(each["metadata"].get("deletionTimestamp") for each in found)

    assert not await launcher_is_going()
    async with running_operator(jobs.client, settings):
        await eventually(launcher_is_going)

"""TrainJobs that a release ran without JobSet go on with their Jobs, pods and counts.

Their runtime has a first step, then two Jobs, and allows two counted restarts.
"""

import pytest

from tests.integration.migration.stored import FIXTURES, uids
from tests.integration.migration.stored_trainjobs import TrainJobs
from training_operator.kube.resources import BATCH_JOBS
from training_operator.testing import eventually
from training_operator.testing.running import running_operator

RELEASES = sorted(FIXTURES.glob("trainjobs-*.jsonl"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def recording(request):
    return request.param


@pytest.fixture
def jobs(crds, client, namespace):
    return TrainJobs(client, namespace)


async def children(jobs):
    return uids([*await jobs.batch_jobs(), *await jobs.kubelet.pods()])


def counts(status):
    return status.get("restarts", 0), status.get("freeRestarts", 0)


@pytest.mark.parametrize("first_step", ["kept", "deleted"])
async def test_a_running_job_completes_and_its_first_step_does_not_run_again(
    jobs, settings, recording, first_step
):
    stored = await jobs.restore(recording, "running")
    if first_step == "deleted":  # Only the status remembers that it completed.
        await jobs.client.delete(BATCH_JOBS, jobs.namespace, "running-prepare-0")
        await jobs.pods("running-prepare-0", count=0)
    before = await children(jobs)

    async with running_operator(jobs.client, settings):
        status = await jobs.finish("running")

    assert await children(jobs) == before
    assert [each["succeeded"] for each in status["jobsStatus"]] == [1, 1, 1]
    assert (counts(status), status.get("lastFailure")) == ((0, 0), None)
    assert (status["startTime"], status["execution"]) == (stored["startTime"], "BuiltIn")


async def test_a_restart_that_was_under_way_is_completed_and_counted_once(
    jobs, settings, recording
):
    stored = await jobs.restore(recording, "restarting")
    assert (stored["state"], counts(stored)) == ("Restarting", (1, 0))
    first_step = uids(await jobs.pods("restarting-prepare-0", count=1, attempt=1))
    (old_peer,) = await jobs.pods("restarting-peer-0", count=1)

    async with running_operator(jobs.client, settings):
        await jobs.prepare("restarting", attempt=1)
        await jobs.pods("restarting-node-0", count=2, attempt=1)
        assert uids(await jobs.kubelet.pods("restarting-peer-0")) == uids([old_peer])
        await jobs.kubelet.finish_termination(old_peer)
        status = await jobs.run("restarting", attempt=1)

    assert (counts(status), status["lastFailure"]) == ((1, 0), stored["lastFailure"])
    assert uids(await jobs.kubelet.pods("restarting-prepare-0")) == first_step


async def test_a_job_that_has_restarted_completes_with_its_pods_and_its_counts(
    jobs, settings, recording
):
    stored = await jobs.restore(recording, "counted")
    before = await children(jobs)

    async with running_operator(jobs.client, settings):
        status = await jobs.finish("counted")

    assert await children(jobs) == before
    assert (counts(status), status["lastFailure"]) == ((1, 1), stored["lastFailure"])


async def test_max_restarts_is_used_up_at_the_same_failure(jobs, settings, recording):
    assert counts(await jobs.restore(recording, "counted")) == (1, 1)

    async with running_operator(jobs.client, settings):
        await jobs.fail("counted", 1)
        assert counts(await jobs.start("counted", attempt=3)) == (2, 1)
        pod = await jobs.fail("counted", 7)
        status = await jobs.reaches("counted", "Failed")

    assert counts(status) == (2, 1)
    assert [(c["type"], c["reason"]) for c in status["conditions"]] == [
        ("Failed", "ReachedMaxRestarts")
    ]
    assert (status["lastFailure"]["pod"], status["lastFailure"]["exitCode"]) == (pod, 7)


async def test_a_suspended_job_resumes_with_its_jobs_after_its_first_step(
    jobs, settings, recording
):
    assert (await jobs.restore(recording, "suspended"))["state"] == "Suspended"
    before = await children(jobs)

    async with running_operator(jobs.client, settings):
        assert await children(jobs) == before
        await jobs.edit("suspended", {"spec": {"suspend": False}})
        status = await jobs.run("suspended", attempt=0)

    assert before.items() <= (await children(jobs)).items()
    assert (counts(status), status.get("lastFailure")) == ((0, 0), None)
    assert not status.get("conditions")


async def test_a_failed_job_keeps_its_cause_and_expires_from_when_it_failed(
    jobs, settings, recording
):
    stored = await jobs.restore(recording, "failed")
    assert stored["lastFailure"]["message"] == "no such data set"
    before = await children(jobs)
    # The deletion shows that the operator has read the job, and the finalizer keeps it readable.
    await jobs.edit(
        "failed",
        {"metadata": {"finalizers": ["example.com/keep"]}, "spec": {"ttlSecondsAfterFinished": 59}},
    )

    async def deleted():
        return "deletionTimestamp" in (await jobs.get("failed"))["metadata"]

    async with running_operator(jobs.client, settings):
        await eventually(deleted)

    status, after = (await jobs.get("failed"))["status"], await children(jobs)
    await jobs.edit("failed", {"metadata": {"finalizers": None}})
    assert stored.pop("ledger").items() <= status["ledger"].items()
    stored.pop("observedGeneration", None)  # The edit has raised it.
    assert {field: status.get(field) for field in stored} == stored
    assert after == before

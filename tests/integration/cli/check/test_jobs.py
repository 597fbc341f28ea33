"""`check` foretells what the manager will do to the jobs that the Go operators left."""

import pytest

from tests.integration.migration.stored import Jobs
from tests.integration.migration.test_go_operators import MPI_OPERATOR, TRAINING_OPERATOR
from tests.support.trainjobs import train_job, within
from training_operator.kube.errors import NotFound
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import TRAIN_JOBS


@pytest.fixture
def jobs(crds, client, namespace):
    return Jobs(client, namespace)


@pytest.fixture
def fates(check, namespace):
    async def fates(*kinds):
        report = await check(f"--job-namespace={namespace}", *(f"--kind={k}" for k in kinds))
        assert report["CRDs"] == []
        return {text.split()[1].partition("/")[2]: text for _, text in report["Jobs"]}

    return fates


async def set_policy(jobs, name, **policy):
    await jobs.client.patch(
        jobs.resources[name], jobs.namespace, name, {"spec": {"runPolicy": policy}}
    )


async def test_only_the_jobs_that_fare_otherwise_are_named(jobs, fates, settings):
    await jobs.restore(TRAINING_OPERATOR)
    assert list(await fates()) == ["restarted"]
    await set_policy(jobs, "finished", ttlSecondsAfterFinished=1)
    await set_policy(jobs, "xgboost", activeDeadlineSeconds=1)

    found = await fates()

    assert found.keys() == {"restarted", "finished", "xgboost"}
    assert "would begin with 1 of its 2 retries spent" in found["restarted"]
    assert "would be deleted at once" in found["finished"]
    assert "would fail at once" in found["xgboost"]

    async def deleted():
        with pytest.raises(NotFound):
            await jobs.get("finished")
        return True

    async with running_operator(jobs.client, settings):
        await jobs.reaches("xgboost", "Failed")
        await eventually(deleted)


async def test_a_pod_that_the_job_no_longer_wants_is_named(jobs, fates):
    await jobs.restore(MPI_OPERATOR)
    assert await fates("MPIJob") == {}
    smaller = {"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 1}}}}
    await jobs.client.patch(jobs.resources["running"], jobs.namespace, "running", smaller)
    await set_policy(jobs, "patient", ttlSecondsAfterFinished=3600)

    found = await fates("MPIJob")

    assert "would lose running-worker-1" in found["running"]
    assert "and not just its launcher" in found["patient"]


async def test_a_job_that_would_wait_for_ever_is_named(crds, client, namespace, fates):
    await client.create(TRAIN_JOBS, within(namespace, train_job("orphan", "gone")))
    assert "would wait with RuntimeNotFound" in (await fates("TrainJob"))["orphan"]

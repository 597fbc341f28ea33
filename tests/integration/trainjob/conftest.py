import pytest

from tests.support.trainjobs import within
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS


class TrainJobs:
    """What a user does with the TrainJobs of one namespace."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace

    async def create(self, *manifests):
        for each in manifests:
            resource = TRAIN_JOBS if each["kind"] == "TrainJob" else RUNTIMES
            await self.client.create(resource, within(self.namespace, each), strict=True)

    async def edit(self, name="t", **spec):
        await self.client.patch(TRAIN_JOBS, self.namespace, name, {"spec": spec}, strict=True)

    async def status(self, name="t"):
        return (await self.client.get(TRAIN_JOBS, self.namespace, name)).get("status", {})

    async def until(self, holds, name="t"):
        async def check():
            status = await self.status(name)
            assert status and holds(status), status
            return status

        return await eventually(check)

    async def reaches(self, state, name="t"):
        return await self.until(lambda status: status.get("state") == state, name)

    async def waits(self, reason, name="t"):
        """Returns the message. With no reason, waits until nothing holds the job up."""
        status = await self.until(lambda s: s.get("waiting", {}).get("reason") == reason, name)
        return status.get("waiting", {}).get("message")

    async def objects(self, resource, *names):
        """Waits until exactly these exist, and returns them."""

        async def check():
            found[:] = await self.client.list(resource, self.namespace)
            assert sorted(each["metadata"]["name"] for each in found) == sorted(names)
            return True

        found = []
        await eventually(check)
        return found


@pytest.fixture
def jobs(client, namespace):
    return TrainJobs(client, namespace)

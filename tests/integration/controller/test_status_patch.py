"""The patch lets a progress report pass, and guards against every other change."""

import msgspec
import pytest

from tests.support.trainjobs import train_job, within
from training_operator.controller.writes.status_writer import status_patch
from training_operator.kube.errors import Invalid
from training_operator.model.snapshot import StoredJob
from training_operator.model.status import TrainerStatus
from training_operator.operator import Settings
from training_operator.schema.model import Model
from training_operator.trainjob.api.common import TRAIN_JOBS

FIRST, LATER = ({"lastUpdatedTime": f"{year}-01-01T00:00:00Z"} for year in (2030, 2031))
CHANGES = {
    "the spec": {"spec": {"suspend": True}},
    "a label": {"metadata": {"labels": {"a": "b"}}},
    "an annotation": {"metadata": {"annotations": {"a": "b"}}},
    "a field of the status": {"status": {"restarts": 2}},
    "a new field of the status": {"status": {"freeRestarts": 1}},
}


class Status(Model):
    restarts: int = 0
    trainer_status: TrainerStatus | None = None


@pytest.fixture
def settings(namespace):
    return Settings(namespaces=[namespace])


@pytest.fixture
async def write(crds, client, namespace):
    async def write(patch):
        merge = isinstance(patch, dict)
        subresource = "" if merge and "status" not in patch else "status"
        options = {"type": "merge" if merge else "json", "subresource": subresource}
        return await client.patch(TRAIN_JOBS, namespace, "t", patch, strict=True, **options)

    await client.create(TRAIN_JOBS, within(namespace, train_job()))
    return write


async def planned(write, **status):
    job = await write({"status": {"restarts": 1, "trainerStatus": FIRST}})
    return status_patch(StoredJob.from_json(job), msgspec.convert({"restarts": 5} | status, Status))


@pytest.mark.parametrize(
    ("plan", "stored"), [({"trainerStatus": FIRST}, {"trainerStatus": LATER}), ({}, {})]
)
async def test_the_latest_report_stays_unless_the_plan_clears_it(write, plan, stored):
    patch = await planned(write, **plan)
    await write({"status": {"trainerStatus": LATER}})
    assert (await write(patch))["status"] == {"restarts": 5} | stored


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
async def test_any_other_change_fails_the_patch(write, change):
    patch = await planned(write, trainerStatus=FIRST)
    await write(change)
    with pytest.raises(Invalid):
        await write(patch)

"""How soon a change syncs its job. The informers are fed by hand, with no server."""

from types import SimpleNamespace

import msgspec
import pytest
from prometheus_client import CollectorRegistry

from tests.support.trainjobs import owner
from training_operator import Expectations, Manager
from training_operator.controller.sync_state import MIN_PAUSE
from training_operator.controller.watches import BATCH_PAUSE, Watches
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.trainjob.api.common import TRAIN_JOBS
from training_operator.trainjob.job_kind import TrainJobKind

PENDING, RUNNING, SUCCEEDED, FAILED = (
    {"phase": phase} for phase in ("Pending", "Running", "Succeeded", "Failed")
)
CRASHED = {"containerStatuses": [{"state": {"terminated": {"exitCode": 1}}}]}
RESTARTED = {"initContainerStatuses": [{"restartCount": 1}]}


class Fed:
    """The watches of TrainJobs, and the pause of each sync that they have asked for."""

    def __init__(self):
        self.pauses = []
        controller = SimpleNamespace(
            expectations=Expectations(),
            watch_mapped=lambda *_, **__: None,
            enqueue=lambda key, after=0, priority=0: self.pauses.append(after),
        )
        manager = Manager(SimpleNamespace(metrics=CollectorRegistry()))
        self.watches = Watches(manager, TrainJobKind(), controller)

    def put(self, resource, name, parent=None, metadata=(), **fields):
        references = owner(parent) if parent else []
        meta = {"namespace": "ns", "name": name, "uid": name, "ownerReferences": references}
        obj = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        obj["metadata"] = meta | dict(metadata)
        informer = self.watches.children.get(resource, self.watches.jobs)
        informer._put(msgspec.json.decode(msgspec.json.encode(obj), type=informer.source.into))
        return obj


def pause_after(statuses, **last_metadata):
    """Of a batch Job of three pods, once the last of these pods has changed."""
    fed = Fed()
    batch_job = fed.put(BATCH_JOBS, "t-node-0", fed.put(TRAIN_JOBS, "t"), spec={"parallelism": 3})
    for index, status in enumerate(statuses[:-1]):
        fed.put(PODS, f"pod-{index}", batch_job, status=status)
    fed.put(PODS, "last", batch_job, last_metadata, status=statuses[-1])
    return fed.pauses[-1]


@pytest.mark.parametrize(
    "statuses",
    [
        [PENDING, PENDING, PENDING],
        [RUNNING, RUNNING],
        [PENDING, RUNNING, RUNNING],
        [RUNNING, SUCCEEDED, SUCCEEDED],
    ],
)
async def test_a_healthy_pod_waits_for_its_siblings(statuses):
    assert pause_after(statuses) == BATCH_PAUSE


@pytest.mark.parametrize("status", [RUNNING, SUCCEEDED])
async def test_the_last_pod_to_reach_a_phase_does_not_wait(status):
    assert pause_after([status] * 3) == MIN_PAUSE


@pytest.mark.parametrize("status", [FAILED, RUNNING | CRASHED, PENDING | RESTARTED])
async def test_a_failure_does_not_wait(status):
    assert pause_after([PENDING, status]) == MIN_PAUSE


async def test_a_pod_that_is_being_deleted_does_not_wait():
    assert pause_after([PENDING, RUNNING], deletionTimestamp="2030-01-01T00:00:00Z") == MIN_PAUSE


@pytest.mark.parametrize(
    ("state", "generation", "pauses"),
    [
        ({"written": "2"}, 1, []),
        ({"written": ""}, 1, []),
        ({"written": "1"}, 1, [MIN_PAUSE]),
        ({"written": "2", "blocked_since": 1.0}, 1, [0]),
        ({"written": ""}, 2, [0]),
    ],
    ids=["answered", "unanswered", "a later change", "a sync waits for it", "a new spec"],
)
async def test_only_the_status_write_itself_goes_without_a_sync(state, generation, pauses):
    fed = Fed()
    fed.put(TRAIN_JOBS, "t", metadata={"resourceVersion": "0", "generation": 1})
    for name, value in (state | {"ignores_own_write": True}).items():
        setattr(fed.watches.sync_state("t"), name, value)
    for version in "23":
        fed.put(TRAIN_JOBS, "t", metadata={"resourceVersion": version, "generation": generation})
    assert fed.pauses == [0, *pauses, 0 if "blocked_since" in state else MIN_PAUSE]

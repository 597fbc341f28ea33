"""The events about one job, and about its pods."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime

from training_operator.client.job import ClusterJob, natural_order
from training_operator.kube.objects import Object, OwnerReference, Projection
from training_operator.kube.resources import EVENTS
from training_operator.runtime.informer import Source


class _Series(Projection, frozen=True):
    """How the scheduler counts repeats. The kubelet uses `count` and `lastTimestamp`."""

    count: int = 1
    last_observed_time: datetime | None = None


class JobEvent(Object, frozen=True):
    involved_object: OwnerReference = OwnerReference()
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 1
    last_timestamp: datetime | None = None
    series: _Series = _Series()

    @property
    def time(self) -> datetime | None:
        latest = self.series.last_observed_time or self.last_timestamp
        return latest or self.metadata.creation_timestamp


@dataclass(frozen=True)
class EventRow:
    latest: JobEvent
    times: int
    pods: list[str]
    """The pods that had this event. Empty for the job's own."""


POD_EVENTS = Source(EVENTS, JobEvent, field_selector="involvedObject.kind=Pod")
"""Those of all pods: an event has no label that names its pod's job."""


def events_source(job: ClusterJob) -> Source[JobEvent]:
    return Source(EVENTS, JobEvent, field_selector=f"involvedObject.uid={job.uid}")


def event_rows(
    own: Iterable[JobEvent], of_pods: Iterable[JobEvent], pods: Container[str], since: datetime
) -> list[EventRow]:
    """The newest first. `pods` are the names of the job's pods, and `since` is its creation.

    Pods share a row for each kind of routine event, and for each warning with the same words.
    """
    groups: dict[tuple[str, ...], list[JobEvent]] = defaultdict(list)
    for event in of_pods:
        pod = event.involved_object.name
        if pod in pods and (event.metadata.creation_timestamp or since) >= since:
            words = event.message.replace(pod, "") if event.type == "Warning" else ""
            groups[event.type, event.reason, words].append(event)
    rows = [EventRow(event, _times(event), []) for event in own]
    for events in groups.values():
        names = sorted({event.involved_object.name for event in events}, key=natural_order)
        rows.append(EventRow(max(events, key=_order), sum(map(_times, events)), names))
    return sorted(rows, key=lambda row: _order(row.latest), reverse=True)


def _times(event: JobEvent) -> int:
    return max(event.count, event.series.count)


def _order(event: JobEvent) -> tuple[str, str]:
    """Times count whole seconds, so the order of the writes decides among equal ones."""
    return str(event.time), event.metadata.resource_version.zfill(20)

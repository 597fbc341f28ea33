"""The events about one job."""

from datetime import datetime

from training_operator.client.job import ClusterJob
from training_operator.kube.objects import Object
from training_operator.kube.resources import EVENTS
from training_operator.runtime.informer import Source


class JobEvent(Object, frozen=True):
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 1
    last_timestamp: datetime | None = None

    @property
    def time(self) -> datetime | None:
        return self.last_timestamp or self.metadata.creation_timestamp


def events_source(job: ClusterJob) -> Source[JobEvent]:
    return Source(EVENTS, JobEvent, field_selector=f"involvedObject.uid={job.uid}")


def newest_first(events: list[JobEvent]) -> list[JobEvent]:
    """Times count whole seconds, so the order of the writes decides among equal ones."""
    return sorted(
        events,
        key=lambda event: (str(event.time), event.metadata.resource_version.zfill(20)),
        reverse=True,
    )

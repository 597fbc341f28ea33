"""Events from other components that tell what no object's status does."""

from collections.abc import Mapping

from training_operator.kube.objects import Meta, Object, Projection
from training_operator.kube.resources import EVENTS
from training_operator.model.snapshot import Reference, Snapshot
from training_operator.model.waiting import Waiting, WaitingReason, reason_in, shorten
from training_operator.runtime.informer import Source


class _Involved(Projection, frozen=True):
    uid: str = ""


class ReportedEvent(Object, frozen=True):
    """An event from another component."""

    involved_object: _Involved = _Involved()
    message: str = ""


def reported(field_selector: str) -> Reference:
    """Events about a job's descendants, whose names begin with the job's."""
    return Reference(
        Source(EVENTS, ReportedEvent, field_selector=field_selector, advisory=True),
        job_names=_name_prefixes,
    )


def _name_prefixes(event: Meta) -> list[str]:
    return [event.name[:end] for end, character in enumerate(event.name) if character in "-."]


# A volume's missing Secret or ConfigMap shows nowhere in the pod: only this event tells of it.
MOUNT_FAILURES = reported("reason=FailedMount")

# Only this event says that the API server refuses a batch Job's pods.
POD_REFUSALS = reported("reason=FailedCreate,involvedObject.kind=Job")


def explain_refusal(
    snapshot: Snapshot, events: Reference, subjects: Mapping[str, str]
) -> Waiting | None:
    """The latest refusal that another controller met for one of `subjects`, named by UID.

    An event outlives its cause, so pass only subjects that still lack what they create.
    """
    found = snapshot.caches.get(events.source).in_namespace(snapshot.job.metadata.namespace)
    latest = max(
        (event for event in found if event.involved_object.uid in subjects),
        key=lambda event: event.metadata.resource_version.zfill(20),
        default=None,
    )
    if latest is None:
        return None
    text = latest.message
    reason = reason_in(text) or (
        WaitingReason.INVALID_SPEC if " is invalid: " in text else WaitingReason.ADMISSION_REFUSED
    )
    return Waiting(reason, shorten(f"{subjects[latest.involved_object.uid]}: {text}"))

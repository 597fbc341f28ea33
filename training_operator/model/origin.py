"""What a job's labels and annotations say of where it came from: a backup, or Git.

Either source can create a job again that has ended, and it would train over its own results.
"""

from msgspec.structs import replace

from training_operator.kube.objects import FullMeta, Meta
from training_operator.kube.resources import Resource
from training_operator.model.defaults import or_none, skipped
from training_operator.model.spec import JobDefaults
from training_operator.model.waiting import Waiting, WaitingReason
from training_operator.runtime.events import Event

ENDED = "training.kubeflow.org/ended"
"""An annotation that the operator gives a job that has ended. A restore keeps it, but no status."""
VELERO_RESTORE = "velero.io/restore-name"
"""The label that Velero puts on everything that it restores."""

TRACKING_MARKS = (
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",  # Argo CD's default before its version 3.
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
    "configmanagement.gke.io/managed",
    "objectset.rio.cattle.io/id",
    "kapp.k14s.io/app",
)
"""The labels and annotations of tools that create an object again when it is deleted."""


def without_ttl_if_tracked(
    defaults: JobDefaults | None, job: FullMeta
) -> tuple[JobDefaults | None, list[Event]]:
    """A tracked job takes no default time to live. The event says so."""
    if defaults is None or defaults.ttl_seconds_after_finished is None:
        return defaults, []
    marks = [mark for mark in TRACKING_MARKS if mark in job.labels or mark in job.annotations]
    if not marks:
        return defaults, []
    why = f"the tool that set {marks[0]} would create it again, and it would train again"
    event = skipped("ttlSecondsAfterFinished", why)
    return or_none(replace(defaults, ttl_seconds_after_finished=None)), [event]


def ended_mark(resource: Resource, job: Meta) -> str:
    """The value of `ENDED`. A restored job differs from it only in the UID."""
    return f"{resource.kind}/{job.name}/{job.uid}"


def restored(resource: Resource, job: FullMeta) -> Waiting | None:
    """Why a job that has no status of its own waits for a person, if it does.

    The person removes the marks. An annotation that gave leave would be in the next backup too.
    """
    target = f"{resource.kind.lower()} {job.name} -n {job.namespace}"
    commands, fate = [], "may have ended"
    if VELERO_RESTORE in job.labels:
        commands.append(f"kubectl label {target} {VELERO_RESTORE}-")
    name, _, uid = job.annotations.get(ENDED, "").rpartition("/")
    if name == f"{resource.kind}/{job.name}" and uid != job.uid:
        commands.append(f"kubectl annotate {target} {ENDED}-")
        fate = "had ended"
    if not commands:
        return None
    message = f"the job was restored without its status, and {fate}. To run it again: "
    return Waiting(WaitingReason.RESTORED, message + " && ".join(commands))

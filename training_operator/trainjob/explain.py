"""Says why a TrainJob is not running, from its batch Jobs and pods under either execution."""

from training_operator.jobs.explain import MountEvent, explain_pods
from training_operator.jobs.refusals import INVALID_SPEC, reason_in
from training_operator.jobs.status import Waiting, shorten
from training_operator.runtime.informer import Source
from training_operator.trainjob.pod_group import SCHEDULERS
from training_operator.trainjob.sources import (
    JOB_REFUSALS,
    JOBSET_SOURCE,
    POD_REFUSALS,
    POD_SOURCE,
    Member,
    members_of,
)
from training_operator.trainjob.sync import Sync


def explain_wait(sync: Sync) -> Waiting | None:
    snapshot, status = sync.snapshot, sync.status
    members = sorted(members_of(snapshot.caches, snapshot.job.metadata), key=_name)
    pods = [pod for member in members for pod in snapshot.children_of(member, POD_SOURCE)]
    if sync.controls.suspend:
        return explain_pods(snapshot, [p for p in pods if p.metadata.deletion_timestamp], sync.plan)
    for scheduler in SCHEDULERS if status.state != "Running" else ():
        for name, group in sync.owned(scheduler.source).items():
            if not scheduler.admitted(group) and not any(pod.spec.node_name for pod in pods):
                return Waiting("GangNotAdmitted", f"PodGroup {name} is not admitted to its queue")
    # An event outlives its cause, so it counts only while what it was about is still missing.
    short = [m for m in members if not m.stopping and _lacks_pods(m)]
    refusal = _refusal(sync, POD_REFUSALS, {m.metadata.uid: f"Job {_name(m)}" for m in short})
    if refusal is None and all(m.stopping or m.status.ready >= m.size for m in members):
        idle = any(not (c.active or c.ready or c.succeeded) for c in status.jobs_status)
        jobsets = sync.owned(JOBSET_SOURCE).values() if idle or not members else ()
        subjects = {each.metadata.uid: f"JobSet {each.metadata.name}" for each in jobsets}
        refusal = _refusal(sync, JOB_REFUSALS, subjects)
    return refusal or explain_pods(snapshot, pods, sync.plan)


def _name(member: Member) -> str:
    return member.metadata.name


def _lacks_pods(member: Member) -> bool:
    return member.status.active + member.status.succeeded < member.size


def _refusal(sync: Sync, source: Source[MountEvent], subjects: dict[str, str]) -> Waiting | None:
    """The latest refusal that concerns one of `subjects`, which are named by UID."""
    if not subjects:
        return None
    events = sync.snapshot.caches.get(source).in_namespace(sync.snapshot.job.metadata.namespace)
    latest = max(
        (event for event in events if event.involved_object.uid in subjects),
        key=lambda event: event.metadata.resource_version.zfill(32),
        default=None,
    )
    if latest is None:
        return None
    message = f"{subjects[latest.involved_object.uid]}: {latest.message}"
    # The event has the API server's words, but not its code.
    fallback = INVALID_SPEC if " is invalid: " in message else "AdmissionRefused"
    return Waiting(reason_in(message) or fallback, shorten(message))

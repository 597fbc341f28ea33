"""Says why a TrainJob is not running, and which pod failed first.

Both read the batch Jobs and their pods, so they work alike under either execution.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from training_operator.jobs import failures
from training_operator.jobs.explain import MountEvent, explain_pods
from training_operator.jobs.pods import Pod
from training_operator.jobs.refusals import refusal_reason
from training_operator.jobs.status import Failure, Waiting, shorten
from training_operator.kube.errors import ApiError
from training_operator.runtime.informer import Source
from training_operator.trainjob.pod_group import SCHEDULERS
from training_operator.trainjob.sources import (
    JOB_REFUSALS,
    JOBSET_SOURCE,
    POD_REFUSALS,
    POD_SOURCE,
    Member,
    members_of,
    owned,
)
from training_operator.trainjob.sync import Sync


def explain_wait(sync: Sync) -> Waiting | None:
    snapshot, status = sync.snapshot, sync.status
    members = sorted(members_of(snapshot.caches, snapshot.job.metadata), key=_name)
    pods = [pod for member in members for pod in _pods(sync, member)]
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


def record_failure(sync: Sync) -> None:
    """Keeps the first failure of the latest attempt: later ones are the peers that it took down."""
    snapshot, status = sync.snapshot, sync.status
    found = [
        (member.attempt, failure, pod)
        for member in members_of(snapshot.caches, snapshot.job.metadata)
        for pod in _pods(sync, member)
        for failure in _failures(sync, member, pod)
        if _is_news(sync, member.attempt, failure, pod)
    ]
    if found:
        status.ledger.failure_attempt, status.last_failure, _ = min(
            found, key=lambda each: (-each[0], failures.precedence(each[1]), each[1].pod)
        )


def _name(member: Member) -> str:
    return member.metadata.name


def _pods(sync: Sync, member: Member) -> Iterable[Pod]:
    return owned(sync.snapshot.caches, POD_SOURCE, member.metadata).values()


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
    error = ApiError(422 if " is invalid: " in message else 403, message=message)
    return Waiting(refusal_reason(error) or "AdmissionRefused", shorten(message))


def _failures(sync: Sync, member: Member, pod: Pod) -> Iterator[Failure]:
    now, status = sync.snapshot.timestamp, pod.status
    if any(c.restart_count for c in (*status.container_statuses, *status.init_container_statuses)):
        yield failures.container_failure(pod, now)
    failure = failures.pod_failure(pod, now, any_container=True)
    if failure is None:
        return
    # A pod that was deleted to suspend, restart or end the job has not failed.
    ordered = member.stopping or sync.controls.suspend or _before_resume(sync, failure.time)
    if not (failure.reason == failures.DELETED and ordered):
        yield failure


def _before_resume(sync: Sync, time: datetime) -> bool:
    start = sync.status.start_time
    resumed = start is not None and start != sync.snapshot.job.metadata.creation_timestamp
    return resumed and start is not None and time <= start


def _is_news(sync: Sync, attempt: int, failure: Failure, pod: Pod) -> bool:
    """A pod or container that started after the known failure is a new try, as an attempt is."""
    known, known_attempt = sync.status.last_failure, sync.status.ledger.failure_attempt
    if known is None or attempt != known_attempt:
        return known is None or attempt > known_attempt
    created = pod.metadata.creation_timestamp
    if created and created > known.time:
        return True
    if failure.pod == known.pod:
        # A failure with no time of its own has this moment's, at every sync.
        return known.time < failure.time < sync.snapshot.timestamp or (
            known.exit_code is None and failure.exit_code is not None
        )
    return failures.precedence(failure) < failures.precedence(known)

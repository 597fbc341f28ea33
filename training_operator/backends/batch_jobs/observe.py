"""Reports a batch Job, with its pods, as one replica."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from training_operator.backends.batch_jobs.sources import POD_SOURCE, ChildJob
from training_operator.lifecycle.failures import pod_failure
from training_operator.lifecycle.recovery.root_cause import ROOT_CAUSE_WAIT
from training_operator.lifecycle.replicas.containers import (
    container_restarts,
    without_injected_containers,
)
from training_operator.lifecycle.waiting import stuck_at
from training_operator.model.failures import DELETED, ObservedFailure, lost
from training_operator.model.job import JobModel, Replica, ReplicaGroup
from training_operator.model.ledger import parse_ranges
from training_operator.model.observation import ObservedReplica
from training_operator.model.pods import Pod
from training_operator.model.reported_events import POD_REFUSALS, explain_refusal
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState
from training_operator.model.timers import reached
from training_operator.model.waiting import Waiting


class ObservedJob(Struct, frozen=True):
    job: ChildJob
    replica: ObservedReplica
    retried_by_others: Sequence[ObservedFailure]
    dead_pods: Sequence[Pod]
    """Failed pods to delete: those that are counted, or that injected containers keep running."""
    interrupted: ObservedFailure | None
    """A pod that exited with 0 because it was told to stop. Its Job takes that for a success."""
    recheck_at: datetime | None


def observe_jobs(
    snapshot: Snapshot, model: JobModel, jobs: Iterable[ChildJob], state: JobState
) -> dict[Replica, ObservedJob]:
    """A Job is named `<job>-<role>-<index>`. One whose name fits no role is left out."""
    found, prefix = {}, f"{snapshot.job.metadata.name}-"
    for job in jobs:
        role, _, index = job.metadata.name.removeprefix(prefix).rpartition("-")
        if (group := model.groups.get(role)) and index.isdecimal():
            found[Replica(role, int(index))] = _observe_job(snapshot, model, group, job, state)
    return found


def refused_pods(snapshot: Snapshot, jobs: Sequence[ChildJob]) -> Waiting | None:
    short = {
        each.metadata.uid: f"Job {each.metadata.name}"
        for each in jobs
        if not each.stopping and each.status.active + each.status.succeeded < each.size
    }
    return explain_refusal(snapshot, POD_REFUSALS, short) if short else None


def _observe_job(
    snapshot: Snapshot, model: JobModel, group: ReplicaGroup, job: ChildJob, state: JobState
) -> ObservedJob:
    now, ledger = snapshot.timestamp, state.ledger
    pods = snapshot.children_of(job, POD_SOURCE)
    own = [without_injected_containers(pod, group, now) for pod in pods]
    failures = _failures(own, model, group, job, state, now)
    failed = {each.failure.pod for each in failures}
    healthy = [p for p in own if p.metadata.name not in failed and not _is_leaving(p)]
    interrupted = _interrupted(job, failures, healthy)
    recheck_at = _pods_due(job, own, snapshot.now)
    succeeded = max(job.status.succeeded, sum(p.status.phase == "Succeeded" for p in healthy))
    running = [pod for pod in healthy if pod.status.phase == "Running"]
    # The Job's count of ready pods lags by a second, so it is used only if no pod is cached.
    ready = sum(bool(p.status.holds("Ready")) for p in running) if pods else job.status.ready
    started = min(job.size, succeeded + (len(running) if pods else ready))

    # The Job never completes if injected containers keep its pods running.
    held_open = [(pod, shown) for pod, shown in zip(pods, own, strict=True) if pod is not shown]
    if (job.status.holds("Complete") and not recheck_at) or (
        held_open and succeeded >= job.size and not failures
    ):
        phase = "Succeeded"
    elif job.status.holds("Failed"):
        phase = "Failed"
    else:
        phase = "Running" if started >= job.size and not job.spec.suspend else "Pending"

    counted = [pod for pod in pods if ledger.has_counted(pod.metadata.uid)]
    # A Job waits for ever for a pod that was force-deleted from a dead node.
    abandoned = job.spec.pod_replacement_policy != "TerminatingOrFailed" and any(
        _is_leaving(pod)
        and not pod.metadata.deletion_grace_period_seconds
        and reached(stuck_at(pod), now)
        for pod in counted
    )
    answered = bool(
        interrupted and interrupted.pod and ledger.has_counted(interrupted.pod.metadata.uid)
    )
    replica = ObservedReplica(
        phase=phase,
        ready=phase == "Running" and ready + succeeded >= job.size,
        terminating=job.metadata.deletion_timestamp is not None,
        outdated=answered or abandoned,
        pods=pods,
        started_pods=started,
        completed_indexes=_completed_indexes(job, healthy) if ledger.absent else (),
        failure=None if answered else interrupted,
        attempt=job.attempt,
        container_restarts=sum(map(container_restarts, pods)),
    )
    if not group.operator_retries:
        # The pod with which a Job gives up is not replaced.
        if job.status.failed and not job.stopping:
            replica = replace(replica, replaced_pods=min(job.status.failed, job.spec.backoff_limit))
        unnoticed = [pod for pod, shown in held_open if shown.status.phase == "Failed"]
        return ObservedJob(job, replica, failures, unnoticed, interrupted, recheck_at)
    if failures:
        replica = replace(
            replica, failed_pods=[each for each in failures if each is not interrupted]
        )
    elif not job.spec.replaces_pods and _has_lost_a_pod(job, pods):
        gone = ObservedFailure(lost(job.metadata.name, now), attempt=job.attempt)
        replica = replace(replica, failure=gone)
    return ObservedJob(job, replica, (), counted, interrupted, recheck_at)


def _completed_indexes(job: ChildJob, healthy: Sequence[Pod]) -> set[int]:
    shown = {pod.completion_index for pod in healthy if pod.status.phase == "Succeeded"}
    return shown | parse_ranges(job.status.completed_indexes)


def _is_leaving(pod: Pod) -> bool:
    return pod.metadata.deletion_timestamp is not None and not pod.finished


def _failures(
    pods: Sequence[Pod],
    model: JobModel,
    group: ReplicaGroup,
    job: ChildJob,
    state: JobState,
    now: datetime,
) -> list[ObservedFailure]:
    """Leaves out the pods that were deleted in order to suspend, restart or end the job."""
    found = []
    for pod in pods:
        failure = pod_failure(pod, now, main=group.main_container, any_container=True)
        if failure is None and group.operator_retries and _is_leaving(pod):
            failure = lost(pod.metadata.name, now)  # The Job counts a deleted pod as failed.
        if failure and not _stopped_on_purpose(model, pod, failure.reason, job, state):
            found.append(ObservedFailure(failure, pod, job.attempt))
    if not group.operator_retries:
        # A Job that gives up deletes its other pods a moment before its status says so.
        first = min((e.failure.time for e in found if e.failure.reason != DELETED), default=None)
        found = [
            e for e in found if e.failure.reason != DELETED or not reached(first, e.failure.time)
        ]
    return found


def _stopped_on_purpose(
    model: JobModel, pod: Pod, reason: str, job: ChildJob, state: JobState
) -> bool:
    meta = pod.metadata
    if meta.deletion_timestamp is None:
        return False
    if state.ledger.suspensions:
        created, resumed = meta.creation_timestamp, state.start_time
        # A pod that is made in the second of the resume cannot be told from an older one.
        older = bool(created and resumed and created <= resumed and not model.agents_act_together)
        if resumed is None or (older and reason == DELETED):
            return True
    # A Job deletes no pods when all have completed, so someone else deleted this one.
    met = job.status.holds("SuccessCriteriaMet") or job.status.holds("Complete")
    ran_out = met is not None and met.reason != "SuccessPolicy"
    return (
        reason == DELETED and job.stopping and not (ran_out and not job.metadata.deletion_timestamp)
    )


def _interrupted(
    job: ChildJob, failures: Sequence[ObservedFailure], healthy: Sequence[Pod]
) -> ObservedFailure | None:
    if job.metadata.deletion_timestamp or job.spec.suspend:
        return None
    # A pod's name is its Job's, then its index, then a random suffix.
    replaced = {pod.metadata.name.rpartition("-")[0] for pod in healthy} - {job.metadata.name}
    for each in failures:
        exited_with_0 = each.pod is not None and each.pod.status.phase == "Succeeded"
        if exited_with_0 and each.failure.pod.rpartition("-")[0] not in replaced:
            return each
    return None


def _has_lost_a_pod(job: ChildJob, pods: Sequence[Pod]) -> bool:
    """Whether the Job has counted a failed pod of which the cache knows nothing any more."""
    failed = job.status.holds("Failed")
    by_a_pod = failed is None or failed.reason in ("FailedIndexes", "BackoffLimitExceeded")
    in_use = not (job.spec.suspend or job.metadata.deletion_timestamp)
    return in_use and by_a_pod and job.status.failed > 0 and len(pods) < job.size


def _pods_due(job: ChildJob, pods: Sequence[Pod], now: datetime) -> datetime | None:
    """Until when a Job's success waits for the cache to show how its pods ended."""
    complete = job.status.holds("Complete")
    time = complete and complete.last_transition_time
    if time and time <= now < time + ROOT_CAUSE_WAIT and not all(pod.finished for pod in pods):
        return time + ROOT_CAUSE_WAIT
    return None

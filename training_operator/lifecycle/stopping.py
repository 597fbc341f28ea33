"""The pods that still run when a job ends. They stop as for a disruption.

A cancel, or a cleanPodPolicy of Running or All, deletes them. A job with no policy gives each pod
time to end by itself, and then has the kubelet stop it, so that the pod and its log stay.
The end is stored before any pod gets SIGTERM, so it does not matter how the pods exit.

A pod is stopped by setting its activeDeadlineSeconds. It is deleted instead if it has no node yet,
or if admission has refused that change for a minute. After a success, an agent that has not begun
its command exits at once. After a failure, pods with an agent are stopped at once, since the agent
protects a save.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.job import Exits, JobModel
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import CANCEL, FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.timers import due, earliest, reached

CANCELLED = TerminalCondition(Phase.FAILED, FailureCause.CANCELLED, "it was cancelled")
DELETION_SECONDS = 60
"""How long the operator may take to delete or stop a pod, from when that is due."""
LAST_SAVE_SECONDS = 600
"""The time that a pod has to exit by itself after a success, unless its grace period is longer."""


class _StopTime(NamedTuple):
    pod: Pod
    time: datetime
    may_finish: bool = False
    """The pod is never stopped. The time only limits how long the job's TTL and clients wait."""


def cancel_requested(snapshot: Snapshot) -> bool:
    return snapshot.job.metadata.annotations.get(CANCEL) == "true"


def with_stopping_pods(
    model: JobModel, decision: Decision, observation: Observation, snapshot: Snapshot
) -> Decision:
    """A cancel also stops the pods of a job that has ended in another way, and keeps its result."""
    state = decision.state
    if not state.ended:
        return decision
    if state.cancelled or cancel_requested(snapshot):
        return _deleting(replace(decision, stops_all_pods=True), observation, snapshot.now)
    if model.clean_pod_policy is None:
        # A job that an earlier release has ended keeps the pods that it was left with.
        if decision.terminal_condition or state.pods_stop_by:
            return _stopping(model, decision, observation, snapshot)
    elif model.clean_pod_policy != "None" and state.phase is Phase.FAILED:
        return _deleting(decision, observation, snapshot.now)
    return decision


def _deleting(decision: Decision, observation: Observation, now: datetime) -> Decision:
    deleted_by = due(decision.state.completion_time, DELETION_SECONDS)
    # A pod's deletionTimestamp is the end of its grace period.
    undeleted = None if decision.stops_all_pods else deleted_by
    running = (pod.metadata for pod in observation.pods() if pod.status.phase == "Running")
    ends = [pod.deletion_timestamp or undeleted for pod in running]
    return _saving_until(decision, ends, deleted_by, now)


def _stopping(
    model: JobModel, decision: Decision, observation: Observation, snapshot: Snapshot
) -> Decision:
    now, overdue, unstoppable = snapshot.timestamp, set(), set()
    times = [*_stop_times(model, decision.state, observation)]
    ends = []
    for pod, time, may_finish in times:
        stopped_at = pod.deadline if reached(pod.deadline, now) else None
        if reached(time, now) and not (stopped_at or may_finish):
            overdue.add(pod.metadata.name)
            if snapshot.last_write_error and reached(due(time, DELETION_SECONDS), now):
                unstoppable.add(pod.metadata.name)
        if pod.status.phase == "Running":
            signalled = stopped_at or (time if may_finish else max(time, now))
            end = due(signalled, pod.spec.termination_grace_period_seconds)
            ends.append(pod.metadata.deletion_timestamp or end)
    decision = replace(
        decision,
        stop_pods=overdue - unstoppable,
        unstoppable_pods=unstoppable,
        recheck_at=earliest([decision.recheck_at, *(each.time for each in times)], now),
    )
    return _saving_until(decision, ends, max(filter(None, ends), default=now), snapshot.now)


def _stop_times(model: JobModel, state: JobState, observation: Observation) -> Iterator[_StopTime]:
    ended, servers = state.completion_time, []
    assert ended
    last_client = ended
    for pod, exits, at_work in _unfinished_pods(model, observation):
        if not at_work:
            yield _StopTime(pod, ended)
        elif exits == "Never":
            servers.append(pod)
        elif time := due(ended, _seconds_to_exit(model, state, pod)):
            may_finish = exits == "Later" and state.phase is Phase.SUCCEEDED
            last_client = last_client if may_finish else max(last_client, time)
            yield _StopTime(pod, time, may_finish)
    # A worker's last save may still read from a parameter server.
    for pod in servers:
        yield _StopTime(pod, last_client)


def _unfinished_pods(
    model: JobModel, observation: Observation
) -> Iterator[tuple[Pod, Exits, bool]]:
    """Each pod, how its role exits, and whether more than injected containers keep it running."""
    for (role, _), replica in observation.replicas.items():
        exits = group.exits if (group := model.groups.get(role)) else "WithJob"
        at_work = replica.phase in ("Pending", "Running")
        yield from ((pod, exits, at_work) for pod in replica.pods if not pod.finished)
    yield from ((pod, "WithJob", True) for pod in observation.other_pods if not pod.finished)


def _seconds_to_exit(model: JobModel, state: JobState, pod: Pod) -> int:
    grace = pod.spec.termination_grace_period_seconds
    if state.phase is Phase.SUCCEEDED:
        return max(LAST_SAVE_SECONDS, grace)
    waits = any(each.state.waiting for each in pod.status.container_statuses)
    # Ranks that are all healthy can save on SIGTERM.
    if not state.failed_by_pod or waits or pod.status.phase != "Running":
        return 0
    if (failure := state.last_failure) and failure.pod == pod.metadata.name:
        # An agent that has reported a crash is about to exit with its code, which a deadline
        # would hide. Any other pod that has failed would hang on, or be restarted by its kubelet.
        reported = model.agent_roles and model.restarts_whole_job and not failure.disrupted
        return grace if reported and failure.exit_code is not None else 0
    # SIGTERM would tear a checkpoint that a peer of the failed pod is writing. An agent holds the
    # signal back by itself.
    return 0 if model.agent_roles else grace


def _saving_until(
    decision: Decision, ends: list[datetime | None], stop_by: datetime | None, now: datetime
) -> Decision:
    """`ends` has the end of each running pod's grace period, or None where that is not known."""
    state, to_come = decision.state, [end for end in ends if not reached(end, now)]
    return replace(
        decision,
        state=replace(state, pods_stop_by=stop_by) if decision.terminal_condition else state,
        saving=bool(to_come),
        recheck_at=earliest([decision.recheck_at, *to_come], now),
    )

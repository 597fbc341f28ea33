"""Reads from a pod whether it failed, and whether that was its own fault.

A *disruption* is a failure that the pod did not cause. There are two kinds:

- The kubelet rejects the pod, or stops it for a node shutdown, node pressure or a critical pod. It
  writes the phase and the DisruptionTarget condition together, after the containers have ended.
- Someone deletes the pod while it runs. The scheduler, the Eviction API and the node controllers
  add DisruptionTarget first, and a plain delete adds nothing.

In both, a program that answers SIGTERM by exiting with 0 leaves the phase Succeeded, although its
work is unfinished. So the phase alone never proves a success.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from training_operator.agent.assess.causes import read_termination
from training_operator.model.failures import DELETED, FailureReason
from training_operator.model.pods import ContainerStatus, Pod, Terminated, grace_period
from training_operator.model.status import Failure
from training_operator.model.waiting import shorten

_POD_REASONS = {
    FailureReason.ERROR,
    FailureReason.DELETED,
    FailureReason.DISRUPTED,
    FailureReason.HANG,
    FailureReason.OOM_KILLED,
}
_NODE_REASONS = frozenset(FailureReason) - _POD_REASONS
# Kubernetes deletes a pod with these reasons a while after its node was lost.
LOST_WITH_NODE = frozenset({"DeletionByTaintManager", "DeletionByPodGC"})
# With these, the node has failed or has turned the pod away. Nobody chose to stop the pod.
_NODE_FAULTS = (_NODE_REASONS - {FailureReason.PREEMPTING}) | LOST_WITH_NODE

# How the message of every admission rejection begins, even one whose reason is not listed above.
_REJECTED = "Pod was rejected"

# The kubelet's three messages for a pod that it evicts for exceeding a storage limit of its own.
_OWN_LIMIT = re.compile(
    r"Pod ephemeral local storage usage exceeds"
    r"|Container \S+ exceeded its local ephemeral storage limit"
    r"|Usage of EmptyDir volume"
)

# A delete this long after the containers ended cannot have ended them. The margin covers clock
# skew, and the time that the kubelet takes to clean up before its own final delete.
_UNRELATED_AFTER = timedelta(minutes=1)


class _Exit(NamedTuple):
    container: str
    state: Terminated


class _Disruption(NamedTuple):
    reason: str
    message: str


def pod_failure(
    pod: Pod, now: datetime, *, main: str = "", any_container: bool = False
) -> Failure | None:
    """How the pod failed, or None if it has not.

    The exit code is that of container `main` if it failed too. With `any_container`, one failed
    container is enough, even while others keep the pod running. A failure with no timestamp gets
    the time `now`.
    """
    status = pod.status
    disruption = _disruption(pod)
    if not (disruption or any_container or status.phase == "Failed"):
        return None
    failed = _failed_container(status.container_statuses, main)
    # Sidecars are killed when the pod ends, so init containers matter only if no other failed.
    if failed is None and status.phase == "Failed":
        failed = _failed_container(status.init_container_statuses, main)
    failed_at = failed.state.finished_at if failed else None
    if disruption:
        # Use the earliest time: peers fail once the program exits, even before the condition is
        # set.
        program = pod.end_of(main)
        ended_at = (program and program.finished_at) or failed_at or _last_exit_time(pod)
        time = min(filter(None, (ended_at, _stop_time(pod))), default=now)
        return _failure(pod, failed, time, *disruption, disrupted=True)
    if status.phase == "Failed" or (failed and status.phase == "Running"):
        return _failure(pod, failed, failed_at or now, status.reason, status.message)
    return None


def container_failure(pod: Pod, now: datetime) -> Failure:
    """The latest failure of a container that the kubelet restarts in place."""
    crashes = [
        _Exit(container.name, container.last_state.terminated)
        for container in (*pod.status.container_statuses, *pod.status.init_container_statuses)
        if container.restart_count and container.last_state.terminated
    ]
    latest = max(crashes, key=lambda crash: crash.state.finished_at or now, default=None)
    return _failure(pod, latest, (latest.state.finished_at if latest else None) or now)


def _disruption(pod: Pod) -> _Disruption | None:
    """What stopped the pod from outside, if anything did."""
    status = pod.status
    if not (pod.finished or pod.metadata.deletion_timestamp):
        return None
    if status.reason == FailureReason.EVICTED and _OWN_LIMIT.match(status.message):
        return None  # The replacement would exceed the limit again, on any node.
    if _failed_by_node(pod):
        return _Disruption(status.reason, status.message)
    target = status.holds("DisruptionTarget")
    # The kubelet adds this condition only to a pod that it stopped, so its time needs no check.
    if target and target.reason == FailureReason.TERMINATION_BY_KUBELET and pod.finished:
        return _Disruption(target.reason, target.message)
    stop, end = _stop_time(pod), _last_exit_time(pod)
    if pod.finished and stop and end and stop - end >= _UNRELATED_AFTER:
        return None
    stopped = _deleted_while_running(pod) or (pod.finished and stop and end and stop < end)
    if target and (stopped or status.phase == "Failed"):
        return _Disruption(target.reason or FailureReason.DISRUPTED.value, target.message)
    return _Disruption(DELETED, "the pod was deleted while it ran") if stopped else None


def _failed_by_node(pod: Pod) -> bool:
    """Whether the pod's own reason or message says that its node rejected, stopped or lost it."""
    status = pod.status
    return status.phase == "Failed" and (
        status.reason in _NODE_REASONS
        or status.reason.startswith("OutOf")
        or status.message.startswith(_REJECTED)
    )


def _deleted_while_running(pod: Pod) -> bool:
    meta = pod.metadata
    if not meta.deletion_timestamp:
        return False
    # The API server grants a grace period only to a pod that has not ended.
    if meta.deletion_grace_period_seconds:
        return pod.status.phase != "Pending"
    # The kubelet's final delete erases the grace period and moves the timestamp, so the pod looks
    # as if it had ended first. Assume that it had not: if we saw it end first, we are given its
    # state from before the delete (see `Snapshot.tombstones`). A batch Job judges its own pods.
    return pod.finished and not pod.is_of_job


def _stop_time(pod: Pod) -> datetime | None:
    """When the pod was marked as a DisruptionTarget or deleted, whichever came first."""
    meta, target = pod.metadata, pod.status.holds("DisruptionTarget")
    grace = grace_period(meta.deletion_grace_period_seconds or 0)
    deleted = meta.deletion_timestamp and meta.deletion_timestamp - grace
    marked = target.last_transition_time if target else None
    return min(filter(None, (marked, deleted)), default=None)


def _last_exit_time(pod: Pod) -> datetime | None:
    """When the last container ended, sidecars included. None unless all main containers have."""
    status = pod.status
    main = [each.state.terminated for each in status.container_statuses]
    if not (main and all(end and end.finished_at for end in main)):
        return None
    ends = main + [each.state.terminated for each in status.init_container_statuses]
    return max(end.finished_at for end in ends if end and end.finished_at)


def _failed_container(containers: tuple[ContainerStatus, ...], main: str) -> _Exit | None:
    """Container `main` if it exited with an error, or else the first that did."""
    exits = [_Exit(each.name, end) for each in containers if (end := each.state.terminated)]
    failed = [each for each in exits if each.state.exit_code]
    return min(failed, key=lambda each: each.container != main, default=None)


def _failure(
    pod: Pod,
    failed: _Exit | None,
    time: datetime,
    reason: str = "",
    message: str = "",
    *,
    disrupted: bool = False,
) -> Failure:
    """The container's reason and message are used where the pod has none."""
    container, state = failed or ("", Terminated())
    if found := read_termination(state.message):
        # The launcher's exit code says only that some rank has failed.
        state = replace(state, exit_code=found.exit_code, message=found.message)
        state = replace(state, reason=FailureReason.OOM_KILLED.value) if found.oom_killed else state
    reason = shorten(reason or state.reason or FailureReason.ERROR.value)
    category = found.category if found and not disrupted else "Unknown"
    if reason == FailureReason.OOM_KILLED:
        category = "OutOfMemory"
    elif disrupted and (reason in _NODE_FAULTS or reason.startswith("OutOf")):
        category = "Node"
    return Failure(
        pod=pod.metadata.name,
        reason=reason,
        time=time,
        node=pod.spec.node_name,
        container=container,
        exit_code=state.exit_code if failed else None,
        message=shorten(message or (state.message if state.message.strip() else "")),
        disrupted=disrupted,
        rank=found.rank if found and not disrupted else None,
        category=category,
    )

"""Says why a job is not running in full."""

from collections.abc import Iterator
from datetime import datetime

from training_operator.kube.resources import PODS
from training_operator.lifecycle.replicas.containers import lingering_sidecars
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.reported_events import MOUNT_FAILURES
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import Phase
from training_operator.model.timers import due, reached
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.runtime.events import Event

# The kubelet needs a moment after the grace period to report that a pod is gone.
STUCK_AFTER_SECONDS = 5

_NORMAL_WAITS = ("", "ContainerCreating", "PodInitializing")
# The kubelet alternates between these two for one cause; the status should not.
_SAME_AS = {"ErrImagePull": "ImagePullBackOff"}
_NO_WARNING = (WaitingReason.BACK_OFF, WaitingReason.GANG_NOT_ADMITTED, "SchedulingGated")


def waiting_reason(
    model: JobModel,
    decision: Decision,
    observation: Observation,
    snapshot: Snapshot,
    *,
    writes_children: bool,
) -> Waiting | None:
    """The main reason why the job waits. A write error counts only if the plan writes children."""
    if decision.state.ended:
        return None
    blocker = model.blocked_reason or (snapshot.last_write_error if writes_children else None)
    if blocker and (model.blocked_reason or not _has_fewer_pods(decision)):
        return blocker
    stuck = decision.node_waiting or _stuck_pod(decision, observation, snapshot)
    if model.suspend:
        return stuck
    held = (
        decision.node_waiting
        or observation.waiting
        or stuck
        or _unadmitted_gang(decision, observation)
        or _held_pod(model, observation, snapshot)
    )
    if _has_fewer_pods(decision):
        troubled = decision.node_waiting or _hang(decision) or decision.agent_waiting
        return troubled or _fewer_pods(model, decision, blocker or held)
    return (
        held
        or _no_verdict(model, decision)
        or _back_off(decision)
        or _hang(decision)
        or _size_mismatch(model, decision)
        or decision.agent_waiting
    )


def waiting_events(decision: Decision) -> Iterator[Event]:
    """An event if the job has begun to wait for a new reason."""
    before, after = decision.previous.waiting, decision.state.waiting
    if after and not (before and before.reason == after.reason):
        yield Event(after.reason, after.message, warning=after.reason not in _NO_WARNING)


def stuck_at(pod: Pod) -> datetime | None:
    return due(pod.metadata.deletion_timestamp, STUCK_AFTER_SECONDS)


def _stuck_pod(decision: Decision, observation: Observation, snapshot: Snapshot) -> Waiting | None:
    # A pod that has ended blocks nothing, unless its successor is waiting for its name.
    leaving = decision.state.ledger.pending_deletion & observation.replicas.keys()
    blocking = {pod.metadata.name for each in leaving for pod in observation.replicas[each].pods}
    stuck = [
        pod
        for pod in observation.pods()
        if pod.metadata.deletion_timestamp
        and reached(stuck_at(pod), snapshot.now)
        # The pod of a tombstone may be gone already. If it is not, the next sync sees that.
        and (PODS, pod.metadata.name) not in snapshot.tombstones
        and (not pod.finished or pod.metadata.name in blocking)
    ]
    if not stuck:
        return None
    pod = min(stuck, key=lambda pod: pod.metadata.name)
    where = f" on node {pod.spec.node_name}" if pod.spec.node_name else ""
    message = f"pod {pod.metadata.name}: it is still terminating{where}"
    return Waiting(WaitingReason.POD_STUCK_TERMINATING, shorten(message))


def _unadmitted_gang(decision: Decision, observation: Observation) -> Waiting | None:
    """Once pods are placed, the group's phase matters only if a replacement waits for it."""
    if decision.gang.waiting is None or decision.awaits_gang:
        return decision.gang.waiting
    running = decision.state.phase is Phase.RUNNING
    placed = running or any(pod.spec.node_name for pod in observation.pods())
    return None if placed else decision.gang.waiting


def _held_pod(model: JobModel, observation: Observation, snapshot: Snapshot) -> Waiting | None:
    """Of the pods that are held up, names the first by name, so that the message is stable."""
    events = snapshot.caches.get(MOUNT_FAILURES.source)
    mounts = {
        event.involved_object.uid: event.message
        for event in events.in_namespace(snapshot.job.metadata.namespace)
    }
    causes = [
        (pod.metadata.name, *cause)
        for pod in observation.pods()
        if pod.metadata.deletion_timestamp is None
        and (cause := _cause(pod, mounts.get(pod.metadata.uid, "")))
    ]
    causes += _sidecars(model, observation, snapshot.now)
    if not causes:
        return None
    name, reason, message = min(causes)
    return Waiting(reason, shorten(f"pod {name}: {message or reason}"))


def _sidecars(
    model: JobModel, observation: Observation, now: datetime
) -> Iterator[tuple[str, str, str]]:
    for replica, pod in observation.replica_pods():
        group = model.groups.get(replica.role)
        if group and (names := lingering_sidecars(pod, group, now)):
            message = f"container {group.main_container} has ended, but {names[0]} runs on"
            yield pod.metadata.name, WaitingReason.SIDECAR_STILL_RUNNING, message


def _no_verdict(model: JobModel, decision: Decision) -> Waiting | None:
    if not 0 < model.replica_count <= len(decision.state.ledger.succeeded):
        return None
    message = "every replica has succeeded, but the success rule is not met"
    return Waiting(WaitingReason.NO_VERDICT, message)


def _back_off(decision: Decision) -> Waiting | None:
    if until := decision.state.ledger.backoff_until:
        what = "the restart waits" if decision.state.ledger.in_place else "new pods wait"
        return Waiting(WaitingReason.BACK_OFF, f"{what} until {until:%Y-%m-%dT%H:%M:%SZ}")
    return None


def _hang(decision: Decision) -> Waiting | None:
    """Before the time-out, and after it in a job that only reports its hangs."""
    hang = None if decision.restarting_because else decision.hang
    return Waiting(WaitingReason.HANG, hang.message) if hang else None


def _has_fewer_pods(decision: Decision) -> bool:
    return bool(decision.state.ledger.absent) and not decision.state.at_barrier


def _fewer_pods(model: JobModel, decision: Decision, why: Waiting | None) -> Waiting:
    size = model.agent_pods - len(decision.state.ledger.absent)
    more = f"; {why.message}" if why else ", and grows back when more are ready"
    message = f"it goes on with {size} of its {model.agent_pods} pods{more}"
    return Waiting(WaitingReason.FEWER_PODS, shorten(message))


def _size_mismatch(model: JobModel, decision: Decision) -> Waiting | None:
    ledger, message = decision.state.ledger, model.rules.size_problem()
    if ledger.resized:
        before = ", ".join(f"{count} {role}" for role, count in ledger.sizes.items())
        message = f"the job was scaled, but {len(ledger.resized)} pods still expect {before}"
    return Waiting(WaitingReason.SIZE_MISMATCH, shorten(message)) if message else None


def _cause(pod: Pod, mount_failure: str) -> tuple[str, str] | None:
    status = pod.status
    if pod.finished:
        return None
    for container in status.containers:
        waiting = container.state.waiting
        if waiting and waiting.reason not in _NORMAL_WAITS:
            return _SAME_AS.get(waiting.reason, waiting.reason), waiting.message
    if status.phase != "Pending":
        return None
    for condition in status.conditions:
        if condition.type == "PodScheduled" and condition.status == "False":
            return condition.reason or WaitingReason.UNSCHEDULABLE, condition.message
    if mount_failure and all(container.state.waiting for container in status.containers):
        return WaitingReason.FAILED_MOUNT, mount_failure
    return None

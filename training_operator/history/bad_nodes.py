"""`recovery.avoidNodeAfter`: counts failures by node, and keeps new pods off the worst nodes.

If the job cannot be scheduled without those nodes, the required affinity becomes a preferred one.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from training_operator.history.attempts import root_cause
from training_operator.model.decision import Decision
from training_operator.model.failures import FailureReason
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.spec import Recovery
from training_operator.model.state import JobState
from training_operator.model.status import FailedNode, Failure
from training_operator.model.timers import due, earliest, reached
from training_operator.model.waiting import WaitingReason, shorten
from training_operator.runtime.events import Event

# Each node takes an entry in the status, and a term in the affinity of every pod.
MAX_FAILED_NODES = 16
# Time for other pods to leave, and for an autoscaler to add a node if it is quick.
GIVE_WAY_SECONDS = 120

# With these reasons someone chose to stop the pod, so its node is not to blame.
_NO_FAULT_OF_THE_NODE = (
    *(FailureReason.DELETED, FailureReason.PREEMPTING),
    *("PreemptionByScheduler", "EvictionByEvictionAPI"),
)
# Faults of these categories would come again on any other node.
_FOLLOW_THE_CODE = ("Program", "OutOfMemory")


def node_to_blame(failure: Failure) -> str:
    """The failure's node, or empty if the failure says nothing about the node."""
    innocent = failure.reason in _NO_FAULT_OF_THE_NODE or failure.category in _FOLLOW_THE_CODE
    return "" if innocent else failure.node


def avoid_bad_nodes(
    model: JobModel, decision: Decision, observation: Observation, now: datetime
) -> Decision:
    """Updates `failed_nodes`, and marks for deletion the replicas that need another affinity."""
    state, recovery = decision.state, model.recovery
    if state.ended or recovery is None or recovery.avoid_node_after is None:
        return decision
    if (failure := root_cause(decision)) and (node := node_to_blame(failure)):
        state = _counted(state, node, recovery.avoid_node_after)
        if model.restarts_whole_job and decision.restarting_because:
            # A restart in place would leave the pods where they are.
            avoided = avoided_nodes(state)
            there = (r for r, pod in _pods(observation) if pod.spec.node_name in avoided)
            state = _replacing(state, there)
        return replace(decision, state=state)
    if not avoided_nodes(state) or model.suspend or model.blocked_reason:
        return decision
    times = [_give_way_at(recovery, state, replica, pod) for replica, pod in _pods(observation)]
    if not any(reached(time, now) for time in times):
        return replace(decision, recheck_at=earliest([decision.recheck_at, *times], now))
    unplaced = (replica for replica, pod in _pods(observation) if not pod.spec.node_name)
    return replace(decision, state=_replacing(_given_way(state), unplaced))


def avoided_nodes(state: JobState) -> list[str]:
    return [node.name for node in state.failed_nodes if node.avoidance == "Required"]


def node_events(decision: Decision) -> Iterator[Event]:
    before = avoided_nodes(decision.previous)
    given_up = []
    for node in decision.state.failed_nodes:
        if node.avoidance == "Required" and node.name not in before:
            message = f"new pods avoid node {node.name}, where {node.failures} failures began"
            yield Event("AvoidingNode", message, warning=True)
        elif node.avoidance == "Preferred" and node.name in before:
            given_up.append(node.name)
    if given_up:
        message = f"the job's pods fit nowhere else, so they may use {', '.join(given_up)} again"
        yield Event("NodeAvoidanceRelaxed", shorten(message), warning=True)


def _counted(state: JobState, name: str, limit: int) -> JobState:
    """A node that the job had to go back to is avoided anew after `limit` more failures."""
    others = [node for node in state.failed_nodes if node.name != name]
    node = next((node for node in state.failed_nodes if node.name == name), FailedNode(name, 0))
    failures = node.failures + 1
    left = failures % limit == 0 if node.avoidance == "Preferred" else failures >= limit
    if len(others) >= MAX_FAILED_NODES:
        # Of equals, `min` takes the first, whose failure is the oldest.
        others.remove(min(others, key=lambda each: (each.avoidance == "Required", each.failures)))
    node = FailedNode(name, failures, "Required" if left else node.avoidance)
    return replace(state, failed_nodes=(*others, node))


def _given_way(state: JobState) -> JobState:
    nodes = (
        replace(node, avoidance="Preferred") if node.avoidance else node
        for node in state.failed_nodes
    )
    return replace(state, failed_nodes=tuple(nodes))


def _give_way_at(
    recovery: Recovery, state: JobState, replica: Replica, pod: Pod
) -> datetime | None:
    if pod.spec.node_name or replica in state.ledger.pending_deletion:
        return None
    patience: float = GIVE_WAY_SECONDS
    if recovery.start_timeout_seconds is not None:
        patience = min(patience, recovery.start_timeout_seconds / 2)
    for each in pod.status.conditions:
        if (each.type, each.reason) == ("PodScheduled", WaitingReason.UNSCHEDULABLE):
            return due(each.last_transition_time or pod.metadata.creation_timestamp, patience)
    return None


def _replacing(state: JobState, replicas: Iterable[Replica]) -> JobState:
    """Replaces the replicas without counting a retry, since a pod's affinity cannot change."""
    return replace(state, ledger=state.ledger.replacing(replicas))


def _pods(observation: Observation) -> Iterator[tuple[Replica, Pod]]:
    for replica, observed in observation.replicas.items():
        for pod in observed.pods:
            yield replica, pod

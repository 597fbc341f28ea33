"""`recovery.avoidNodeAfter`: counts failures by node, and keeps new pods off the worst nodes.

If the job cannot be scheduled without those nodes, the required affinity becomes a preferred one.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from training_operator.history.attempts import root_cause
from training_operator.model.decision import Decision
from training_operator.model.failures import FIRST_SIGNAL_CODE, FailureReason, gist
from training_operator.model.job import JobModel, Replica
from training_operator.model.nodes import Nodes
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
# Karpenter adds no node for a pod whose affinity names one, so only the first of those applies.
GIVE_WAY_SECONDS_UNDER_KARPENTER = 15
# So many jobs of a namespace must have failed on a node before the others avoid it.
MIN_FAILED_JOBS = 2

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


def is_node_fault(failure: Failure) -> bool:
    """Whether the node or its device is known to be the cause, and is not only suspected."""
    return failure.category in ("Device", "Node") and bool(node_to_blame(failure))


def avoid_bad_nodes(
    model: JobModel, decision: Decision, observation: Observation, nodes: Nodes, now: datetime
) -> Decision:
    """Updates `failed_nodes`, and marks for deletion the replicas that need another affinity."""
    state, recovery = decision.state, model.recovery
    if state.ended or recovery is None or recovery.avoid_node_after is None:
        return decision
    limit, earlier = recovery.avoid_node_after, decision.previous.last_failure
    lacks_pods = len(observation.replicas) < model.replica_count or state.ledger.pending_deletion
    if (lacks_pods or decision.resumed or decision.restarting_because) and not model.suspend:
        state = _with_others_nodes(state, nodes, max(limit, MIN_FAILED_JOBS))
    failure = None if decision.follows_disruption else root_cause(decision)
    if earlier and decision.previous.ledger.refundable is not None and _shown_late(decision):
        state, failure = _uncounted(state, node_to_blame(earlier), limit), state.last_failure
    elif failure and earlier and _follows_the_code(earlier, failure):
        state, failure = _uncounted(state, node_to_blame(earlier), limit, every=True), None
    decision = replace(decision, state=state)
    if failure and (node := node_to_blame(failure)):
        state = _counted(state, node, limit)
        if _is_pinned(decision):
            state = _given_way(state)
        if model.restarts_whole_job and decision.restarting_because:
            # A restart in place would leave the pods where they are.
            avoided = avoided_nodes(state)
            there = (r for r, pod in observation.replica_pods() if pod.spec.node_name in avoided)
            state = _replacing(state, there)
        return replace(decision, state=state)
    if not avoided_nodes(state) or model.suspend or model.blocked_reason:
        return decision
    patience = _patience(recovery, state, nodes)
    pods = list(observation.replica_pods())
    times = [_give_way_at(patience, state, replica, pod) for replica, pod in pods]
    if not any(reached(time, now) for time in times):
        return replace(decision, recheck_at=earliest([decision.recheck_at, *times], now))
    unplaced = (replica for replica, pod in pods if not pod.spec.node_name)
    return replace(decision, state=_replacing(_given_way(state), unplaced))


def avoided_nodes(state: JobState) -> list[str]:
    return [node.name for node in state.failed_nodes if node.avoidance == "Required"]


def node_events(decision: Decision, nodes: Nodes) -> Iterator[Event]:
    before = avoided_nodes(decision.previous)
    given_up = []
    for node in decision.state.failed_nodes:
        if node.avoidance == "Required" and node.name not in before:
            yield Event("AvoidingNode", _why_avoided(node, nodes), warning=True)
        elif node.avoidance and node not in decision.previous.failed_nodes and _is_pinned(decision):
            message = (
                f"new pods cannot avoid node {node.name}: their nodeSelector names their node, "
                "as under Kueue's topology-aware scheduling. Cordon it, and requeue the job"
            )
            yield Event("CannotAvoidNode", message, warning=True)
        elif node.avoidance == "Preferred" and node.name in before:
            given_up.append(node.name)
    if given_up:
        message = f"the job's pods fit nowhere else, so they may use {', '.join(given_up)} again"
        yield Event("NodeAvoidanceRelaxed", shorten(message), warning=True)


def _why_avoided(node: FailedNode, nodes: Nodes) -> str:
    where = f"{node.failures} failures began"
    if (jobs := nodes.failed_jobs.get(node.name, 0)) > node.failures:
        where = f"{jobs} jobs of this namespace have failed"
    message = f"new pods avoid node {node.name}, where {where}"
    if node.name not in nodes.of_karpenter:
        return message
    return (
        f"{message}. Karpenter adds no node for such pods, so they come back unless they fit on "
        "one that exists: delete the node to have it replaced"
    )


def _is_pinned(decision: Decision) -> bool:
    pod = decision.new_evidence and decision.new_evidence.pod
    return bool(pod and pod.spec.node_selector and pod.spec.node_selector.hostname)


def _shown_late(decision: Decision) -> bool:
    """Whether a disruption has taken the place of the crash that began the restart."""
    before, after = decision.previous.last_failure, decision.state.last_failure
    return (
        decision.new_failure is None and after is not None and after != before and after.disrupted
    )


def _follows_the_code(earlier: Failure, failure: Failure) -> bool:
    """Whether the same unexplained error has come on two nodes in a row."""

    def outline(each: Failure) -> object:
        return each.reason, each.category, each.container, each.exit_code, gist(each)

    return (
        failure.category == "Unknown"
        and not failure.disrupted
        and failure.exit_code in range(FIRST_SIGNAL_CODE)
        and "" != earlier.node != failure.node != ""
        and outline(earlier) == outline(failure)
    )


def _with_others_nodes(state: JobState, nodes: Nodes, min_jobs: int) -> JobState:
    """Avoids the nodes that have failed several jobs, unless this one had to go back to them."""
    known = {node.name: node for node in state.failed_nodes}
    for name, jobs in sorted(nodes.failed_jobs.items(), key=lambda each: (-each[1], each[0])):
        node = known.get(name, FailedNode(name, 0))
        room = name in known or len(known) < MAX_FAILED_NODES
        if jobs >= min_jobs and room and not node.avoidance:
            known[name] = replace(node, avoidance="Required")
    return replace(state, failed_nodes=tuple(known.values()))


def _uncounted(state: JobState, name: str, limit: int, *, every: bool = False) -> JobState:
    """Takes back the node's latest failure, or `every` one, since the fault was elsewhere."""
    nodes = []
    for node in state.failed_nodes:
        if node.name != name:
            nodes.append(node)
        elif not every and (failures := node.failures - 1) > 0:
            nodes.append(FailedNode(name, failures, node.avoidance if failures >= limit else None))
    return replace(state, failed_nodes=tuple(nodes))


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


def _patience(recovery: Recovery, state: JobState, nodes: Nodes) -> float:
    karpenter = any(name in nodes.of_karpenter for name in avoided_nodes(state))
    patience = GIVE_WAY_SECONDS_UNDER_KARPENTER if karpenter else GIVE_WAY_SECONDS
    limit = recovery.start_timeout_seconds
    return patience if limit is None else min(patience, limit / 2)


def _give_way_at(patience: float, state: JobState, replica: Replica, pod: Pod) -> datetime | None:
    if pod.spec.node_name or replica in state.ledger.pending_deletion:
        return None
    for each in pod.status.conditions:
        if (each.type, each.reason) == ("PodScheduled", WaitingReason.UNSCHEDULABLE):
            return due(each.last_transition_time or pod.metadata.creation_timestamp, patience)
    return None


def _replacing(state: JobState, replicas: Iterable[Replica]) -> JobState:
    """Replaces the replicas without counting a retry, since a pod's affinity cannot change."""
    return replace(state, ledger=state.ledger.replacing(replicas))

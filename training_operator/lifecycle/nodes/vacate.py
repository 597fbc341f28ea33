"""Chooses the pods that a restart in place replaces because of where they are.

A small batch Job is replaced with all its pods, after any disruption. In a larger one, a warning
replaces only that pod. Without the agent there is no restart in place, and all Jobs are replaced.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.lifecycle.nodes.check import NodeCheck
from training_operator.model.decision import Decision
from training_operator.model.job import Replica
from training_operator.model.pods import Pod

# The Job controller waits 10 s or more before it replaces a pod, and makes 20 pods a second. So up
# to this size, a new Job has all its pods sooner than the old one has its one.
MAX_REPLACED_JOB = 64


def vacate_nodes(decision: Decision, agents: Assessment, nodes: NodeCheck) -> Decision:
    """No attempt begins on a node that has a problem, unless the pod was made for that attempt."""
    if not decision.state.at_barrier:
        return decision
    replicas, uids = set(), set()
    for replica, pod, unconfirmed in _to_replace(decision, agents, nodes):
        size = agents.model.groups[replica.role].pods_per_replica
        # A Job waits for ever for a pod whose end no kubelet confirms, except under minReplicas.
        if (size > MAX_REPLACED_JOB and not unconfirmed) or (size > 1 and agents.model.min_pods):
            uids.add(pod.metadata.uid)
        elif agents.observation.delegate and pod.metadata.controller:
            uids.add(pod.metadata.controller.uid)
        else:
            replicas.add(replica)
    if not (replicas or uids):
        return decision
    ledger = decision.state.ledger.replacing(replicas, uids)
    return replace(decision, state=replace(decision.state, ledger=ledger))


def _to_replace(
    decision: Decision, agents: Assessment, nodes: NodeCheck
) -> Iterator[tuple[Replica, Pod, bool]]:
    """Each pod, and whether its node is not ready."""
    cause, ledger = decision.state.last_failure, decision.state.ledger
    if cause is None:
        return
    # After a crash a rank may be saving, and a delete would interrupt it.
    stopped = agents.barrier is not None and not (agents.barrier.holds_pods or decision.retries)
    for each in nodes.pods:
        old = (each.pod.metadata.creation_timestamp or cause.time) <= cause.time
        due = stopped or cause.disrupted or each.is_silent(agents.now)
        if each.replica in agents.model and (each.leaving or (old and due)):
            yield each.replica, each.pod, each.not_ready_since is not None
    for replica, pod in agents.observation.replica_pods() if cause.disrupted else ():
        if replica in agents.model and ledger.has_counted(pod.metadata.uid):
            yield replica, pod, False

"""A node's faults and termination notices. The job leaves such a node while it can still save.

The ledger notes each warning with the newest pod that it found there. A later pod may stay, or a
job that fits nowhere else would restart for ever. So may a pod that is newer than the warning.

A condition does not keep the scheduler from a node, so new pods prefer other nodes. The pods of a
batch Job keep the preference with which the Job was made, and a delegate's have none.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from training_operator.lifecycle.nodes.pods import PodOnNode
from training_operator.model.decision import Decision
from training_operator.model.failures import FailureReason
from training_operator.model.ledger import Ledger
from training_operator.model.nodes import Nodes
from training_operator.model.status import Failure
from training_operator.model.waiting import shorten
from training_operator.runtime.events import Event

# This bounds the status and a pod's affinity. A warning beyond it is answered, and has no event.
MAX_WARNED_NODES = 32


def with_warnings(ledger: Ledger, pods: Sequence[PodOnNode], nodes: Nodes, now: datetime) -> Ledger:
    """Notes the new warnings, and forgets those that are over."""
    noted = {
        name: newest
        for name, newest in ledger.warned_nodes.items()
        if (problem := nodes.problems.get(name)) and problem.warning
    }
    for each in pods:
        room = each.node in noted or len(noted) < MAX_WARNED_NODES
        if each.problem.warning and each.node not in ledger.warned_nodes and room:
            created = each.pod.metadata.creation_timestamp or now
            noted[each.node] = max(created, noted.get(each.node, created))
    return ledger if noted == ledger.warned_nodes else replace(ledger, warned_nodes=noted)


def is_warned(pod: PodOnNode, ledger: Ledger) -> bool:
    """Whether the pod was there when its node's warning began, and when the job learnt of it."""
    created = pod.pod.metadata.creation_timestamp
    times = (pod.problem.warning_since, ledger.warned_nodes.get(pod.node))
    return bool(pod.problem.warning) and not any(e and created and created > e for e in times)


def node_warning(pod: PodOnNode, now: datetime) -> Failure:
    message = shorten(f"the node has {pod.problem.warning}")
    return pod.failure(FailureReason.NODE_WARNING, now, message)


def warning_events(decision: Decision, nodes: Nodes) -> Iterator[Event]:
    for name in decision.state.ledger.warned_nodes:
        if name not in decision.previous.ledger.warned_nodes:
            message = f"node {name} has {nodes.problems[name].warning}"
            yield Event(FailureReason.NODE_WARNING.value, shorten(message), warning=True)


def nodes_to_shun(ledger: Ledger, nodes: Nodes) -> list[str]:
    """The nodes with a warning that the scheduler would still choose.

    Karpenter may make no node for a pod whose affinity names one. So its nodes are left out, and
    in a cluster that has any, so are those that the job has not been on.
    """
    others = [] if nodes.of_karpenter else sorted(nodes.problems)
    names = [
        name
        for name in dict.fromkeys([*ledger.warned_nodes, *others])
        if (problem := nodes.problems.get(name))
        and problem.warning
        and not (problem.unschedulable or name in nodes.of_karpenter)
    ]
    return names[:MAX_WARNED_NODES]

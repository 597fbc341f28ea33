"""Joins a job's pods to the problems of their nodes."""

from datetime import datetime

from msgspec import Struct

from training_operator.agent.assess.assessment import Assessment
from training_operator.agent.inbox import Received
from training_operator.model.failures import FailureReason
from training_operator.model.fewer_pods import place_of
from training_operator.model.job import Replica
from training_operator.model.ledger import Ledger
from training_operator.model.nodes import NodeProblem, Nodes
from training_operator.model.pods import Pod
from training_operator.model.status import Failure


class PodOnNode(Struct, frozen=True):
    """A pod that has not ended, on a node that has a problem."""

    replica: Replica
    pod: Pod
    problem: NodeProblem
    received: Received | None
    """Its agent's latest report."""
    leaving: bool
    """The pod is being replaced, or someone has deleted it."""
    spare: bool = False
    """The attempt goes on without it."""

    @property
    def node(self) -> str:
        return self.pod.spec.node_name

    @property
    def not_ready_since(self) -> datetime | None:
        """No earlier than the pod's creation, since a pod may name a node that is down."""
        since, created = self.problem.not_ready_since, self.pod.metadata.creation_timestamp
        return since and max(since, created or since)

    def is_silent(self, now: datetime) -> bool:
        """Whether its node is not ready, and no report shows that only the kubelet has stopped."""
        since, last = self.problem.not_ready_since, self.received
        if since is None or self.problem.is_down:
            return since is not None
        return not (last and last.time > since and last.is_fresh(now))

    def failure(self, reason: FailureReason, time: datetime, message: str) -> Failure:
        """A disruption for which the node is to blame."""
        return Failure(
            pod=self.pod.metadata.name,
            reason=reason.value,
            time=time.replace(microsecond=0),
            node=self.node,
            message=message,
            disrupted=True,
            category="Node",
        )


def pods_on_nodes(agents: Assessment, ledger: Ledger, nodes: Nodes) -> list[PodOnNode]:
    found, model = [], agents.model
    for replica, observed in agents.observation.replicas.items() if nodes.problems else ():
        replaced = observed.outdated or observed.terminating or replica in ledger.pending_deletion
        for pod in observed.pods:
            meta, problem = pod.metadata, nodes.problems.get(pod.spec.node_name)
            if problem is None or pod.finished:
                continue
            leaving = replaced or ledger.has_counted(meta.uid) or bool(meta.deletion_timestamp)
            received = agents.inbox.reports.get(meta.uid)
            spare = (
                bool(ledger.absent)
                and replica in model
                and place_of(model, replica, pod) in ledger.absent
            )
            found.append(PodOnNode(replica, pod, problem, received, leaving, spare))
    return sorted(found, key=lambda each: (each.node, each.pod.metadata.name))

"""Decides when a node that is not ready is lost, and when its pods may be force-deleted.

A node that is only cut off still runs its pods, so a force delete can make two copies of a replica.
That is safe if the old copy cannot train alone: it waits for peers, which the restart has stopped.

While steps go on, nodeLossSeconds runs from the last one. A kubelet that itself reports NotReady
can still stop its pod, which then keeps its grace period. If only the kubelet is away, the agents
pass SIGTERM to the ranks. With restartInPlace off, or with a probe, the ranks on that node get none
and are killed after the grace period.

When a lost node comes back, its agent is told to kill the ranks and exit. After a change of leader
only the kubelet stops them, with a SIGTERM.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from training_operator.agent.assess.assessment import Assessment
from training_operator.agent.protocol import HOLD_SECONDS
from training_operator.agent.server.progress import ProgressReport
from training_operator.lifecycle.nodes.pods import PodOnNode
from training_operator.model.failures import FailureReason
from training_operator.model.job import JobModel
from training_operator.model.ledger import Ledger
from training_operator.model.snapshot import Snapshot
from training_operator.model.status import Failure
from training_operator.model.timers import due, reached
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.schema.model import decode_leniently

NODE_LOSS_SECONDS = 60
# A healthy agent's next report comes within this time, so a shorter silence proves nothing.
REPORT_INTERVAL = timedelta(seconds=HOLD_SECONDS + 5)


def last_step(agents: Assessment, snapshot: Snapshot) -> datetime | None:
    """When the job last showed that it trains. Its nodes are not lost while it does."""
    reports = agents.inbox.reports.values()
    times = [each.last_progress for each in reports if each.report.progressed]
    stored = decode_leniently(snapshot.job.status, ProgressReport).trainer_status
    if reported := agents.inbox.progress_reported_at or (stored and stored.last_updated_time):
        times.append(reported)
    return max((time for time in times if time <= snapshot.now), default=None)


class Losses:
    """The times at which one job's nodes are lost."""

    def __init__(
        self, pods: Sequence[PodOnNode], agents: Assessment, ledger: Ledger, snapshot: Snapshot
    ) -> None:
        model = self._model = agents.model
        self._delegate = agents.observation.delegate
        self._nodes, self._now = snapshot.nodes, snapshot.now
        self._pods = [each for each in pods if each.not_ready_since and not each.spare]
        self._seconds = _loss_seconds(model)
        self._not_before: list[datetime | None] = []
        if self._pods and (step := last_step(agents, snapshot)):
            self._not_before += [due(step, self._seconds), step + REPORT_INTERVAL]
        if listening_since := agents.inbox.listening_since:
            self._not_before.append(listening_since + REPORT_INTERVAL)
        # An initializer has no peers, and neither has a job that is cut off as a whole.
        roles = {*model.reporting_roles, *model.mpi_workers} & model.groups.keys()
        size = sum(model.groups[role].pods for role in roles) - len(ledger.absent)
        cut_off = sum(each.replica.role in roles for each in self._pods)
        self._fenced_roles = roles if cut_off < size else set()

    def lost_at(self, pod: PodOnNode) -> datetime | None:
        """When the job gives the pod up. None if it never does, as things are."""
        recovery = self._model.recovery
        if not (recovery and self._model.restarts_whole_job and pod.not_ready_since):
            return None
        if pod.problem.is_down:
            return self._now
        may_force = self._is_fenced(pod) or recovery.force_delete_after_seconds is not None
        if self._nodes.most_not_ready or not may_force:
            return None
        since = max(filter(None, (pod.not_ready_since, self._nodes.recovered_at)))
        end = due(since, self._seconds)
        return end and max(filter(None, (end, *self._not_before)))

    def force_at(self, pod: PodOnNode) -> datetime | None:
        """When a pod that is being deleted is removed without its kubelet's word."""
        grace_ends = pod.pod.metadata.deletion_timestamp
        if not (grace_ends and pod.not_ready_since and self._model.restarts_whole_job):
            return None
        if pod.received and not pod.is_silent(self._now):
            # Only the kubelet is away. The agent says when the ranks have saved and stopped.
            return grace_ends if pod.received.report.state == "Running" else self._now
        if pod.problem.is_down:
            return self._now
        lost_at = self.lost_at(pod) if self._is_fenced(pod) else None
        return lost_at and (lost_at if pod.problem.unreachable else max(lost_at, grace_ends))

    def is_lost(self, pod: PodOnNode) -> bool:
        return reached(self.lost_at(pod), self._now)

    def waiting(self) -> Waiting | None:
        """It names no time, so that the status stays the same while the node does."""
        if not self._pods:
            return None
        first, more = self._pods[0], len({each.node for each in self._pods}) - 1
        message = f"pod {first.pod.metadata.name}: node {first.node} is {first.problem.state}"
        if more:
            message += f", and {more} more of the job's nodes"
        return Waiting(WaitingReason.NODE_NOT_READY, shorten(message + self._outlook(first)))

    def _outlook(self, pod: PodOnNode) -> str:
        if pod.problem.is_down or self._model.suspend:
            return ""
        if not self._model.restarts_whole_job:
            return "; the pod is replaced once Kubernetes has removed it"
        if self._delegate and self._model.restarted_by_delegate:
            kind = self._delegate.kind
            return f"; without the agent, its {kind} restarts once Kubernetes has removed the pod"
        if self._nodes.most_not_ready:
            return "; so are most of the cluster's nodes, so none is taken for lost"
        if not self._is_fenced(pod):
            return "; the pod may still be training there, with no peer elsewhere to stop it"
        return f"; the job restarts after {self._seconds} s of that with no step"

    def _is_fenced(self, pod: PodOnNode) -> bool:
        return pod.spare or pod.replica.role in self._fenced_roles


def node_lost(pod: PodOnNode, time: datetime) -> Failure:
    return pod.failure(FailureReason.NODE_LOST, time, f"the node is {pod.problem.state}")


def _loss_seconds(model: JobModel) -> int:
    seconds = model.recovery.node_loss_seconds if model.recovery else None
    return NODE_LOSS_SECONDS if seconds is None else seconds

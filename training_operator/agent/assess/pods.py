"""Joins the agents' reports to the pods that sent them."""

from datetime import datetime

from msgspec import Struct

from training_operator.agent.inbox import CONTACT_LOST_AFTER, Inbox, Received
from training_operator.agent.protocol import Report
from training_operator.model.fewer_pods import place_of
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.state import JobState

_NO_REPORT = Report(0, "Waiting", version=0)


class AgentPod(Struct, frozen=True):
    replica: Replica
    pod: Pod
    container: str
    received: Received | None
    leaving: bool
    """The pod is being replaced, so it has no part in the next attempt."""
    outdated: bool
    """The command that it ran last belongs to an earlier attempt."""
    expected_since: datetime
    """The agent could have reached this manager from then on."""
    place: Replica
    written_off: bool = False
    """The pod was force-deleted, and only its batch Job's finalizer is left of it."""

    @property
    def report(self) -> Report:
        return self.received.report if self.received else _NO_REPORT

    @property
    def is_live(self) -> bool:
        """Whether the pod runs, and is to go on running."""
        return self.pod.status.phase == "Running" and not self.leaving

    @property
    def has_left(self) -> bool:
        """Whether no command will ever run in the pod again, as far as the job can know."""
        unplaced = self.leaving and not self.pod.spec.node_name
        return self.pod.finished or self.written_off or unplaced

    @property
    def has_begun(self) -> bool:
        """Whether it has started the job's present attempt."""
        return self.report.state != "Waiting" and not self.outdated

    @property
    def report_due(self) -> datetime:
        """An agent that has not reported by then is out of touch."""
        return (self.received.time if self.received else self.expected_since) + CONTACT_LOST_AFTER

    @property
    def status_is_late(self) -> bool:
        """Whether its container is ending or has restarted, and the kubelet has yet to say so."""
        statuses = self.pod.status.container_statuses
        shown = sum(each.restart_count for each in statuses if each.name == self.container)
        unseen = self.report.terminating or shown < self.report.container_restarts
        return unseen and not self.pod.finished

    def is_idle(self, attempt: int, now: datetime) -> bool:
        """Whether no command runs in the pod, and none before `attempt` can still start.

        A report of Waiting does not prove that, since a Run may have been on its way.
        """
        if self.has_left:
            return True
        if self.received is None or self.report.state == "Running" or self.status_is_late:
            return False
        told = self.received.acknowledged
        held = told is not None and told.action in ("Stop", "Wait") and told.attempt >= attempt
        return held and self.received.is_fresh(now)


def agent_pods(
    model: JobModel, state: JobState, observation: Observation, inbox: Inbox, now: datetime
) -> tuple[list[AgentPod], list[AgentPod]]:
    """The pods that should have an agent or still have one, in two lists: members and spares."""
    ledger, found, may_shrink = state.ledger, [], bool(model.min_pods)
    attempt = state.attempt_number if ledger.in_place else 0
    roles = model.agent_roles or (model.groups if inbox.reports or inbox.listening_since else ())
    for replica, observed in observation.replicas.items():
        if (group := model.groups.get(replica.role)) is None:
            continue
        replaced = observed.outdated or observed.terminating or replica in ledger.pending_deletion
        for pod in observed.pods:
            meta = pod.metadata
            received = inbox.reports.get(meta.uid)
            if received is None and replica.role not in roles:
                continue
            uids = (meta.uid, meta.controller.uid if meta.controller else "")
            failed = pod.status.phase == "Failed" or any(map(ledger.has_counted, uids))
            changes = [each.last_transition_time for each in pod.status.conditions]
            times = (inbox.listening_since, meta.creation_timestamp, *changes)
            found.append(
                AgentPod(
                    replica,
                    pod,
                    group.main_container,
                    received,
                    leaving=replaced or failed or meta.deletion_timestamp is not None,
                    outdated=received is not None and received.report.attempt < attempt,
                    expected_since=max(filter(None, times), default=now),
                    place=place_of(model, replica, pod),
                    written_off=may_shrink and meta.deletion_grace_period_seconds == 0,
                )
            )
    if not ledger.absent:
        return found, []
    spares = [each for each in found if each.place in ledger.absent]
    return [each for each in found if each.place not in ledger.absent], spares

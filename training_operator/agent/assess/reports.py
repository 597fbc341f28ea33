"""Joins the agents' reports to the pods that sent them, and turns their failures into ours."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.assess.termination import read_termination
from training_operator.agent.inbox import Inbox, Received
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation, ObservedReplica
from training_operator.model.pods import Pod
from training_operator.model.state import JobState
from training_operator.model.status import Failure
from training_operator.model.waiting import shorten


class AgentPod(Struct, frozen=True):
    replica: Replica
    pod: Pod
    received: Received | None
    leaving: bool
    """It is being replaced, so it has no part in the next attempt."""

    def has_begun(self, attempt: int) -> bool:
        report = self.received.report if self.received else None
        return report is not None and report.attempt >= attempt and report.state != "Waiting"

    @property
    def is_unheard(self) -> bool:
        """Whether it runs, and has not reached this manager yet."""
        return self.received is None and self.pod.status.phase == "Running" and not self.leaving

    @property
    def is_idle(self) -> bool:
        """Whether it is known that none of the command's processes run."""
        stopped = self.received is not None and self.received.report.state != "Running"
        return stopped or self.pod.finished


def agent_pods(
    model: JobModel, state: JobState, observation: Observation, inbox: Inbox
) -> list[AgentPod]:
    if not model.agent_roles:
        return []
    ledger, found = state.ledger, []
    for replica, observed in observation.replicas.items():
        replaced = observed.outdated or observed.terminating or replica in ledger.pending_deletion
        for pod in observed.pods if replica.role in model.agent_roles else ():
            meta = pod.metadata
            failed = pod.status.phase == "Failed" or ledger.has_counted(meta.uid)
            leaving = replaced or failed or meta.deletion_timestamp is not None
            found.append(AgentPod(replica, pod, inbox.reports.get(meta.uid), leaving))
    return found


def with_reported_failures(
    model: JobModel, state: JobState, observation: Observation, agents: Sequence[AgentPod]
) -> Observation:
    """Under restartScope Job, a rank's failure is answered without waiting for its pod to end."""
    attempt = state.attempt_number
    reported: dict[Replica, list[ObservedFailure]] = {}
    for agent in agents if model.restarts_whole_job else ():
        if agent.has_begun(attempt) and not (agent.leaving or agent.pod.finished):
            failure = _reported_failure(model, state, agent)
            reported.setdefault(agent.replica, []).extend([failure] if failure else ())
    return replace(observation, replicas=_with_failures(observation.replicas, reported))


def agent_failure(
    model: JobModel, agent: AgentPod, reason: str, time: datetime, message: str
) -> Failure:
    return Failure(
        pod=agent.pod.metadata.name,
        reason=str(reason),
        time=time.replace(microsecond=0),
        node=agent.pod.spec.node_name,
        container=model.groups[agent.replica.role].main_container,
        message=shorten(message),
    )


def _reported_failure(model: JobModel, state: JobState, agent: AgentPod) -> ObservedFailure | None:
    received = agent.received
    if not (received and received.failed_at and (found := received.report.failure)):
        return None
    failure = agent_failure(model, agent, FailureReason.ERROR, received.failed_at, found.message)
    failure.exit_code, failure.rank = found.exit_code, found.rank
    return ObservedFailure(
        failure,
        agent.pod,
        state.ledger.attempt,
        certainty=found.certainty,
        reported_at=received.failed_at,
        log=found.log_tail,
    )


def _with_failures(
    replicas: Mapping[Replica, ObservedReplica], reported: Mapping[Replica, list[ObservedFailure]]
) -> dict[Replica, ObservedReplica]:
    changed = dict(replicas)
    for replica, observed in replicas.items():
        if observed.failure or observed.failed_pods or reported.get(replica):
            changed[replica] = replace(
                observed,
                failure=observed.failure and _with_certainty(observed.failure),
                failed_pods=[
                    *map(_with_certainty, observed.failed_pods),
                    *reported.get(replica, ()),
                ],
            )
    return changed


def _with_certainty(evidence: ObservedFailure) -> ObservedFailure:
    """An agent that got no answer has left its evidence in the termination message."""
    end = evidence.pod.end_of(evidence.failure.container) if evidence.pod else None
    found = read_termination(end.message) if end and not evidence.failure.disrupted else None
    return replace(evidence, certainty=found.certainty) if found else evidence

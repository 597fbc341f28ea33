"""Turns the failures that agents report, or leave in a termination message, into ours."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from training_operator.agent import protocol
from training_operator.agent.assess.pods import AgentPod
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.state import JobState
from training_operator.model.status import Failure
from training_operator.model.waiting import shorten


def read_termination(message: str) -> protocol.Failure | None:
    """The reverse of `protocol.termination_message`. None if no agent wrote the message."""
    if not message.startswith(protocol.TERMINATION_PREFIX):
        return None
    head, _, text = message.removeprefix(protocol.TERMINATION_PREFIX).partition("\n")
    try:
        given = protocol.snake_case(msgspec.json.decode(head, type=dict))
        return msgspec.convert(given | {"message": text}, protocol.Failure)
    except (msgspec.DecodeError, RecursionError):
        return None


def with_agents_evidence(
    model: JobModel, state: JobState, observation: Observation, agents: Sequence[AgentPod]
) -> Observation:
    """Under restartScope Job, a rank's failure is answered without waiting for its pod to end."""
    reported: dict[Replica, list[ObservedFailure]] = {}
    for agent in agents if model.restarts_whole_job else ():
        if agent.is_live and agent.has_begun and (failure := _reported_failure(state, agent)):
            reported.setdefault(agent.replica, []).append(failure)
    attempt = state.attempt_number if state.ledger.in_place else 0
    replicas = dict(observation.replicas)
    for replica, observed in observation.replicas.items():
        if observed.failure or observed.failed_pods or replica in reported:
            failed_pods = [_with_last_words(each, attempt) for each in observed.failed_pods]
            replicas[replica] = replace(
                observed,
                failure=observed.failure and _with_last_words(observed.failure, attempt),
                failed_pods=failed_pods + reported.get(replica, []),
            )
    return replace(observation, replicas=replicas)


def failure_in(agent: AgentPod, reason: str, time: datetime, message: str) -> Failure:
    return Failure(
        pod=agent.pod.metadata.name,
        reason=str(reason),
        time=time.replace(microsecond=0),
        node=agent.pod.spec.node_name,
        container=agent.container,
        message=shorten(message),
    )


def _reported_failure(state: JobState, agent: AgentPod) -> ObservedFailure | None:
    received = agent.received
    if not (received and received.failed_at and (found := received.report.failure)):
        return None
    failure = failure_in(agent, FailureReason.ERROR, received.failed_at, found.message)
    failure.exit_code, failure.rank = found.exit_code, found.rank
    return ObservedFailure(
        failure,
        agent.pod,
        state.ledger.attempt,
        certainty=found.certainty,
        reported_at=received.failed_at,
        log=found.log_tail,
    )


def _with_last_words(observed: ObservedFailure, attempt: int) -> ObservedFailure:
    """An agent that exits before it has started `attempt` is no failure of that attempt."""
    failure = observed.failure
    end = observed.pod.end_of(failure.container) if observed.pod else None
    found = read_termination(end.message) if end and not failure.disrupted else None
    if found is None:
        return observed
    if found.gave_up or (found.attempt is not None and found.attempt < attempt):
        reason = FailureReason.DISRUPTED.value
        blameless = replace(failure, reason=reason, disrupted=True, node="", rank=None)
        return replace(observed, failure=blameless, certainty="Echo")
    return replace(observed, certainty=found.certainty)

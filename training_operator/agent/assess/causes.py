"""Turns the failures that agents report, or leave in a termination message, into ours."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from training_operator.agent import protocol
from training_operator.agent.assess.pods import AgentPod
from training_operator.model.failures import FailureReason, ObservedFailure, lost
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation, ObservedReplica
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
    model: JobModel,
    state: JobState,
    observation: Observation,
    agents: Sequence[AgentPod],
    now: datetime,
) -> Observation:
    """Under restartScope Job, a rank's failure is answered without waiting for its pod to end."""
    reported: dict[Replica, list[ObservedFailure]] = {}
    for agent in agents if model.restarts_whole_job else ():
        if agent.is_live and agent.has_begun and (failure := _reported_failure(state, agent)):
            reported.setdefault(agent.replica, []).append(failure)
    attempt = state.attempt_number if state.ledger.in_place else 0
    # A suspend cannot wait for the cause, so it excuses an echo too.
    missing = model.suspend or any(
        each.is_live and each.received and (each.report.terminating or now >= each.report_due)
        for each in agents
    )

    def explained(observed: ObservedFailure) -> ObservedFailure:
        if observed.pod and (end := observed.pod.end_of(observed.failure.container)):
            observed = with_last_words(observed, end.message, attempt)
        # A peer that has fallen silent or got SIGTERM explains an echo, before its kubelet does.
        excused = missing and observed.certainty == "Echo"
        return replace(observed, failure=_disrupted(observed.failure)) if excused else observed

    replicas = dict(observation.replicas)
    for replica, found in observation.replicas.items():
        failed_pods = [*found.failed_pods, *reported.get(replica, ())]
        if replica.role in model.agent_roles:
            failed_pods += filter(None, [_lost_pod(model, state, replica, found, now)])
        if found.failure or failed_pods:
            failure = found.failure and explained(found.failure)
            failed_pods = [explained(each) for each in failed_pods]
            replicas[replica] = replace(found, failure=failure, failed_pods=failed_pods)
    return replace(observation, replicas=replicas)


def failure_in(agent: AgentPod, reason: str, time: datetime, message: str) -> Failure:
    return Failure(
        pod=agent.pod.metadata.name,
        reason=str(reason),
        time=time.replace(microsecond=0),
        node=agent.pod.spec.node_name,
        container=agent.container,
        message=shorten(message),
        category="Unknown",
    )


def _reported_failure(state: JobState, agent: AgentPod) -> ObservedFailure | None:
    received = agent.received
    if not (received and received.failed_at and (found := received.report.failure)):
        return None
    reason = FailureReason.OOM_KILLED if found.oom_killed else FailureReason.ERROR
    failure = failure_in(agent, reason, received.failed_at, found.message)
    failure.exit_code, failure.rank, failure.category = found.exit_code, found.rank, found.category
    return ObservedFailure(
        _blameless(failure) if found.certainty == "Echo" else failure,
        agent.pod,
        state.ledger.attempt,
        certainty=found.certainty,
        reported_at=received.failed_at,
        log=found.log_tail,
    )


def with_last_words(observed: ObservedFailure, message: str, attempt: int = 0) -> ObservedFailure:
    """Adds what a termination message says. An exit before `attempt` is no failure of that."""
    failure = observed.failure
    found = None if failure.disrupted else read_termination(message)
    if found is None:
        return observed
    if found.gave_up or (found.attempt is not None and found.attempt < attempt):
        failure = _disrupted(failure)
    elif found.certainty != "Echo":
        return replace(observed, certainty=found.certainty)
    return replace(observed, failure=_blameless(failure), certainty="Echo")


def _disrupted(failure: Failure) -> Failure:
    return replace(failure, reason=FailureReason.DISRUPTED.value, disrupted=True)


def _blameless(failure: Failure) -> Failure:
    """An echo tells only where a failure was noticed, so it names no rank and no node."""
    return replace(failure, rank=None, node="")


def _lost_pod(
    model: JobModel, state: JobState, replica: Replica, observed: ObservedReplica, now: datetime
) -> ObservedFailure | None:
    """A batch Job replaces a pod that is lost while no manager runs, and keeps no trace of it."""
    ledger, size = state.ledger, model.groups[replica.role].pods_per_replica
    if (newest := ledger.newest_pod) is None:
        return None
    pods = [pod.metadata for pod in observed.pods if not ledger.has_counted(pod.metadata.uid)]
    left = sum((each.creation_timestamp or newest) <= newest for each in pods)
    # A pod that has succeeded may have been removed, and still counts as started.
    if left >= size or (left == len(pods) and observed.started_pods >= size):
        return None
    failure = lost(model.rules.name_of(replica), now.replace(microsecond=0))
    return ObservedFailure(failure, attempt=state.ledger.attempt, reported_at=now)

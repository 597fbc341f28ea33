"""Turns the failures that agents report, or leave in a termination message, into ours."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from training_operator.agent import protocol
from training_operator.agent.assess.pods import AgentPod
from training_operator.model.failures import FailureReason, ObservedFailure, lost
from training_operator.model.fewer_pods import place_of
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation, ObservedReplica
from training_operator.model.pods import Pod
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


def last_words(pod: Pod, container: str) -> protocol.Failure | None:
    return read_termination(end.message) if (end := pod.end_of(container)) else None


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
        found, failed_at = agent.report.failure, agent.received and agent.received.failed_at
        if agent.is_live and agent.has_begun and found and failed_at:
            failure = agents_failure(state, agent, found, failed_at)
            reported.setdefault(agent.replica, []).append(failure)
    devices = sum(e.failure.category == "Device" for some in reported.values() for e in some)
    attempt = state.attempt_number if state.ledger.in_place else 0
    # A suspend cannot wait for the cause, so it excuses an echo too.
    missing = model.suspend or any(
        each.is_live and each.received and (each.report.terminating or now >= each.report_due)
        for each in agents
    )

    def explained(observed: ObservedFailure) -> ObservedFailure:
        observed = with_last_words(observed, attempt=attempt)
        if observed.may_be_a_neighbours and devices > 1:
            observed = replace(observed, failure=blameless(observed.failure))
        # A peer that has fallen silent or got SIGTERM explains an echo, before its kubelet does.
        return excused_if_echo(observed) if missing else observed

    replicas = dict(observation.replicas)
    for replica, seen in observation.replicas.items():
        failed_pods = [*seen.failed_pods, *reported.get(replica, ())]
        if replica.role in model.agent_roles:
            failed_pods += filter(None, [_lost_pod(model, state, replica, seen, now)])
        if seen.failure or failed_pods:
            whole = seen.failure and explained(seen.failure)
            failed_pods = [explained(each) for each in failed_pods]
            replicas[replica] = replace(seen, failure=whole, failed_pods=failed_pods)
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


def agents_failure(
    state: JobState, agent: AgentPod, found: protocol.Failure, time: datetime
) -> ObservedFailure:
    """A failure of a rank, which is none of its pod."""
    reason = FailureReason.OOM_KILLED if found.oom_killed else FailureReason.ERROR
    failure = failure_in(agent, reason, time, found.message)
    failure.exit_code, failure.rank, failure.category = found.exit_code, found.rank, found.category
    observed = ObservedFailure(
        failure, agent.pod, state.ledger.attempt, reported_at=time, log=found.log_tail
    )
    return _with_evidence(observed, found)


def with_last_words(
    observed: ObservedFailure, message: str | None = None, attempt: int = 0
) -> ObservedFailure:
    """Adds what a termination message says. An exit before `attempt` is no failure of that."""
    failure = observed.failure
    if message is None:
        end = observed.pod.end_of(failure.container) if observed.pod else None
        found, exited = end and read_termination(end.message), end and end.finished_at
    else:
        found, exited = read_termination(message), failure.time
    if not found or failure.disrupted:
        return observed
    if found.gave_up or (found.attempt is not None and found.attempt < attempt):
        return replace(observed, failure=blameless(_as_disruption(failure)), certainty="Echo")
    if exited and not observed.reported_at:
        # An agent that cannot reach the manager waits for it before it exits.
        failed = exited - timedelta(seconds=round(found.age_seconds))
        observed = replace(observed, failure=replace(failure, time=min(failed, failure.time)))
    return _with_evidence(observed, found)


def handled_exception(model: JobModel, observation: Observation) -> str:
    """Describes an exception that ended a rank's work in a pod that has succeeded."""
    found = [
        (words, pod.metadata.name)
        for replica, pod in observation.replica_pods()
        if replica.role in model.agent_roles
        and pod.status.phase == "Succeeded"
        and (words := last_words(pod, model.groups[replica.role].main_container))
        and words.message
    ]
    if not found:
        return ""
    words, pod = min(found, key=lambda each: (each[0].certainty == "Echo", each[1]))
    rank = "" if words.rank is None else f"rank {words.rank} in "
    line, _, rest = words.message.partition("\n")
    return shorten(f"{line} ({rank}pod {pod})\n{rest}".strip())


def blameless(failure: Failure) -> Failure:
    """For a failure that tells only where it was noticed, and not where it began."""
    return replace(failure, rank=None, pod="", node="")


def _with_evidence(observed: ObservedFailure, found: protocol.Failure) -> ObservedFailure:
    failure = replace(observed.failure, node="") if found.elsewhere else observed.failure
    return replace(
        observed,
        failure=blameless(failure) if found.certainty == "Echo" else failure,
        certainty=found.certainty,
        timed_out=found.timed_out,
        before_first_step=found.before_first_step,
    )


def excused_if_echo(observed: ObservedFailure) -> ObservedFailure:
    """Makes a disruption of an echo."""
    echo = observed.certainty == "Echo"
    return replace(observed, failure=_as_disruption(observed.failure)) if echo else observed


def _as_disruption(failure: Failure) -> Failure:
    reason = FailureReason.DISRUPTED.value
    return replace(failure, reason=reason, disrupted=True, category="Unknown")


def _lost_pod(
    model: JobModel, state: JobState, replica: Replica, observed: ObservedReplica, now: datetime
) -> ObservedFailure | None:
    """A batch Job replaces a pod that is lost while no manager runs, and keeps no trace of it."""
    ledger, size = state.ledger, model.groups[replica.role].pods_per_replica
    if (newest := ledger.newest_pod) is None:
        return None
    pods = [pod.metadata for pod in observed.pods if not ledger.has_counted(pod.metadata.uid)]
    if ledger.absent:
        spares = [p.metadata for p in observed.pods if place_of(model, replica, p) in ledger.absent]
        pods = [each for each in pods if each not in spares]
        size -= len(ledger.absent) if size > 1 else replica in ledger.absent
    left = sum((each.creation_timestamp or newest) <= newest for each in pods)
    # A pod that has succeeded may have been removed, and still counts as started.
    if left >= size or (left == len(pods) and observed.started_pods >= size):
        return None
    failure = lost(model.rules.name_of(replica), now.replace(microsecond=0))
    return ObservedFailure(failure, attempt=state.ledger.attempt, reported_at=now)

"""The life cycle: from a job's model, its stored state and its replicas to its next state.

When several things have happened since the last sync, they are answered in this order: a failure
that allows no retry, success, the deadline, retries, a suspend, the start time-out.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from training_operator.agent.assess.barrier import (
    can_restart_in_place,
    stalled_attempts,
    while_restarting,
)
from training_operator.agent.assess.hang import Silence, find_hang
from training_operator.agent.assess.reports import AgentPod, agent_pods, with_reported_failures
from training_operator.agent.inbox import Inbox
from training_operator.lifecycle.gangs import gang_state
from training_operator.lifecycle.recovery.job_restart import keep_pods, replace_all
from training_operator.lifecycle.recovery.policy import judge_failure
from training_operator.lifecycle.recovery.retry import permanent_failure, retry
from training_operator.lifecycle.recovery.root_cause import (
    failures_to_answer,
    record_first_failure,
    root_cause_due,
)
from training_operator.lifecycle.replicas.classify import classify_replicas
from training_operator.lifecycle.replicas.resize import follow_resize
from training_operator.lifecycle.start import at_the_barrier, release_replicas, slow_to_start
from training_operator.model.decision import Decision, ReplicaStates
from training_operator.model.failures import Scope, Verdict
from training_operator.model.job import JobModel
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.timers import due, reached


def decide(
    model: JobModel, previous: JobState, observation: Observation, snapshot: Snapshot, inbox: Inbox
) -> Decision:
    now = snapshot.timestamp
    if previous.ended:
        return _after_the_end(previous, observation, now)

    state = _carried_over(model, previous, observation, snapshot.now)
    agents = agent_pods(model, state, observation, inbox)
    silence = find_hang(model, state, agents, snapshot)
    if agents:
        observation = _with_agents(model, state, observation, agents, silence)
    replicas = classify_replicas(model, observation, state.ledger, now)
    ledger, resizes = follow_resize(model, observation, replicas.ledger)
    failures = failures_to_answer([*replicas.failures, *resizes])
    first = failures[0] if failures else None
    decision = Decision(previous, replace(state, ledger=ledger), replicas, silence=silence)

    failed = permanent_failure(failures)
    terminal = _rejection(model) or (None if failed else _outcome(model, observation, replicas))
    if terminal is None and first and not (model.suspend or snapshot.tombstones):
        # A tombstone is shown to one sync only, so a sync that has one cannot wait.
        heard = not any(agent.is_unheard for agent in agents)
        waits = (
            root_cause_due(each, observation, snapshot.now, all_agents_heard=heard)
            for each in failures
        )
        wait = max(filter(None, waits), default=None)
        if wait and snapshot.now < wait:
            # Restarts in place must still be uncounted when the wait is over.
            ledger = replace(replicas.ledger, container_restarts=state.ledger.container_restarts)
            gang = gang_state(model, replicas.progress, snapshot)
            state = replace(state, ledger=ledger)
            return Decision(previous, state, replicas, gang=gang, recheck_at=wait)

    if terminal is None or terminal.phase is Phase.FAILED:
        handled, tolerated = observation.retried_by_others, replicas.tolerated
        state = record_first_failure(decision.state, first, handled, tolerated, now)
        decision = replace(decision, state=state, new_failure=first.failure if first else None)
        if first and first.observed:
            decision = replace(decision, new_failure_log=first.observed.log)
    terminal = terminal or failed or _past_deadline(model, decision.state, snapshot.now)
    if failures and not terminal:
        decision, terminal = _retried(model, decision, failures, observation, agents, snapshot)
    if model.suspend and not terminal:
        return _suspended(model, decision, observation, now)
    if not terminal:
        decision = release_replicas(model, decision, snapshot)
        decision = at_the_barrier(decision, observation, agents, inbox, snapshot)
        terminal = slow_to_start(model, decision, snapshot.now)
    return _ended(decision, terminal, now) if terminal else decision


def deadline(model: JobModel, state: JobState) -> datetime | None:
    """When the job fails for taking too long. The clock rests while the job is suspended."""
    if model.suspend or state.ended:
        return None
    return due(state.start_time, model.active_deadline_seconds)


def expiry(model: JobModel, state: JobState) -> datetime | None:
    """When a job that has ended is deleted."""
    return due(state.completion_time, model.ttl_seconds_after_finished) if state.ended else None


def _carried_over(
    model: JobModel, state: JobState, observation: Observation, now: datetime
) -> JobState:
    """The stored state, with the back-off ended and a resume applied if it is time."""
    if reached(state.ledger.backoff_until, now):
        state = replace(state, ledger=replace(state.ledger, backoff_until=None))
    if state.phase is Phase.SUSPENDED:
        state = replace(state, ledger=_paused(state.ledger, observation), start_time=None)
    if state.phase is Phase.NEW or (state.phase is Phase.SUSPENDED and not model.suspend):
        state = replace(state, phase=Phase.CREATED)
    return state


def _with_agents(
    model: JobModel,
    state: JobState,
    observation: Observation,
    agents: Sequence[AgentPod],
    silence: Silence,
) -> Observation:
    """Adds what only the agents know: failed ranks, a hang, and commands that have yet to start."""
    observation = with_reported_failures(model, state, observation, agents)
    restart = model.agent is not None and model.agent.on_hang == "Restart"
    if restart and silence.hang and silence.suspect:
        hang = judge_failure(model, silence.suspect, silence.hang, Scope.JOB)
        observation = replace(
            observation, job_failures=[*observation.job_failures, *filter(None, [hang])]
        )
    return while_restarting(model, state, observation, agents)


def _rejection(model: JobModel) -> TerminalCondition | None:
    if not model.validation_error:
        return None
    return TerminalCondition(Phase.FAILED, FailureCause.INVALID_SPEC, model.validation_error)


def _outcome(
    model: JobModel, observation: Observation, replicas: ReplicaStates
) -> TerminalCondition | None:
    """Success by the API's rule. If a delegate runs the job, whatever end it has come to."""
    delegate = observation.delegate
    if delegate and (delegate.terminal_condition or not delegate.misses_success):
        return delegate.terminal_condition
    return TerminalCondition(Phase.SUCCEEDED) if model.rules.succeeded(replicas.progress) else None


def _past_deadline(model: JobModel, state: JobState, now: datetime) -> TerminalCondition | None:
    if not reached(deadline(model, state), now):
        return None
    message = f"it has passed its deadline of {model.active_deadline_seconds} s"
    return TerminalCondition(Phase.FAILED, FailureCause.DEADLINE_EXCEEDED, message)


def _retried(
    model: JobModel,
    decision: Decision,
    failures: Sequence[Verdict],
    observation: Observation,
    agents: Sequence[AgentPod],
    snapshot: Snapshot,
) -> tuple[Decision, TerminalCondition | None]:
    state = decision.state
    restart_job: Callable[[Ledger], Ledger] = partial(replace_all, observation)
    # A resize, or a Job that has given up, has no pod to blame and needs new pods.
    if failures[0].observed and not model.suspend and can_restart_in_place(model, state, agents):
        stalled = stalled_attempts(state, agents)
        restart_job = partial(keep_pods, observation, decision.replicas.failures, stalled)
    earlier = decision.previous.last_failure
    result = retry(model, state, failures, observation.replicas, restart_job, earlier, snapshot.now)
    decision = replace(
        decision,
        state=result.state,
        retries=result.causes,
        restarting_because=result.restarting_because,
    )
    if result.restarting_because:
        observation = while_restarting(model, result.state, observation, agents)
        decision = _reclassified(model, decision, observation, snapshot.timestamp)
    return decision, result.terminal_condition


def _suspended(
    model: JobModel, decision: Decision, observation: Observation, now: datetime
) -> Decision:
    state = decision.state
    ledger = replace(
        _paused(state.ledger, observation),
        starting_since=None,
        backoff_until=None,
        sizes={},
        suspensions=state.ledger.suspensions + (state.start_time is not None),
    )
    state = replace(state, phase=Phase.SUSPENDED, start_time=None, ledger=ledger)
    decision = _reclassified(model, replace(decision, state=state), observation, now)
    released = model.may_start(decision.replicas.progress) if observation.can_pause else ()
    return replace(decision, restarting_because="", released=released)


def _paused(ledger: Ledger, observation: Observation) -> Ledger:
    if observation.can_pause:
        return replace(ledger, seen=frozenset())
    return ledger.started_over(observation.replicas)


def _reclassified(
    model: JobModel, decision: Decision, observation: Observation, now: datetime
) -> Decision:
    """Counts the replicas again, without those that have just been marked for deletion."""
    ledger = decision.state.ledger
    return replace(decision, replicas=classify_replicas(model, observation, ledger, now))


def _ended(decision: Decision, terminal: TerminalCondition, now: datetime) -> Decision:
    state = replace(
        decision.state,
        phase=terminal.phase,
        completion_time=terminal.time or now,
        failure_cause=terminal.cause if terminal.phase is Phase.FAILED else "",
        ledger=Ledger(pending_deletion=decision.state.ledger.pending_deletion),
    )
    return Decision(
        decision.previous,
        state,
        decision.replicas,
        terminal,
        decision.new_failure,
        decision.retries,
        new_failure_log=decision.new_failure_log,
    )


def _after_the_end(previous: JobState, observation: Observation, now: datetime) -> Decision:
    state = previous
    if state.failed_by_pod and state.last_failure is None:
        # The cache of pods can be behind that of the Job or JobSet which failed.
        found = record_first_failure(state, None, observation.retried_by_others, (), now)
        state = replace(state, last_failure=found.last_failure)
    return Decision(previous, state, ReplicaStates(state.ledger))

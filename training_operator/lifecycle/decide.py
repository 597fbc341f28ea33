"""The life cycle: from a job's model, its stored state and its replicas to its next state.

When several things have happened since the last sync, they are answered in this order: a failure
that allows no retry, success, a cancel, the deadline, retries, a suspend, the start time-out.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment, assess
from training_operator.agent.assess.causes import handled_exception
from training_operator.agent.inbox import Directives, Inbox
from training_operator.lifecycle.gangs import gang_state
from training_operator.lifecycle.nodes.check import NodeCheck, check_nodes
from training_operator.lifecycle.nodes.late import with_late_cause
from training_operator.lifecycle.nodes.vacate import vacate_nodes
from training_operator.lifecycle.recovery.aftermath import with_aftermath
from training_operator.lifecycle.recovery.between_attempts import (
    between_attempts,
    held_or_released,
    outlasted_suspend,
)
from training_operator.lifecycle.recovery.fail_fast import failing_fast, is_early_bug
from training_operator.lifecycle.recovery.job_restart import keep_pods, replace_all
from training_operator.lifecycle.recovery.leftovers import excusing_leftovers, may_be_leftovers
from training_operator.lifecycle.recovery.policy import judge_failure
from training_operator.lifecycle.recovery.retry import permanent_failure, retry
from training_operator.lifecycle.recovery.root_cause import (
    failures_to_answer,
    record_first_failure,
    root_cause_due,
)
from training_operator.lifecycle.recovery.spares import members_have_succeeded, set_spares_aside
from training_operator.lifecycle.recovery.without_agent import fails_without_agent, skip_agent
from training_operator.lifecycle.replicas.classify import classify_replicas
from training_operator.lifecycle.replicas.resize import follow_resize
from training_operator.lifecycle.start import release_replicas, slow_to_start
from training_operator.lifecycle.stopping import CANCELLED, cancel_requested, with_stopping_pods
from training_operator.model.decision import Decision, ReplicaStates
from training_operator.model.failures import Scope, Verdict
from training_operator.model.job import JobModel
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.timers import due, earliest, reached


def decide(
    model: JobModel, previous: JobState, observation: Observation, snapshot: Snapshot, inbox: Inbox
) -> tuple[Decision, Directives | None]:
    """Also returns what the job's agents are told, once the decision is stored."""
    state = previous
    if not previous.ended:
        state = _carried_over(model, previous, observation, snapshot.now)
    state, shown = set_spares_aside(model, state, observation, snapshot.now)
    agents = assess(model, state, shown, inbox, snapshot)
    nodes = check_nodes(state, agents, snapshot)
    # A spare's node may have brought it a failure just now.
    checked, shown = set_spares_aside(model, nodes.state, nodes.observation, snapshot.now)
    agents = replace(agents, observation=shown)
    if previous.ended:
        decision = _after_the_end(previous, observation, snapshot.timestamp)
    elif agents.obstacle and model.agent_is_optional:
        decision = Decision(previous, state, ReplicaStates(state.ledger))
        decision = skip_agent(model, decision, observation, agents.obstacle, snapshot.timestamp)
    else:
        state = with_late_cause(checked, agents, nodes)
        decision = _next_state(model, previous, state, agents, nodes, snapshot)
    if nodes.pods:
        decision = replace(
            decision,
            recheck_at=earliest([decision.recheck_at, nodes.recheck_at], snapshot.now),
            node_waiting=nodes.waiting,
            lost_pods=nodes.lost_pods,
        )
    if agents.agents and decision.state.phase is Phase.SUCCEEDED:
        handled = decision.state.handled_exception or handled_exception(model, observation)
        decision = replace(decision, state=replace(decision.state, handled_exception=handled))
    if agents.agents and not decision.state.ended:
        hang = agents.hang.failure
        decision = replace(
            decision,
            recheck_at=earliest(
                [decision.recheck_at, agents.recheck_at, shown.recheck_at], snapshot.now
            ),
            hang=hang.failure if hang else None,
            agent_waiting=agents.waiting,
        )
    if steps := agents.steps(previous):
        decision = replace(decision, steps=steps)
    if starts := agents.starts:
        decision = replace(decision, starts=starts)
    decision = with_stopping_pods(model, decision, observation, snapshot)
    return decision, agents.directives(decision)


def _next_state(
    model: JobModel,
    previous: JobState,
    state: JobState,
    agents: Assessment,
    nodes: NodeCheck,
    snapshot: Snapshot,
) -> Decision:
    now, observation = snapshot.timestamp, agents.observation
    replicas = classify_replicas(model, observation, state.ledger, now)
    decision = Decision(previous, replace(state, ledger=replicas.ledger), replicas)
    paused = previous.phase is Phase.SUSPENDED and model.agents_act_together
    if agents.barrier or paused:
        decision = between_attempts(model, decision, agents.barrier, observation, now)
        replicas = decision.replicas
    ledger, resizes = follow_resize(model, observation, decision.state.ledger)
    failures = failures_to_answer([*replicas.failures, *resizes, *_agents_verdicts(model, agents)])
    silent = any(each.is_silent(snapshot.now) for each in nodes.pods)
    ledger, failures = with_aftermath(model, ledger, failures, node_is_silent=silent)
    decision = replace(decision, state=replace(state, ledger=ledger))
    failures = excusing_leftovers(state, agents, failing_fast(state, agents, failures))
    first = failures[0] if failures else None

    failed = permanent_failure(failures)
    terminal = _rejection(model) or fails_without_agent(agents.obstacle)
    terminal = terminal or (None if failed else _outcome(model, state, observation, replicas))
    if not (terminal or failed) and cancel_requested(snapshot):
        return _ended(decision, CANCELLED, now)
    spares = {each.pod.metadata.uid for each in agents.spares}
    tombstones = [each for each in snapshot.tombstones.values() if each.metadata.uid not in spares]
    if terminal is None and first and not (model.suspend or tombstones):
        # A tombstone is shown to one sync only, so a sync that has one cannot wait.
        waits = (
            root_cause_due(each, observation, snapshot.now, agents.causes_due) for each in failures
        )
        wait = max(filter(None, waits), default=None)
        if wait and snapshot.now < wait:
            # Restarts by the kubelet must still be uncounted when the wait is over.
            ledger = replace(replicas.ledger, container_restarts=state.ledger.container_restarts)
            gang = gang_state(model, replicas.progress, snapshot)
            state = replace(state, ledger=ledger)
            return Decision(previous, state, replicas, gang=gang, recheck_at=wait)

    if terminal is None or terminal.phase is Phase.FAILED:
        handled, tolerated = observation.retried_by_others, replicas.tolerated
        state = record_first_failure(decision.state, first, handled, tolerated, now)
        decision = replace(decision, state=state, new_failure=first.failure if first else None)
        if first and first.observed:
            decision = replace(
                decision, new_evidence=first.observed, follows_disruption=first.follows_disruption
            )
    terminal = terminal or failed or _past_deadline(model, decision.state, snapshot.now)
    if failures and not terminal:
        decision, terminal = _retried(model, decision, failures, agents, snapshot)
    if model.suspend and not terminal:
        return _suspended(model, decision, observation, now)
    if not terminal:
        decision = vacate_nodes(decision, agents, nodes)
        decision = release_replicas(model, decision, snapshot)
        decision = held_or_released(decision, agents)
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
        ledger = _paused(state.ledger, observation)
        if model.agents_act_together and not model.suspend and outlasted_suspend(observation):
            ledger = replace_all(observation, ledger)
        state = replace(state, ledger=ledger, start_time=None)
    if state.phase is Phase.NEW or (state.phase is Phase.SUSPENDED and not model.suspend):
        state = replace(state, phase=Phase.CREATED)
    return state


def _agents_verdicts(model: JobModel, agents: Assessment) -> Sequence[Verdict]:
    hang = agents.hang
    if hang.failure and hang.suspect and model.agent and model.agent.on_hang == "Restart":
        verdict = judge_failure(model, hang.suspect, hang.failure, Scope.JOB)
        return [verdict] if verdict else ()
    return agents.failures


def _rejection(model: JobModel) -> TerminalCondition | None:
    if not model.validation_error:
        return None
    return TerminalCondition(Phase.FAILED, FailureCause.INVALID_SPEC, model.validation_error)


def _outcome(
    model: JobModel, state: JobState, observation: Observation, replicas: ReplicaStates
) -> TerminalCondition | None:
    """Success by the API's rule. If a delegate runs the job, whatever end it has come to."""
    delegate = observation.delegate
    if members_have_succeeded(model, state, observation, replicas):
        return TerminalCondition(Phase.SUCCEEDED)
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
    agents: Assessment,
    snapshot: Snapshot,
) -> tuple[Decision, TerminalCondition | None]:
    state, observation = decision.state, agents.observation
    if state.ledger.in_place and not state.at_barrier:
        # Release 0.2.0 did not store this, and only `keep_pods` may raise the barrier again.
        state = replace(state, ledger=replace(state.ledger, released=True))
    restart_job: Callable[[Ledger], Ledger] = partial(replace_all, observation)
    leftovers = may_be_leftovers(decision.previous, agents, failures[0])
    if agents.can_keep_pods(failures[0]) and not (model.suspend or leftovers):
        restart_job = partial(keep_pods, observation, decision.replicas.failures)
    early = is_early_bug(state, agents, failures[0])
    ledger = replace(state.ledger, failed_early=early, resizing=failures[0].resizes)
    state = replace(state, ledger=ledger)
    earlier = decision.previous.last_failure
    result = retry(
        model,
        state,
        failures,
        observation.replicas,
        restart_job,
        earlier,
        snapshot,
        got_further=agents.got_further(decision.previous),
    )
    decision = replace(
        decision,
        state=result.state,
        retries=result.causes,
        restarting_because=result.restarting_because,
    )
    if result.restarting_because:
        observation = agents.observation_in(result.state)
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
        return replace(
            ledger, seen=frozenset(), newest_pod=None, absent=frozenset(), resizing=False
        )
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
        new_evidence=decision.new_evidence,
    )


def _after_the_end(previous: JobState, observation: Observation, now: datetime) -> Decision:
    state = previous
    if state.failed_by_pod and state.last_failure is None:
        # The cache of pods can be behind that of the controller which failed the job.
        found = record_first_failure(state, None, observation.retried_by_others, (), now)
        state = replace(state, last_failure=found.last_failure)
    return Decision(previous, state, ReplicaStates(state.ledger))

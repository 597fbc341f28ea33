"""For a job that should be running: which replicas may start, and whether they are late."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from training_operator.lifecycle.gangs import gang_state
from training_operator.lifecycle.recovery.aftermath import with_replacement
from training_operator.model.decision import Decision, ReplicaStates
from training_operator.model.job import JobModel, Progress
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.timers import due, reached


def start_deadline(model: JobModel, state: JobState) -> datetime | None:
    limit = model.recovery.start_timeout_seconds if model.recovery else None
    return due(state.ledger.starting_since, limit)


def release_replicas(model: JobModel, decision: Decision, snapshot: Snapshot) -> Decision:
    """Says which roles may start, and whether the job is running by now."""
    state, progress = decision.state, decision.replicas.progress
    ledger, released = state.ledger, model.may_start(progress)
    gang = gang_state(model, progress, snapshot)
    complete = _all_created(model, released, progress)
    awaits_gang = gang.holds_pods and not complete
    blocked = ledger.pending_deletion and (model.restarts_whole_job or model.blocking_restart)
    on_hold = bool(model.blocked_reason or gang.holds_pods or ledger.backoff_until or blocked)

    absent, all_started = 0 if state.at_barrier else len(ledger.absent), False
    if model.groups:
        started, expected = _started_pods(model, released, decision.replicas)
        all_started = started >= expected - absent and not decision.restarting_because
        since = None if all_started else ledger.starting_since or snapshot.now
        state = replace(
            state,
            ledger=with_replacement(replace(ledger, starting_since=since), snapshot.timestamp),
        )
    queued = model.blocked_reason or awaits_gang
    if state.start_time is None and not queued:
        state = replace(state, start_time=snapshot.timestamp)
    restarted = state.phase is not Phase.RESTARTING or (
        complete and not decision.restarting_because
    )
    # A kind's own rule may ask for a pod that the attempt goes on without.
    if state.phase is not Phase.RUNNING and (
        all_started if absent else restarted and model.rules.running(progress)
    ):
        state = replace(state, phase=Phase.RUNNING, has_run=True)
    return replace(
        decision,
        state=state,
        released=released,
        on_hold=on_hold,
        awaits_gang=awaits_gang,
        gang=gang,
    )


def _all_created(model: JobModel, roles: Sequence[str], progress: Progress) -> bool:
    return all(
        len(progress.created[role] | progress.succeeded[role]) >= model.groups[role].count
        for role in roles
    )


def _started_pods(
    model: JobModel, roles: Sequence[str], replicas: ReplicaStates
) -> tuple[int, int]:
    """How many of these roles' pods have started, and how many there should be."""
    started = sum(replicas.started_pods[role] for role in roles)
    return started, sum(model.groups[role].pods for role in roles)


def slow_to_start(model: JobModel, decision: Decision, now: datetime) -> TerminalCondition | None:
    if not (
        model.recovery and model.groups and reached(start_deadline(model, decision.state), now)
    ):
        return None
    started, expected = _started_pods(model, decision.released, decision.replicas)
    limit = model.recovery.start_timeout_seconds
    message = f"only {started} of {expected} pods started within {limit} s"
    if waiting := decision.previous.waiting:
        message += f" ({waiting.reason}: {waiting.message})"
    return TerminalCondition(Phase.FAILED, FailureCause.START_TIMEOUT, message)

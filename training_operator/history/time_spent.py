"""Keeps `status.timeSpent`.

The phase changes only together with another field of the status, so it causes no write of its own.
The status holds when the current phase began, so a new manager loses no second.
"""

from datetime import datetime

from msgspec.structs import replace

from training_operator.history.attempts import ended_by_failure
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.state import JobState, Phase
from training_operator.model.status import Attempt, TimePhase, TimeSpent
from training_operator.model.waiting import WaitingReason

_MAX_COUNT = 2**31 - 1
_IN_A_QUEUE = (
    WaitingReason.QUOTA_EXCEEDED,
    WaitingReason.GANG_NOT_ADMITTED,
    WaitingReason.POD_GROUP_CRD_MISSING,
    WaitingReason.PROGRESS_CERTIFICATE_MISSING,
    WaitingReason.UNSCHEDULABLE,
    "SchedulingGated",
)


def next_time_spent(
    model: JobModel,
    decision: Decision,
    ended: Attempt | None,
    created: datetime | None,
    now: datetime,
) -> TimeSpent | None:
    """`ended` is the attempt that the decision ends, and `created` the job's creation time."""
    previous, state = decision.previous, decision.state
    spent = previous.time_spent
    if previous.ended:
        return spent
    if spent is None:
        # If an earlier release or another operator began the job, its past is unknown.
        since = created if created and previous.phase is Phase.NEW else now
        spent = TimeSpent(phase="queued", since=since)
    if ended and ended.end_time and ended_by_failure(ended):
        spent = _enter(spent, "recovering", ended.end_time)
    elif decision.restarting_because:
        spent = _enter(spent, "recovering", now)
    elif (hang := decision.hang) and _is_stalled(state) and spent.phase == "running":
        spent = _enter(spent, "recovering", hang.time)  # onHang is Report.
    if state.ended:
        return _enter(spent, None, state.completion_time or now)
    accelerators = spent.accelerators
    if not model.blocked_reason:
        accelerators = min(sum(g.pods * g.accelerators for g in model.groups.values()), _MAX_COUNT)
    phase = _phase(model, decision, spent.phase)
    if (phase, accelerators) == (spent.phase, spent.accelerators):
        return spent
    return replace(_enter(spent, phase, now), accelerators=accelerators)


def _phase(model: JobModel, decision: Decision, current: TimePhase | None) -> TimePhase:
    state = decision.state
    reason = state.waiting.reason if state.waiting else ""
    if state.phase is Phase.SUSPENDED:
        return "queued"
    complete = model.elastic or state.ledger.starting_since is None
    if state.phase is Phase.RUNNING and complete and not _is_stalled(state):
        # A job is Running while an initializer is, too, but its trainers have yet to start.
        trainers = model.reporting_roles or model.groups
        if current == "running" or all(role in decision.released for role in trainers):
            return "running"
    if current in ("running", "recovering"):
        return "recovering"
    return "queued" if model.blocked_reason or reason in _IN_A_QUEUE else "starting"


def _is_stalled(state: JobState) -> bool:
    """Whether the pods have started but nothing trains, as in a crash loop or a hang."""
    reasons = ("CrashLoopBackOff", WaitingReason.HANG, WaitingReason.NODE_NOT_READY)
    return state.waiting is not None and state.waiting.reason in reasons


def _enter(spent: TimeSpent, phase: TimePhase | None, time: datetime) -> TimeSpent:
    """Begins a phase. A time before `since` is moved up to it, so no second is counted twice."""
    time = max(time, spent.since or time).replace(microsecond=0)
    totals = {str(name): min(seconds, _MAX_COUNT) for name, seconds in spent.seconds(time).items()}
    return replace(spent, **totals, phase=phase, since=time if phase else None)

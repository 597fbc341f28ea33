"""Keeps `status.timeSpent` and `status.timeline`.

The phase changes only together with another field of the status, so it causes no write of its own.
The status holds when the current phase began, so a new manager loses no second.

A job that fails before all its pods have started stays `queued` or `starting`. A failure during an
outage counts from when it happened, and other changes from when a manager sees them. If only every
so many steps are seen, those before the first count as `starting` or `recovering`. The time after
the last step is `running` if the command goes on for long, or the steps are no optimizer's.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.history.attempts import ended_by_failure
from training_operator.history.lost_time import correct_by_steps
from training_operator.history.phases import MAX_COUNT, Phases
from training_operator.history.steps import AttemptSteps, resumed_at
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.series import TimePhase
from training_operator.model.state import JobState, Phase
from training_operator.model.status import Attempt
from training_operator.model.waiting import WaitingReason

# Processes and pods exit within this time. A command that goes on for longer has other work.
_LONGEST_EXIT = timedelta(seconds=30)
_IN_A_QUEUE = (
    WaitingReason.QUOTA_EXCEEDED,
    WaitingReason.GANG_NOT_ADMITTED,
    WaitingReason.POD_GROUP_CRD_MISSING,
    WaitingReason.PROGRESS_CERTIFICATE_MISSING,
    WaitingReason.UNSCHEDULABLE,
    "SchedulingGated",
)


def with_time_spent(
    model: JobModel,
    decision: Decision,
    steps: AttemptSteps | None,
    ended: Attempt | None,
    created: datetime | None,
    now: datetime,
) -> Decision:
    """`ended` is the attempt that the decision ends, and `created` the job's creation time."""
    previous, state = decision.previous, decision.state
    spent = previous.time_spent
    if previous.ended and not (spent and state.timeline and state.attempts != previous.attempts):
        return decision
    if spent:
        phases = Phases.read(spent, previous.timeline, now)
    elif created and previous.phase is Phase.NEW:
        phases = Phases(created, [(0, "queued")], {})
    else:  # An earlier release or another operator began the job, so its past is unknown.
        phases = Phases(now, [(0, "queued")], {}, inherited_at=now)
    before = list(phases.changes), dict(phases.earlier)
    if steps:
        correct_by_steps(phases, decision, steps)
    if not previous.ended:
        _follow(phases, model, decision, steps, ended, now)

    accelerators = spent.accelerators if spent else 0
    if not (model.blocked_reason or state.ended):
        accelerators = min(sum(g.pods * g.accelerators for g in model.groups.values()), MAX_COUNT)
    if spent and before == (phases.changes, phases.earlier):
        if accelerators == spent.accelerators:
            return decision
        state = replace(state, time_spent=replace(spent, accelerators=accelerators))
    else:
        spent, timeline = phases.time_spent(accelerators), phases.timeline()
        state = replace(state, time_spent=spent, timeline=timeline)
    return replace(decision, state=state)


def _follow(
    phases: Phases,
    model: JobModel,
    decision: Decision,
    steps: AttemptSteps | None,
    ended: Attempt | None,
    now: datetime,
) -> None:
    """Enters the phase that the decision leaves the job in."""
    state = decision.state
    # The agents' steps tell when training stopped or went on only if they are this attempt's.
    attempt = ended or (state.attempts[-1] if state.attempts else None)
    seen = steps.seen if steps and attempt and _is_of(state, steps, attempt) else None
    stopped = None
    if ended and ended.end_time and ended_by_failure(ended):
        stopped = ended.end_time
    elif decision.restarting_because:
        stopped = now
    elif (hang := decision.hang) and _is_stalled(state) and phases.phase == "running":
        stopped = hang.time
    # A job that has yet to get all its pods has nothing to recover, and holds only some devices.
    incomplete = decision.previous.ledger.starting_since is not None
    if stopped and (seen or not (incomplete and phases.phase in ("queued", "starting"))):
        if seen:
            phases.correct(["running"], "recovering", seen.last_time)
        phases.enter("recovering", stopped)
    if state.ended:
        end = state.completion_time or now
        succeeded = state.phase is Phase.SUCCEEDED
        if succeeded and seen and seen.ended and end < seen.ended + _LONGEST_EXIT:
            phases.correct(["running"], "starting", max(seen.ended, seen.last_time))
        phases.enter(None, end)
        return
    phase = _phase(model, decision, phases.phase)
    stored = decision.previous.steps
    goes_on = seen and stored and seen.last_step > stored.step and not ended
    if seen and goes_on and (phases.phase, phase) == ("recovering", "running"):
        now = min(now, resumed_at(seen, stored))
    if phase != phases.phase:
        phases.enter(phase, now)


def _is_of(state: JobState, steps: AttemptSteps, attempt: Attempt) -> bool:
    return state.attempts[steps.index].number == attempt.number


def _phase(model: JobModel, decision: Decision, current: TimePhase | None) -> TimePhase:
    state = decision.state
    reason = state.waiting.reason if state.waiting else ""
    if state.phase is Phase.SUSPENDED:
        return "queued"
    complete = model.elastic or state.ledger.starting_since is None
    attempt = state.attempts[-1] if state.attempts else None
    stepped = attempt is not None and attempt.first_step_time is not None and not attempt.end_time
    if stepped and not _is_stalled(state):
        return "running"  # An agent reports a step sooner than a kubelet does a start.
    # Once a job has shown steps, it runs only from its next one on, as long as that can be seen.
    awaits_step = state.steps and model.agent_roles and reason != WaitingReason.AGENT_NOT_HEARD
    if state.phase is Phase.RUNNING and complete and not (awaits_step or _is_stalled(state)):
        # A job is Running while an initializer is, too, but its trainers have yet to start.
        trainers = model.reporting_roles or model.groups
        if current == "running" or all(role in decision.released for role in trainers):
            return "running"
    if current in ("running", "recovering"):
        return "recovering"
    old_pods_left = state.ledger.pending_deletion or decision.on_hold
    if current == "queued" and state.phase is Phase.RESTARTING and old_pods_left:
        return "queued"
    return "queued" if model.blocked_reason or reason in _IN_A_QUEUE else "starting"


def _is_stalled(state: JobState) -> bool:
    """Whether the pods have started but nothing trains, as in a crash loop or a hang."""
    reasons = ("CrashLoopBackOff", WaitingReason.HANG, WaitingReason.NODE_NOT_READY)
    return state.waiting is not None and state.waiting.reason in reasons

"""Keeps `status.steps`, `status.series` and the steps in `status.attempts`.

They are written when a finding changes, when the job's phase or attempt does, and otherwise once a
minute. In between, a sync leaves them as they are stored, whatever the agents have reported.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from training_operator.history.series import next_series
from training_operator.model.decision import Decision
from training_operator.model.series import ReportedMetrics, not_finite_loss
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase
from training_operator.model.status import Attempt
from training_operator.model.steps import Finding, SeenSteps, Steps, describe_slowdown
from training_operator.model.timers import earliest
from training_operator.runtime.events import Event

WRITE_INTERVAL = timedelta(minutes=1)
# A script may print the number of the step that it resumed from just after its first step.
NUMBERING_SETTLES = timedelta(seconds=5)
MAX_SLOWDOWNS = 4
_CERTAINTY = {"ProgressReport": 0, "ProgressPattern": 1, "Optimizer": 2}
# A stored time is cut to whole seconds, and a step's time is off by its report's delay.
_SAME_MOMENT = timedelta(seconds=2)


class AttemptSteps(Struct, frozen=True):
    """The steps that the agents have seen, and the listed attempt that they belong to."""

    seen: SeenSteps
    index: int
    began: datetime | None
    """When the attempt's first step ended. None if only the status knows that."""
    supersedes: bool = False
    """What was stored as its first step was none, as a line that preceded the optimizer's is."""


def attempt_steps(decision: Decision) -> AttemptSteps | None:
    """None if no listed attempt has made the decision's steps."""
    seen, state = decision.steps, decision.state
    if seen is None:
        return None
    for index, attempt in reversed(list(enumerate(state.attempts))):
        # Under restartScope Replica, pods outlive the attempt that they were made for.
        goes_on = not state.restarts_whole_job and seen.attempt < attempt.number
        settled = attempt.start_time + _SAME_MOMENT
        if seen.attempt == attempt.number or (goes_on and seen.last_time > settled):
            break
        if goes_on and index and state.attempts[index - 1].number < seen.attempt:
            break  # The failures of its peers have raised this attempt's number.
    else:
        return None
    known, stored = attempt.first_step_time, decision.previous.steps
    if known and stored and stored.source != seen.source:
        # A new manager can get a progress report before it hears the agents.
        is_surer = _CERTAINTY[seen.source] > _CERTAINTY.get(stored.source, 0)
        if not is_surer or seen.first_time >= attempt.start_time:
            return AttemptSteps(seen, index, seen.first_time, supersedes=True) if is_surer else None
    if known and seen.first_time > known + _SAME_MOMENT:
        return AttemptSteps(seen, index, None)  # A new manager knows only the latest reports.
    if goes_on and seen.first_time < attempt.start_time:
        seen = _since_stored(seen, stored, attempt.start_time)
        return AttemptSteps(seen, index, None if known else seen.first_time)
    return AttemptSteps(seen, index, seen.first_time)


def resumed_at(seen: SeenSteps, stored: Steps | None) -> datetime:
    """When the steps that have followed the stored one began, if they took their usual time."""
    made = max(0, seen.last_step - stored.step) if stored else 0
    longest = (seen.last_time - seen.first_time).total_seconds()
    return seen.last_time - timedelta(seconds=min(made * (seen.seconds_per_step or 0), longest))


def with_steps(decision: Decision, steps: AttemptSteps | None, snapshot: Snapshot) -> Decision:
    """Brings the steps and the series up to date if it is time, and says when to look again."""
    state, now, series = decision.state, snapshot.now, decision.state.series
    reports = [each for each in snapshot.reports if not series or each.time > series.updated]
    if not (steps or reports):
        return decision
    new = _with_seen(state, steps, now) if steps else state
    if _is_due(decision, new, steps, reports, now):
        created = snapshot.job.metadata.creation_timestamp or snapshot.timestamp
        renumbered = steps is not None and _is_renumbered(state, new, steps)
        made = (steps.seen, new.attempts[steps.index]) if steps else None
        series = next_series(series, created, made, reports, now, renumbered=renumbered)
        state, reports = replace(new, series=series), []

    times = [decision.recheck_at]
    if series and (reports or not (state.ended or state.phase is Phase.SUSPENDED)):
        # A healthy job's agents cause no sync. If no step has come, it looks again in a minute.
        times += [series.updated + WRITE_INTERVAL, now + WRITE_INTERVAL]
    if steps and _awaits_numbering(state.attempts, steps.index):
        times.append(_numbered_at(state.attempts[steps.index], steps))
    return replace(decision, state=state, recheck_at=earliest(times, now))


def step_events(decision: Decision) -> Iterator[Event]:
    """One for each finding that the decision is the first to store."""
    previous, state = decision.previous, decision.state
    if state.series is previous.series:
        return
    known = previous.steps.slow_ranks if previous.steps else ()
    for slowdown in state.steps.slowdowns if state.steps else ():
        if slowdown.rank not in known:
            yield Event(Finding.SLOW_RANK, describe_slowdown(slowdown), warning=True)
    said = {each.start_time for each in previous.attempts if each.starts_over}
    for attempt in state.attempts:
        if attempt.starts_over and attempt.start_time not in said:
            yield Event(Finding.NOT_RESUMING, attempt.describe_starting_over(), warning=True)
    series = state.series
    if series and series.not_finite and not (previous.series and previous.series.not_finite):
        yield Event(Finding.LOSS_NOT_FINITE, series.describe_not_finite(), warning=True)


def _with_seen(state: JobState, steps: AttemptSteps, now: datetime) -> JobState:
    seen, attempts = steps.seen, list(state.attempts)
    attempt, last_time = attempts[steps.index], seen.last_time.replace(microsecond=0)
    if attempt.last_step != seen.last_step:  # Each report dates the same step a little differently.
        attempt = replace(attempt, last_step=seen.last_step, last_step_time=last_time)
    if steps.supersedes:
        attempt = replace(attempt, first_step_time=None, last_step_time=last_time)
        attempt = replace(attempt, redone_steps=None, starts_over=False)
    if steps.began:
        began = attempt.first_step_time or steps.began.replace(microsecond=0)
        attempt = replace(
            attempt, first_step_time=began, first_step=seen.first_step, numbered=seen.numbered
        )
    if attempt.end_time or now >= _numbered_at(attempt, steps):
        redone = _redone(attempt, attempts[: steps.index])
        starts_over = (redone or 0) > 1 and (attempt.first_step or 0) <= _jobs_first_step(state)
        attempt = replace(attempt, redone_steps=redone, starts_over=starts_over)
    attempts[steps.index] = attempt

    each = float(f"{seen.seconds_per_step:.4g}") if seen.seconds_per_step else None
    stored = Steps(seen.last_step, attempt.last_step_time or last_time, each, seen.source)
    if seen.slowdowns is not None:
        stored.slow_ranks = tuple(each.rank for each in seen.slowdowns)
        stored.slowdowns = seen.slowdowns[:MAX_SLOWDOWNS]
    elif state.steps and state.attempts[steps.index].last_step is not None:
        stored.slow_ranks, stored.slowdowns = state.steps.slow_ranks, state.steps.slowdowns
    return replace(state, attempts=tuple(attempts), steps=stored)


def _jobs_first_step(state: JobState) -> int:
    """It is above 1 if the job reports only every so many steps, or goes on from another job's."""
    first = state.attempts[0]
    seen_all = first.number == 0 and not (state.timeline and state.timeline.inherited_at)
    return max(first.first_step or 1, 1) if seen_all else 1


def _redone(attempt: Attempt, earlier: Sequence[Attempt]) -> int | None:
    before = next((each for each in reversed(earlier) if each.last_step is not None), None)
    if not (before and attempt.numbered) or before.last_step is None or attempt.first_step is None:
        return None
    # A run that starts afresh does every step again, however those were numbered.
    known = before.numbered or attempt.first_step <= 1
    return max(0, before.last_step - attempt.first_step + 1) if known else None


def _is_due(
    decision: Decision,
    new: JobState,
    steps: AttemptSteps | None,
    reports: Sequence[ReportedMetrics],
    now: datetime,
) -> bool:
    previous, state, series = decision.previous, decision.state, decision.state.series
    if series is None or _findings(new) != _findings(state):
        return True
    if not series.not_finite and any(not_finite_loss(each.values) for each in reports):
        return True
    stepped = new.attempts != state.attempts
    if steps and stepped and state.attempts[steps.index].end_time:
        return True  # An attempt's last report can come after its end.
    written_anyway = _outline(previous) != _outline(state)
    is_time = written_anyway or state.ended or now >= series.updated + WRITE_INTERVAL
    return is_time and (stepped or bool(reports))


def _findings(state: JobState) -> object:
    firsts = [(each.first_step, each.numbered, each.redone_steps) for each in state.attempts]
    return firsts, state.steps and (state.steps.source, set(state.steps.slow_ranks))


def _outline(state: JobState) -> object:
    return state.phase, state.waiting and state.waiting.reason, state.attempts


def _is_renumbered(old: JobState, new: JobState, steps: AttemptSteps) -> bool:
    first_steps = {state.attempts[steps.index].first_step for state in (old, new)}
    return steps.supersedes or len(first_steps) > 1


def _awaits_numbering(attempts: Sequence[Attempt], index: int) -> bool:
    follows_steps = any(each.last_step is not None for each in attempts[:index])
    return follows_steps and attempts[index].numbered and attempts[index].redone_steps is None


def _numbered_at(attempt: Attempt, steps: AttemptSteps) -> datetime:
    return (steps.began or attempt.first_step_time or attempt.start_time) + NUMBERING_SETTLES


def _since_stored(seen: SeenSteps, stored: Steps | None, start: datetime) -> SeenSteps:
    """The part of a pod's steps that it has made since a peer's retry began a new attempt."""
    first = min(stored.step + 1, seen.last_step) if stored else seen.first_step
    began = resumed_at(seen, stored) + timedelta(seconds=seen.seconds_per_step or 0)
    began = min(max(began, start), seen.last_time) if stored else start
    return replace(seen, first_step=first, first_time=began)

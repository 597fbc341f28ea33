"""Corrects a job's past by its steps: the time before the first one, and that of redone ones."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from training_operator.history.phases import Phases
from training_operator.history.steps import AttemptSteps
from training_operator.model.decision import Decision
from training_operator.model.series import Series, TimeShare
from training_operator.model.status import Attempt

_NOT_TRAINING: tuple[TimeShare, ...] = ("starting", "recovering")


def correct_by_steps(phases: Phases, decision: Decision, steps: AttemptSteps) -> None:
    """Applies what the decision is the first to store of an attempt's steps."""
    previous, state, seen = decision.previous, decision.state, steps.seen
    attempt = state.attempts[steps.index]
    stored = {each.start_time: each for each in previous.attempts}.get(attempt.start_time)
    old = stored or Attempt(attempt.number, attempt.start_time)
    if attempt == old:
        return
    is_first = old.first_step_time is None or steps.supersedes
    if steps.began and (is_first or not (previous.steps and previous.steps.seconds_per_step)):
        # The first step is work too. How long a step takes is known from the second one on.
        step = timedelta(seconds=seen.seconds_per_step or 0)
        began = max(steps.began - step, attempt.start_time)
        if is_first:
            _before_first_step(phases, state.attempts, attempt, began, previous.steps is None)
        until = steps.began if not is_first else seen.last_time if attempt.end_time else None
        phases.correct(_NOT_TRAINING, "running", began, until)
    if old.end_time and old.last_step_time and attempt.last_step != old.last_step:
        phases.correct(["recovering"], "running", old.last_step_time, seen.last_time)

    if old.redone_steps is not None and attempt.redone_steps != old.redone_steps:
        # The numbering was corrected late, so all that followed from it is worked out again.
        phases.correct(["redone"], "running", state.attempts[0].start_time)
        for index in range(len(state.attempts)):
            _mark_redone(phases, state.attempts, index, state.series)
    elif attempt.redone_steps != old.redone_steps:
        _mark_redone(phases, state.attempts, steps.index, state.series)


def _before_first_step(
    phases: Phases, attempts: Sequence[Attempt], attempt: Attempt, began: datetime, is_jobs: bool
) -> None:
    """Until the job's first step nothing showed that it has any, so its pods counted as running."""
    if phases.inherited_at:
        # An attempt that an earlier release began may have made steps that nobody saw.
        attempts = [each for each in attempts if each.start_time >= phases.inherited_at]
    for each in attempts if is_jobs else [attempt]:
        if each.start_time <= attempt.start_time:
            before = [other for other in attempts if other.start_time < each.start_time]
            from_queue = before[-1].cause == "Suspended" if before else each.number == 0
            share: TimeShare = "starting" if from_queue else "recovering"
            phases.correct(["running"], share, each.start_time, min(each.end_time or began, began))


def _mark_redone(
    phases: Phases, attempts: Sequence[Attempt], index: int, series: Series | None
) -> None:
    """All work since the step that this attempt resumed from is done again."""
    attempt, since = attempts[index], None
    if not attempt.redone_steps or attempt.first_step is None:
        return
    for earlier in reversed(attempts[:index]):
        if earlier.first_step is None:
            continue
        since = earlier.start_time
        if earlier.numbered and earlier.first_step < attempt.first_step:
            since = _end_of_step(earlier, attempt.first_step - 1, series)
        if earlier.first_step <= attempt.first_step:
            break
    if since:
        # A start time is cut to whole seconds, so the last step before it can seem to be later.
        until = attempt.start_time + timedelta(seconds=1)
        until = min(until, attempt.first_step_time or until)
        phases.correct(["running"], "redone", since, until)
        phases.correct_earlier("running", "redone", since)


def _end_of_step(attempt: Attempt, step: int, series: Series | None) -> datetime:
    """Interpolates between the nearest of the attempt's steps whose times are known."""
    ends = (
        (attempt.first_step, attempt.first_step_time),
        (attempt.last_step, attempt.last_step_time),
    )
    known = {number: time for number, time in ends if number is not None and time}
    for point in series.step_points() if series else ():
        if series and point.attempt == attempt.number:
            known[point.step] = series.start + timedelta(seconds=point.seconds)
    below = max((number for number in known if number <= step), default=None)
    above = min((number for number in known if number > step), default=None)
    if below is None or above is None:
        return attempt.start_time if below is None else known[below]
    return known[below] + (known[above] - known[below]) * (step - below) / (above - below)

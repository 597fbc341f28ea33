"""What a job's steps and reports show: its findings, its curves, and how sure its goodput is."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from training_operator.client.views import remedies
from training_operator.model.series import MAX_METRICS, Series, Timeline, is_loss
from training_operator.model.status import Attempt
from training_operator.model.steps import Finding, Steps, describe_slowdown

STEP_TIME = "secondsPerStep"


class FindingRow(Struct, frozen=True, rename="camel"):
    """Something that is wrong with a job, although it trains."""

    reason: str
    subject: str
    """The rank, the attempt or the metric. It stays the same while the message changes."""
    message: str
    next_step: str


class Point(Struct, frozen=True):
    time: datetime
    value: float | None
    """None if it is NaN or infinite."""


class Curve(Struct, frozen=True):
    name: str
    """`secondsPerStep`, or a reported metric."""
    points: list[Point]


def findings(
    steps: Steps | None, series: Series | None, attempts: Sequence[Attempt]
) -> Iterator[FindingRow]:
    for slowdown in steps.slowdowns if steps else ():
        message = describe_slowdown(slowdown)
        if steps and slowdown is steps.slowdowns[-1] and steps.slow_ranks[len(steps.slowdowns) :]:
            message += f". {len(steps.slow_ranks)} ranks are slow in all"
        yield _finding(Finding.SLOW_RANK, slowdown.rank, message)
    for latest in [each for each in attempts if each.first_step is not None][-1:]:
        if latest.starts_over:
            yield _finding(Finding.NOT_RESUMING, latest.number, latest.describe_starting_over())
    if series and (loss := series.not_finite):
        yield _finding(Finding.LOSS_NOT_FINITE, loss, series.describe_not_finite())


def why_at_most(steps: Steps | None, timeline: Timeline | None, attempts: Sequence[Attempt]) -> str:
    """Why the job's goodput is only an upper bound. Empty if it is exact."""
    if steps is None:
        return "no steps are seen"
    if timeline is None or timeline.inherited_at:
        return "an earlier release began it"
    retries = [each for each in attempts if each.first_step is not None][1:]
    if not all(each.numbered for each in retries):
        return "its steps are not numbered, so redone ones are not seen"
    unknown = any(each.redone_steps is None for each in retries)
    return "it is not known how many steps are redone" if unknown else ""


def curves(series: Series | None) -> list[Curve]:
    if series is None:
        return []
    timed = [each for each in series.step_points() if math.isfinite(each.seconds_per_step)]
    found = [_curve(series, STEP_TIME, ((each.seconds, each.seconds_per_step) for each in timed))]
    names = sorted(series.metrics, key=lambda name: (not is_loss(name), name))[:MAX_METRICS]
    found += [_curve(series, name, series.metric_points(name)) for name in names]
    return [each for each in found if each.points]


def step_time(seconds: float) -> str:
    """Such as `125 ms` or `2.5 s`."""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.4g} s"


def _finding(reason: Finding, subject: object, message: str) -> FindingRow:
    return FindingRow(reason.value, str(subject), message, remedies.FINDINGS[reason])


def _curve(series: Series, name: str, points: Iterable[tuple[float, float]]) -> Curve:
    return Curve(
        name,
        [
            Point(series.start + timedelta(seconds=at), value if math.isfinite(value) else None)
            for at, value in points
        ],
    )

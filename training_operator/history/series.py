"""Adds the steps and the reports since the last write to `status.series`, and thins it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TypeVar

from training_operator.model.series import (
    MAX_METRICS,
    MAX_POINTS,
    MetricPoint,
    ReportedMetrics,
    Series,
    StepPoint,
    is_loss,
    not_finite_loss,
    timed_word,
)
from training_operator.model.status import STEP_METRICS, Attempt, TrainerStatus
from training_operator.model.steps import SeenSteps, StepMark

MAX_UNWRITTEN_REPORTS = 64
"""A job stores at most one report a second, so this many cover the minute between two writes."""
# These only count, so a plot of one would tell nothing.
_COUNTERS = {*STEP_METRICS, "total_steps", "epoch", "current_epoch"}
# Trainer reports these of each evaluation, and they would crowd out the model's own metrics.
_TIMINGS = ("_runtime", "_samples_per_second", "_steps_per_second")

P = TypeVar("P", StepPoint, MetricPoint)


def reported_metrics(report: TrainerStatus, now: datetime) -> ReportedMetrics | None:
    """The numbers that may be plotted, losses first. None if the report has none."""
    values = {}
    for metric in sorted(report.metrics, key=lambda each: not is_loss(each.name)):
        with suppress(ValueError):
            if metric.name not in _COUNTERS and not metric.name.endswith(_TIMINGS):
                values[metric.name] = float(metric.value)
    return ReportedMetrics(now, dict(islice(values.items(), 2 * MAX_METRICS))) if values else None


def next_series(
    stored: Series | None,
    created: datetime,
    made: tuple[SeenSteps, Attempt] | None,
    reports: Sequence[ReportedMetrics],
    now: datetime,
    *,
    renumbered: bool,
) -> Series:
    """`renumbered` says that the attempt's stored points have outdated step numbers."""
    stored = stored or Series(created, now)
    steps = _with_steps(stored, *made, renumbered) if made else stored.steps
    metrics = dict(stored.metrics)
    for name in dict.fromkeys(name for each in reports for name in each.values):
        if name in metrics or len(metrics) < MAX_METRICS:
            metrics[name] = _with_values(stored, name, reports)
    losses = [not_finite_loss(each.values) for each in reports] or [stored.not_finite]
    return Series(stored.start, now, steps, metrics, next(filter(None, losses), ""))


def _with_steps(series: Series, seen: SeenSteps, attempt: Attempt, renumbered: bool) -> str:
    points = [p for p in series.step_points() if not (renumbered and p.attempt == attempt.number)]
    first = StepMark(seen.first_time, seen.first_step, None)
    last = StepMark(seen.last_time, seen.last_step, seen.seconds_per_step)
    for mark in (first, *seen.marks, last):
        seconds, each = _seconds(series, mark.time), mark.seconds_per_step or math.nan
        new, latest = StepPoint(seconds, attempt.number, mark.step, each), points[-1:]
        if not latest or (latest[0].seconds < seconds and latest[0][1:3] != new[1:3]):
            points.append(new)
    return " ".join(
        timed_word(each.seconds, each.attempt, each.step, f"{each.seconds_per_step:.3g}")
        for each in _thinned(points)
    )


def _with_values(series: Series, name: str, reports: Sequence[ReportedMetrics]) -> str:
    points = series.metric_points(name)
    for report in reports:
        seconds = round(_seconds(series, report.time), 1)
        if name in report.values and not (points and seconds <= points[-1].seconds):
            points.append(MetricPoint(seconds, report.values[name]))
    return " ".join(timed_word(each.seconds, f"{each.value:.5g}") for each in _thinned(points))


def _seconds(series: Series, time: datetime) -> float:
    return max(0, round((time - series.start).total_seconds(), 2))


def _thinned(points: list[P]) -> list[P]:
    """Drops the points whose neighbours are closest, so that the rest spread evenly in time."""
    while len(points) > MAX_POINTS:
        inner = range(1, len(points) - 1)
        del points[min(inner, key=lambda at: points[at + 1].seconds - points[at - 1].seconds)]
    return points

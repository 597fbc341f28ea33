"""Lays a job's curves out over the same time as its timeline. Positions are percentages."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from training_operator.client.views.history import rounded
from training_operator.client.views.steps import STEP_TIME, Curve, step_time
from training_operator.client.views.timeline import Timeline


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    """From the top."""
    value: str
    seconds: int
    """Since the job's creation."""


@dataclass(frozen=True)
class Plot:
    label: str
    lines: list[list[Dot]]
    """One for each attempt."""
    not_finite: list[float]
    restarts: list[float]
    highest: str
    lowest: str


def plots(curves: Sequence[Curve], timeline: Timeline, created: datetime) -> list[Plot]:
    return [_plot(curve, timeline, created) for curve in curves]


def _plot(curve: Curve, timeline: Timeline, created: datetime) -> Plot:
    def x(seconds: float) -> float:
        return round(min(max(100 * seconds / (timeline.seconds or 1), 0), 100), 2)

    def text(value: float) -> str:
        return step_time(value) if curve.name == STEP_TIME else rounded(str(value))

    points = [((each.time - created).total_seconds(), each.value) for each in curve.points]
    finite = [(seconds, value) for seconds, value in points if value is not None]
    high = max((value for _, value in finite), default=0)
    low = 0 if curve.name == STEP_TIME else min((value for _, value in finite), default=0)
    span = high / 2 - low / 2  # The difference of two huge values could overflow.
    restarts = timeline.restarts
    lines = [
        [
            Dot(
                x(at), round((high / 2 - v / 2) / span * 100, 2) if span else 50, text(v), round(at)
            )
            for at, v in attempt
        ]
        # An attempt's last report can come a moment after its last step.
        for _, attempt in groupby(finite, key=lambda point: bisect_left(restarts, point[0] - 1.5))
    ]
    return Plot(
        label="step time" if curve.name == STEP_TIME else curve.name,
        lines=lines,
        not_finite=[x(seconds) for seconds, value in points if value is None],
        restarts=[x(seconds) for seconds in restarts],
        highest=text(high) if finite else "",
        lowest=text(low) if span else "",
    )

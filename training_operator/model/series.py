"""`status.series` and `status.timeline`: a job's past, packed into strings to keep a status small.

Others can write a status too, so a malformed word is skipped, and what is read is bounded.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec

from training_operator.schema.model import Model

TimePhase = Literal["queued", "starting", "running", "recovering"]
TimeShare = Literal["queued", "starting", "running", "recovering", "redone"]
"""What a second counts as. No job is in the phase `redone`, which shows only afterwards."""

MAX_POINTS = 80
"""How many points a series keeps. When it has more, it is thinned where it is densest."""
MAX_METRICS = 6
MAX_SPANS = 64

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Timeline(Model):
    """When the job changed phase, to the millisecond. `timeSpent` has the rounded sums."""

    start: _Time
    """The times in `spans` are seconds from this one."""
    spans: str
    """The latest changes, as `seconds:phase`. The job's end has no phase."""
    earlier: dict[TimeShare, Annotated[float, msgspec.Meta(ge=0, le=2**31)]] = {}
    """The seconds of each phase before the first of those."""
    inherited_at: _Time | None = None
    """Until then an earlier release, which saw no steps, kept the job's time."""


class StepPoint(NamedTuple):
    seconds: float
    attempt: int
    step: int
    seconds_per_step: float
    """NaN if it is not known."""


class MetricPoint(NamedTuple):
    seconds: float
    value: float


class Series(Model):
    """The step time and the reported metrics over the job's life."""

    start: _Time
    """The times of the points are seconds from this one."""
    updated: _Time
    """When this and `status.steps` were last written."""
    steps: str = ""
    """Points as `seconds:attempt:step:secondsPerStep`."""
    metrics: dict[str, str] = {}
    """By name, points as `seconds:value`."""
    not_finite: str = ""
    """The loss whose latest value is NaN or infinite, if any."""

    def describe_not_finite(self) -> str:
        return f"the reported metric {self.not_finite} is not finite"

    def step_points(self) -> list[StepPoint]:
        points = []
        for seconds, fields in timed_words(self.steps, MAX_POINTS):
            with suppress(ValueError):
                attempt, step, each = fields
                points.append(StepPoint(seconds, int(attempt), int(step[:19]), float(each)))
        return points

    def metric_points(self, name: str) -> list[MetricPoint]:
        points = []
        for seconds, fields in timed_words(self.metrics.get(name, ""), MAX_POINTS):
            with suppress(ValueError):
                (value,) = fields
                points.append(MetricPoint(seconds, float(value)))
        return points


class ReportedMetrics(NamedTuple):
    """The numbers in one progress report, with the time at which the manager learnt of it."""

    time: datetime
    values: dict[str, float]


def timed_words(text: str, limit: int) -> Iterator[tuple[float, list[str]]]:
    """The seconds that begin each word, and its other fields. The seconds never go down."""
    latest = 0.0
    for word in text.split()[-limit:]:
        head, *fields = word.split(":")
        with suppress(ValueError):
            if latest <= (seconds := float(head)) < 2**31:
                latest = seconds
                yield seconds, fields


def timed_word(seconds: float, *fields: object) -> str:
    return ":".join(map(str, (f"{seconds:.3f}".rstrip("0").rstrip("."), *fields)))


def is_loss(name: str) -> bool:
    """A `loss_scale` is none."""
    return "loss" in name.lower() and "scale" not in name.lower()


def not_finite_loss(values: dict[str, float]) -> str:
    """The name of a loss that is NaN or infinite, if there is one."""
    # Hugging Face's Trainer reports such a loss as 0, and only the gradient gives it away.
    if values.get("loss") == 0 and math.isnan(values.get("grad_norm", 0)):
        return "grad_norm"
    return next((name for name in filter(is_loss, values) if not math.isfinite(values[name])), "")

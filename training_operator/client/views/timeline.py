"""Lays a job's life out in time: a lane for each attempt, divided into phases.

The phases come from `status.timeline`. An earlier release stored only the total of each phase, so
for a job that one began, each total is shared evenly among the attempts.

What precedes the last ten attempts or 64 changes of phase is summed up as "Earlier".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from training_operator.client.views.fleet import FleetJob
from training_operator.client.views.summary import JobSummary
from training_operator.history.attempts import MAX_ATTEMPTS
from training_operator.model.series import TimeShare
from training_operator.model.status import Attempt, TimeSpent


@dataclass(frozen=True)
class Span:
    phase: TimeShare
    start: float
    """In seconds since the job's creation."""
    seconds: float


@dataclass(frozen=True)
class Lane:
    """An attempt, and the wait that led up to it."""

    label: str
    attempt: Attempt | None
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Timeline:
    seconds: float
    lanes: tuple[Lane, ...]
    estimated: bool = False

    @property
    def restarts(self) -> list[float]:
        """When each attempt ended that another followed."""
        return [lane.spans[0].start for lane in self.lanes[1:] if lane.spans]


@dataclass(frozen=True)
class _Period:
    label: str
    attempt: Attempt | None
    end: datetime
    starts: int
    """How often the job came out of the queue during this period."""
    recoveries: int


def timeline(entry: FleetJob, now: datetime) -> Timeline:
    job, phases = entry.summary, entry.phases
    if phases.inherited_at:
        return _estimated(job, entry.spent, now)
    offset = (phases.start - job.created).total_seconds()
    end = max((now - phases.start).total_seconds(), 0) if phases.phase else phases.changes[-1][0]
    spans = [
        Span(each.share, offset + each.start, each.end - each.start) for each in phases.spans(end)
    ]
    lanes, edge = [], 0.0
    if phases.earlier:
        lanes.append(Lane("Earlier", None, _spans(0, list(phases.earlier.items()))))
        edge = offset + phases.changes[0][0]
    periods = _periods(job, now)
    for period in periods:
        is_last = period is periods[-1]
        until = max(edge, offset + end if is_last else _end_of(period, job, spans))
        within = tuple(filter(None, (_cut(each, edge, until) for each in spans)))
        if lanes and period.label == "Earlier":
            lanes[0] = Lane("Earlier", None, lanes[0].spans + within)
        elif within or is_last or not phases.earlier:
            lanes.append(Lane(period.label, period.attempt, within))
        edge = until
    return Timeline(edge, tuple(lanes))


def _end_of(period: _Period, job: JobSummary, spans: list[Span]) -> float:
    """An attempt's end is cut to whole seconds, and its steps can go on while it is stopped."""
    end = (period.end - job.created).total_seconds()
    starts = (each.start_time for each in job.attempts if each.start_time >= period.end)
    latest = (min(starts, default=period.end) - job.created).total_seconds() + 1
    ends = (each.start + each.seconds for each in spans if each.phase in ("running", "redone"))
    return max((each for each in ends if end < each <= latest), default=end)


def _cut(span: Span, since: float, until: float) -> Span | None:
    start, end = max(span.start, since), min(span.start + span.seconds, until)
    return Span(span.phase, start, round(end - start, 3)) if end - start >= 0.001 else None


def _estimated(job: JobSummary, spent: TimeSpent, now: datetime) -> Timeline:
    periods = _periods(job, now)
    edges = [0]
    for period in periods:
        edges.append(max(edges[-1], int((period.end - job.created).total_seconds())))
    room = [end - start for start, end in pairwise(edges)]
    last_phase, last_seconds = _last_stretch(job, spent, now)
    last_seconds = min(last_seconds, room[-1])
    room[-1] -= last_seconds

    totals = spent.seconds(now)
    totals[last_phase] = max(0, totals[last_phase] - last_seconds)
    starts, recoveries = [p.starts for p in periods], [p.recoveries for p in periods]
    weights: dict[TimeShare, list[int]]
    weights = {"queued": starts, "starting": starts, "recovering": recoveries}
    lengths: dict[TimeShare, list[int]] = {}
    for phase in weights:
        lengths[phase] = _share(totals[phase], weights[phase], room)
        room = [free - used for free, used in zip(room, lengths[phase], strict=True)]
    lengths["running"] = room

    lanes = []
    for index, period in enumerate(periods):
        parts = [(phase, seconds[index]) for phase, seconds in lengths.items()]
        if period is periods[-1]:
            parts.append((last_phase, last_seconds))
        lanes.append(Lane(period.label, period.attempt, _spans(edges[index], parts)))
    return Timeline(edges[-1], tuple(lanes), estimated=True)


def _last_stretch(job: JobSummary, spent: TimeSpent, now: datetime) -> tuple[TimeShare, int]:
    """The present phase, or the time between a job's last failure and its end."""
    if spent.phase and spent.since:
        return spent.phase, max(0, int((now - spent.since).total_seconds()))
    if job.ended and job.attempts and (failed := job.attempts[-1].end_time):
        return "recovering", max(0, int((job.ended - failed).total_seconds()))
    return "running", 0


def _periods(job: JobSummary, now: datetime) -> list[_Period]:
    end, attempts = job.ended or now, job.attempts
    periods, from_queue = [], True
    if len(attempts) == MAX_ATTEMPTS and (dropped := attempts[0].number) > 0:
        periods.append(_Period("Earlier", None, attempts[0].start_time, 1, dropped - 1))
        from_queue = False
    for attempt in attempts:
        ended_the_job = job.has_ended and attempt is attempts[-1]
        until = end if ended_the_job else attempt.end_time or end
        label = f"Attempt {attempt.number}"
        periods.append(_Period(label, attempt, until, int(from_queue), int(not from_queue)))
        from_queue = attempt.cause == "Suspended"
    if not attempts or (attempts[-1].end_time and not job.has_ended):
        periods.append(_Period("Waiting", None, end, int(from_queue), int(not from_queue)))
    return periods


def _share(total: int, weights: list[int], room: list[int]) -> list[int]:
    """Divides `total` by weight. What does not fit goes wherever there is room, latest first."""
    shares, left, weight_left = [0] * len(room), total, sum(weights)
    weighted = [index for index, weight in enumerate(weights) if weight]
    for index in sorted(weighted, key=lambda index: room[index] / weights[index]):
        shares[index] = min(room[index], left * weights[index] // weight_left)
        left, weight_left = left - shares[index], weight_left - weights[index]
    for index in reversed(range(len(room))):
        extra = min(left, room[index] - shares[index])
        shares[index] += extra
        left -= extra
    return shares


def _spans(start: float, parts: Sequence[tuple[TimeShare, float]]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for phase, seconds in parts:
        if spans and spans[-1].phase == phase:
            spans[-1] = Span(phase, spans[-1].start, spans[-1].seconds + seconds)
        elif seconds:
            spans.append(Span(phase, start, seconds))
        start += seconds
    return tuple(spans)

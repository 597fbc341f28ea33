"""A job's time, divided into spans that can be corrected when more is known of them."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, Self, get_args

from msgspec.structs import replace

from training_operator.model.series import (
    MAX_SPANS,
    Timeline,
    TimePhase,
    TimeShare,
    timed_word,
    timed_words,
)
from training_operator.model.status import TimeSpent

MAX_COUNT = 2**31 - 1
SHARES: tuple[TimeShare, ...] = get_args(TimeShare)
_NAMED: dict[str, TimeShare | None] = {"": None, **{each: each for each in SHARES}}
# Running is rounded first, so that it is the figure that is nearest to the truth.
_ROUNDING_ORDER: tuple[TimeShare, ...] = ("running", "redone", "recovering", "starting", "queued")


class Span(NamedTuple):
    share: TimeShare
    start: float
    end: float


@dataclass
class Phases:
    """A `Timeline`, unpacked. Its times are seconds from `start`."""

    start: datetime
    changes: list[tuple[float, TimeShare | None]]
    """The last one is to the present phase, or to None at the job's end."""
    earlier: dict[TimeShare, float]
    inherited_at: datetime | None = None

    @classmethod
    def read(cls, spent: TimeSpent, timeline: Timeline | None, now: datetime) -> Self:
        words = timed_words(timeline.spans, MAX_SPANS) if timeline else ()
        changes = [(at, _NAMED[name]) for at, rest in words if (name := "".join(rest)) in _NAMED]
        if timeline and changes and changes[-1][1] == spent.phase:
            return cls(timeline.start, changes, dict(timeline.earlier), timeline.inherited_at)
        totals = {share: float(getattr(spent, share)) for share in SHARES if getattr(spent, share)}
        return cls(spent.since or now, [(0, spent.phase)], totals, now)

    def timeline(self) -> Timeline:
        dropped = max(0, len(self.changes) - MAX_SPANS)
        earlier = self._totals(self.changes[dropped][0])
        spans = " ".join(timed_word(at, share or "") for at, share in self.changes[dropped:])
        kept = {share: round(total, 3) for share, total in earlier.items() if total}
        return Timeline(self.start, spans, kept, self.inherited_at)

    def time_spent(self, accelerators: int) -> TimeSpent:
        """The sums in whole seconds. Together they are as long as the time that they cover."""
        last = self.changes[-1][0]
        totals = self._totals(last)
        edges = [0, *map(_nearest, accumulate(totals[share] for share in _ROUNDING_ORDER))]
        rounded = {
            str(share): min(end - start, MAX_COUNT)
            for share, (start, end) in zip(_ROUNDING_ORDER, pairwise(edges), strict=True)
        }
        since = self.start + timedelta(seconds=_nearest(last)) if self.phase else None
        spent = TimeSpent(phase=self.phase, since=since, accelerators=accelerators)
        return replace(spent, **rounded)

    @property
    def phase(self) -> TimePhase | None:
        share = self.changes[-1][1]
        return "running" if share == "redone" else share

    def seconds(self, now: datetime) -> dict[TimeShare, float]:
        """The seconds of each share, with the present phase counted up to `now`."""
        return self._totals(max(self._at(now), self.changes[-1][0]))

    def spans(self, until: float) -> Iterator[Span]:
        for (start, share), (end, _) in pairwise([*self.changes, (until, None)]):
            if share and start < min(end, until):
                yield Span(share, start, min(end, until))

    def enter(self, phase: TimePhase | None, time: datetime) -> None:
        """Begins a phase. A time before the latest change is moved up to that change."""
        self._set([*self.changes, (max(self._at(time), self.changes[-1][0]), phase)])

    def correct(
        self,
        wrong: Collection[TimeShare],
        right: TimeShare,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> None:
        """Renames the time between two moments. Without `until`, the present phase changes too."""
        low, high = self._at(since) if since else -math.inf, self._at(until) if until else math.inf
        changes = []
        for (start, share), (end, _) in pairwise([*self.changes, (math.inf, None)]):
            changes.append((start, share))
            if share in wrong and max(start, low) < min(end, high):
                changes.append((max(start, low), right))
                changes += [(high, share)] if high < end else []
        self._set(changes)

    def correct_earlier(self, wrong: TimeShare, right: TimeShare, since: datetime) -> None:
        """The same for the time whose spans are no longer kept, as far as the sums allow."""
        seconds = min(self.earlier.get(wrong, 0), self.changes[0][0] - self._at(since))
        if seconds > 0:
            self.earlier[wrong] -= seconds
            self.earlier[right] = self.earlier.get(right, 0) + seconds

    def _set(self, changes: list[tuple[float, TimeShare | None]]) -> None:
        """Drops the spans that have no length, and joins neighbours of the same phase."""
        lasting = dict(changes).items()
        self.changes = [next(same) for _, same in groupby(lasting, key=lambda each: each[1])]

    def _at(self, time: datetime) -> float:
        return round((time - self.start).total_seconds(), 3)

    def _totals(self, until: float) -> dict[TimeShare, float]:
        totals = {share: self.earlier.get(share, 0.0) for share in SHARES}
        for span in self.spans(until):
            totals[span.share] += span.end - span.start
        return totals


def _nearest(seconds: float) -> int:
    return math.floor(round(seconds, 3) + 0.5)

"""The agent's end of the steps: it reads what the pod's ranks have counted and profiled."""

from __future__ import annotations

import os
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from ..protocol import MAX_NUMBER, MAX_PROFILES, Place, Profile, Steps, valid_rank
from .pace import Announcements
from .places import relative
from .processes import Process, read
from .step_counter import BY_OUTPUT, RECORD, UNNUMBERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json

# The ranks of one launch end a step within this time of each other.
TOGETHER_SECONDS = 1.0
# A profile travels with the reports for this long, so with at least one.
PROFILE_SECONDS = 15.0
# A profile is reported at once if a figure has changed by this share of a step.
NEWS = 0.06


class _Record(NamedTuple):
    steps: int
    origin: int
    numbering: int
    first_at: float
    last_at: float
    longest_gap: float
    seconds_per_step: float
    ended_at: float


class StepWatch:
    """Optimizer steps count. Until there is one, matches of progressPattern do."""

    def __init__(self, directory: str, matches: Announcements) -> None:
        self._directory, self._matches = directory, matches
        self._records: dict[int, _Record] = {}
        self._first: _Record | None = None
        self._profiles: dict[int, tuple[float, Profile]] = {}
        self._told: dict[int, tuple[float, float, float]] = {}
        self.findings = 0
        """It grows with each profile that differs from its rank's earlier ones."""
        for name in self._names():  # They are an earlier attempt's.
            self._remove(name)

    def add_profile(self, event: Json) -> None:
        """Takes the hook's `profiled`. Raises LookupError, TypeError or ValueError."""
        if (rank := valid_rank(event["rank"])) is None:
            return
        places = tuple(
            Place(phase, relative(line, event["directory"]), seconds, asleep)
            for phase, line, seconds, asleep in event["places"]
        )
        profile = Profile(rank, event["work"], tuple(event["seconds"]), tuple(event["own"]), places)
        self._profiles[rank] = monotonic(), profile
        # A finding needs all parts of a profile, so the least of each figure counts.
        step = min(profile.seconds)
        waiting = min(whole - own for whole, own in zip(profile.seconds, profile.own))
        figures, before = (step, waiting, min(profile.own)), self._told.get(rank)
        if before is None or max(abs(a - b) for a, b in zip(figures, before)) > step * NEWS:
            self._told[rank] = figures
            self.findings += 1

    @property
    def profiles(self) -> tuple[Profile, ...]:
        since = monotonic() - PROFILE_SECONDS
        return tuple(each for at, each in self._profiles.values() if at > since)[:MAX_PROFILES]

    @property
    def is_counting(self) -> bool:
        """Whether a process that has made optimizer steps is still there."""
        return any(Process(pid).alive for pid in self._records)

    def update(self) -> Steps | None:
        """Reads the ranks' records, and returns the steps so far."""
        self._read_records()
        now = monotonic()
        if self._first:
            records = self._records.values()
            ends = [each.ended_at for each in records]
            lead = max(records, key=lambda each: (each.numbering, each.steps))
            return Steps(
                "Optimizer",
                first=_bounded(self._first.origin + 1),
                last=_bounded(lead.origin + max(each.steps for each in records)),
                numbering=lead.numbering,
                first_age=now - self._first.first_at,
                last_age=now - max(each.last_at for each in records),
                longest_gap=max(each.longest_gap for each in records),
                seconds_per_step=lead.seconds_per_step,
                ended_age=now - max(ends) if all(ends) else None,
            )
        matches, pace = self._matches, self._matches.pace
        if not pace.count:
            return None
        return Steps(
            "ProgressPattern",
            first=_bounded(matches.first),
            last=_bounded(matches.last),
            numbering=BY_OUTPUT if matches.numbered else UNNUMBERED,
            first_age=max(now - pace.first_at, 0),
            last_age=max(now - pace.last_at, 0),
            longest_gap=pace.longest_gap,
            seconds_per_step=pace.seconds_per_step,
        )

    def _read_records(self) -> None:
        for name in self._names():
            with suppress(OSError, ValueError):
                path = os.path.join(self._directory, name)
                # Two readings differ if the rank was writing during one of them.
                data = read(path)
                if len(data) == RECORD.size and any(data) and data == read(path):
                    self._records[int(name)] = _Record(*RECORD.unpack(data))
        if not self._records:
            return
        # A command may launch its ranks several times. Only the latest launch is kept.
        launched = max(each.first_at for each in self._records.values()) - TOGETHER_SECONDS
        for pid, record in list(self._records.items()):
            if record.last_at < launched and not Process(pid).alive:
                del self._records[pid]
                self._remove(str(pid))
        began = self._first or min(self._records.values(), key=lambda each: each.first_at)
        firsts = [
            e for e in self._records.values() if e.first_at < began.first_at + TOGETHER_SECONDS
        ]
        self._first = max([began, *firsts], key=lambda each: each.numbering)

    def _names(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self._directory)
        return []

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(os.path.join(self._directory, name))


def _bounded(number: int) -> int:
    return min(max(number, 0), MAX_NUMBER)

"""Times steps, whatever shows them: an optimizer, a line of output or a progress report."""

from __future__ import annotations

# The speed is the median of so many steps.
RECENT_STEPS = 11
# A step is overdue after so many times the longest gap, and no sooner than after so many seconds.
_OVERDUE_GAPS, _OVERDUE_SECONDS = 5, 5.0
_SECOND_STEP_SECONDS = 60.0

# Such as "step 80", "global_step=80" or "Iter [80/900]". A number with a unit is a duration.
_STEP_NUMBER = (
    r"(?i)(?<![a-z/])(global[_ ]?)?(?:step|iter|iteration)s?['\"]? {0,9}[:=#]?[ \[]{0,9}"
    r"(\d{1,9}(?:,\d{3}){0,2})(?!\d|[.,:]\d| ?m?s\b)"
)


def step_number(line: str) -> int | None:
    """The step of the whole run that a line names. Beside an epoch, it may be the epoch's."""
    import re  # The hook loads this file in every process, and few get this far.

    found = re.search(_STEP_NUMBER, line)
    if found is None or ("epoch" in line.lower() and not found[1]):
        return None
    return int(found[2].replace(",", ""))


def overdue_after(longest_gap: float) -> float:
    """The seconds without a step after which ranks that stand still are said to hang."""
    if not longest_gap:
        return _SECOND_STEP_SECONDS
    return max(_OVERDUE_GAPS * longest_gap, _OVERDUE_SECONDS)


class Pace:
    """The times are those of the steps' ends, in seconds on any one clock."""

    def __init__(self) -> None:
        self.count = 0
        self.first_at = self.last_at = 0.0
        self.longest_gap = self.seconds_per_step = 0.0
        """Both are 0 until the second step."""
        self.usual_gap = 0.0
        """The longest of those that were not overdue, as one with an evaluation in it may be."""
        self._recent: list[float] = []

    def add(self, now: float, steps: int = 1) -> None:
        """So many steps have ended since the last call."""
        if self.count:
            gap = now - self.last_at
            self.longest_gap = max(self.longest_gap, gap)
            if self.usual_gap < gap <= overdue_after(self.usual_gap):
                self.usual_gap = gap
            self._recent = [*self._recent[1 - RECENT_STEPS :], gap / steps]
            self.seconds_per_step = sorted(self._recent)[(len(self._recent) - 1) // 2]
        else:
            self.first_at = now
        self.count, self.last_at = self.count + steps, now


class Announcements:
    """Steps that a program announces now and then, with or without their numbers."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.first = self.last = 0
        self.numbered = False

    def add(self, now: float, number: int | None) -> None:
        if not self.pace.count or (number is not None and not self.numbered):
            self.pace, self.numbered = Pace(), number is not None
            self.first = self.last = 1 if number is None else number
            self.pace.add(now)
        elif number is None and not self.numbered:
            self.last += 1
            self.pace.add(now)
        elif number is not None and number != self.last:  # Each rank may announce the same step.
            self.pace.add(now, max(number - self.last, 1))
            self.last = number

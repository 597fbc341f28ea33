"""Decides when to look at ranks whose next step is overdue, and whether they stand still.

It is a part of the machine, and has no clock of its own. An evaluation, a save or a compilation
makes no step either, but the ranks' stacks or counters then move.
"""

from __future__ import annotations

from ..protocol import Stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The looks begin this long before the step is overdue, so that the finding is ready by then.
LEAD_SECONDS = 2.0
MIN_LOOK_SECONDS, MAX_LOOK_SECONDS = 1.0, 10.0
# A loop that polls is now and then seen at another line. So many looks in a row end a standstill.
LOOKS_TO_CLEAR = 2


class Standstill:
    def __init__(self) -> None:
        self.stacks: tuple[Stack, ...] | None = None
        """Set while the ranks stand still."""
        self.longest_hang = 0.0
        """The longest standstill of the whole job that has ended by itself, and so was a pause."""
        self._latest: tuple[Stack, ...] | None = None
        self._hang = 0.0
        self._same_since = self._next_look = 0.0
        self._moves = 0

    def note_hang(self, now: float) -> None:
        """The job is said to hang. A pod cannot tell that alone, as its peers may be at work."""
        if self.stacks:
            self._hang = now - self._same_since + LEAD_SECONDS

    def update(
        self, now: float, overdue_at: float, look: Callable[[], tuple[Stack, ...] | None]
    ) -> float:
        """`look` gives None for ranks that are at work. Returns when to call again."""
        if now < overdue_at - LEAD_SECONDS:
            self.stacks, self._latest, self._next_look = None, None, 0
            self.longest_hang = max(self.longest_hang, self._hang)
            return overdue_at - LEAD_SECONDS
        if now >= self._next_look:
            before, self._latest = self._latest, look()
            if not self._latest or self._latest != before:
                self._same_since = now
            self._moves = 0 if self._latest == self.stacks else self._moves + 1
            if self._moves >= LOOKS_TO_CLEAR:
                self.stacks = None
            if now >= overdue_at and now >= self._same_since + MIN_LOOK_SECONDS:
                self.stacks, self._moves = self._latest, 0
            pause = min(MIN_LOOK_SECONDS + max(now - overdue_at, 0) / 10, MAX_LOOK_SECONDS)
            self._next_look = now + pause
            if now + pause / 2 < overdue_at < self._next_look + pause / 2:
                self._next_look = overdue_at
        # A step that ends a standstill is noticed sooner than the next look.
        return min(self._next_look, now + MIN_LOOK_SECONDS) if self.stacks else self._next_look

"""How long to wait before the next try. This only computes delays; its callers do the waiting."""

import random

MAX_DOUBLINGS = 64  # Beyond any cap, and far below where a float overflows.


def doubled(base: float, times: int, cap: float) -> float:
    return min(base * 2.0 ** min(times, MAX_DOUBLINGS), cap)


class Backoff:
    """Delays between reconnects, with jitter so that clients do not all reconnect at once."""

    BASE = 0.8
    CAP = 30.0
    RESET_AFTER = 120.0  # Longer than the longest delay, so a lasting outage stays at the cap.

    def __init__(self) -> None:
        self._failures = 0
        self._last_failure = 0.0

    def next(self, now: float) -> float:
        if now - self._last_failure > self.RESET_AFTER:
            self._failures = 0
        delay = doubled(self.BASE, self._failures, self.CAP)
        self._failures += 1
        self._last_failure = now
        return delay * random.uniform(1, 2)

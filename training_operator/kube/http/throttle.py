"""The optional client-side rate limit."""

import asyncio


class Throttle:
    """A token bucket that serves callers in the order in which they came."""

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 1 / qps
        self._credit = (max(burst, 1) - 1) * self._interval
        self._next = float("-inf")

    def reserve(self) -> float:
        """Takes the next token, and returns the seconds until it may be used."""
        now = asyncio.get_running_loop().time()
        turn = max(self._next, now - self._credit)
        self._next = turn + self._interval
        return max(turn - now, 0.0)

    async def wait(self) -> float:
        """Returns the seconds waited."""
        if seconds := self.reserve():
            await asyncio.sleep(seconds)
        return seconds

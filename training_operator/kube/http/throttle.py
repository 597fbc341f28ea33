"""The optional client-side rate limit."""

import asyncio


class Throttle:
    """A token bucket that serves callers in the order in which they came."""

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 1 / qps
        self._credit = (max(burst, 1) - 1) * self._interval
        self._next = float("-inf")

    async def wait(self) -> float:
        """Returns the seconds waited."""
        now = asyncio.get_running_loop().time()
        turn = max(self._next, now - self._credit)
        self._next = turn + self._interval
        if turn <= now:
            return 0.0
        await asyncio.sleep(turn - now)
        return turn - now

"""The rate limit of a client's requests, of retries and of an object's events."""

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

    def try_take(self) -> bool:
        """Takes a token only if there is one now."""
        # The microsecond allows for rounding, which could cost a burst its last token.
        if available := self._next < asyncio.get_running_loop().time() + 1e-6:
            self.reserve()
        return available

    async def wait(self) -> float:
        """Returns the seconds waited."""
        if seconds := self.reserve():
            await asyncio.sleep(seconds)
        return seconds

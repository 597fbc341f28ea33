"""Runs what is read for a page only while the page is open."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

IDLE_SECONDS = 30
"""A feed ends this long after a page last asked for it."""
MAX_FEEDS = 12
"""Of one sort. Each holds connections, so the one unused for longest makes way."""


class Feed(ABC):
    @abstractmethod
    async def run(self) -> None:
        """Keeps the feed up to date until it is cancelled."""


F = TypeVar("F", bound=Feed)


class Feeds(Generic[F]):
    """Runs each feed for as long as pages ask for it."""

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[F, asyncio.Task[None], asyncio.TimerHandle]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def keep_open(self, key: Hashable, create: Callable[[], F]) -> F:
        """The feed of this key, which is started if need be."""
        if key in self._open:
            feed, task, timer = self._open.pop(key)
            timer.cancel()
        else:
            if len(self._open) >= MAX_FEEDS:
                self._end(next(iter(self._open)))
            feed = create()
            task = asyncio.create_task(feed.run())
            self._tasks.add(task)
            task.add_done_callback(self._ended)
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._end, key)
        self._open[key] = feed, task, timer
        return feed

    async def close(self) -> None:
        """Ends every feed. A page that asks again gets a new one."""
        for key in list(self._open):
            self._end(key)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _end(self, key: Hashable) -> None:
        _, task, timer = self._open.pop(key)
        timer.cancel()
        task.cancel()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a part of a job's page is no longer updated", exc_info=error)

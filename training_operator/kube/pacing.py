"""Keeps bulk work from holding the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from training_operator.kube.fairness import FairSemaphore

# Bulk work yields to the event loop after this many seconds, so that probes and renewals can run.
SLICE = 0.01


class Pacer:
    """Splits a long computation into slices: `if pacer.due(): await pacer.pause()`."""

    def __init__(self) -> None:
        self._until = time.perf_counter() + SLICE

    def due(self) -> bool:
        return time.perf_counter() > self._until

    async def pause(self) -> None:
        await asyncio.sleep(0)
        self._until = time.perf_counter() + SLICE


class Turns:
    """Shares the event loop among namespaces, for computations that cannot be split.

    Without it, all such computations that are ready would run back to back, with no I/O between
    them. After one that is longer than a slice, its namespace waits for as long again.
    """

    def __init__(self) -> None:
        self._turn, self._thread = FairSemaphore(1), FairSemaphore(1)
        self._spent = 0.0  # CPU seconds since the event loop last got a turn from us.

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        """Waits for the namespace's turn on the event loop. The block must not await."""
        await self._turn.acquire(namespace)
        try:
            if self._spent > SLICE:
                self._spent = 0.0
                await asyncio.sleep(0)
            started = time.thread_time()
            try:
                yield
            finally:
                cost = time.thread_time() - started
                self._spent += cost
                if cost > SLICE:
                    self._turn.pause(namespace, cost)
        finally:
            self._turn.release(namespace)

    @asynccontextmanager
    async def take_thread(self, namespace: str) -> AsyncIterator[None]:
        """For a block that awaits a computation in a thread, which is too long for the event loop.

        Such a thread shares the interpreter with the loop, so only one runs at a time.
        """
        await self._thread.acquire(namespace)
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            yield
        finally:
            if (cost := clock() - started) > SLICE:
                self._thread.pause(namespace, cost)
            self._thread.release(namespace)

"""An operator or a manager that runs inside a test."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from training_operator.kube.client import Client
from training_operator.operator import Operator, Settings
from training_operator.runtime.manager import Manager


@asynccontextmanager
async def running_operator(client: Client, settings: Settings) -> AsyncIterator[Operator]:
    """Runs an operator for the length of the block, which begins once its caches are ready."""
    operator = Operator(client, settings)
    async with running(operator.manager, operator.run):
        yield operator


@asynccontextmanager
async def running(
    manager: Manager, run: Callable[[asyncio.Event], Coroutine[Any, Any, None]]
) -> AsyncIterator[asyncio.Task[None]]:
    """Yields the task of `run(stop)` once the manager's caches are ready."""
    stop = asyncio.Event()
    task, ready = asyncio.create_task(run(stop)), asyncio.create_task(manager.ready.wait())
    try:
        await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            await task
        yield task
    finally:
        ready.cancel()
        stop.set()
        await task

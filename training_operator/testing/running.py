"""An operator that runs inside a test."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from training_operator.kube.client import Client
from training_operator.operator import Operator, Settings


@asynccontextmanager
async def running_operator(client: Client, settings: Settings) -> AsyncIterator[Operator]:
    """Runs an operator for the length of the block, which begins once its caches are ready."""
    operator, stop = Operator(client, settings), asyncio.Event()
    run = asyncio.create_task(operator.run(stop))
    ready = asyncio.create_task(operator.manager.ready.wait())
    try:
        await asyncio.wait([run, ready], return_when=asyncio.FIRST_COMPLETED)
        if run.done():
            await run
        yield operator
    finally:
        ready.cancel()
        stop.set()
        await run

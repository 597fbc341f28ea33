"""Slow start: many similar requests, in concurrent batches of 1, 2, 4, ...

Guarantees:
- A request that is bound to fail, say for lack of quota, is sent once and not a thousand times.
- A batch always runs to its end, so the outcome of every request that was sent is known.
- Items are taken lazily: those after a failed batch are never produced.

Not guaranteed: any order within a batch.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

MAX_BATCH = 256  # A batch is built and started in one turn of the event loop.


async def slow_start(items: Iterable[T], call: Callable[[T], Awaitable[None]]) -> None:
    """Call for each item. Raises the first error of the first batch that has one."""
    remaining, size = iter(items), 1
    while batch := list(islice(remaining, size)):
        if len(batch) == 1:
            await call(batch[0])  # The usual case needs no task.
        else:
            for outcome in await asyncio.gather(*map(call, batch), return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
        size = min(2 * size, MAX_BATCH)

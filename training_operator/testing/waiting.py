"""Waiting for a condition instead of for a time."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, overload

T = TypeVar("T")

# Checks start fast, then slow down so that a long wait leaves the processor to what it waits for.
FIRST_INTERVAL = 0.01
LAST_INTERVAL = 0.25
# A check that makes requests is followed by a rest of this many times its own length.
REST_FACTOR = 5


@overload
async def eventually(check: Callable[[], Awaitable[T | None]], *, timeout: float = 60) -> T: ...
@overload
async def eventually(check: Callable[[], T | None], *, timeout: float = 60) -> T: ...
async def eventually(check: Callable[[], Any], *, timeout: float = 60) -> Any:
    """The first truthy result of `check`, sync or async. An AssertionError means "not yet"."""
    __tracebackhide__ = True
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    interval = FIRST_INTERVAL
    while True:
        began = loop.time()
        try:
            result = check()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            raise AssertionError(f"the check returned {result!r}")
        except AssertionError as error:
            if loop.time() >= deadline:
                raise AssertionError(f"still not true after {timeout} s: {error}") from error
        took = loop.time() - began
        await asyncio.sleep(min(max(interval, REST_FACTOR * took), LAST_INTERVAL))
        interval = min(interval * 1.5, LAST_INTERVAL)

"""Runs coroutines for synchronous callers, also where a loop runs already, as in a notebook."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any, TypeVar

from training_operator.kube.client import Client
from training_operator.kube.config import Config

T = TypeVar("T")


@contextlib.contextmanager
def in_thread(work: Coroutine[Any, Any, T]) -> Iterator[concurrent.futures.Future[T]]:
    """Runs `work` on a loop of its own. Leaving the block cancels it, and awaits its clean-up."""
    result: concurrent.futures.Future[T] = concurrent.futures.Future()
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def run() -> None:
        try:
            with runner:
                value = loop.run_until_complete(task)
        except BaseException as error:
            result.set_exception(error)
        else:
            result.set_result(value)

    # A generator that is never finished must not keep the program from exiting.
    thread = threading.Thread(target=run, name="training-operator", daemon=True)
    thread.start()
    try:
        yield result
    finally:
        with contextlib.suppress(RuntimeError):  # The loop is closed once the work is done.
            loop.call_soon_threadsafe(task.cancel)
        thread.join()


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    with in_thread(work) as result:
        return result.result()


async def connected(config: Config, work: Callable[[Client], Awaitable[T]]) -> T:
    """Each call has a loop of its own, and so needs connections of its own."""
    async with Client(config) as client:
        return await work(client)

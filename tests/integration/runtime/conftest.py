import asyncio
import contextlib

import pytest

from tests.integration.runtime.instant import InstantClient
from training_operator.kube.config import load_config
from training_operator.runtime.workqueue.backoff import Backoff


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    """The real delays are tested in virtual time."""
    monkeypatch.setattr(Backoff, "BASE", 0.01)
    monkeypatch.setattr(Backoff, "CAP", 0.05)


@pytest.fixture
async def start(proxied):
    """Runs a manager until the test ends, and returns its task once the caches are synced."""
    tasks = []

    async def start(manager, stop=None):
        tasks.append(task := asyncio.create_task(manager.run(stop)))
        ready = asyncio.create_task(manager.ready.wait())
        await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED)
        ready.cancel()
        if task.done():
            task.result()
        return task

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
def instant(control_plane):
    """Makes clients for tests that run in virtual time."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(InstantClient(load_config(control_plane.kubeconfig)))

"""What one namespace can do to a controller's other namespaces, in virtual time."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from training_operator.kube.objects import Key
from training_operator.runtime.clock import now
from training_operator.runtime.controller import Controller
from training_operator.runtime.manager import Manager

pytestmark = pytest.mark.looptime


@asynccontextmanager
async def running(sync, workers):
    manager = Manager(SimpleNamespace(metrics=CollectorRegistry()))
    controller = Controller(manager, "test", sync, workers=workers)
    task = asyncio.create_task(manager.run())
    await manager.leading.wait()
    yield controller
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize("hanging", [1, 15])
async def test_syncs_that_hang_delay_no_other_namespace(hanging):
    started = {}

    async def sync(key):
        started[key] = now()
        await asyncio.sleep(0.1 if key.namespace == "quick" else 30)

    async with running(sync, workers=16) as controller:
        for namespace in range(hanging):
            for name in range(64):
                controller.enqueue(Key(str(namespace), str(name)))
            await asyncio.sleep(0.1)
        asked = now()
        controller.enqueue(Key("quick", "a"))
        controller.enqueue(Key("quick", "b"))
        await asyncio.sleep(1)
    waits = [started[Key("quick", name)] - asked for name in "ab"]
    assert waits == pytest.approx([0, 0.1])
    assert Counter(key.namespace for key in started)["0"] == 16

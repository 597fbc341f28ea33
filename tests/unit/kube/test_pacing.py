import asyncio
from types import SimpleNamespace

import pytest

from training_operator.kube import pacing
from training_operator.runtime.clock import now

pytestmark = pytest.mark.looptime


@pytest.fixture
def compute(monkeypatch):
    """Takes a turn and spends CPU time in it, on a clock that only the test moves."""
    turns, cpu = pacing.Turns(), [0.0]
    monkeypatch.setattr(pacing, "time", SimpleNamespace(thread_time=lambda: cpu[0]))

    async def compute(namespace, seconds, note=lambda: None):
        async with turns.take(namespace):
            cpu[0] += seconds
            note()
            return now()

    return compute


async def test_costly_work_of_one_namespace_leaves_gaps_for_the_others(compute):
    asked = now()
    work = [*(compute("costly", 0.2) for _ in range(3)), *(compute("cheap", 0) for _ in range(3))]
    waits = [at - asked for at in await asyncio.gather(*work)]
    assert waits == pytest.approx([0, 0.2, 0.4, 0, 0, 0])


async def test_much_cheap_work_does_not_run_back_to_back(compute):
    done = []
    work = asyncio.gather(*(compute("a", 0.004, lambda: done.append(1)) for _ in range(30)))
    while not work.done():
        before = len(done)
        await asyncio.sleep(0)
        assert len(done) - before <= 3


async def test_threads_run_one_at_a_time_and_hold_up_no_turn_on_the_loop():
    turns, asked = pacing.Turns(), now()

    async def in_thread(namespace):
        async with turns.take_thread(namespace):
            began = now() - asked
            await asyncio.sleep(1)
            return began

    async def on_loop():
        async with turns.take("a"):
            return now() - asked

    work = in_thread("a"), in_thread("a"), in_thread("b"), in_thread("a"), on_loop()
    assert await asyncio.gather(*work) == pytest.approx([0, 2, 1, 4, 0])

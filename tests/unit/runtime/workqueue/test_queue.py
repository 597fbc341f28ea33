"""The work queue's guarantees, in virtual time."""

import asyncio
import gc
import random
import weakref

import pytest

from training_operator.runtime.clock import now
from training_operator.runtime.serving.metrics import Metrics
from training_operator.runtime.workqueue.queue import LOW, MAX_OVERTAKES, WorkQueue

pytestmark = pytest.mark.looptime


@pytest.fixture
def queue():
    return WorkQueue("test")


async def drain(queue):
    keys = []
    while len(queue):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys


async def test_adds_of_a_waiting_key_give_one_run_in_order_of_arrival(queue):
    for key in "abacba":
        queue.add(key)
    assert await drain(queue) == ["a", "b", "c"]


async def test_adds_during_a_run_give_exactly_one_more_at_the_back(queue):
    queue.add("a")
    await queue.get()
    queue.add("a")
    queue.add("a")
    assert len(queue) == 0
    queue.add("b")
    queue.done("a")
    assert await drain(queue) == ["b", "a"]


@pytest.mark.parametrize("woken_first", [False, True])
async def test_a_cancelled_get_loses_neither_key_nor_wake_up(queue, woken_first):
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    steps = [first.cancel, lambda: queue.add("a")]
    for step in reversed(steps) if woken_first else steps:
        step()
    assert await asyncio.wait_for(second, 1) == "a"


@pytest.mark.parametrize("delays", [(5, 9), (9, 5), (9, 5, 7)])
async def test_the_earliest_delay_wins_and_gives_one_run(queue, delays):
    start = now()
    for delay in delays:
        queue.add("a", after=delay)
    queue.done(await queue.get())
    assert now() - start == pytest.approx(5)
    await asyncio.sleep(100)
    assert len(queue) == 0


@pytest.mark.parametrize("delay", [0, -1])
async def test_a_delay_that_is_not_positive_is_a_plain_add(queue, delay):
    queue.add("a", after=delay)
    assert len(queue) == 1


async def test_an_immediate_add_absorbs_the_timer(queue):
    queue.add("a", after=5)
    queue.add("a")
    assert await drain(queue) == ["a"]
    await asyncio.sleep(100)
    assert len(queue) == 0


async def test_a_real_change_overtakes_a_backlog(queue):
    queue.add("old", priority=LOW)
    queue.add("new")
    queue.add("newer")
    assert await drain(queue) == ["new", "newer", "old"]


async def test_a_promoted_key_goes_last_in_its_level_and_is_never_demoted(queue):
    queue.add("a", priority=LOW)
    queue.add("b", priority=LOW)
    queue.add("c")
    queue.add("b")
    queue.add("c", priority=LOW)
    assert await drain(queue) == ["c", "b", "a"]


async def test_merged_timers_take_the_higher_priority_and_the_earlier_time(queue):
    queue.add("a", after=2, priority=LOW)
    queue.add("a", after=60, priority=5)
    queue.add("b")
    await asyncio.sleep(3)
    assert await drain(queue) == ["a", "b"]


async def test_a_retry_keeps_its_priority(queue):
    queue.add("a", priority=LOW)
    queue.retry(await queue.get())
    queue.done("a")
    await asyncio.sleep(1)
    queue.add("b")
    assert await drain(queue) == ["b", "a"]


async def test_a_busy_level_does_not_starve_a_lower_one(queue):
    queue.add("patient", priority=LOW)
    for key in range(100):
        queue.add(key)
    assert (await drain(queue)).index("patient") == MAX_OVERTAKES


async def test_shutting_down_releases_idle_workers_and_ignores_adds(queue):
    workers = asyncio.gather(queue.get(), queue.get())
    queue.add("timed", after=5)
    await asyncio.sleep(1)
    queue.shut_down()
    queue.add("late")
    assert await workers == [None, None]
    await asyncio.sleep(100)
    assert len(queue) == 0


async def test_nothing_is_kept_of_a_key_that_is_done_and_forgotten(queue):
    class Name:
        pass

    key = Name()
    alive = weakref.ref(key)
    queue.add(key, after=3600)
    queue.add(key)
    queue.retry(await queue.get())
    queue.done(key)
    queue.done(await queue.get())
    queue.forget(key)
    del key
    gc.collect()
    assert alive() is None


async def test_merged_adds_and_timers_count_in_neither_adds_nor_depth():
    metrics = Metrics()
    queue = WorkQueue("jobs", metrics)

    def value(name, **labels):
        labels |= {"name": "jobs", "controller": "jobs"}
        return metrics.registry.get_sample_value(f"workqueue_{name}", labels)

    queue.add("a")
    queue.add("a")
    queue.add("b", priority=LOW)
    queue.add("c", after=5)
    assert value("adds_total") == 2
    assert (value("depth", priority="0"), value("depth", priority="-100")) == (1, 1)
    queue.retry(await queue.get())
    assert value("unfinished_work_seconds") > 0
    assert value("longest_running_processor_seconds") > 0
    queue.done("a")
    assert (value("retries_total"), value("depth", priority="0")) == (1, 0)
    assert value("unfinished_work_seconds") == 0
    assert value("queue_duration_seconds_bucket", le="1000.0") == 1
    assert value("work_duration_seconds_bucket", le="1e-08") == 0


@pytest.mark.parametrize("seed", range(20))
async def test_random_operations_agree_with_a_plain_model(queue, seed):
    """The model keeps, for each key that is owed a run, when and at what priority."""
    rng = random.Random(seed)
    owed, active, overtakes = {}, set(), 0
    for _ in range(400):
        ready = {key: p for key, (at, p) in owed.items() if at <= now() and key not in active}
        assert len(queue) == len(ready)
        match rng.choice(["add", "add", "get", "done", "wait"]):
            case "add":
                # Delays end between two waits, so that no timer is due just as the model looks.
                key, after = rng.randrange(8), rng.choice([0, 0, 0.5, 2.5, 7.5])
                priority = rng.choice([LOW, 0, 3])
                queue.add(key, after=after, priority=priority)
                at, before = owed.get(key, (now() + after, priority))
                owed[key] = min(at, now() + after), max(before, priority)
            case "get" if ready:
                key = await queue.get()
                assert key in ready
                if ready[key] < max(ready.values()):
                    assert overtakes == MAX_OVERTAKES
                overtakes = overtakes + 1 if ready[key] == max(ready.values()) else 0
                overtakes *= len(set(ready.values())) > 1
                del owed[key]
                active.add(key)
            case "done" if active:
                key = rng.choice(sorted(active))
                active.remove(key)
                queue.done(key)
            case "wait":
                await asyncio.sleep(1)


@pytest.mark.parametrize("seed", range(5))
async def test_workers_that_come_and_go_never_share_a_key_or_miss_an_add(queue, seed):
    rng = random.Random(seed)
    held, owed, shared = set(), set(), []

    async def work():
        while True:
            key = await queue.get()
            if key in held:
                shared.append(key)
            held.add(key)
            owed.discard(key)
            try:
                await asyncio.sleep(rng.choice([0, 1, 3]))
            finally:
                held.discard(key)
                queue.done(key)

    workers = [asyncio.create_task(work()) for _ in range(4)]
    for _ in range(200):
        owed.add(key := rng.randrange(10))
        queue.add(key, after=rng.choice([0, 0, 2]), priority=rng.choice([LOW, 0]))
        if rng.random() < 0.3:
            workers.pop(rng.randrange(4)).cancel()
            workers.append(asyncio.create_task(work()))
        await asyncio.sleep(rng.choice([0, 0, 1]))
    await asyncio.sleep(100)
    assert (shared, owed) == ([], set())
    for worker in workers:
        worker.cancel()

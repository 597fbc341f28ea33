"""What a sync's outcome leads to, and in which order a manager stops. No server is involved."""

import asyncio
import contextlib
import itertools
import json
import logging
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from training_operator.kube.errors import Conflict, Unreachable
from training_operator.kube.objects import Key
from training_operator.runtime.clock import now
from training_operator.runtime.controller import Controller, TerminalError
from training_operator.runtime.logs import JsonFormatter, TextFormatter
from training_operator.runtime.manager import DRAIN_SECONDS, Manager
from training_operator.runtime.workqueue.rate_limiters import ExponentialRateLimiter

pytestmark = pytest.mark.looptime

NO_CLIENT = SimpleNamespace(metrics=CollectorRegistry())
A, B = Key("ns", "a"), Key("ns", "b")


@pytest.fixture
def manager():
    return Manager(NO_CLIENT)


@contextlib.asynccontextmanager
async def running(manager):
    stop = asyncio.Event()
    task = asyncio.create_task(manager.run(stop))
    await manager.leading.wait()
    try:
        yield
    finally:
        stop.set()
        await task


class Script:
    """A sync that returns or raises each outcome in turn, and then None."""

    def __init__(self, *outcomes):
        self.outcomes, self.times = list(outcomes), []

    async def __call__(self, key):
        self.times.append(now())
        outcome = self.outcomes.pop(0) if self.outcomes else None
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    @property
    def gaps(self):
        return [round(b - a, 3) for a, b in itertools.pairwise(self.times)]


def counted(manager, name, **labels):
    labels = {"controller": "test", **labels}
    return manager.registry.get_sample_value(f"controller_runtime_{name}", labels)


async def play(manager, sync, **options):
    controller = Controller(manager, "test", sync, workers=1, **options)
    async with running(manager):
        controller.enqueue(A)
        await asyncio.sleep(3600)


@pytest.mark.parametrize(
    ("outcome", "gaps", "result", "errors", "terminal", "panics"),
    [
        (None, [], "success", 0, 0, 0),
        (30, [30], "requeue_after", 0, 0, 0),
        (Conflict(409), [0.005], "requeue", 0, 0, 0),
        (Unreachable("down"), [0.005], "error", 1, 0, 0),
        (TerminalError("hopeless"), [], "error", 1, 1, 0),
        (ZeroDivisionError(), [0.005], "error", 1, 0, 1),
        (asyncio.CancelledError(), [0.005], "error", 1, 0, 1),
        ({"kind": "returned by mistake"}, [0.005], "error", 1, 0, 1),
        (float("nan"), [0.005], "error", 1, 0, 1),
    ],
    ids=repr,
)
async def test_each_outcome_is_requeued_and_counted_as_documented(
    manager, outcome, gaps, result, errors, terminal, panics
):
    await play(manager, sync := Script(outcome))
    assert sync.gaps == gaps
    assert counted(manager, "reconcile_total", result=result) == 1
    assert counted(manager, "reconcile_errors_total") == errors
    assert counted(manager, "terminal_reconcile_errors_total") == terminal
    assert counted(manager, "reconcile_panics_total") == panics
    assert counted(manager, "reconcile_time_seconds_count") == len(sync.times)
    assert counted(manager, "active_workers") == 0
    assert counted(manager, "max_concurrent_reconciles") == 1


async def test_backoff_doubles_to_its_cap_and_a_good_sync_resets_it(manager):
    down = Unreachable("down")
    await play(manager, sync := Script(down, down, down, down, 7, down), max_backoff=0.02)
    assert sync.gaps == [0.005, 0.01, 0.02, 0.02, 7, 0.005]


async def test_an_event_cuts_a_backoff_short(manager):
    controller = Controller(manager, "test", sync := Script(*[Unreachable("down")] * 100))
    async with running(manager):
        controller.enqueue(A)
        await asyncio.sleep(700)
        controller.enqueue(A)
        asked = now()
        await asyncio.sleep(1)
    assert sync.times[-1] == asked


async def test_a_sync_that_takes_too_long_is_cancelled_counted_and_retried(manager):
    delays = [0, 1000]
    await play(manager, lambda key: asyncio.sleep(delays.pop()), timeout=10)
    assert not delays
    assert counted(manager, "reconcile_timeouts_total") == 1


async def test_keys_run_side_by_side_but_never_beside_themselves(manager):
    log = []

    async def sync(key):
        log.append(f"+{key.name}")
        await asyncio.sleep(10)
        log.append(f"-{key.name}")

    controller = Controller(manager, "test", sync)
    async with running(manager):
        for key in (A, B, A, A):
            controller.enqueue(key)
            await asyncio.sleep(1)
        await asyncio.sleep(100)
    assert log == ["+a", "+b", "-a", "+a", "-b", "-a"]


@pytest.mark.parametrize("workers", [1, 16])
async def test_a_backlog_runs_one_sync_for_each_turn_of_the_loop(manager, workers):
    controller = Controller(manager, "test", sync := Script(), workers=workers)
    async with running(manager):
        for number in range(1000):
            controller.enqueue(Key("ns", str(number)))
        while len(sync.times) < 100:
            await asyncio.sleep(0)
        before = len(sync.times)
        for _ in range(20):
            await asyncio.sleep(0)
        assert 0 < len(sync.times) - before <= 20


@pytest.mark.parametrize(("needs", "finishes"), [(DRAIN_SECONDS / 2, True), (1000, False)])
async def test_a_clean_stop_gives_running_syncs_a_short_while_and_starts_no_more(
    manager, needs, finishes
):
    started, finished = [], []

    async def sync(key):
        started.append(key)
        await asyncio.sleep(needs)
        finished.append(key)

    controller = Controller(manager, "test", sync, workers=1)
    before = asyncio.all_tasks()
    async with running(manager):
        controller.enqueue(A)
        controller.enqueue(B)
        await asyncio.sleep(0.1)
        stopped = now()
    assert now() - stopped <= DRAIN_SECONDS + 0.01
    assert (started, finished) == ([A], [A] if finishes else [])
    assert asyncio.all_tasks() == before


async def test_a_task_that_fails_stops_the_manager_and_leaves_no_task(manager):
    async def fail():
        await asyncio.sleep(5)
        raise LookupError("broken")

    manager.add(fail, leader_only=False)
    Controller(manager, "test", lambda key: asyncio.sleep(1000)).enqueue(A)
    before = asyncio.all_tasks()
    with pytest.raises(LookupError, match="broken"):
        await manager.run()
    assert asyncio.all_tasks() == before
    with pytest.raises(RuntimeError, match="only once"):
        await manager.run()


async def test_a_controller_added_to_a_running_manager_starts(manager):
    async with running(manager):
        Controller(manager, "test", sync := Script()).enqueue(A)
        await asyncio.sleep(1)
    assert len(sync.times) == 1


def test_managers_share_no_metrics_but_controllers_share_a_family():
    first, second = Manager(NO_CLIENT), Manager(NO_CLIENT)
    for manager, name, workers in ((first, "test", 3), (first, "other", 4), (second, "test", 5)):
        Controller(manager, name, Script(), workers=workers)
    assert [counted(each, "max_concurrent_reconciles") for each in (first, second)] == [3, 5]


def test_settings_that_could_never_work_are_refused(manager):
    with pytest.raises(ValueError, match="at least one worker"):
        Controller(manager, "test", Script(), workers=0)
    with pytest.raises(TypeError, match=r"write \['team'\]"):
        Manager(NO_CLIENT, namespaces="team")


async def logged(manager, caplog, formatter, message):
    async def sync(key):
        logging.getLogger("any.module").warning(message)

    caplog.handler.setFormatter(formatter)
    await play(manager, sync)
    return caplog.text


async def test_a_json_log_line_names_the_controller_and_the_key(manager, caplog):
    entry = json.loads(await logged(manager, caplog, JsonFormatter(), "one\ntwo"))
    wanted = {"controller": "test", "namespace": "ns", "name": "a", "msg": "one\ntwo"}
    assert entry.items() >= wanted.items()


async def test_users_text_neither_forges_a_log_line_nor_drives_the_terminal(manager, caplog):
    text = await logged(manager, caplog, TextFormatter(), "one\ntwo\x1b[2J")
    assert text.endswith("WARNING [test ns/a] one\\ntwo\\x1b[2J\n")


async def test_retries_wait_as_the_rate_limiter_says(manager):
    sync = Script(*[Unreachable("down")] * 3)
    await play(manager, sync, rate_limiter=ExponentialRateLimiter(base=2, cap=5))
    assert sync.gaps == [2, 4, 5]

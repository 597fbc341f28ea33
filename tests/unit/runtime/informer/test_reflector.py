"""When a reflector lists, watches and waits, in virtual time.

The answers are scripted, since most are ones that a healthy server never gives.
"""

import asyncio
import contextlib
import itertools
import json
import logging
from typing import NamedTuple

import pytest
from prometheus_client import CollectorRegistry

from training_operator.kube import pacing
from training_operator.kube.errors import ApiError, Forbidden, Gone, KubeError, Unreachable
from training_operator.kube.objects import Key, Object
from training_operator.kube.resources import EVENTS, PODS, PRIORITY_CLASSES, SERVICES
from training_operator.runtime.clock import now
from training_operator.runtime.informer import Source
from training_operator.runtime.logs import TextFormatter, current_sync
from training_operator.runtime.manager import Manager

pytestmark = pytest.mark.looptime

SOURCE = Source(PODS, Object)
FOR_EVER = 10**9


def pod(name, version):
    return {"metadata": {"namespace": "ns", "name": name, "uid": name, "resourceVersion": version}}


def event(kind, obj):
    return json.dumps({"type": kind, "object": obj}).encode()


class Call(NamedTuple):
    at: float
    params: dict
    limits: dict


class Scripted:
    """A watch is an error, or steps: a line, seconds of silence, an error. The last one stays."""

    metrics = CollectorRegistry()

    def __init__(self, *watches, lists=(), pods=()):
        self._watches, self._lists, self._pods = iter(watches), iter(lists), list(pods)
        self.lists, self.watches = [], []
        self.present, self.checks = "100", 0

    async def request(self, method, path, *, params, accept, max_bytes=None):
        if params.get("limit") == 1:
            self.checks += 1
            return json.dumps({"metadata": {"resourceVersion": self.present}}).encode()
        self.lists.append(Call(now(), params, {}))
        await self._step(next(self._lists, 0))
        return json.dumps({"metadata": {"resourceVersion": "5"}, "items": self._pods}).encode()

    @contextlib.asynccontextmanager
    async def stream(self, path, *, params, accept, **limits):
        self.watches.append(Call(now(), params, limits))
        steps = next(self._watches, [FOR_EVER])
        if isinstance(steps, Exception):
            raise steps

        async def lines():
            for step in steps:
                if isinstance(step, bytes):
                    yield step
                else:
                    await self._step(step)

        yield lines()

    async def _step(self, step):
        if isinstance(step, Exception):
            raise step
        await asyncio.sleep(step)

    @property
    def versions(self):
        return [call.params["resourceVersion"] for call in self.watches]

    @property
    def gaps(self):
        return [b.at - a.at for a, b in itertools.pairwise(self.watches)]


async def follow(client, seconds=600):
    """Runs an informer for a while, and returns the changes it reported."""
    manager, changes = Manager(client), []
    manager.informers.get(SOURCE).subscribe(changes.append)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(manager.run(), seconds)
    return changes


async def test_a_watch_starts_at_the_lists_version_and_resumes_after_any_event():
    added, deleted = event("ADDED", pod("b", "6")), event("DELETED", pod("b", "7"))
    await follow(client := Scripted([added], [deleted], [30], pods=[pod("a", "2")]))
    assert client.versions == ["5", "6", "7", "7"]
    assert len(client.lists) == 1
    assert client.gaps == [0, 0, pytest.approx(30)]


async def test_a_bookmark_moves_the_version_and_calls_no_handler():
    client = Scripted([event("BOOKMARK", {"metadata": {"resourceVersion": "9"}})])
    assert await follow(client) == []
    assert client.versions == ["5", "9"]
    assert client.watches[0].params["allowWatchBookmarks"] == "true"


async def test_each_watch_draws_its_own_timeout_and_the_client_enforces_it():
    await follow(client := Scripted(*[[2]] * 50))
    timeouts = [int(call.params["timeoutSeconds"]) for call in client.watches]
    assert 300 <= min(timeouts) < max(timeouts) <= 600
    limits = [{"idle_timeout": 70, "total_timeout": seconds + 10} for seconds in timeouts]
    assert [call.limits for call in client.watches] == limits


@pytest.mark.parametrize("line", [b'{"type":"ADDED","object":{"meta', b"Bad Gateway", b"{}", b"7"])
async def test_a_line_that_is_no_event_ends_the_watch_without_moving_the_version(line):
    client = Scripted([event("ADDED", pod("a", "6")), line, event("ADDED", pod("b", "8"))])
    assert len(await follow(client)) == 1
    assert (client.versions, len(client.lists)) == (["5", "6"], 1)


async def test_a_watch_that_can_never_get_past_a_line_is_replaced_by_a_list():
    await follow(client := Scripted(*[[b"garbage"]] * 3))
    assert len(client.lists) == 2


@pytest.mark.parametrize("error", [Unreachable("refused"), ApiError(429), ApiError(503)], ids=repr)
async def test_an_outage_backs_off_to_a_cap_and_resumes_without_a_list(error):
    await follow(client := Scripted([2], *[error] * 10), 1000)
    bases = [0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30, 30, 30]
    stretches = [gap / base for gap, base in zip(client.gaps[1:], bases, strict=True)]
    assert 0.999 < min(stretches) < max(stretches) < 2.001
    assert (set(client.versions), len(client.lists)) == ({"5"}, 1)


async def test_backoff_starts_over_after_two_quiet_minutes():
    down = Unreachable("refused")
    await follow(client := Scripted([2], *[down] * 6, [121], down), 1000)
    assert client.gaps[-1] < 1.601


@pytest.mark.parametrize("answer", [[], [Unreachable("reset")], Gone(410)], ids=repr)
async def test_a_server_that_ends_each_watch_at_once_sees_no_hot_loop(answer):
    await follow(client := Scripted([2], *[answer] * 1000), 60)
    assert 4 < len(client.watches) < 10


async def test_a_proxy_that_cuts_quiet_watches_causes_no_warning_and_no_delay(caplog):
    await follow(client := Scripted(*[[60, Unreachable("reset")]] * 5))
    assert client.gaps == [pytest.approx(60)] * 5
    assert not caplog.records


async def test_a_resync_replays_the_cache_without_a_request():
    client = Scripted(pods=[pod("a", "2")])
    first, replayed = await follow(client, 12 * 3600)
    assert (replayed.new, replayed.initial) == (first.new, True)
    assert (len(client.lists), len(client.watches)) == (1, 1)


async def test_a_long_list_leaves_turns_to_the_rest_of_the_program(monkeypatch):
    monkeypatch.setattr(pacing, "SLICE", 0)
    manager = Manager(Scripted(pods=[pod(str(number), "1") for number in range(20)]))
    informer, counts = manager.informers.get(SOURCE), set()
    syncing = asyncio.create_task(manager.informers.sync())
    while not informer.synced:
        counts.add(informer.count())
        await asyncio.sleep(0)
    await syncing
    await manager.informers.stop()
    assert counts >= set(range(20))


async def test_caches_that_do_not_sync_in_two_minutes_fail_the_start_with_the_cause():
    manager = Manager(Scripted(lists=itertools.repeat(ApiError(500, message="etcd is down"))))
    manager.informers.get(SOURCE)
    start = now()
    with pytest.raises(KubeError, match=r"did not sync within 120 s.*pods: etcd is down"):
        await manager.run()
    assert now() - start == pytest.approx(120)


async def test_a_first_list_that_is_only_long_does_not_fail_the_start():
    manager, stop = Manager(Scripted(lists=[300])), asyncio.Event()
    manager.informers.get(SOURCE)
    start, run = now(), asyncio.create_task(manager.run(stop))
    await asyncio.wait_for(manager.ready.wait(), 400)
    assert now() - start == pytest.approx(300)
    stop.set()
    await run


async def test_a_failed_start_leaves_no_task_waiting_for_the_other_caches():
    manager = Manager(Scripted(lists=[Forbidden(403), FOR_EVER]))
    manager.informers.get(SOURCE)
    manager.informers.get(Source(SERVICES, Object))
    before = asyncio.all_tasks()
    with pytest.raises(Forbidden):
        await manager.run()
    assert asyncio.all_tasks() == before


async def test_an_informer_first_asked_for_in_a_sync_does_not_log_in_that_jobs_name(caplog):
    caplog.handler.setFormatter(TextFormatter())
    caplog.set_level(logging.INFO)
    manager = Manager(Scripted(Gone(410)))
    await manager.informers.sync()
    current_sync.set(("jobs", Key("ns", "unrelated")))
    manager.informers.get(SOURCE)
    await asyncio.sleep(10)
    await manager.informers.stop()
    assert "expired" in caplog.text
    assert "unrelated" not in caplog.text


async def test_a_handler_that_subscribes_another_gives_it_each_object_once():
    manager, late = Manager(Scripted(pods=[pod("a", "2")])), []
    informer = manager.informers.get(SOURCE)
    informer.subscribe(lambda change: informer.subscribe(late.append))
    await manager.informers.sync()
    await manager.informers.stop()
    assert len(late) == 1


@pytest.mark.parametrize("awaited", [True, False])
async def test_a_refusal_at_the_start_is_raised_or_logged_but_not_both(caplog, awaited):
    informers = Manager(Scripted(lists=itertools.repeat(Forbidden(403)))).informers
    if not awaited:
        await informers.sync()
    informers.get(SOURCE)
    if awaited:
        with pytest.raises(Forbidden):
            await informers.sync()
    await asyncio.sleep(60)
    await informers.stop()
    assert bool(caplog.records) is not awaited


@pytest.mark.parametrize("ending", [[2, Unreachable("silent")], ApiError(503)], ids=repr)
async def test_a_server_that_has_gone_back_in_time_is_listed_again(ending):
    client = Scripted([event("ADDED", pod("undone", "9"))], ending)
    client.present = "5"
    added, deleted = await follow(client)
    assert (added.new, deleted.new) == (deleted.old, None)
    assert client.versions == ["5", "9", "5"]


async def test_a_watch_that_makes_progress_never_asks_for_the_servers_version():
    await follow(client := Scripted(*[[event("ADDED", pod("a", str(n))), 9] for n in (6, 7, 8)]))
    assert (len(client.watches), client.checks - len(client.lists)) == (4, 0)


async def test_a_refusal_is_retried_once_there_has_been_a_list():
    manager = Manager(client := Scripted(lists=[0, Forbidden(403), Forbidden(403)]))
    manager.informers.get(SOURCE)
    await manager.informers.sync()
    await manager.informers.sync()  # As a standby does when it takes over.
    await manager.informers.stop()
    assert len(client.lists) == 4


@pytest.mark.parametrize(("refusals", "flips"), [(3, [True]), (1000, [True, False])])
async def test_a_brief_refusal_does_not_empty_an_optional_source(refusals, flips):
    manager = Manager(Scripted([2], Forbidden(403), lists=[0, *[Forbidden(403)] * refusals]))
    informer, seen = manager.informers.get(Source(PRIORITY_CLASSES, Object, optional=True)), []
    informer.on_availability(lambda: seen.append(informer.available))
    await manager.informers.sync()
    await asyncio.sleep(120)
    await manager.informers.stop()
    assert seen == flips


ADVISORY = Source(EVENTS, Object, advisory=True)


@pytest.mark.parametrize("answer", [FOR_EVER, Forbidden(403), ApiError(500)], ids=repr)
async def test_an_advisory_source_holds_up_neither_the_start_nor_readiness(answer):
    manager = Manager(Scripted(lists=itertools.repeat(answer)))
    manager.informers.get(ADVISORY)
    task = asyncio.create_task(manager.run())
    await asyncio.sleep(3)
    assert (manager.leading.is_set(), manager.readiness_problems()) == (True, [])
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize(("outage", "lists"), [([], 1), ([Unreachable("refused")] * 2, 2)])
async def test_an_advisory_watch_that_expires_is_listed_again_only_after_an_outage(outage, lists):
    manager = Manager(client := Scripted([400], Gone(410), [400], *outage, Gone(410)))
    manager.informers.get(ADVISORY)
    await manager.informers.sync()
    await asyncio.sleep(1000)
    await manager.informers.stop()
    assert len(client.lists) == lists
    assert client.versions[:3] == ["5", "5", "100"]
    assert client.watches[0].limits["idle_timeout"] is None

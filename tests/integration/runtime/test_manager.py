"""Start order, probes and hand-over between managers, against the real API server."""

import asyncio

import aiohttp
import pytest

from tests.support.proxy import LateRequest, LateResponse, Status
from training_operator.kube.errors import ConfigError, Forbidden
from training_operator.kube.objects import Key, Object
from training_operator.kube.resources import CONFIG_MAPS, LEASES, SECRETS
from training_operator.runtime.clock import now
from training_operator.runtime.controller import Controller
from training_operator.runtime.election import ElectionConfig, LeaseLost
from training_operator.runtime.informer import Source
from training_operator.runtime.manager import Manager
from training_operator.testing.waiting import eventually

ANY_PORT = "127.0.0.1:0"


class Replica:
    """A manager with one controller, which notes what the cache holds at each sync."""

    def __init__(self, client, namespace, *, elect=False, sync=None):
        # Renewals are frequent, and no stall of a busy machine can cost the lease.
        election = ElectionConfig(
            "lease", namespace, lease_duration=600, renew_deadline=500, retry_period=0.1
        )
        self.manager = Manager(
            client,
            namespaces=[namespace],
            election=election if elect else None,
            probe_address=ANY_PORT,
            metrics_address=ANY_PORT,
        )
        self.identity, self.stop, self.seen = election.identity, asyncio.Event(), []
        self.informer = self.manager.informers.get(Source(CONFIG_MAPS, Object, "note"))
        self.controller = Controller(self.manager, "notes", sync or self._note, workers=1)
        self.controller.watch(self.informer)

    async def _note(self, key):
        self.seen.append((key.name, sorted(obj.metadata.name for obj in self.informer.all())))

    async def get(self, path):
        port = self.manager.metrics_port if path == "/metrics" else self.manager.probe_port
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
            return response.status, await response.text()


@pytest.fixture(autouse=True)
def quick_but_complete_exits(monkeypatch):
    monkeypatch.setattr("training_operator.runtime.manager.DRAIN_SECONDS", 0.05)
    monkeypatch.setattr("training_operator.runtime.election.RELEASE_SECONDS", 60)


@pytest.fixture
def add(client, namespace):
    async def add(*names):
        for name in names:
            meta = {"namespace": namespace, "name": name, "labels": {"note": ""}}
            await client.create(CONFIG_MAPS, {"metadata": meta})

    return add


async def test_no_sync_starts_before_every_cache_has_its_first_list(
    proxy, proxied, namespace, start, add
):
    await add("a", "b")
    replica, release = Replica(proxied, namespace), asyncio.Event()
    replica.manager.informers.get(Source(SECRETS, Object))
    proxy.inject(LateResponse(release), verb="list", resource="secrets")
    starting = asyncio.create_task(start(replica.manager))
    await eventually(lambda: replica.informer.synced)
    assert await replica.get("/readyz") == (500, f"secrets in namespace {namespace}: not synced")
    assert not replica.seen
    release.set()
    await starting
    await eventually(lambda: replica.seen == [("a", ["a", "b"]), ("b", ["a", "b"])])


async def test_a_new_object_overtakes_the_backlog_of_a_restart(proxied, namespace, start, add):
    order, release = [], asyncio.Event()

    async def sync(key):
        order.append(key.name)
        await release.wait()

    await add("a", "b", "c")
    replica = Replica(proxied, namespace, sync=sync)
    await start(replica.manager)
    await eventually(lambda: order)
    await add("new")
    await eventually(lambda: replica.informer.get(Key(namespace, "new")))
    release.set()
    await eventually(lambda: order == ["a", "new", "b", "c"])


@pytest.mark.parametrize("code", [403, 429, 500])
async def test_readiness_follows_a_failing_watch_and_liveness_does_not(
    proxy, proxied, namespace, start, add, code
):
    replica = Replica(proxied, namespace)
    await start(replica.manager)
    assert await replica.get("/readyz") == (200, "ok")
    refusal = proxy.inject(Status(code), times=None)
    proxy.cut_watches()

    async def refused():
        _, metrics = await replica.get("/metrics")
        assert f'rest_client_requests_total{{code="{code}"' in metrics
        return replica.manager.readiness_problems() and metrics

    metrics = await eventually(refused)
    assert await replica.get("/readyz") == (500, f"configmaps in namespace {namespace}: failing")
    assert await replica.get("/healthz") == (200, "ok")
    assert 'training_operator_informer_healthy{resource="configmaps"} 0' in metrics
    await add("a")
    proxy.rules.remove(refusal)
    await eventually(lambda: replica.seen and not replica.manager.readiness_problems())


@pytest.mark.parametrize("verb", ["list", "watch"])
async def test_a_missing_permission_fails_the_start(proxy, proxied, namespace, start, verb):
    proxy.inject(Status(403), verb=verb, times=None)
    with pytest.raises(Forbidden):
        await start(Replica(proxied, namespace).manager)


async def test_an_address_that_is_busy_or_malformed_is_named(proxied, start):
    first = Manager(proxied, probe_address=ANY_PORT)
    await start(first)
    for address in (f"127.0.0.1:{first.probe_port}", "8080"):
        with pytest.raises(ConfigError, match=address):
            await Manager(proxied, metrics_address=address).run()


async def test_a_standby_serves_probes_but_syncs_only_once_it_leads_and_from_the_present(
    client, proxy, proxied, namespace, start, add
):
    leader, standby = (
        Replica(client, namespace, elect=True),
        Replica(proxied, namespace, elect=True),
    )
    await add("a")
    leading = await start(leader.manager, leader.stop)
    await start(standby.manager)
    assert await standby.get("/readyz") == (200, "ok")
    assert 'leader_election_master_status{name="lease"} 0' in (await standby.get("/metrics"))[1]
    with proxy.hold_watches():
        await add("b")
        await eventually(lambda: len(leader.seen) == 2)
        assert not standby.seen
        leader.stop.set()
        await leading
        await eventually(lambda: sorted(standby.seen) == [("a", ["a", "b"]), ("b", ["a", "b"])])
    assert 'leader_election_master_status{name="lease"} 1' in (await standby.get("/metrics"))[1]


async def test_the_lease_is_released_only_after_the_last_sync(client, namespace, start, add):
    holders, working = [], asyncio.Event()

    async def holder():
        return (await client.get(LEASES, namespace, "lease"))["spec"].get("holderIdentity")

    async def sync(key):
        working.set()
        try:
            await asyncio.Event().wait()
        finally:
            holders.append(await holder())

    await add("a")
    replica = Replica(client, namespace, elect=True, sync=sync)
    running = await start(replica.manager, replica.stop)
    await working.wait()
    replica.stop.set()
    await running
    assert holders == [replica.identity]
    assert not await holder()


async def test_a_lost_lease_cancels_running_syncs_and_is_an_error(client, namespace, start, add):
    syncs = []

    async def sync(key):
        syncs.append(asyncio.current_task())
        await asyncio.Event().wait()

    await add("a")
    running = await start(Replica(client, namespace, elect=True, sync=sync).manager)
    await eventually(lambda: syncs)
    await client.patch(LEASES, namespace, "lease", {"spec": {"holderIdentity": "usurper"}})
    with pytest.raises(LeaseLost, match="held by usurper"):
        await running
    assert syncs[0].cancelled()
    assert (await client.get(LEASES, namespace, "lease"))["spec"]["holderIdentity"] == "usurper"


async def test_no_sync_starts_past_the_renew_deadline_even_before_its_timer_has_fired(
    proxy, proxied, namespace, start, monkeypatch
):
    replica, release = Replica(proxied, namespace, elect=True), asyncio.Event()
    await start(replica.manager)
    await replica.manager.leading.wait()
    proxy.inject(LateRequest(release), times=None, resource="leases")
    monkeypatch.setattr("training_operator.runtime.election.now", lambda: now() + 500)
    replica.controller.enqueue(Key(namespace, "a"))
    await eventually(lambda: proxy.log(fault=LateRequest(release)))
    assert not replica.seen
    release.set()
    await eventually(lambda: replica.seen)

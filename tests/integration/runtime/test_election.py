"""Leader election on a real Lease, with the default durations. Most of it is in virtual time."""

import asyncio

import pytest

from tests.support.proxy import LateRequest, LoseResponse, Status
from training_operator.kube.errors import ConfigError, Forbidden
from training_operator.kube.resources import LEASES
from training_operator.runtime.clock import now
from training_operator.runtime.election import ElectionConfig, Elector, LeaseLost
from training_operator.testing.waiting import eventually


class Lease:
    def __init__(self, client, namespace):
        self._client, self._namespace = client, namespace

    def elector(self, identity, client=None):
        return Elector(client or self._client, ElectionConfig("lease", self._namespace, identity))

    def patient(self, identity, client):
        """For real time, where a stall of the machine must not pass for a timeout."""
        return Elector(client, ElectionConfig("lease", self._namespace, identity, 600, 500))

    async def held_by(self, identity, client=None):
        elector = self.elector(identity, client)
        assert await elector.try_acquire()
        return elector

    async def read(self):
        return (await self._client.get(LEASES, self._namespace, "lease"))["spec"]

    async def write(self, **spec):
        await self._client.patch(LEASES, self._namespace, "lease", {"spec": spec})

    async def delete(self):
        await self._client.delete(LEASES, self._namespace, "lease")


@pytest.fixture
def lease(instant, namespace):
    return Lease(instant(), namespace)


async def seconds_to_lead(elector):
    start = now()
    if not await elector.try_acquire():
        await elector.acquire()
    return now() - start


@pytest.mark.parametrize("times", [(10, 10, 2), (15, 2.4, 2), (15, 10, 0), (float("nan"), 10, 2)])
def test_durations_that_would_allow_two_leaders_are_refused(times):
    with pytest.raises(ConfigError, match="lease duration > renew deadline"):
        ElectionConfig("lease", "ns", "me", *times)


def test_each_candidate_has_its_own_identity():
    assert ElectionConfig("lease", "ns").identity != ElectionConfig("lease", "ns").identity


@pytest.mark.parametrize("released", [False, True], ids=["no lease yet", "a released lease"])
async def test_one_of_two_racers_wins(lease, proxy, proxied, released):
    if released:
        await (await lease.held_by("first")).release()
    gun = asyncio.Event()
    proxy.rules.append(lambda request: request.method != "GET" and LateRequest(gun))
    race = asyncio.gather(*(lease.patient(name, proxied).try_acquire() for name in "ab"))
    await eventually(lambda: sum(request.method != "GET" for request in proxy.requests) == 2)
    gun.set()
    assert sorted(won := await race) == [False, True]
    assert (await lease.read())["holderIdentity"] == "ab"[won.index(True)]


async def test_a_claim_whose_response_was_lost_is_recognised_at_once(lease, proxy, proxied):
    proxy.inject(LoseResponse(), verb="create")
    elector = lease.patient("a", proxied)
    assert [await elector.try_acquire(), await elector.try_acquire()] == [False, True]


async def test_a_missing_permission_is_raised_and_an_outage_is_not(lease, proxy, proxied):
    proxy.inject(Status(500))
    proxy.inject(Status(403))
    elector = lease.patient("a", proxied)
    assert not await elector.try_acquire()
    with pytest.raises(Forbidden):
        await elector.try_acquire()


@pytest.mark.looptime
async def test_a_leader_that_renews_keeps_the_lease_and_its_acquire_time(lease):
    holding = asyncio.create_task((await lease.held_by("a")).hold())
    before = await lease.read()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(seconds_to_lead(lease.elector("b")), 40)
    after = await lease.read()
    assert after.pop("renewTime") > before.pop("renewTime")
    assert after == before
    holding.cancel()


@pytest.mark.looptime
@pytest.mark.parametrize("year", [2001, 2999])
async def test_a_newcomer_waits_the_records_duration_whatever_its_timestamps(lease, year):
    await lease.held_by("a")
    await lease.write(renewTime=f"{year}-01-01T00:00:00.000000Z", leaseDurationSeconds=25)
    assert await seconds_to_lead(lease.elector("b")) == pytest.approx(25, abs=0.01)
    spec = await lease.read()
    assert (spec["leaseTransitions"], spec["leaseDurationSeconds"]) == (1, 15)
    assert spec["acquireTime"] == spec["renewTime"]


@pytest.mark.looptime
@pytest.mark.parametrize("fault", ["refuse", "hang"])
async def test_a_leader_that_is_cut_off_stops_before_anyone_takes_over(lease, instant, fault):
    leader = await lease.held_by("a", cut_off := instant())
    cut_off.fault, start = fault, now()
    taking_over = asyncio.create_task(seconds_to_lead(lease.elector("b")))
    with pytest.raises(LeaseLost, match="no renewal for 10 s"):
        await leader.hold()
    assert (now() - start, leader.leading) == (pytest.approx(10), False)
    assert 14.99 < await taking_over < 17


@pytest.mark.looptime
@pytest.mark.parametrize("fault", ["refuse", "hang", "lose"])
async def test_one_failed_renewal_costs_no_lease(lease, instant, fault):
    leader = await lease.held_by("a", shaky := instant())
    holding = asyncio.create_task(leader.hold())
    shaky.fault = fault
    await asyncio.sleep(3)
    shaky.fault = None
    await asyncio.sleep(20)
    assert leader.leading
    holding.cancel()


@pytest.mark.looptime
async def test_deleting_the_lease_makes_no_second_leader(lease):
    leader, standby = await lease.held_by("a"), lease.elector("b")
    holding = asyncio.create_task(leader.hold())
    waiting = asyncio.create_task(seconds_to_lead(standby))
    await asyncio.sleep(2.1)
    await lease.delete()
    await asyncio.sleep(20)
    assert (leader.leading, standby.leading) == (True, False)
    holding.cancel()
    waiting.cancel()


@pytest.mark.looptime
async def test_a_release_survives_a_conflict_and_hands_over_at_the_next_look(lease):
    leader = await lease.held_by("a")
    waiting = asyncio.create_task(seconds_to_lead(lease.elector("b")))
    await asyncio.sleep(3)
    await lease.write(leaseTransitions=7)
    await leader.release()
    assert await waiting < 3 + 1.201
    assert (await lease.read())["leaseTransitions"] == 8


@pytest.mark.looptime
async def test_a_release_leaves_a_successors_lease_alone(lease):
    leader = await lease.held_by("a")
    await lease.write(holderIdentity="b")
    await leader.release()
    assert (await lease.read())["holderIdentity"] == "b"


@pytest.mark.looptime
async def test_a_release_that_hangs_delays_the_exit_by_two_seconds(lease, instant):
    leader = await lease.held_by("a", stuck := instant())
    stuck.fault, start = "hang", now()
    await leader.release()
    assert now() - start == pytest.approx(2)

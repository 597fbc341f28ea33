"""Which keys a change wakes. The informers are fed by hand, and no server is involved."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from training_operator import (
    Change,
    Controller,
    FullMeta,
    Informer,
    Key,
    Manager,
    Meta,
    Object,
    OwnerReference,
    Resource,
    Source,
    annotations_changed,
    field_changed,
    generation_changed,
    labels_changed,
)
from training_operator.kube.resources import PODS

pytestmark = pytest.mark.looptime

SITES = Resource("example.com", "v1", "Site", "sites")
A, B = Key("ns", "a"), Key("ns", "b")


def thing(name, version=1, owner=None, **meta):
    owners = (owner,) if owner else ()
    return Object(FullMeta(name, "ns", f"uid-{name}", str(version), None, None, owners, **meta))


def site(name, api_version="example.com/v1", controller=True):
    return OwnerReference(api_version, "Site", name, f"uid-{name}", controller)


def informer(resource):
    return Informer(None, Source(resource, Object))


@pytest.fixture
async def world():
    manager = Manager(SimpleNamespace(metrics=CollectorRegistry()))
    synced = []

    async def sync(key):
        synced.append(key)

    async def woken():
        await asyncio.sleep(1)  # Virtual time passes only once every task is idle.
        keys, synced[:] = list(synced), []
        return keys

    controller, stop = Controller(manager, "test", sync, workers=1), asyncio.Event()
    run = asyncio.create_task(manager.run(stop))
    yield SimpleNamespace(
        controller=controller, sites=informer(SITES), pods=informer(PODS), woken=woken
    )
    stop.set()
    await run


async def test_a_child_wakes_its_controller_and_no_other_owner(world):
    world.controller.watch(world.sites)
    world.controller.owns(world.pods)
    world.pods._put(thing("orphan"))
    world.pods._put(thing("shared", owner=site("b", controller=False)))
    world.pods._put(thing("namesake", owner=site("b", "other.example/v1")))
    world.pods._put(thing("child", owner=site("a", "example.com/v2")))
    assert await world.woken() == [A]
    world.pods._put(thing("child", 2, owner=site("b")))
    assert await world.woken() == [A, B]
    world.pods._remove(Key("ns", "child"))
    assert await world.woken() == [B]


async def test_a_cluster_scoped_owner_has_no_namespace_in_its_key(world):
    world.controller.watch(informer(replace(SITES, namespaced=False)))
    world.controller.owns(world.pods)
    world.pods._put(thing("child", owner=site("a")))
    assert await world.woken() == [Key("", "a")]


async def test_owns_needs_an_owner(world):
    with pytest.raises(RuntimeError, match=r"call watch\(\)"):
        world.controller.owns(world.pods)


async def test_a_child_settles_expectations_and_wakes_its_owner_despite_a_predicate(world):
    world.controller.watch(world.sites)
    world.controller.owns(world.pods, predicate=lambda change: False)
    expectations, child = world.controller.expectations, thing("child", owner=site("a"))
    with expectations.creating("uid-a", (PODS, "child")):
        world.pods._put(thing("other", owner=site("a")))
    assert (await world.woken(), expectations.satisfied("uid-a")) == ([], False)
    world.pods._put(child)
    assert (await world.woken(), expectations.satisfied("uid-a")) == ([A], True)

    with expectations.deleting("uid-a", "uid-child"):
        world.pods._put(thing("child", 2, owner=site("a")))
    assert (await world.woken(), expectations.satisfied("uid-a")) == ([], False)
    leaving = Meta("child", "ns", "uid-child", "3", None, datetime.now(UTC), (site("a"),))
    world.pods._put(Object(leaving))
    assert (await world.woken(), expectations.satisfied("uid-a")) == ([A], True)


async def test_a_failed_write_and_a_deleted_owner_leave_no_expectation(world):
    world.controller.watch(world.sites)
    expectations = world.controller.expectations
    for write in (expectations.creating, expectations.deleting):
        with pytest.raises(TimeoutError), write("uid-a", "child"):
            raise TimeoutError
        assert expectations.satisfied("uid-a")
    world.sites._put(thing("a"))
    expectations.expect_create("uid-a", "child")
    world.sites._remove(A)
    assert expectations.satisfied("uid-a")


def named_site(pod):
    return [Key("ns", pod.metadata.labels["site"])]


async def test_a_mapper_is_asked_about_the_old_state_and_the_new(world):
    world.controller.watch_mapped(world.pods, named_site, predicate=labels_changed)
    for version, name, keys in ((1, "a", [A]), (2, "a", []), (3, "b", [A, B])):
        world.pods._put(thing("pod", version, labels={"site": name}))
        assert await world.woken() == keys
    world.pods._remove(Key("ns", "pod"))
    assert await world.woken() == [B]


async def test_a_mapper_that_returns_a_bare_key_is_told_so(world, caplog):
    world.controller.watch_mapped(world.pods, lambda pod: A)
    world.pods._put(thing("pod"))
    assert await world.woken() == []
    assert "a mapper returns a list of Key" in caplog.text


@pytest.mark.parametrize("predicate", [generation_changed, labels_changed, annotations_changed])
async def test_a_predicate_that_raises_loses_no_change(world, predicate, caplog):
    world.controller.watch(world.sites, predicate=predicate)
    for version in "12":
        world.sites._put(Object(Meta("a", "ns", "uid-a", version)))
        assert await world.woken() == [A]
    assert "needs `metadata: FullMeta` in Object" in caplog.text


@pytest.mark.parametrize(
    ("predicate", "edit"),
    [
        (generation_changed, {"generation": 2}),
        (labels_changed, {"labels": {"a": "b"}}),
        (annotations_changed, {"annotations": {"a": "b"}}),
        (field_changed(lambda obj: obj.metadata.finalizers), {"finalizers": ("a",)}),
    ],
)
async def test_a_predicate_passes_adds_deletes_and_changes_to_its_field(world, predicate, edit):
    world.controller.watch(world.sites, predicate=predicate)
    for state, keys in ((thing("a"), [A]), (thing("a", 2), []), (thing("a", 3, **edit), [A])):
        world.sites._put(state)
        assert await world.woken() == keys
    assert predicate(Change(thing("a"), None))

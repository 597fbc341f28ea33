"""Informers against the real API server, with faults in between."""

import asyncio
import logging

import pytest

from tests.support.proxy import LateResponse, LoseRequest, Status
from training_operator.kube.errors import ConfigError
from training_operator.kube.http import paging, splitting
from training_operator.kube.objects import Key, Object, Projection
from training_operator.kube.resources import CONFIG_MAPS, CRDS, NAMESPACES, Resource
from training_operator.runtime.informer import Source, reflector, source
from training_operator.runtime.manager import Manager
from training_operator.sandbox.control_plane import GO_TUNING, PROGRESS_INTERVAL, ControlPlane
from training_operator.testing.waiting import eventually


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """Its etcd reports progress often enough that a wait for the server's cache never runs out."""
    environment = GO_TUNING | {PROGRESS_INTERVAL: "1s"}
    directory = tmp_path_factory.mktemp("informer")
    with ControlPlane(directory, controller_manager=False, environment=environment) as plane:
        yield plane


class Note(Object, frozen=True):
    data: dict[str, str] = {}


NOTES = Source(CONFIG_MAPS, Note, label_selector="note")


class Notes:
    """ConfigMaps that are written directly and watched through the proxy."""

    def __init__(self, client, proxied, namespace):
        self.client, self.namespace = client, namespace
        self.manager = Manager(proxied, namespaces=[namespace])
        self.informer = self.manager.informers.get(NOTES)
        self.changes = []
        self.informer.subscribe(self.changes.append)

    async def add(self, *names, **data):
        for name in names:
            meta = {"namespace": self.namespace, "name": name, "labels": {"note": ""}}
            created = await self.client.create(CONFIG_MAPS, {"metadata": meta, "data": data})
        return created["metadata"]

    async def edit(self, name, **patch):
        await self.client.patch(CONFIG_MAPS, self.namespace, name, patch)

    async def delete(self, name):
        await self.client.delete(CONFIG_MAPS, self.namespace, name)

    async def cached(self, name):
        return await eventually(lambda: self.informer.get(Key(self.namespace, name)))

    @property
    def story(self):
        """`+a` is an add, `-a` a delete and `~a` an update."""
        return [
            ("~" if c.old and c.new else "+" if c.new else "-") + (c.new or c.old).metadata.name
            for c in self.changes
        ]


@pytest.fixture
def notes(client, proxied, namespace):
    return Notes(client, proxied, namespace)


async def test_a_list_is_paged_and_current_and_reaches_the_cache_whole(
    notes, proxy, start, monkeypatch
):
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    await notes.add(*"abcde")
    release = asyncio.Event()
    proxy.rules.append(lambda request: "continue" in request.query and LateResponse(release))
    starting = asyncio.create_task(start(notes.manager))
    await eventually(lambda: len(proxy.log(verb="list")) == 2)
    assert (notes.informer.count(), notes.informer.synced) == (0, False)
    release.set()
    await starting
    assert notes.story == ["+a", "+b", "+c", "+d", "+e"]
    assert all(change.initial for change in notes.changes)
    assert not any("resourceVersion" in page.query for page in proxy.log(verb="list"))


async def test_a_list_that_expires_between_pages_starts_over_in_one_piece(
    notes, proxy, start, monkeypatch
):
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    await notes.add(*"abc")
    proxy.rules.append(lambda request: "continue" in request.query and Status(410))
    await start(notes.manager)
    assert notes.story == ["+a", "+b", "+c"]
    assert "limit" not in proxy.log(verb="list")[-1].query


async def test_changes_arrive_in_order_and_after_the_cache_has_them(notes, start):
    in_step = []
    notes.informer.subscribe(
        lambda c: in_step.append(notes.informer.get((c.new or c.old).metadata.key) is c.new)
    )
    await start(notes.manager)
    await notes.add("a", "b")
    await notes.edit("a", data={"text": "new"})
    await notes.delete("a")
    await notes.edit("b", metadata={"labels": None})
    await eventually(lambda: len(notes.changes) == 5)
    assert notes.story == ["+a", "+b", "~a", "-a", "-b"]
    assert in_step == [True] * 5
    assert not any(change.initial for change in notes.changes)


async def test_subscribers_share_one_watch_and_one_that_raises_harms_no_other(notes, proxy, start):
    await notes.add("a")
    notes.informer.subscribe(lambda change: 1 / 0)
    await start(notes.manager)
    late = []
    notes.manager.informers.get(Source(CONFIG_MAPS, Note, "note")).subscribe(late.append)
    await notes.add("b")
    await notes.cached("b")
    assert [(c.new.metadata.name, c.initial) for c in late] == [("a", True), ("b", False)]
    assert [len(proxy.log(verb=verb)) for verb in ("list", "watch")] == [1, 1]


@pytest.mark.parametrize("refusal", [None, LoseRequest(), Status(429), Status(503)], ids=repr)
async def test_a_broken_watch_resumes_where_it_was_without_a_list(notes, proxy, start, refusal):
    await start(notes.manager)
    last = await notes.add("a")
    await notes.cached("a")
    with proxy.hold_watches():
        await notes.add("b")
        await notes.delete("b")
        proxy.inject(refusal, verb="watch", times=5)
        proxy.cut_watches()
    await eventually(lambda: notes.story == ["+a", "+b", "-b"])
    assert proxy.log(verb="watch")[-1].query["resourceVersion"] == last["resourceVersion"]
    # Asking for the server's version reads one object.
    assert len([each for each in proxy.log(verb="list") if each.query["limit"] != "1"]) == 1


async def test_a_watch_that_goes_silent_is_abandoned(notes, proxy, start, monkeypatch):
    monkeypatch.setattr(source, "IDLE_SECONDS", 0.5)
    await start(notes.manager)
    await eventually(proxy.open_watches)
    proxy.silence_watches()
    await notes.add("a")
    await notes.cached("a")
    assert len(proxy.log(verb="watch")) > 1


@pytest.mark.parametrize("form", ["in the stream", "as the status"])
async def test_after_a_410_a_routine_list_reports_exactly_what_was_missed(
    notes, proxy, start, caplog, form
):
    await notes.add("changed", "gone", "reborn", "same", text="old")
    await start(notes.manager)
    await notes.add("seen")
    await notes.cached("seen")
    notes.changes.clear()
    with proxy.hold_watches():
        await notes.edit("changed", data={"text": "new"})
        await notes.delete("gone")
        await notes.delete("reborn")
        last = await notes.add("new", "reborn")
        assert not notes.informer.has_seen(notes.namespace, last["resourceVersion"])
        if form == "in the stream":
            proxy.expire_watches()
        else:
            proxy.inject(Status(410), verb="watch")
            proxy.cut_watches()
    await eventually(lambda: notes.informer.has_seen(notes.namespace, last["resourceVersion"]))
    assert notes.story == ["-gone", "~changed", "+new", "-reborn", "+reborn"]
    assert notes.changes[0].old.data == {"text": "old"}
    assert not any(change.initial for change in notes.changes)
    assert notes.informer.count() == 5
    assert not [record for record in caplog.records if record.levelno > logging.INFO]


async def test_an_event_of_several_megabytes_arrives(notes, start):
    await start(notes.manager)
    text = "<" * 900_000  # The server writes each of these as six bytes.
    await notes.add("large", text=text)
    assert (await notes.cached("large")).data == {"text": text}


async def test_an_object_that_does_not_fit_the_projection_hides_no_other(notes, start, caplog):
    class Data(Projection, frozen=True):
        text: str

    class Strict(Object, frozen=True):
        data: Data

    strict = notes.manager.informers.get(Source(CONFIG_MAPS, Strict, "note"))
    await notes.add("listed-misfit")
    await notes.add("fits", "spoilt", text="x")
    await start(notes.manager)
    await notes.add("watched-misfit")
    await notes.edit("spoilt", data=None)
    await notes.edit("listed-misfit", data={"text": "mended"})
    names = {"fits", "listed-misfit"}
    await eventually(lambda: {obj.metadata.name for obj in strict.all()} == names)
    assert f"ignoring ConfigMap {notes.namespace}/watched-misfit" in caplog.text


async def test_a_metadata_source_is_sent_no_content(notes, start):
    slim = notes.manager.informers.get(Source(CONFIG_MAPS, Note, "note", metadata_only=True))
    await notes.add("listed", text="x")
    await start(notes.manager)
    await notes.add("watched", text="x")
    await eventually(lambda: slim.count() == 2)
    assert [note.data for note in slim.all()] == [{}, {}]


async def test_a_relist_of_one_namespace_leaves_the_others_alone(
    notes, client, proxy, proxied, start
):
    other = await client.create(NAMESPACES, {"metadata": {"generateName": "other-"}})
    elsewhere = Notes(client, proxied, other["metadata"]["name"])
    await elsewhere.add("kept")
    manager = Manager(proxied, namespaces=[notes.namespace, elsewhere.namespace])
    informer = manager.informers.get(NOTES)
    await start(manager)
    with proxy.hold_watches():
        await notes.add("new")
        proxy.expire_watches(namespace=notes.namespace)
    await eventually(lambda: informer.in_namespace(notes.namespace))
    assert informer.count() == 2
    assert {request.namespace for request in proxy.requests} == set(manager.namespaces)
    await client.delete(NAMESPACES, "", elsewhere.namespace)


@pytest.fixture
def widgets(namespace):
    return Resource(f"{namespace}.example.com", "v1", "Widget", "widgets")


async def test_a_missing_resource_fails_the_start_with_the_remedy(notes, start, widgets):
    notes.manager.informers.get(Source(widgets, Object))
    with pytest.raises(ConfigError, match="install its CustomResourceDefinition"):
        await start(notes.manager)


async def test_an_optional_resource_reads_as_empty_until_it_is_installed(
    notes, client, start, widgets, monkeypatch
):
    monkeypatch.setattr("training_operator.runtime.informer.reflector.ABSENT_RETRY", 0.05)
    informer, flips = notes.manager.informers.get(Source(widgets, Object, optional=True)), []
    informer.on_availability(lambda: flips.append(informer.available))
    await start(notes.manager)
    assert (informer.synced, informer.available) == (True, False)
    assert notes.manager.readiness_problems() == []
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": widgets.group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    await client.create(CRDS, {"metadata": {"name": widgets.name}, "spec": spec})
    await eventually(lambda: flips == [True])
    await client.delete(CRDS, "", widgets.name)
    await eventually(lambda: flips == [True, False])


async def test_pages_shrink_to_fit_large_objects_and_grow_again(notes, proxy, start, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGE_BYTES", 50_000)
    await notes.add("a", "b", text="x" * 60_000)
    await notes.add(*"cdefghijkl")
    await start(notes.manager)
    assert notes.story == [f"+{name}" for name in "abcdefghijkl"]
    assert [int(each.query["limit"]) for each in proxy.log(verb="list")] == [
        500,
        10,
        1,
        1,
        1,
        4,
        16,
    ]


@pytest.fixture
def two_are_many(monkeypatch):
    for module in (source, reflector):
        monkeypatch.setattr(module, "MANY_OBJECTS", 2)
    monkeypatch.setattr(splitting, "BATCH_BYTES", 100)


def lists_of_notes(proxy):
    return [each.query for each in proxy.log(verb="list") if "labelSelector" in each.query]


async def test_a_long_list_comes_from_the_servers_cache_and_is_current(
    notes, proxy, start, two_are_many
):
    last = await notes.add(*"abcde")
    await start(notes.manager)
    assert notes.story == ["+a", "+b", "+c", "+d", "+e"]
    [query] = lists_of_notes(proxy)
    assert query["resourceVersionMatch"] == "NotOlderThan" and "limit" not in query
    assert int(query["resourceVersion"]) >= int(last["resourceVersion"])


@pytest.mark.parametrize("failing", ["fieldSelector", "labelSelector"])
async def test_a_long_list_is_paged_if_the_servers_cache_cannot_serve(
    notes, proxy, start, two_are_many, failing
):
    await notes.add(*"abcde")
    refused = {failing, "resourceVersionMatch"}
    proxy.rules.append(lambda request: refused <= request.query.keys() and Status(504))
    await start(notes.manager)
    assert notes.informer.count() == 5
    assert "resourceVersion" not in lists_of_notes(proxy)[-1]


async def test_a_large_cache_catches_up_without_a_list(notes, proxy, client, two_are_many):
    informers = notes.manager.informers
    await notes.add(*"abc")
    await informers.sync()
    try:
        proxy.silence_watches()
        await notes.delete("a")
        await notes.add("d")
        # The present version is then one that no event of the watch carries.
        await client.create(NAMESPACES, {"metadata": {"generateName": "other-"}})
        assert notes.story[3:] == []
        await informers.sync()
        assert notes.story[3:] == ["-a", "+d"]
        # A busy server can miss the bookmark of both watches, and a list is then right.
        short = [e for e in proxy.log(verb="watch") if e.query["timeoutSeconds"] == "3"]
        assert len(lists_of_notes(proxy)) == 1 or len(short) == reflector.CATCH_UP_WATCHES
        await notes.add("e")
        await notes.cached("e")
    finally:
        await informers.stop()


async def test_a_cache_that_cannot_be_proved_current_is_listed_again(notes, proxy, two_are_many):
    informers = notes.manager.informers
    await notes.add(*"abc")
    await informers.sync()
    try:
        proxy.silence_watches()
        await notes.delete("a")
        proxy.inject(Status(410), verb="watch")
        await informers.sync()
        assert (notes.story[3:], len(lists_of_notes(proxy))) == (["-a"], 2)
    finally:
        await informers.stop()

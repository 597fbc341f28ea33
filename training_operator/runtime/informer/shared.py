"""Shared informers: one cache per source, and a notification for every change to it.

Guarantees:
- One list and watch per source and namespace, however many subscribers there are.
- The cache changes first and handlers run in the same step, so a key's changes keep their order.
- A relist is a diff: the cache is never emptied, and what vanished is reported as deleted.
- A name that comes back with a new UID is a delete and then an add, never an update.
- A late subscriber gets an add for each cached object. A handler that raises harms no other.

Not guaranteed: that the cache is current (ask `has_seen`), or that two informers are equally
up to date. A long relist is applied in slices, so a reader may see some of its changes before
others. Handlers run on the event loop and must be quick: work out a key and enqueue it.
"""

import asyncio
import logging
import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Generic

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from training_operator.kube.client import Client
from training_operator.kube.objects import Key
from training_operator.kube.pacing import Pacer
from training_operator.runtime.informer.reflector import Reflector, is_at_least
from training_operator.runtime.informer.source import ListWatch, Sink, Source
from training_operator.runtime.informer.store import OWNER_INDEX, Store, T

log = logging.getLogger(__name__)

RESYNC_SECONDS = 10 * 3600  # In case a controller forgets to requeue a key.
ADVISORY_SECONDS = 2.0  # Enough for a healthy server, so that explanations outlast a restart.


class Change(msgspec.Struct, Generic[T], frozen=True, gc=False):
    """An add has no `old`. A delete has no `new`, and its `old` is the last state known."""

    old: T | None
    new: T | None
    initial: bool = False
    """True for an add from the first list or from a replay. The object may not have changed."""

    @property
    def object(self) -> T:
        """The object in its newest known state: `new` or, after a delete, `old`."""
        newest = self.old if self.new is None else self.new
        assert newest is not None
        return newest


class Informer(Generic[T]):
    """A live, read-only cache of one source. Get it from `manager.informers.get(source)`.

    Its objects are shared, so never change one. Handlers, mappers and predicates must be quick,
    since they run on the event loop. A name that comes back with a new UID is a delete and then an
    add. Every ten hours, each object is announced again.

    An index finds objects at a cost that does not grow with the cache. Here a site names a Secret,
    and a change of that Secret syncs the site:

    ```python
    def watch_named_secrets(controller: Controller, sites: Informer, secrets: Informer) -> None:
        sites.add_index("secret", lambda site: [Key(site.metadata.namespace, site.spec.secret)])

        def sites_of(secret: Object) -> list[Key]:
            return [site.metadata.key for site in sites.by_index("secret", secret.metadata.key)]

        controller.watch_mapped(secrets, sites_of)
    ```
    """

    def __init__(self, client: Client, source: Source[T], namespaces: Sequence[str] = ()) -> None:
        self.source = source
        self.available = False
        """Whether the server has the resource and lets us read it."""
        self._store: Store[T] = Store()
        self._handlers: list[Callable[[Change[T]], None]] = []
        self._on_availability: list[Callable[[], None]] = []
        self._on_rollback: list[Callable[[], None]] = []
        scopes = namespaces if namespaces and source.resource.namespaced else [""]
        sink = Sink(self._put, self._remove, self._replace)
        self.reflectors = {
            scope: Reflector(
                ListWatch(client, source, scope), sink, self._listed, self._rolled_back
            )
            for scope in scopes
        }

    @property
    def synced(self) -> bool:
        """Whether the first list has reached the cache and the handlers."""
        return all(reflector.synced for reflector in self.reflectors.values())

    @property
    def healthy(self) -> bool:
        """Whether it is synced and its last list or watch worked."""
        return all(r.synced and r.error is None for r in self.reflectors.values())

    def count(self, namespace: str = "") -> int:
        """How many objects are cached, in all namespaces or in one."""
        return self._store.count_in(namespace) if namespace else len(self._store)

    def get(self, key: Key) -> T | None:
        """The cached object of this name, if there is one."""
        return self._store.get(key)

    def all(self) -> list[T]:
        """Every cached object, in no particular order."""
        return self._store.all()

    def in_namespace(self, namespace: str) -> list[T]:
        """The cached objects of one namespace."""
        return self._store.in_namespace(namespace)

    def owned_by(self, uid: str) -> list[T]:
        """The objects whose controller reference names this UID, in whatever namespace."""
        return self._store.by_index(OWNER_INDEX, uid)

    def add_index(self, name: str, keys: Callable[[T], Iterable[Hashable]]) -> None:
        """Index objects by a pure function. The first index of a name stays.

        The function returns a list, even of one value. A bare string or `Key` is logged as an
        error, and the object is left out of the index.
        """
        self._store.add_index(name, keys)

    def by_index(self, name: str, value: Hashable) -> list[T]:
        """The objects for which the function given to `add_index` yields this value."""
        return self._store.by_index(name, value)

    def has_seen(self, namespace: str, resource_version: str) -> bool:
        """Whether the cache is at least as new as a version of this resource."""
        reflector = self.reflectors.get("") or self.reflectors.get(namespace)
        return reflector is not None and is_at_least(reflector.version, resource_version)

    def subscribe(self, handler: Callable[[Change[T]], None]) -> None:
        """Call a handler with an add for each cached object, and from then on for each change."""
        # Copy the list. Otherwise a handler that another adds would get the current change twice.
        self._handlers = [*self._handlers, handler]
        for obj in self.all():
            self._call(handler, Change(None, obj, True))

    def on_availability(self, callback: Callable[[], None]) -> None:
        """Call back whenever `available` has changed."""
        self._on_availability.append(callback)

    def on_rollback(self, callback: Callable[[], None]) -> None:
        """Call back when the server has gone back in time, which voids earlier versions."""
        self._on_rollback.append(callback)

    async def replay(self) -> None:
        """Send every cached object to the handlers again, without a request."""
        pacer = Pacer()
        for obj in self.all():
            # An object that changed during a pause has already been sent in its newer state.
            if self._store.get(obj.metadata.key) is obj:
                self._notify(Change(None, obj, True))
            if pacer.due():
                await pacer.pause()

    # Called by the reflectors.

    def _put(self, obj: T, initial: bool = False) -> None:
        meta = obj.metadata
        old = self._store.find(meta.namespace, meta.name)
        if old is not None:
            if old.metadata.uid != meta.uid:
                self._remove(meta.key)
            elif old.metadata.resource_version == meta.resource_version:
                return
        self._notify(Change(self._store.put(obj), obj, initial))

    def _remove(self, key: Key, final: T | None = None) -> None:
        old = self._store.remove(key)
        if old is not None:
            self._notify(Change(final or old, None))

    async def _replace(self, namespace: str, objects: list[T]) -> None:
        initial = not self.reflectors[namespace].synced
        pacer = Pacer()
        # Compare names, not UIDs, so that `_put` deletes and adds a recreated object in one step.
        cached, listed = self.in_namespace(namespace) if namespace else self.all(), set()
        for obj in objects if cached else ():
            listed.add(obj.metadata.key)
            if pacer.due():
                await pacer.pause()
        for old in cached:
            if old.metadata.key not in listed:
                self._remove(old.metadata.key)
            if pacer.due():
                await pacer.pause()
        for obj in objects:
            self._put(obj, initial)
            if pacer.due():
                await pacer.pause()

    def _listed(self) -> None:
        available = all(reflector.available for reflector in self.reflectors.values())
        changed, self.available = available != self.available, available
        for callback in self._on_availability if changed else ():
            self._call(callback)

    def _rolled_back(self) -> None:
        for callback in self._on_rollback:
            self._call(callback)

    def _notify(self, change: Change[T]) -> None:
        for handler in self._handlers:
            self._call(handler, change)

    def _call(self, handler: Callable[..., None], *arguments: object) -> None:
        try:
            handler(*arguments)
        except Exception:
            log.exception("a handler of %s failed", self.source.resource.name)


class Informers(Collector):
    """The informers of one manager, which starts and stops them.

    Without a manager, `get` the informers, await `sync()` before you read them, and await `stop()`
    when you are done.
    """

    def __init__(self, client: Client, namespaces: Sequence[str] = ()) -> None:
        self._client = client
        self._namespaces = namespaces
        self._informers: dict[Source[Any], Informer[Any]] = {}
        self._running = False

    def __iter__(self) -> Iterator[Informer[Any]]:
        return iter(list(self._informers.values()))

    def get(self, source: Source[T]) -> Informer[T]:
        """The shared informer of a source. One that is new after the start syncs by itself."""
        if source not in self._informers:
            informer = self._informers[source] = Informer(self._client, source, self._namespaces)
            if self._running:
                for reflector in informer.reflectors.values():
                    reflector.start()
        return self._informers[source]

    def reflectors(self) -> list[Reflector[Any]]:
        return [reflector for informer in self for reflector in informer.reflectors.values()]

    async def sync(self) -> None:
        """Start, or start again, and return once every cache is as new as this call.

        An advisory source gets a little longer than the others, and is then left to catch up.
        """
        await self.stop()
        self._running = True
        for informer in self:
            for namespace, reflector in informer.reflectors.items():
                reflector.start(cached=informer.count(namespace))
        waited = 0
        while waited < len(reflectors := self.reflectors()):  # Handlers may add informers.
            try:
                async with asyncio.TaskGroup() as group:
                    for reflector in reflectors:
                        if not reflector.advisory:
                            group.create_task(reflector.started())
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None
            waited = len(reflectors)
        with suppress(TimeoutError):
            async with asyncio.timeout(ADVISORY_SECONDS):
                for reflector in self.reflectors():
                    if reflector.advisory:
                        await reflector.started()

    async def stop(self) -> None:
        """End every watch."""
        self._running = False
        await asyncio.gather(*(reflector.stop() for reflector in self.reflectors()))

    async def replay(self) -> None:
        for informer in self:
            await informer.replay()

    async def resync_for_ever(self) -> None:
        while True:
            await asyncio.sleep(RESYNC_SECONDS * random.uniform(0.9, 1.1))
            await self.replay()

    def collect(self) -> Iterator[Metric]:
        """Compute the metrics when they are scraped, so that handling events pays nothing."""
        prefix, labels = "training_operator_informer_", ["resource"]
        healthy = GaugeMetricFamily(prefix + "healthy", "1 if synced and watching.", labels=labels)
        objects = GaugeMetricFamily(prefix + "objects", "Objects in the cache.", labels=labels)
        relists = CounterMetricFamily(prefix + "relists", "Lists after the first.", labels=labels)
        errors = CounterMetricFamily(prefix + "errors", "Failed lists and watches.", labels=labels)
        by_resource: dict[str, list[Informer[Any]]] = {}
        for informer in self:
            by_resource.setdefault(informer.source.resource.name, []).append(informer)
        for name, informers in by_resource.items():
            reflectors = [r for informer in informers for r in informer.reflectors.values()]
            healthy.add_metric([name], int(all(informer.healthy for informer in informers)))
            objects.add_metric([name], sum(informer.count() for informer in informers))
            relists.add_metric([name], sum(reflector.relists for reflector in reflectors))
            errors.add_metric([name], sum(reflector.errors for reflector in reflectors))
        yield from (healthy, objects, relists, errors)

"""What to watch, and the two requests that read it: list and watch.

Guarantees:
- A list is at least as new as the present. A short one is paged and names no resourceVersion. A
  long one comes from the API server's cache, in one answer, once that has the present version.
- Objects are decoded straight into the source's projection. One that does not fit, or is nested
  too deeply to decode, is logged and left out; it never fails its list or its watch.
- Bookmarks and Status objects never reach the cache.
- A watch ends in bounded time, even if the server goes silent without closing.

Not guaranteed: retries. Those belong to the reflector.
"""

import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import msgspec

from training_operator.kube.client import JSON, METADATA, METADATA_LIST, Client
from training_operator.kube.errors import KubeError
from training_operator.kube.http.decoding import UNREADABLE, Identified, off_loop, shallow
from training_operator.kube.http.paging import Listing, read_list, read_page, set_aside
from training_operator.kube.http.splitting import read_streamed_list
from training_operator.kube.http.transport import Params
from training_operator.kube.objects import Key
from training_operator.kube.resources import Resource
from training_operator.runtime.informer.store import T

log = logging.getLogger(__name__)

WATCH_SECONDS = (300, 600)  # Drawn anew for each watch, so that reconnects spread out.
WATCH_OVERTIME = 10  # How long the server may overrun the timeout it was given.
IDLE_SECONDS = 70  # A live server sends a bookmark about once a minute.

# With more objects than this, reading the server's cache is worth waiting for it to be current.
MANY_OBJECTS = 2000
# An idle resource's cache moves on with etcd's progress notices, which kubeadm sends every 5 s. The
# server waits 3 s for one and has us ask again after 1 s, so this allows for two tries.
CACHE_SECONDS = 7.5

_NO_NAME = "-"
_METADATA_DEPTH = 3  # The event, its object, and the object's metadata.


@dataclass(frozen=True)
class Source(Generic[T]):
    """A set of objects and the projection to keep of each. Equal sources share one informer."""

    resource: Resource
    into: type[T]
    """`Object`, or a subclass of it with the fields to keep."""
    label_selector: str = ""
    field_selector: str = ""
    metadata_only: bool = False
    """Have the server send only metadata. Works for any resource."""
    optional: bool = False
    """The resource may be absent or, if cluster-scoped, forbidden. It then reads as empty."""
    advisory: bool = False
    """For Events, and whatever else only explains. Readiness does not depend on it, the start
    waits for it only briefly, and a change may be missed so that the server is spared a list."""
    page_size: int | None = None
    """Objects in each page of a list, 500 by default. Fewer take less memory if they are large."""

    def __hash__(self) -> int:
        return hash(self.resource.plural) ^ hash(self.into)  # Each read of a cache hashes one.


class WatchError(KubeError):
    """A watch reported an error, or sent something that is not an event."""


class Expired(WatchError):
    """The server no longer has the history after the requested resourceVersion."""


@dataclass(frozen=True)
class Sink(Generic[T]):
    """Receives what lists and watches find."""

    put: Callable[[T], None]
    remove: Callable[[Key, T | None], None]
    """Takes the object's final state, if that is known."""
    replace: Callable[[str, list[T]], Awaitable[None]]
    """Takes a namespace, or "" for all of them, and everything in it."""


class _AnyObject(Identified, frozen=True):
    """The fields that can be decoded from any object, bookmark or Status."""

    code: Any = None
    message: Any = None


def _not_older_than(version: str) -> dict[str, str]:
    return {"resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}


def _event_decoder(into: type) -> msgspec.json.Decoder[Any]:
    event = msgspec.defstruct("WatchEvent", [("type", str), ("object", into)], gc=False)
    return msgspec.json.Decoder(event)


class ListWatch(Generic[T]):
    """Lists and watches one source in one namespace, or in all of them."""

    def __init__(self, client: Client, source: Source[T], namespace: str = "") -> None:
        self.source = source
        self.namespace = namespace
        self._client = client
        self._path = source.resource.path(namespace)
        selectors = {"labelSelector": source.label_selector, "fieldSelector": source.field_selector}
        self._selectors = {name: value for name, value in selectors.items() if value}
        self._list_type = METADATA_LIST if source.metadata_only else JSON
        self._decode_object = msgspec.json.Decoder(source.into).decode
        self._decode_event = _event_decoder(source.into).decode
        self._decode_any_event = _event_decoder(_AnyObject).decode

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return self.source.resource.name + where

    async def served(self) -> bool:
        return await self._client.serves(self.source.resource)

    async def list_all(self) -> tuple[list[T], str]:
        """Return every object, and the resourceVersion to watch from."""
        listing = None if self.source.advisory else await self._list_from_cache()
        listing = listing or await self._list_in_pages()
        if not listing.version:
            raise KubeError(f"the answer to a list of {self} is no list: it has no version")
        return listing.objects, listing.version

    async def _list_from_cache(self) -> Listing[T] | None:
        """None if there are few objects, or if the server's cache cannot serve."""
        version, count = await self._present()
        if count < MANY_OBJECTS or not await self.server_has_cached(version):
            return None
        params = self._selectors | _not_older_than(version)
        try:
            async with self._client.stream(
                self._path, params=params, accept=self._list_type, as_lines=False
            ) as chunks:
                kind = self.source.resource.kind
                return await read_streamed_list(chunks, self._decode_object, kind)
        except KubeError as error:
            log.info("listing %s in pages, as one answer has failed: %s", self, error)
            return None

    async def _list_in_pages(self) -> Listing[T]:
        async def fetch(paging: Params, max_bytes: int | None) -> bytes:
            params = {**self._selectors, **paging}
            return await self._client.request(
                "GET", self._path, params=params, accept=self._list_type, max_bytes=max_bytes
            )

        kind, page_size = self.source.resource.kind, self.source.page_size
        return await read_list(fetch, self._decode_object, kind, page_size)

    async def server_has_cached(self, version: str) -> bool:
        """Waits briefly until the API server's own cache has reached a version."""
        params = {"fieldSelector": f"metadata.name={_NO_NAME}"} | _not_older_than(version)
        try:
            await self._client.request(
                "GET", self._path, params=params, accept=METADATA_LIST, timeout=CACHE_SECONDS
            )
        except KubeError as error:
            log.info("the API server's cache of %s is not current: %s", self, error)
            return False
        return True

    async def current_version(self) -> str:
        """The server's present resourceVersion, for which it reads one object."""
        return (await self._present())[0]

    async def _present(self) -> tuple[str, int]:
        """That version, and how many more objects there are, whatever the selectors."""
        # With a selector, the server would read on until it found a match. One by name has to
        # stay, since a Role may allow that name alone.
        selector = self.source.field_selector
        by_name = {"fieldSelector": selector} if "metadata.name=" in selector else {}
        params: Params = {**by_name, "limit": 1}
        body = await self._client.request("GET", self._path, params=params, accept=METADATA_LIST)
        found = (await read_page(body)).metadata
        return found.resource_version, found.remaining_item_count

    async def watch(
        self,
        version: str,
        sink: Sink[T],
        opened: Callable[[], None],
        advanced: Callable[[str], None],
        seconds: int | None = None,
    ) -> None:
        """Feed the sink until the stream ends, reporting the resourceVersion of each event."""
        seconds = seconds or random.randint(*WATCH_SECONDS)
        params = self._selectors | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        async with self._client.stream(
            self._path,
            params=params,
            accept=METADATA if self.source.metadata_only else JSON,
            idle_timeout=None if self.source.advisory else IDLE_SECONDS,
            total_timeout=seconds + WATCH_OVERTIME,
        ) as lines:
            opened()
            async for line in lines:
                try:
                    event = self._decode_event(line)
                except Exception as error:
                    outline = await off_loop(partial(shallow, depth=_METADATA_DEPTH), line)
                    advanced(self._apply_unusual(outline, sink, error))
                    continue
                obj = event.object
                if event.type == "MODIFIED" or event.type == "ADDED":
                    sink.put(obj)
                elif event.type == "DELETED":
                    sink.remove(obj.metadata.key, obj)
                else:
                    self._apply_unusual(line, sink, ValueError(f"its event is {event.type}"))
                advanced(obj.metadata.resource_version)

    def _apply_unusual(self, line: bytes, sink: Sink[T], decode_error: Exception) -> str:
        """Handle a bookmark, an error, or an object that does not fit the projection."""
        try:
            event = self._decode_any_event(line)
        except UNREADABLE as error:
            raise WatchError(f"a line of the watch is no event: {error}") from None
        obj: _AnyObject = event.object
        if event.type == "ERROR":
            failure = Expired if obj.code == 410 else WatchError
            raise failure(f"{obj.message} ({obj.code})")
        if event.type in ("ADDED", "MODIFIED", "DELETED") and obj.metadata.name:
            set_aside(self.source.resource.kind, obj.metadata.key, decode_error)
            sink.remove(obj.metadata.key, None)
        elif event.type != "BOOKMARK":
            raise WatchError(f"a line of the watch is no event: its type is {event.type!r}")
        return obj.metadata.resource_version

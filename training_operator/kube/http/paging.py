"""Reads a list in pages.

Guarantees:
- The result is one consistent snapshot of the present.
- A page is bounded in bytes, unless it is a single object.
- An object that cannot be decoded is set aside and named in the log. It never fails the list.
- Other tasks get their turns while a page is decoded.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from training_operator.kube.errors import AnswerTooLarge, Gone, KubeError
from training_operator.kube.http.decoding import UNREADABLE, cut, identify, off_loop, why_unreadable
from training_operator.kube.http.transport import Params
from training_operator.kube.objects import Json, Key, Projection
from training_operator.kube.pacing import Pacer

log = logging.getLogger(__name__)

T = TypeVar("T")

PAGE_SIZE = 500
"""As in client-go."""
MAX_PAGE_BYTES = 16 * 2**20
"""The server pages by count alone, so a longer answer is dropped and asked for in smaller pages."""
SHRINK = 50
"""Takes a full page down to ten objects, which fit even at etcd's limit of 1.5 MiB each."""
MAX_RESTARTS = 3
"""How often a list starts again because its snapshot expired, which takes five minutes."""

Fetch = Callable[[Params, int | None], Awaitable[bytes]]
"""Sends the request, with these paging parameters and this limit on the answer's bytes."""


class _ListMeta(Projection, frozen=True):
    resource_version: str = ""
    continue_: str = msgspec.field(default="", name="continue")
    remaining_item_count: int = 0


class _Page(Projection, frozen=True):
    metadata: _ListMeta = _ListMeta()
    items: list[msgspec.Raw] | None = None


@dataclass
class Listing(Generic[T]):
    objects: list[T] = field(default_factory=list)
    version: str = ""
    """The resourceVersion to watch from."""

    async def add(
        self, items: Iterable[msgspec.Raw], decode: Callable[[msgspec.Raw], T], kind: str
    ) -> None:
        pacer = Pacer()
        for item in items:
            try:
                self.objects.append(decode(item))
            except Exception as error:  # A projection's __post_init__ may raise anything.
                set_aside(kind, (await off_loop(identify, bytes(item))).key, error)
            if pacer.due():
                await pacer.pause()


async def read_list(
    fetch: Fetch, decode: Callable[[msgspec.Raw], T], kind: str, page_size: int | None = None
) -> Listing[T]:
    listing: Listing[T] = Listing()
    most = page_size or PAGE_SIZE
    limit, token, restarts = most, "", 0
    items: list[msgspec.Raw] = []
    while True:
        paging: Json = {"limit": limit} if limit else {}
        paging |= {"continue": token} if token else {}
        # The server prepares this page while the one before it is decoded.
        request = asyncio.ensure_future(fetch(paging, None if limit == 1 else MAX_PAGE_BYTES))
        try:
            await asyncio.sleep(0)
            await listing.add(items, decode, kind)
            items.clear()
            body = await request
        except AnswerTooLarge:
            limit = max(limit // SHRINK, 1) if limit else most
            continue
        except Gone:
            if not token or restarts == MAX_RESTARTS:
                raise
            # A list without pages cannot expire, so see whether all of it fits in one answer.
            listing, limit, token, restarts = Listing(), 0, "", restarts + 1
            continue
        finally:
            request.cancel()
        page = await read_page(body)
        items += page.items or ()
        listing.version, token = page.metadata.resource_version, page.metadata.continue_
        if not token:
            await listing.add(items, decode, kind)
            return listing
        # Aim at half of the bound, which leaves room for objects that are larger than these.
        limit = max(min(limit * MAX_PAGE_BYTES // (2 * len(body)), 4 * limit, most), 1)


async def read_page(body: bytes) -> _Page:
    """Separates the objects of a page, without decoding them."""
    try:
        return msgspec.json.decode(body, type=_Page)
    except UNREADABLE:
        return await off_loop(_cut_page, body)


def _cut_page(body: bytes) -> _Page:
    """Reads the page with a number in place of each object, since any of them may be at fault."""
    pieces = list(cut(body, 3))
    outline = (b"%d" % index if index % 2 else piece for index, piece in enumerate(pieces))
    try:
        page = msgspec.json.decode(b"".join(outline), type=_Page)
        items = [msgspec.Raw(pieces[int(bytes(number))]) for number in page.items or ()]
    except (*UNREADABLE, ValueError, IndexError) as error:
        raise KubeError(f"cannot read the API server's answer, which is no list: {error}") from None
    return _Page(page.metadata, items)


def set_aside(kind: str, key: Key, error: Exception) -> None:
    # A decoder's message quotes the value that it refuses, which may be a tenant's.
    why = re.sub(r"(?s)['\"].*['\"]", "...", why_unreadable(error))
    log.warning("ignoring %s %s: %s", kind, key, why)

"""Reads a list that comes in one answer of any length, and decodes its objects as they arrive.

No JSON library for Python parses a stream quickly. But the API server begins all objects of a list
alike, so the text is cut where the next one seems to begin. If the text before such a place parses
as whole objects, the guess was right.
"""

from collections.abc import AsyncIterator, Callable
from typing import TypeVar

import msgspec

from training_operator.kube.errors import KubeError
from training_operator.kube.http.decoding import UNREADABLE
from training_operator.kube.http.paging import MAX_PAGE_BYTES, Listing, read_page

T = TypeVar("T")

BATCH_BYTES = 2**19
"""So much text is gathered before it is cut."""
_ITEMS = b'"items":['
_GUESSES = 8
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


async def read_streamed_list(
    chunks: AsyncIterator[bytes], decode: Callable[[msgspec.Raw], T], kind: str
) -> Listing[T]:
    """Raises KubeError if the answer is no whole list, or cannot be cut."""
    listing: Listing[T] = Listing()
    head, text, due = b"", bytearray(), BATCH_BYTES
    async for chunk in chunks:
        text += chunk
        if len(text) < due:
            continue
        if not head and (found := text.find(_ITEMS)) >= 0:
            head = bytes(text[: found + len(_ITEMS)])
            del text[: len(head)]
        if head:
            await listing.add(_take_objects(text), decode, kind)
        if len(text) > MAX_PAGE_BYTES:
            raise KubeError(f"cannot tell the objects of a list of {kind} apart")
        due = len(text) + BATCH_BYTES
    page = await read_page(head + text)
    await listing.add(page.items or (), decode, kind)
    listing.version = page.metadata.resource_version
    return listing


def _take_objects(text: bytearray) -> list[msgspec.Raw]:
    """Removes the whole objects from the front of the text."""
    beginning, end = b"," + text[: text.find(b":") + 1], len(text)
    for _ in range(_GUESSES):
        if (end := text.rfind(beginning, 0, end)) < 0:
            break
        try:
            objects = _split(b"[" + text[:end] + b"]")
        except UNREADABLE:
            continue
        del text[: end + 1]
        return objects
    return []

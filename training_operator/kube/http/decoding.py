"""Decodes JSON that other people wrote, so that one object never spoils the text around it.

The API server stores values nested 10,000 deep. msgspec recurses, even over fields that it skips,
and gives up long before that. The functions here that measure and cut JSON do not recurse.
"""

import asyncio
from collections.abc import Callable, Iterator
from itertools import accumulate, chain
from operator import indexOf
from typing import TypeVar

import msgspec

from training_operator.kube.objects import Key, Projection

T = TypeVar("T")

MAX_DEPTH = 100
"""A TrainJob is about 20 levels deep and its CRD about 40. Python's stack holds 1,000 calls."""
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""All that msgspec raises for bad input."""

_CHUNK = 2**16
_QUOTE = ord('"')
# As a signed byte, an opening bracket becomes 1, a closing one -1, and the rest but quotes 0.
_STEP_OF = {_QUOTE: _QUOTE} | dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", 255)
_STEPS = bytes(_STEP_OF.get(byte, 0) for byte in range(256))
_OTHERS = bytes(byte for byte in range(256) if byte not in _STEP_OF)


class Identity(Projection, frozen=True):
    namespace: str = ""
    name: str = ""
    resource_version: str = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Identified(Projection, frozen=True):
    """What is cheapest to read of any object, such as the response to a write."""

    metadata: Identity = Identity()


def decode(data: bytes | msgspec.Raw, into: type[T]) -> T:
    """Raises msgspec.DecodeError for anything that is wrong with `data`, its depth included."""
    check_depth(data)
    try:
        # msgspec caches a Struct's type information on the class, so we need not cache decoders.
        return msgspec.json.decode(data, type=into)
    except UnicodeDecodeError as error:
        raise msgspec.DecodeError(str(error)) from None


def check_depth(data: bytes | msgspec.Raw) -> None:
    if is_deeper(bytes(data), MAX_DEPTH):
        raise msgspec.DecodeError(TOO_DEEP)


def is_deeper(data: bytes, depth: int) -> bool:
    # Only one empty object can lie on the way down, and `managedFields` is full of them.
    if data.count(b"{") + data.count(b"[") - data.count(b"{}") < depth:
        return False
    brackets_and_quotes = _without_escapes(data).translate(_STEPS, _OTHERS).replace(b'""', b"")
    steps = b"".join(brackets_and_quotes.split(b'"')[::2])
    return depth + 1 in accumulate(memoryview(steps).cast("b"))


def cut(data: bytes, depth: int) -> Iterator[bytes]:
    """Splits JSON before and after each object or array at `depth`. The outermost is at 1.

    Pieces 1, 3, 5... are those objects and arrays, and the others are the text between them.
    """
    depths = accumulate(chain.from_iterable(_steps(data)))
    position = 0
    while True:
        try:
            start = position + indexOf(depths, depth)
            end = start + indexOf(depths, depth - 1) + 2
        except ValueError:
            break
        yield data[position:start]
        yield data[start:end]
        position = end
    yield data[position:]


def shallow(data: bytes, depth: int) -> bytes:
    """`data` with null in place of each object or array that lies deeper than `depth`."""
    return b"null".join(list(cut(data, depth + 1))[::2])


def identify(data: bytes) -> Identity:
    """Names an object that cannot be decoded. The name is empty if even that cannot be read."""
    try:
        return msgspec.json.decode(shallow(data, 2), type=Identified).metadata
    except UNREADABLE:
        return Identity()


async def off_loop(function: Callable[[bytes], T], data: bytes) -> T:
    """Cutting takes about 50 ms for each megabyte, so a thread does it for long text."""
    if len(data) > _CHUNK:
        return await asyncio.to_thread(function, data)
    await asyncio.sleep(0)
    return function(data)


def why_unreadable(error: Exception) -> str:
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)


def _without_escapes(data: bytes) -> bytes:
    """Text of the same length in which each quote begins or ends a string."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _steps(data: bytes) -> Iterator[memoryview]:
    """By how much each byte changes the depth. Chunks bound the memory for many short strings."""
    text, in_string = _without_escapes(data), 0
    for start in range(0, len(text), _CHUNK):
        parts = text[start : start + _CHUNK].translate(_STEPS).split(b'"')
        strings = slice(1 - in_string, None, 2)
        parts[strings] = map(bytes, map(len, parts[strings]))
        in_string = (in_string + len(parts) - 1) % 2
        yield memoryview(b"\0".join(parts)).cast("b")

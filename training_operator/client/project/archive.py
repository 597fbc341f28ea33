"""Packs a project's files as a gzipped tar archive."""

import gzip
import os
import stat
import struct
import tarfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO

from training_operator.client.errors import JobRefused
from training_operator.client.project.files import Entry

MAX_IN_SECRET = 1_000_000
"""A Secret holds 1 MiB, and the start program and the variables need a little of it."""
MAY_FIT_SECRET = 20_000_000
"""Source code shrinks to about a quarter, so a larger project does not fit in a Secret."""
_CHUNK = 2**20
_BLOCK = struct.Struct("100s48s8sc100s8s247x")
"""A member's name; its mode, owner, group, size and time; a checksum; its type; its link."""
_LATEST = 8**11 - 1
_THREADS = min(8, os.cpu_count() or 1)


def pack(root: Path, entries: Sequence[Entry], out: IO[bytes], done: Callable[[int], None]) -> None:
    """`done` gets the number of the files' bytes that have been read so far."""
    # The quickest level takes a third of the time, and the default one may save a transfer.
    level = 6 if sum(entry.size for entry in entries) <= MAY_FIT_SECRET else 1
    # A gzip file may have many members, so threads can compress its chunks side by side.
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for chunk, read in _chunks(root, entries):
            pending.append(threads.submit(gzip.compress, chunk, level, mtime=0))
            if len(pending) > 2 * _THREADS:
                out.write(pending.popleft().result())
            done(read)
        out.writelines(each.result() for each in pending)


def _chunks(root: Path, entries: Sequence[Entry]) -> Iterator[tuple[bytearray, int]]:
    """The tar archive, in pieces, each with the number of the files' bytes that it reaches."""
    chunk, read, base = bytearray(), 0, f"{root}{os.sep}"
    for entry in entries:
        chunk += _header(base, entry)
        if left := entry.size:
            file = os.open(base + entry.path, os.O_RDONLY)
            try:
                while left:
                    if not (data := os.read(file, min(left, _CHUNK))):
                        raise JobRefused(f"{entry.path} became shorter while it was packed")
                    chunk += data
                    left, read = left - len(data), read + len(data)
                    if len(chunk) >= _CHUNK:
                        yield chunk, read
                        chunk = bytearray()
            finally:
                os.close(file)
            chunk += bytes(-entry.size % _BLOCK.size)
    yield chunk + bytes(2 * _BLOCK.size), read


def _header(base: str, entry: Entry) -> bytes:
    """In GNU tar's format. With `tarfile`, packing small files takes four times as long as tar."""
    name, link, kind = os.fsencode(entry.path), b"", tarfile.REGTYPE
    if stat.S_ISDIR(entry.mode):
        kind = tarfile.DIRTYPE
    elif stat.S_ISLNK(entry.mode):
        kind = tarfile.SYMTYPE
        link = os.readlink(os.fsencode(base + entry.path))  # noqa: PTH115, as Path drops "./"
    mode = 0o755 if entry.mode & stat.S_IXUSR else 0o644
    header = _block(name, kind, entry.size, mode, min(max(entry.modified, 0), _LATEST), link)
    # A name that its field cannot hold goes first, as the content of a member of its own.
    for text, long_kind in (name, tarfile.GNUTYPE_LONGNAME), (link, tarfile.GNUTYPE_LONGLINK):
        if len(text) > tarfile.LENGTH_NAME:
            padded = text + bytes(_BLOCK.size - len(text) % _BLOCK.size)
            header = _block(b"././@LongLink", long_kind, len(text) + 1) + padded + header
    return header


def _block(
    name: bytes, kind: bytes, size: int, mode: int = 0, modified: int = 0, link: bytes = b""
) -> bytes:
    numbers = b"%07o\0%07o\0%07o\0%011o\0%011o\0" % (mode, 0, 0, size, modified)
    checksum = sum(name[:100] + numbers + b" " * 8 + kind + link[:100] + tarfile.GNU_MAGIC)
    return _BLOCK.pack(name, numbers, b"%06o\0 " % checksum, kind, link, tarfile.GNU_MAGIC)

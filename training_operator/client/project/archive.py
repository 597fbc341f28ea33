"""Packs a project's files as a gzipped tar archive."""

import gzip
import os
import stat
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
    """The tar archive, in pieces. `TarFile.add` would take three times as long for small files."""
    chunk, read, base = bytearray(), 0, f"{root}{os.sep}"
    for entry in entries:
        chunk += _header(base, entry)
        if left := entry.size:
            with open(base + entry.path, "rb", buffering=0) as file:  # noqa: PTH123
                while left:
                    if not (data := file.read(min(left, _CHUNK))):
                        raise JobRefused(f"{entry.path} became shorter while it was packed")
                    chunk += data
                    left, read = left - len(data), read + len(data)
                    if len(chunk) >= _CHUNK:
                        yield chunk, read
                        chunk = bytearray()
            chunk += bytes(-entry.size % tarfile.BLOCKSIZE)
    yield chunk + bytes(2 * tarfile.BLOCKSIZE), read


def _header(base: str, entry: Entry) -> bytes:
    member = tarfile.TarInfo(entry.path)
    member.size, member.mtime = entry.size, entry.modified
    member.mode = 0o755 if entry.mode & stat.S_IXUSR else 0o644
    if stat.S_ISDIR(entry.mode):
        member.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(entry.mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(base + entry.path)  # noqa: PTH115
    return member.tobuf(tarfile.GNU_FORMAT)

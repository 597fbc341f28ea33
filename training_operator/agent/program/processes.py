"""Finds and signals the processes that come from the command."""

from __future__ import annotations

import os
from contextlib import suppress


def read(path: str, offset: int = 0) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read()


def adopt_orphans() -> None:
    """Makes this process the parent of the command's orphans, as process 1 already is."""
    if os.getpid() != 1:
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            set_child_subreaper = 36
            ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def descendants() -> dict[int, int]:
    """The parent of each process below this one. Parents come before their children."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            parent = int(read(f"/proc/{name}/stat").rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found, queue = {}, [os.getpid()]
    for parent in queue:
        for child in children.pop(parent, ()):
            found[child] = parent
            queue.append(child)
    return found


def signal_all(number: int) -> None:
    for pid in descendants():
        with suppress(OSError):
            os.kill(pid, number)

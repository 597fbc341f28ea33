"""Tells from /proc whether ranks get work done that their own stacks do not show."""

from __future__ import annotations

import os
from contextlib import suppress
from time import monotonic

from .conditions import scheduled_seconds
from .processes import Process, descendants, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# A thread that logs, or an idle service beside the rank, stays below these.
BYTES_PER_SECOND, CPU_SHARE = 256 * 1024, 0.15
# A main thread that sleeps is at work if it has had this share of a CPU. Polling takes less.
AWAKE_SHARE = 0.015
# An older reading says nothing of the present.
RECENT_SECONDS = 12.0


class Effort:
    """What the ranks and their children have read and written, and the children's CPU time.

    A rank that waits for a GPU spins, so its own CPU time counts only if it sleeps now.
    """

    def __init__(self, ranks: Collection[int]) -> None:
        self.at = monotonic()
        self._bytes = {pid: _transferred(pid) for pid in ranks}
        self._awake = {pid: _awake_seconds(pid) for pid in ranks if Process(pid).state == "S"}
        self._cpu: dict[int, float] = {}
        # One rank can be the parent of the others, as under Lightning.
        for pid, parent in descendants().items():
            if parent in self._bytes and pid not in ranks:
                self._bytes[pid], self._cpu[pid] = _transferred(pid), _cpu_seconds(pid)

    def shows_work_since(self, before: Effort, *, with_children: bool) -> bool:
        seconds = max(self.at - before.at, 0.1)
        moved = sum(count - before._bytes.get(pid, 0) for pid, count in self._bytes.items())
        cpu = sum(used - before._cpu.get(pid, 0) for pid, used in self._cpu.items())
        awake = (now - before._awake.get(pid, now) for pid, now in self._awake.items())
        if max(awake, default=0) > AWAKE_SHARE * max(seconds, 1):
            return True
        return moved > BYTES_PER_SECOND * seconds or (with_children and cpu > CPU_SHARE * seconds)


def _transferred(pid: int) -> int:
    with suppress(OSError, IndexError):
        words = read(f"/proc/{pid}/io").split()
        return int(words[1]) + int(words[3])
    return 0


def _awake_seconds(pid: int) -> float:
    return (scheduled_seconds(f"/proc/{pid}/task/{pid}") or (0, 0))[0]


def _cpu_seconds(pid: int) -> float:
    """With that of the children that it has reaped."""
    with suppress(OSError):
        ticks = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return 0

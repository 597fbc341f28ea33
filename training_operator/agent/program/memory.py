"""Reads the container's memory cgroup, of either version."""

from __future__ import annotations

import os
from contextlib import suppress

from .processes import read

CGROUPS = "/sys/fs/cgroup"
# Standbys leave this share of each limit free, and at least this many bytes.
RESERVE_SHARE, RESERVE_BYTES = 0.25, 512 * 2**20


def _groups() -> tuple[int, list[str]]:
    """The version, and the directories of this process's group and those above it."""
    lines = read("/proc/self/cgroup").decode().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    version, root = (1, f"{CGROUPS}/memory") if "memory" in paths else (2, CGROUPS)
    parts = paths.get("memory", paths.get("", "")).split("/")
    # Most containers see their own group at the root, and privileged ones see the node's.
    found = (root + "/".join(parts[:count]).rstrip("/") for count in range(len(parts), 0, -1))
    return version, list(found)


def oom_kills() -> int:
    """How many processes of this container the kernel has killed for memory."""
    with suppress(OSError):
        version, groups = _groups()
        for group in groups:
            with suppress(OSError, KeyError):
                name = "memory.oom_control" if version == 1 else "memory.events"
                return _counts(f"{group}/{name}")["oom_kill"]
    return 0


def room() -> tuple[int, int]:
    """The bytes that are free under the tightest limit, and those of them that standbys may take.

    Cached files count as free. The node's memory is a limit too. Raises OSError or LookupError.
    """
    node = _counts("/proc/meminfo")
    limits = [(node["MemTotal:"] * 1024, node["MemAvailable:"] * 1024)]
    version, groups = _groups()
    for group in groups:
        names = ("limit_in_bytes",) if version == 1 else ("max", "high")
        paths = filter(os.path.exists, (f"{group}/memory.{name}" for name in names))
        for limit in (int(text) for text in map(read, paths) if text.strip().isdigit()):
            if limit < limits[0][0]:
                limits.append((limit, limit - _used(version, group)))
    spare = (free - max(int(limit * RESERVE_SHARE), RESERVE_BYTES) for limit, free in limits)
    return min(free for _, free in limits), min(spare)


def _used(version: int, group: str) -> int:
    counts, prefix = _counts(f"{group}/memory.stat"), "total_" if version == 1 else ""
    used = int(read(f"{group}/memory.{'usage_in_bytes' if version == 1 else 'current'}"))
    return used - counts[f"{prefix}active_file"] - counts[f"{prefix}inactive_file"]


def _counts(path: str) -> dict[str, int]:
    return {row[0]: int(row[1]) for row in map(str.split, read(path).decode().splitlines())}

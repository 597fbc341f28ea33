"""Tells standbys and proxies from other processes, by the names that they give themselves.

A new process that finds a standby lets that run in its place, and stays as its proxy. Its parent
knows only the proxy's id. The agent and the hook both use this file.
"""

from __future__ import annotations

import os

AGENT, STANDBY, PROXY = "training-agent", "agent-standby", "proxy:"
DIRECTORY = "warm"
"""It is in the hook's directory while warm starts are on, with one directory for each standby."""


def name_of(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/comm", "rb") as file:
            return os.fsdecode(file.read()[:-1])
    except OSError:
        return ""


def set_name(name: str) -> None:
    with open("/proc/self/comm", "wb") as file:
        file.write(os.fsencode(name))


def set_arguments(arguments: list[str]) -> None:
    """Changes what `ps` and `pgrep -f` see, as far as the old arguments leave room."""
    with open("/proc/self/stat", "rb") as file:
        start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])
    text = os.fsencode("\0".join(arguments))[: end - start - 1]
    with open("/proc/self/mem", "wb", buffering=0) as memory:
        memory.seek(start)
        memory.write(text.ljust(end - start, b"\0"))


def standby_named(name: str) -> int:
    """The id of the standby whose proxy has this name, or 0."""
    number = name[len(PROXY) :]
    return int(number) if name.startswith(PROXY) and number.isdecimal() else 0


def behind(pid: int) -> int:
    """The process that does this one's work, which is itself unless it is a proxy."""
    return standby_named(name_of(pid)) or pid


def proxy_of(pid: int) -> int:
    """The id that the process's parent knows, which is its own unless it has a proxy."""
    if name_of(real_parent(pid)) != AGENT:
        return pid
    return find_proxy(pid) or pid


def find_proxy(standby: int) -> int:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return next((each for each in pids if name_of(each) == f"{PROXY}{standby}"), 0)


def real_parent(pid: int) -> int:
    return name_and_parent(pid)[1]


def name_and_parent(pid: int) -> tuple[str, int]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, rest = file.read().rpartition(b")")
        return os.fsdecode(head.partition(b"(")[2]), int(rest.split()[1])
    except (OSError, IndexError):
        return "", 0

"""Finds and signals the processes that come from the command."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from .proxies import STANDBY, name_and_parent, proxy_of, real_parent, standby_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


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


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def parent_of(pid: int) -> int:
    """A standby that has taken a process's place has that one's parent."""
    return real_parent(proxy_of(pid))


def descendants(root: int = 0, *, with_proxies: bool = False) -> dict[int, int]:
    """The parent of each process below `root`, or this one. Parents come before their children.

    Idle standbys are left out. One that has a proxy is listed in the proxy's place.
    """
    listed = {pid: name_and_parent(pid) for pid in sorted(all_pids())}
    standbys = {pid: standby_named(name) for pid, (name, _) in listed.items()}
    children: dict[int, list[int]] = {}
    has_proxy = set(standbys.values())
    for pid, (name, parent) in listed.items():
        if standbys[pid] in listed:
            children.setdefault(parent, []).append(standbys[pid])
        if pid not in has_proxy and name != STANDBY and (with_proxies or not standbys[pid]):
            children.setdefault(parent, []).append(pid)
    found, queue = {}, [root or os.getpid()]
    for parent in queue:
        for child in children.pop(parent, ()):
            found[child] = parent
            queue.append(child)
    return found


def send(pid: int, number: int) -> None:
    with suppress(OSError):
        os.kill(pid, number)


def shell_code(status: int) -> int:
    """The exit code in a wait status, as a shell gives it: 128+N for signal N."""
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def kill_descendants(spare: Callable[[int], bool]) -> None:
    listed, found = all_pids(), descendants(with_proxies=True)
    # Parents go first, so that none reports the death of its children or starts new ones.
    for pid in found:
        if not spare(pid):
            send(pid, signal.SIGKILL)
    # A daemon that forks again and again would be gone by the end of every full listing.
    for pid in sorted(all_pids() - listed, reverse=True):
        name, parent = name_and_parent(pid)
        if parent in (os.getpid(), *found) and name != STANDBY and not spare(pid):
            send(pid, signal.SIGKILL)


def reads_from_pipeline(pid: int) -> bool:
    """Whether the process is a filter such as `tee`, which ends by itself after its input."""
    with suppress(OSError):
        source = os.readlink(f"/proc/{pid}/fd/0")
        return source.startswith("pipe:") and source != os.readlink("/proc/self/fd/0")
    return False


class Process:
    """What /proc says of a process at one moment. One that has gone looks like a zombie."""

    def __init__(self, pid: int) -> None:
        self.pid, self._status = pid, {}
        with suppress(OSError):
            for line in read(f"/proc/{pid}/status").decode(errors="replace").split("\n"):
                name, _, value = line.partition(":")
                self._status[name] = value.strip()
        self.state = self._status.get("State", "Z")[0]
        self.alive = self.state not in "ZX"
        self.runs = self.alive and self.state != "T"
        """Whether any of its threads could answer a question."""

    def has_signal_in(self, mask: str, number: int) -> bool:
        """The mask is ShdPnd for pending signals, SigIgn for ignored ones, or SigCgt for caught."""
        return bool(int(self._status.get(mask, "0"), 16) >> (number - 1) & 1)

    @property
    def wait_status(self) -> int | None:
        """How a zombie has ended. The kernel shows 0 where it keeps that from the reader."""
        with suppress(OSError, IndexError):
            if not self.alive and self._status.get("Threads") == "1":
                return int(read(f"/proc/{self.pid}/stat").rpartition(b")")[2].split()[49]) or None
        return None

    @property
    def program(self) -> str:
        with suppress(OSError):
            return os.path.basename(os.readlink(f"/proc/{self.pid}/exe"))
        return ""

    @property
    def directory(self) -> str:
        with suppress(OSError):
            return os.readlink(f"/proc/{self.pid}/cwd")
        return ""

    @property
    def is_job(self) -> bool:
        """Whether it is in another process group than the leader of its session."""
        with suppress(OSError):
            return os.getpgid(self.pid) != os.getsid(self.pid)
        return False

"""Passes one SIGTERM down from the command to every rank, whatever stands between them.

A shell dies of SIGTERM and tells nobody, or forwards it from a trap, or puts the trap off until
its child has ended. A launcher forwards it. A second SIGTERM would interrupt a rank's save, and
nothing shows afterwards whether a process has had one. So the processes below the command are
paused for a moment. A signal to a paused process stays pending, where the agent can see it and
where a second one merges with it. Of a warm start, it is the proxy that is paused and signalled.

Any thread of a process that goes on may take that signal. A main thread that sleeps would then run
its handler late, so the process also gets a SIGURG, which does nothing but wake a rank.
"""

from __future__ import annotations

import signal
import threading
from time import monotonic

from .processes import Process, descendants, reads_from_pipeline, send
from .proxies import behind, proxy_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# The time that a process has to forward SIGTERM, while its children are paused.
FORWARD_SECONDS = 0.2
SHELLS = {"sh", "ash", "bash", "busybox", "dash", "ksh", "zsh"}


def find_workload(command: int | None, ranks: Collection[int]) -> dict[int, int]:
    """The parent of each process that is to get SIGTERM. Daemons and a pipeline's `tee` are not."""
    parents = descendants()
    chosen = {command}
    for pid in ranks:
        while pid in parents:
            chosen.add(pid)
            pid = parents[pid]
    # Where the hook sees no rank, any process may be one.
    for pid, parent in parents.items():
        if not ranks and parent in chosen and not reads_from_pipeline(pid):
            chosen.add(pid)
    return {pid: parent for pid, parent in parents.items() if pid in chosen}


class Termination:
    def __init__(self, command: int | None, ranks: Collection[int]) -> None:
        self._parents = find_workload(command and behind(command), ranks)
        self._awaited = [
            pid
            for pid in self._parents
            if pid in ranks or not Process(pid).has_signal_in("SigIgn", signal.SIGTERM)
        ]
        self._cancelled = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def training(self) -> bool:
        self._awaited = [pid for pid in self._awaited if Process(pid).alive]
        return bool(self._awaited)

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self) -> None:
        outer = {pid: proxy_of(pid) for pid in self._parents}
        parents = {outer[pid]: outer.get(parent, parent) for pid, parent in self._parents.items()}
        # These processes have yet to get their SIGTERM.
        below = [pid for pid, parent in parents.items() if parent in parents]
        paused = self._pause(below)
        # When each process was continued, with or without a SIGTERM.
        continued = dict.fromkeys(parents.keys() - below, monotonic())
        for pid in continued:
            send(pid, signal.SIGTERM)
        while below and not self._cancelled.wait(0.002 if paused else 0.05):
            for pid in [pid for pid in below if parents[pid] in continued]:
                process, parent = Process(pid), Process(parents[pid])
                late = monotonic() > continued[parent.pid] + FORWARD_SECONDS
                # A parent that is no shell and survives decides by itself when its children end.
                ignored = (
                    late
                    and parent.pid not in below
                    and Process(behind(parent.pid)).program in SHELLS
                )
                if not process.alive or process.has_signal_in("ShdPnd", signal.SIGTERM):
                    below.remove(pid)
                elif ignored or not parent.alive:
                    send(pid, signal.SIGTERM)
                    below.remove(pid)
                elif not late:
                    continue
                continued.setdefault(pid, monotonic())
                if pid in paused:
                    paused.remove(pid)
                    send(pid, signal.SIGCONT)
                    threading.Timer(FORWARD_SECONDS, send, (behind(pid), signal.SIGURG)).start()

    def _pause(self, pids: list[int]) -> set[int]:
        # The kernel hangs up on a paused job, such as `timeout` makes, when its shell dies.
        paused = {pid for pid in pids if not Process(pid).is_job}
        for pid in paused:
            send(pid, signal.SIGSTOP)
        deadline = monotonic() + FORWARD_SECONDS
        for pid in paused:
            while Process(pid).state not in "TZ" and monotonic() < deadline:
                self._cancelled.wait(0.001)
        return paused

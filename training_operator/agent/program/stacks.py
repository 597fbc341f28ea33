"""Takes the stacks of the ranks, by a signal that the hook answers."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from time import monotonic, sleep

from ..protocol import MAX_STACKS, Stack, valid_rank
from .processes import Process, descendants, read

STACKS_SECONDS = 1.0
MAX_FRAMES = 30
# A real-time signal that nothing else is known to use. The hook has the same number.
STACKS_SIGNAL = 50


class Traceable:
    """A process in which the hook waits for the signal."""

    def __init__(self, pid: int, path: str, rank: str, launched: bool) -> None:
        self.pid, self.path, self.launched = pid, path, launched
        self.rank = valid_rank(int(rank)) if rank.isdigit() else None
        self._offset = 0

    @classmethod
    def find(cls, pid: int) -> Traceable | None:
        with suppress(OSError):
            if not Process(pid).has_signal_in("SigCgt", STACKS_SIGNAL):
                return None
            for number in sorted(os.listdir(f"/proc/{pid}/fd"), key=int):
                path = f"/proc/{pid}/fd/{number}"
                if name := re.search(rf"/stacks-{pid}-(\w+)-(\d) \(deleted\)$", os.readlink(path)):
                    return cls(pid, path, name[1], name[2] == "1")
        return None

    def ask(self) -> None:
        with suppress(OSError):
            self._offset = os.stat(self.path).st_size
            now = Process(self.pid)
            # The signal kills a process that no longer catches it. And while one is pending, a
            # second would be answered by another thread than the main one.
            caught, pending = (now.has_signal_in(m, STACKS_SIGNAL) for m in ("SigCgt", "ShdPnd"))
            if caught and not pending:
                os.kill(self.pid, STACKS_SIGNAL)

    def stack(self, max_frames: int) -> Stack:
        text = ""
        with suppress(OSError):
            text = read(self.path, self._offset).decode(errors="replace")
        # The agent and show_stacks.py may ask at once, so only the first whole answer counts.
        text = "".join(text.split("Stack (most recent call first):")[1:2])
        found = re.findall(r'File "(.*)", line (\d+) in (.*)\n', text)[:max_frames]
        frames = [f"{file}:{line} in {function}"[-200:] for file, line, function in found]
        return Stack(self.rank, tuple(frames[::-1]))


def take_stacks(agent: int = 0, max_frames: int = MAX_FRAMES) -> tuple[Stack, ...]:
    """The main thread of each rank. Launchers and ranks' helpers would only be false suspects."""
    traceable, outermost, covered = [], [], set()
    for pid, parent in descendants(agent).items():
        process = Traceable.find(pid)
        if process:
            traceable.append(process)
            if parent not in covered:
                outermost.append(process)
        if process or parent in covered:
            covered.add(pid)
    ranks = ([process for process in traceable if process.launched] or outermost)[:MAX_STACKS]
    for process in ranks:
        process.ask()
    stacks: tuple[Stack, ...] = ()
    deadline = monotonic() + STACKS_SECONDS
    while monotonic() < deadline:
        sleep(0.03)
        # A stack is written line by line, and has no mark at its end.
        before, stacks = stacks, tuple(process.stack(max_frames) for process in ranks)
        if stacks == before and all(stack.frames for stack in stacks):
            break
    return stacks

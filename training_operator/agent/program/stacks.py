"""Takes the stacks of the ranks, by a signal that the hook answers."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from time import monotonic, sleep

from ..protocol import MAX_STACKS, Stack, valid_rank
from .membership import JOINED, LAUNCHED
from .places import is_in_hook
from .processes import Process, descendants, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

STACKS_SECONDS = 1.0
MAX_FRAMES = 30
# A real-time signal that nothing else is known to use. The hook has the same number.
STACKS_SIGNAL = 50
_LAUNCHES = (
    r"/torch/distributed/launcher/api\.py:|/torch/multiprocessing/spawn\.py:\d+ in join"
    r"|/accelerate/commands/launch\.py:|/deepspeed/launcher/"
)


class Traceable:
    """A process in which the hook waits for the signal."""

    def __init__(self, pid: int, path: str, rank: str, level: int) -> None:
        self.pid, self.path, self.level = pid, path, level
        self.rank = valid_rank(int(rank)) if rank.isdigit() else None
        self._offset = 0

    @classmethod
    def find(cls, pid: int, kind: str = "stacks") -> Traceable | None:
        found = []
        with suppress(OSError):
            if not Process(pid).has_signal_in("SigCgt", STACKS_SIGNAL):
                return None
            for number in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    target = os.readlink(path := f"/proc/{pid}/fd/{number}")
                    if name := re.search(rf"/{kind}-{pid}-(\w+)-(\d) \(deleted\)$", target):
                        found.append(cls(pid, path, name[1], int(name[2])))
        # The hook opens a new file whenever it learns more of the process.
        return max(found, key=lambda each: each.level, default=None)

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
        return Stack(self.rank, tuple(each for each in frames[::-1] if not is_in_hook(each)))


def take_stacks(agent: int = 0, max_frames: int = MAX_FRAMES) -> tuple[Stack, ...]:
    """The main thread of each rank. Launchers and ranks' helpers would only be false suspects."""
    return tuple(stacks_by_pid(agent, max_frames).values())


def answers_of(asked: list[Traceable], max_frames: int) -> dict[int, Stack]:
    for process in asked:
        process.ask()
    stacks: dict[int, Stack] = {}
    deadline = monotonic() + STACKS_SECONDS
    while asked and monotonic() < deadline:
        sleep(0.03)
        # A stack is written line by line, and has no mark at its end.
        before, stacks = stacks, {process.pid: process.stack(max_frames) for process in asked}
        awaited = (pid for pid, stack in stacks.items() if not stack.frames)
        if stacks == before and not any(Process(pid).runs for pid in awaited):
            break
    return stacks


def stacks_by_pid(
    agent: int = 0,
    max_frames: int = MAX_FRAMES,
    only: Callable[[int], bool] = lambda pid: True,
    describe: Callable[[list[Traceable]], dict[int, Stack]] = lambda asked: {},
) -> dict[int, Stack]:
    """A process gets the signal only if `describe` has nothing on it."""
    asked = [each for each in _most_like_ranks(agent) if only(each.pid)][:MAX_STACKS]
    described = describe(asked)
    signalled = answers_of([each for each in asked if each.pid not in described], max_frames)
    stacks = {each.pid: described.get(each.pid) or signalled[each.pid] for each in asked}
    if not asked or asked[0].level >= LAUNCHED:
        return stacks
    # None has joined yet. Helpers inherit a rank's number, so each number counts once.
    by_number: dict[int | None, int] = {}
    for pid, stack in stacks.items():
        text = "\n".join(stack.frames)
        if not re.search(_LAUNCHES, text) and (
            stack.rank not in by_number or " in init_process_group" in text
        ):
            by_number[stack.rank] = pid
    return {pid: stacks[pid] for pid in by_number.values()}


def _most_like_ranks(agent: int) -> list[Traceable]:
    """Parents come before their children."""
    parents = descendants(agent)
    found = list(filter(None, map(Traceable.find, parents)))
    # A process that torchrun has started may only start the ranks in its turn.
    launchers = {parents[each.pid] for each in found if each.level == JOINED}
    found = [each for each in found if each.level == JOINED or each.pid not in launchers]
    level = min(max((each.level for each in found), default=0), LAUNCHED)
    return [each for each in found if each.level >= level]

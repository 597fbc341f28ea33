"""Asks the processes that use a framework whether they may be saving. responder.py answers."""

from __future__ import annotations

import os
import select
import stat
from contextlib import suppress
from time import monotonic

from .processes import Process, descendants, parent_of
from .stacks import Traceable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# One call waits this long for answers. A later call reads those that come after it.
WAIT_SECONDS = 0.01
# After this long, a process is asked anew. A stoppable one stands still for twice as long.
EXPIRES_SECONDS = 0.5


class Question:
    """A question to one process, which stays stoppable from that answer until close()."""

    def __init__(self, path: str) -> None:
        self.pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.changed_at = monotonic()
        self._path, self._is_pipe = path, stat.S_ISFIFO(os.fstat(self.pipe).st_mode)
        self.answer = "" if self._is_pipe else "stoppable"

    def read(self) -> None:
        with suppress(BlockingIOError):
            self.answer = os.read(self.pipe, 64 * 1024).decode(errors="replace") or "unknown"
            self.changed_at = monotonic()

    @property
    def outdated(self) -> bool:
        if monotonic() > self.changed_at + EXPIRES_SECONDS:
            return True
        with suppress(OSError):
            return stat.S_ISFIFO(os.stat(self._path).st_mode) != self._is_pipe
        return True


class Ranks:
    """The ranks of this pod, with their launchers and those helpers that use the framework too."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._questions: dict[int, Question] = {}

    def find(self) -> dict[int, str]:
        """The name of each one's file, by its process id."""
        found = {}
        with suppress(OSError):
            for name in os.listdir(self._directory):
                with suppress(ValueError):
                    pid, thread = name.split("-")
                    if "." not in name and os.path.exists(f"/proc/{pid}/task/{thread}"):
                        found[int(pid)] = name
        return found

    def may_be_saving(self, suspects: Collection[int]) -> bool | None:
        """After False, the ranks stand still for a moment, so that no save begins before a kill."""
        found = self.find()
        asked = {pid: name for pid, name in found.items() if not _is_among(pid, suspects)}
        answers = self._ask(asked)
        if set(answers.values()) - {"stoppable", "launcher", ""}:
            self._close([pid for pid, each in self._questions.items() if each.answer])
            return True
        if "" in answers.values():
            return True  # It holds the GIL, as pickle does, or has not been seen in a step yet.
        if any(answers.get(pid) != "launcher" for pid in found):
            return False
        # A launcher with no children has yet to start its ranks, or has seen them exit.
        return False if found and not found.keys() & set(descendants().values()) else None

    def describe(self, pids: Collection[int], seconds: float) -> dict[int, str]:
        """The answers of those processes that give one in time. The hook needs its flag."""
        self.release()
        found = {pid: name for pid, name in self.find().items() if pid in pids}
        answers, deadline = self._ask(found), monotonic() + seconds
        while monotonic() < deadline and any(Process(p).runs for p in found if not answers[p]):
            answers = self._wait(found)
        self.release()
        return {pid: answer for pid, answer in answers.items() if answer.startswith("{")}

    def forget(self) -> None:
        """A container that restarts finds the old files, and uses the same process ids again."""
        self.release()
        with suppress(OSError):
            for name in os.listdir(self._directory):
                os.unlink(os.path.join(self._directory, name))

    def release(self) -> None:
        self._close(list(self._questions))

    def _ask(self, names: dict[int, str]) -> dict[int, str]:
        """The answer of each process, which is empty if it has given none so far."""
        questions = self._questions
        self._close([pid for pid, each in questions.items() if pid not in names or each.outdated])
        for pid in names.keys() - questions.keys():
            with suppress(OSError):
                questions[pid] = Question(os.path.join(self._directory, names[pid]))
        return self._wait(names)

    def _wait(self, names: dict[int, str]) -> dict[int, str]:
        questions, deadline = self._questions, monotonic() + WAIT_SECONDS
        while waiting := {each.pipe: each for each in questions.values() if not each.answer}:
            poll = select.poll()
            for pipe in waiting:
                poll.register(pipe, select.POLLIN)
            if not (ready := poll.poll(max(0, deadline - monotonic()) * 1000)):
                break
            for pipe, _ in ready:
                waiting[pipe].read()
        return {pid: questions[pid].answer if pid in questions else "" for pid in names}

    def _close(self, pids: list[int]) -> None:
        for pid in pids:
            os.close(self._questions.pop(pid).pipe)


def _is_among(pid: int, ranks: Collection[int]) -> bool:
    """A forked helper has no number of its own, and goes with its parent."""
    found = filter(None, map(Traceable.find, (pid, parent_of(pid)) if ranks else ()))
    return next((each.rank for each in found if each.rank is not None), None) in ranks

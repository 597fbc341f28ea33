"""What the agent knows of each process that may explain a failure, from the hook's events.

| Event     | The process                                                             |
| started   | has shown itself to be a rank, or to use a framework                    |
| raised    | has an uncaught exception                                               |
| left      | has left its process group or exits, perhaps for an error that it knows |
| exits     | uses no framework, and has called sys.exit() with a bare code           |
| troubled  | still runs, and has such an error                                       |
| reaped    | has learnt how a child ended                                            |
| holds     | waits for the agent to look at a rank, before it kills that             |
| signalled | is about to send a signal that ends its target                          |

Two more, `stepped` and `profiled`, are about its steps, and `warm` and `cold` about its start.
"""

from __future__ import annotations

from time import monotonic

from ..protocol import valid_rank
from .membership import JOINED, LAUNCHED, PYTHON, USES_FRAMEWORK
from .processes import Process, shell_code
from .tracebacks import Link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json

# A program may start any number of other processes. Only so many of the latest are kept.
MAX_OTHERS = 256


class Member:
    def __init__(self, pid: int) -> None:
        self.pid, self.level, self.directory = pid, PYTHON, ""
        self.parent, self.group = 0, 0
        self.rank: int | None = None
        self.is_hooked = self.was_given_rank = self.retried = self.stepped = False
        self.is_launched = False
        """Whether torchrun or mpirun has started it, and so ends the attempt if it fails."""
        self.error: list[Link] = []
        self.raised = self.left = False
        self.has_crashed = False
        """It has failed, and its launcher will not start it again."""
        self.announced_code: int | None = None
        """The code with which it has said that it exits."""
        self.code: int | None = None
        """The code that its parent has seen."""
        self.signals: set[int] = set()
        """The signals with which its launcher has tried to end it."""
        self.started_at = monotonic()
        self.failed_at: float | None = None

    @property
    def is_rank(self) -> bool:
        return self.level >= LAUNCHED

    @property
    def own_code(self) -> int | None:
        """The exit code, unless that only follows from its launcher's signals."""
        other_signal = self.code and self.code > 128 and self.code - 128 not in self.signals
        known = self.code is not None and (other_signal or not self.signals)
        return self.code if known else self.announced_code

    @property
    def has_ended(self) -> bool:
        return self.left or self.raised or self.code is not None

    def supersedes(self, old: Member) -> bool:
        """A command may run its launcher several times, and torchrun may retry its ranks."""
        if not old.has_ended or self.level < USES_FRAMEWORK:
            return False
        if self.is_rank and (old.rank == self.rank or old.retried):
            return True
        # A rank of the same launch may have failed before this one has even started.
        earlier = (old.failed_at or 0) < self.started_at
        if earlier and self.is_launched and old.is_launched and old.parent != self.parent:
            return True
        return earlier and (self.level == JOINED or not (old.error or old.own_code))

    def end(self, code: int) -> None:
        self.code, self.failed_at = code, self.failed_at or monotonic()


class Members:
    def __init__(self) -> None:
        self.by_pid: dict[int, Member] = {}
        self._largest_group = 0
        # torchrun names the ranks that have no hook only after it has killed them.
        self._signals_to_others: dict[int, set[int]] = {}

    @property
    def all(self) -> list[Member]:
        return list(self.by_pid.values())

    @property
    def ranks(self) -> list[Member]:
        # A process that torchrun has started may only start the ranks in its turn.
        launchers = {each.parent for each in self.all if each.level == JOINED}
        found = (each for each in self.all if each.is_rank)
        return [each for each in found if each.level == JOINED or each.pid not in launchers]

    def children(self, parent: int) -> list[Member]:
        return [each for each in self.by_pid.values() if each.parent == parent]

    def add(self, event: Json) -> None:
        kind = event["event"]
        if kind == "reaped":
            if child := self.by_pid.get(event["child"]):
                child.end(shell_code(event["status"]))
        elif kind == "signalled":
            self._signal(event["pid"], event["target"], event["signal"])
        elif kind == "started":
            self._start(event)
        elif kind != "holds":
            member = self.by_pid.get(event["pid"]) or self._start(event)
            if not member.signals:
                self._describe(member, event)
                self._fail(member, event)

    def note_zombies(self) -> None:
        """A launcher may be slow to reap its ranks. Lightning's looks every 5 s."""
        for member in self.ranks:
            if member.code is None and (status := Process(member.pid).wait_status) is not None:
                member.end(shell_code(status))

    def _start(self, event: Json) -> Member:
        before, member = self.by_pid.get(event["pid"]), Member(event["pid"])
        if before and not before.has_ended:
            member.started_at = before.started_at
        self.by_pid[member.pid] = member
        self._describe(member, event)
        for old in [each for each in self.all if each.is_rank and member.supersedes(each)]:
            del self.by_pid[old.pid]
        others = [each for each in self.all if not each.is_rank]
        for old in others[:-MAX_OTHERS]:
            del self.by_pid[old.pid]
        return member

    def _describe(self, member: Member, event: Json) -> None:
        size = event["group_size"]
        self._largest_group = max(self._largest_group, size)
        # After the job's ranks, a group of one is a helper's, such as an evaluation's.
        is_helper = size == 1 < self._largest_group and not event["launched"]
        level = USES_FRAMEWORK if is_helper else event["level"]
        member.is_hooked, member.level = True, max(member.level, level)
        member.parent, member.group = event["parents"]
        member.rank, member.directory = valid_rank(event["rank"]), event["directory"]
        member.was_given_rank, member.retried = event["was_given_rank"], event["retried"]
        member.stepped, member.is_launched = event["stepped"], event["launched"]

    def _fail(self, member: Member, event: Json) -> None:
        links = [Link(each["text"], each["frames"]) for each in event["error"]]
        # A handler may drop the exception that made the process leave its group.
        if links and (event["event"] == "raised" or not (member.left and member.error)):
            member.error = links
        member.raised |= event["event"] == "raised"
        member.left |= event["event"] == "left"
        member.announced_code = 1 if member.raised else event.get("code") or member.announced_code
        member.failed_at = member.failed_at or monotonic()
        for pid, rank, code in event.get("children", ()):
            if pid not in self.by_pid:
                child = self.by_pid[pid] = Member(pid)
                child.level, child.rank, child.parent = LAUNCHED, valid_rank(rank), member.pid
                child.signals, child.started_at = self._signals_to_others.get(pid, set()), 0
                child.directory = member.directory
            self.by_pid[pid].end(code if code >= 0 else 128 - code)

    def _signal(self, sender: int, target: int, number: int) -> None:
        if target not in self.by_pid:
            if len(self._signals_to_others) > MAX_OTHERS:
                self._signals_to_others.clear()
            self._signals_to_others.setdefault(target, set()).add(number)
        for each in self.by_pid.values():
            by_launcher = target == each.pid and sender == each.parent
            by_launcher |= target == each.group and sender not in self._group(target)
            # Lightning's first rank is the launcher, and kills itself after the others.
            gives_up = sender == target == each.pid and any(
                child.is_rank and child.code for child in self.children(sender)
            )
            if by_launcher or gives_up:
                each.signals.add(number)

    def _group(self, group: int) -> set[int]:
        return {each.pid for each in self.by_pid.values() if each.group == group}

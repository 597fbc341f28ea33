"""Looks into the ranks of a job that stands still: where each one is, and whether it waits."""

from __future__ import annotations

from dataclasses import replace
from time import monotonic

from ..protocol import MAX_STACKS, Stack
from .effort import RECENT_SECONDS, Effort
from .places import relative
from .processes import Process
from .stacks import stacks_by_pid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json
    from .evidence import Evidence
    from .hook import Hook
    from .members import Member
    from .stacks import Traceable

# A loader's workers that compute for ever are a hang.
_WAITS_FOR_LOADER = "/torch/utils/data/"
# A rank that has left its group counts as ended for this long, since exiting can be slow.
EXIT_SECONDS = 60.0


class Lookout:
    """Tells ranks that are at work, though they make no step, from those that stand still."""

    def __init__(self, hook: Hook, evidence: Evidence) -> None:
        self._hook, self._evidence = hook, evidence
        self._effort: Effort | None = None
        self.busy_at = 0.0
        """When a rank was last seen at work."""
        self.exiting_at = 0.0
        """When a rank was last seen on its way out."""
        self._gone: set[int] = set()

    def note_exits(self) -> None:
        for each in self._leaving:
            if each.pid not in self._gone:
                self.exiting_at = monotonic()
                if not Process(each.pid).alive:
                    self._gone.add(each.pid)

    @property
    def _leaving(self) -> list[Member]:
        since, ranks = monotonic() - EXIT_SECONDS, self._evidence.members.ranks
        return [each for each in ranks if each.left and (each.failed_at or 0) > since]

    def look(self) -> tuple[Stack, ...] | None:
        """None if a rank is at work. Processes that the hook cannot ask give no stacks."""
        if not (ranks := self._hook.ranks.find()):
            return ()
        busy: list[int] = []
        ranks = {each.pid: "" for each in self._evidence.members.ranks} or ranks
        before = self._effort
        if before is None or monotonic() > before.at + RECENT_SECONDS:
            before = Effort(ranks)
        stacks = look_at_ranks(self._hook, self._evidence, busy)
        self._effort = Effort(ranks)
        loads = any(_WAITS_FOR_LOADER in frame for each in stacks for frame in each.frames)
        if busy or self._effort.shows_work_since(before, with_children=not loads):
            self.busy_at = monotonic()
            return None
        leaving = {each.rank for each in self._leaving}
        return tuple(Stack(e.rank, state="X") if e.rank in leaving else e for e in stacks)

    def ended(self) -> tuple[Stack, ...]:
        """The ranks, once the command has gone on without them. Peers may still wait for them."""
        return tuple(Stack(each.rank, state="X") for each in self._evidence.members.ranks)


def look_at_ranks(
    hook: Hook, evidence: Evidence, busy: list[int] | None = None
) -> tuple[Stack, ...]:
    """With `busy`, the ranks are watched for a moment, and those at work are added to it."""
    members, ranks = evidence.members.by_pid, evidence.members.ranks
    states = {pid: Process(pid).state for pid in members}
    described: dict[int, Json] = {}

    def describe(asked: list[Traceable]) -> dict[int, Stack]:
        described.update(hook.describe([each.pid for each in asked], watch=busy is not None))
        if busy is not None:
            busy.extend(pid for pid, fields in described.items() if fields.pop("busy", False))
        return {e.pid: Stack(e.rank, **described[e.pid]) for e in asked if e.pid in described}

    # A rank with an exit code is on its way out, and may not answer any more.
    running = {each.pid for each in ranks if not each.own_code}
    stacks = stacks_by_pid(only=lambda pid: pid in running or not ranks, describe=describe)
    found = {}
    for pid, stack in stacks.items():
        process = Process(pid)
        if process.state in "DT" and states.get(pid) == process.state:
            # Another thread than the main one has answered the signal, if any has.
            stack = replace(stack, state=process.state)
            stack = stack if pid in described else replace(stack, frames=())
        if process.alive:
            found[pid] = stack
    for member in ranks:
        finding, stack = evidence.finding_of(member), found.get(member.pid, Stack(member.rank))
        if finding and finding.is_echo:
            frames = member.error[0].frames if member.error else stack.frames
            found[member.pid] = replace(stack, frames=tuple(frames), echoed=True)
        elif finding and member.pid not in found:
            line = finding.message.partition("\n")[0][:200]
            found[member.pid] = replace(stack, state="X", exception=line)
    return tuple(
        _shortened(stack, members[pid].directory if pid in members else Process(pid).directory)
        for pid, stack in found.items()
    )[:MAX_STACKS]


def _shortened(stack: Stack, directory: str) -> Stack:
    def valid(text: str) -> str:
        return text.encode(errors="replace").decode()

    frames = tuple(valid(relative(each, directory)) for each in stack.frames)
    return replace(stack, frames=frames, exception=valid(stack.exception))

"""Looks into the ranks of a job that stands still: where each one is, and whether it waits."""

from __future__ import annotations

from dataclasses import replace

from ..protocol import MAX_STACKS, Stack
from .places import relative
from .processes import Process
from .stacks import stacks_by_pid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .evidence import Evidence
    from .hook import Hook


def look_at_ranks(hook: Hook, evidence: Evidence) -> tuple[Stack, ...]:
    members, ranks = evidence.members.by_pid, evidence.members.ranks
    states = {pid: Process(pid).state for pid in members}
    # A rank with an exit code is on its way out, and may not answer any more.
    running = {each.pid for each in ranks if not each.own_code}
    stacks = stacks_by_pid(only=lambda pid: pid in running or not ranks)
    described, found = hook.describe(stacks), {}
    for pid, stack in stacks.items():
        process = Process(pid)
        if process.state in "DT" and states.get(pid) == process.state:
            # Another thread than the main one has answered the signal, if any has.
            stack = replace(stack, state=process.state, frames=())
        if process.alive:
            found[pid] = replace(stack, **described.get(pid, {}))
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

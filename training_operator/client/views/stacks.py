"""The stacks of a job's ranks, as lines for a person to read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from training_operator.client.stacks import JobStacks, StackGroup
from training_operator.model.ledger import format_ranges

Role = Literal["heading", "no stack", "own", "library"]


def stack_lines(stacks: JobStacks, *, all_frames: bool = False) -> Iterator[tuple[str, Role]]:
    """A block for each group. The lines hold users' text: escape it before you show it."""
    for index, group in enumerate(stacks.groups):
        if index:
            yield "", "own"
        yield from _block(group, all_frames)


def stack_problems(stacks: JobStacks) -> list[str]:
    return [f"no stacks from {_names(who)}: {why}" for why, who in stacks.problems.items()]


def _block(group: StackGroup, all_frames: bool) -> Iterator[tuple[str, Role]]:
    numbers = {rank.number for rank in group.ranks if rank.number is not None}
    who = _names(rank.replica for rank in group.ranks)
    if numbers:
        who = f"rank{'s' * (len(numbers) > 1)} {format_ranges(numbers)} ({who})"
    if not group.frames:
        why = "stopped, or stuck in a system call such as a read from a disk that hangs"
        yield f"{who} gave no stack: {why}", "no stack"
        return
    own = group.own_frame
    yield f"{who} at {group.frames[own].place}", "heading"
    for is_library, run in groupby(enumerate(group.frames), lambda each: each[1].is_library):
        lines = [f"  {'>' if index == own else ' '} {frame.place}" for index, frame in run]
        if is_library and not all_frames and len(lines) > 4:
            lines[1:-2] = [f"    ... {len(lines) - 3} more frames"]
        for line in lines:
            yield line, "library" if is_library else "own"


def _names(replicas: Iterable[str]) -> str:
    """Such as `master-0, worker-0..6, worker-8`."""
    indices: dict[str, set[int]] = defaultdict(set)
    for replica in replicas:
        role = replica.rstrip("0123456789")
        indices[role].update([int(replica[len(role) :])] if role != replica else [])
    return ", ".join(
        role + part.replace("-", "..")
        for role, numbers in indices.items()
        for part in format_ranges(numbers).split(",")
    )

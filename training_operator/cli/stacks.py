"""`training-operator stacks`: prints where each of a job's ranks stands now."""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from rich.console import Console
from rich.text import Text

from training_operator.cli.target import add_job_arguments, add_replicas_flag, connect
from training_operator.cli.terminal import note, printable
from training_operator.client.stacks import StackGroup, stacks_of
from training_operator.model.ledger import format_ranges


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    add_replicas_flag(parser)
    parser.add_argument(
        "--all-frames", action="store_true", help="also print the frames deep inside libraries"
    )


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        stacks = await stacks_of(target.client, await target.job(args.job, note), args.replica)
    blocks = [Text("\n").join(_lines(group, args.all_frames)) for group in stacks.groups]
    if blocks:
        Console(soft_wrap=True).print(Text("\n\n").join(blocks))
    for problem, replicas in stacks.problems.items():
        note(f"no stacks from {_names(replicas)}: {problem}")
    return 0 if blocks else 1


def _lines(group: StackGroup, all_frames: bool) -> Iterator[Text]:
    numbers = {rank.number for rank in group.ranks if rank.number is not None}
    who = _names(rank.replica for rank in group.ranks)
    if numbers:
        who = f"rank{'s' * (len(numbers) > 1)} {format_ranges(numbers)} ({who})"
    if not group.frames:
        why = "stopped, or stuck in a system call such as a read from a disk that hangs"
        yield Text(printable(f"{who} gave no stack: {why}"), "bold red")
        return
    own = group.own_frame
    yield Text(printable(f"{who} at {group.frames[own].place}"), "bold")
    for is_library, run in groupby(enumerate(group.frames), lambda each: each[1].is_library):
        lines = [
            Text(printable(f"  {'>' if index == own else ' '} {frame.place}"))
            for index, frame in run
        ]
        if is_library and not all_frames and len(lines) > 4:
            lines[1:-2] = [Text(f"    ... {len(lines) - 3} more frames")]
        for line in lines:
            line.style = "dim" if is_library else ""
            yield line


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

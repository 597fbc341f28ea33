"""`training-operator stacks`: prints where each of a job's ranks stands now."""

import argparse

from rich.console import Console
from rich.text import Text

from training_operator.cli.target import add_job_arguments, add_replicas_flag, connect
from training_operator.cli.terminal import note, printable
from training_operator.client.stacks import stacks_of
from training_operator.client.views.stacks import stack_lines, stack_problems

_STYLES = {"heading": "bold", "no stack": "bold red", "own": "", "library": "dim"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    add_replicas_flag(parser)
    parser.add_argument(
        "--all-frames", action="store_true", help="also print the frames deep inside libraries"
    )


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        stacks = await stacks_of(target.client, await target.job(args.job, note), args.replica)
    lines = stack_lines(stacks, all_frames=args.all_frames)
    if texts := [Text(printable(line), _STYLES[role]) for line, role in lines]:
        Console(soft_wrap=True).print(Text("\n").join(texts))
    for problem in stack_problems(stacks):
        note(problem)
    return 0 if texts else 1

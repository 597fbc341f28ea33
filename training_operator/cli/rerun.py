"""`training-operator rerun`: makes a new job from an old one."""

import argparse

from training_operator.cli.target import add_job_arguments, connect
from training_operator.cli.terminal import note
from training_operator.client import values
from training_operator.client.rerun import rerun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "--name",
        type=values.job_name,
        help="of the new job; by default JOB-r1, JOB-r2 and so on",
    )
    parser.add_argument(
        "--continue",
        dest="same_directory",
        action="store_true",
        help="go on in the old job's directory, with its checkpoints",
    )
    parser.epilog = "What follows -- replaces the arguments of the job's program."


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        old = await target.job(args.job, note)
        new = await rerun(
            target.client,
            old,
            note,
            name=args.name,
            arguments=args.after_dashes,
            same_directory=args.same_directory,
        )
    print(new.name)
    return 0

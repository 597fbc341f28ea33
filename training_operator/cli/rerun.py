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


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        job = await target.job(args.job, note)
        print((await rerun(target.client, job, args.name, note)).name)
    return 0

"""`training-operator logs`: prints the output of all of a job's ranks."""

import argparse

from training_operator.cli.screen import Screen
from training_operator.cli.target import add_job_arguments, add_replicas_flag, connect
from training_operator.cli.terminal import note
from training_operator.client import values
from training_operator.client.show_logs import show_logs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    when = parser.add_mutually_exclusive_group()
    when.add_argument(
        "-f", "--follow", action="store_true", help="go on, across restarts, until the job ends"
    )
    when.add_argument(
        "-p", "--previous", action="store_true", help="what was kept of the last failed attempt"
    )
    when.add_argument(
        "--attempt", type=values.count, metavar="N", help="what was kept of that failed attempt"
    )
    add_replicas_flag(parser)
    parser.add_argument(
        "--tail", type=values.count, metavar="N", help="only the last N lines of each container"
    )


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        complete = await show_logs(
            target.client,
            await target.job(args.job, note),
            Screen(),
            replicas=args.replica,
            tail=args.tail,
            follow=args.follow,
            previous=args.previous,
            attempt=args.attempt,
        )
    return 0 if complete else 1

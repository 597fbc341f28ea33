"""`training-operator wait`: waits for jobs to end, and exits with their result."""

import argparse
import asyncio

from training_operator.cli.screen import Screen
from training_operator.cli.target import add_job_arguments, connect, selected
from training_operator.client import values
from training_operator.client.follow import Follower
from training_operator.model.waiting import some

TIMED_OUT = 124
"""As the `timeout` command exits."""
MAX_NAMED = 10
"""How many of the jobs that have not ended a time-out names."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, several=True)
    parser.add_argument(
        "--timeout",
        type=values.seconds,
        metavar="DURATION",
        help=f"exit with {TIMED_OUT} after this long, such as 90s or 2h; 0 looks once",
    )


async def run(args: argparse.Namespace) -> int:
    screen, follower = Screen(), None
    try:
        async with asyncio.timeout(args.timeout or None) as limit, connect(args) as target:
            jobs, errors = await selected(target, args)
            if not jobs:
                return 1
            if args.timeout == 0:
                limit.reschedule(0)
            follower = Follower(target.client, screen, jobs)
            succeeded = await follower.follow()
            limit.reschedule(None)
    except TimeoutError:
        if follower is None:
            screen.say("Timed out: the cluster has not answered.")
            return TIMED_OUT
        succeeded = follower.report()
        if names := [job.name for job in follower.unfinished()]:
            screen.say(
                f"Timed out before the end of {some(names, MAX_NAMED)}. Nothing was stopped."
            )
            return TIMED_OUT
    return 0 if succeeded and not errors else 1

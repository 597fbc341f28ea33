"""The commands `wait`, `suspend` and `resume`."""

import argparse
import asyncio

from training_operator.cli.screen import Screen
from training_operator.cli.target import add_job_arguments, connect
from training_operator.cli.terminal import note
from training_operator.client import values
from training_operator.client.follow import Follower
from training_operator.client.verbs import set_suspended

TIMED_OUT = 124
"""As the `timeout` command exits."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    if parser.prog.endswith(" wait"):
        parser.add_argument(
            "--timeout",
            type=values.seconds,
            metavar="DURATION",
            help=f"exit with {TIMED_OUT} after this long, such as 90s or 2h; 0 looks once",
        )


async def run(args: argparse.Namespace) -> int:
    if args.command == "wait":
        return await _wait(args)
    async with connect(args) as target:
        job = await target.job(args.job, note)
        print(await set_suspended(target.client, job, args.command == "suspend"))
    return 0


async def _wait(args: argparse.Namespace) -> int:
    screen = Screen()
    try:
        async with asyncio.timeout(args.timeout or None) as limit, connect(args) as target:
            job = await target.job(args.job, note)
            if args.timeout == 0:
                limit.reschedule(0)
            succeeded = await Follower(target.client, screen, [job]).follow()
            limit.reschedule(None)
    except TimeoutError:
        screen.say(f"Timed out: {args.job} was not seen to end. The job is left as it is.")
        return TIMED_OUT
    return 0 if succeeded else 1

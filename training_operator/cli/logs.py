"""`training-operator logs`: prints the output of all of a job's ranks."""

import argparse

from training_operator.cli.screen import Screen
from training_operator.cli.target import add_job_arguments, add_replicas_flag, connect
from training_operator.cli.terminal import note
from training_operator.client import values
from training_operator.client.errors import JobError
from training_operator.client.follow import Follower
from training_operator.client.logs import JobLogs, previous_log
from training_operator.client.pods import unmatched
from training_operator.client.views.summary import summarize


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
    kept_only = args.previous or args.attempt is not None
    if kept_only and args.replica:
        raise JobError("an attempt keeps only the log of the pod that failed; drop --replica")
    screen = Screen()
    async with connect(args) as target:
        client, job = target.client, await target.job(args.job, note)
        if kept_only:
            for line in await previous_log(client, job, args.tail, note, args.attempt):
                screen.show(line)
            return 0
        summary = summarize(job.kind, job.object)
        follow = args.follow and not summary.has_ended
        logs = JobLogs(client, job, screen.show, note, replicas=args.replica, tail=args.tail)
        pods = await logs.pods()
        if pods and (problem := unmatched(pods, args.replica)):
            if not follow:
                raise JobError(problem)
            note(f"{problem}. Waiting for one")
        if follow:
            await Follower(client, screen, [job]).follow_with([logs])
            return 0
        if not pods and not summary.cancelled:
            kept = "; --previous shows what was kept" if summary.last_failure else ""
            note(f"{job.title} is {summary.state} and has no pods{kept}")
        return 0 if await logs.read() else 1

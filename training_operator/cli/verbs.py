"""The commands `cancel`, `delete`, `suspend` and `resume`."""

import argparse
from functools import partial

from training_operator.cli.target import add_job_arguments, connect, selected
from training_operator.cli.terminal import complain, note, printable
from training_operator.client.errors import JobError
from training_operator.client.verbs import cancel, delete, for_each, set_suspended
from training_operator.client.views.summary import JobSummary


def _cancelled(job: JobSummary) -> str:
    if not job.has_ended:
        return "cancelled"
    if job.cancelled:
        return "was already cancelled"
    return f"has already ended, and stays {job.state}"


def _deleted(job: JobSummary) -> str:
    return f"deleted. Its files stay in {job.directory}" if job.directory else "deleted"


_FOR_SEVERAL_JOBS = {"cancel": (cancel, _cancelled), "delete": (delete, _deleted)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, several=parser.prog.split()[-1] in _FOR_SEVERAL_JOBS)


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        if args.command not in _FOR_SEVERAL_JOBS:
            job = await target.job(args.job, note)
            print(await set_suspended(target.client, job, args.command == "suspend"))
            return 0
        verb, outcome = _FOR_SEVERAL_JOBS[args.command]
        jobs, errors = await selected(target, args)
        for result in await for_each(jobs, partial(verb, target.client)):
            if isinstance(result, JobError):
                errors.append(result)
                complain(result)
            else:
                print(printable(f"{result.kind} {result.name} {outcome(result)}"))
    return 1 if errors else 0

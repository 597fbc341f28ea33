"""`training-operator cp`: copies a file or a directory from a job to this machine."""

import argparse
from pathlib import Path

from training_operator.cli.progress import progress_bar
from training_operator.cli.target import add_connection_flags, connect
from training_operator.cli.terminal import note, printable
from training_operator.client.files.download import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=_source, metavar="JOB:PATH", help="PATH starts at the job's directory")
    add("destination", type=_destination, metavar="DEST", help="on this machine, as for cp -r")
    add("--replica", metavar="NAME", help="for a file that only one pod has, such as node-1")
    add_connection_flags(parser)


def _source(text: str) -> tuple[str, str]:
    job, has_path, path = text.partition(":")
    if not has_path:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not JOB:PATH, such as bert:out. Files go to a job with `run`"
        )
    return job, path or "."


def _destination(text: str) -> str:
    if text in ("", "-"):
        raise argparse.ArgumentTypeError("name a file or a directory, such as . for this one")
    return text


async def run(args: argparse.Namespace) -> int:
    (name, path), replicas = args.source, [args.replica] if args.replica else []
    async with connect(args) as target:
        job = await target.job(name, note)
        if args.destination.endswith("/"):
            Path(args.destination).mkdir(parents=True, exist_ok=True)
        with progress_bar() as progress:
            copy = await download(
                target.client, job, path, Path(args.destination), note, progress, replicas
            )
    print(printable(str(copy)))
    return 0

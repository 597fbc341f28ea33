"""`training-operator convert`: prints jobs of the v1 kinds as TrainJobs and their runtimes."""

import argparse
import sys

from training_operator.cli import options
from training_operator.cli.terminal import note
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.converting import (
    converted,
)
from training_operator.client.manifests.documents import read_documents
from training_operator.client.manifests.output import to_yaml
from training_operator.model.schedulers import gang_scheduler
from training_operator.operator import Settings, job_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a manifest, or - for stdin")
    options.add_gang_flag(parser)


def run(args: argparse.Namespace) -> int:
    checker = Checker(job_kinds(Settings()), warn=note)
    scheduler = gang_scheduler(args.gang_scheduler_name) if args.gang_scheduler_name else None
    results = converted(read_documents(*args.files), checker, scheduler)
    sys.stdout.write(to_yaml(document.object for document in results))
    return 0

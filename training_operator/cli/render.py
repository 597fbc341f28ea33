"""`training-operator render`: checks jobs offline, and prints the objects they would create."""

import argparse
import sys
from dataclasses import replace

from training_operator.cli import options
from training_operator.cli.job_flags import add_input_arguments, launch_from
from training_operator.cli.terminal import note
from training_operator.client.errors import JobError
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import read_documents
from training_operator.client.manifests.output import to_yaml
from training_operator.client.manifests.rendering import (
    rendered,
    without_secrets,
)
from training_operator.operator import job_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    options.add_namespace_flag(parser, "for objects that name none")
    parser.set_defaults(namespace="default")
    options.add_plugin_flag(parser)
    options.add_plugin_option_flag(parser)
    options.add_gang_flag(parser)
    options.add_job_defaults_flag(parser)
    parser.add_argument(
        "--jobset", action="store_true", help="render TrainJobs for a cluster that has JobSet"
    )


def run(args: argparse.Namespace) -> int:
    settings = replace(options.settings_from(args), gang_scheduler=args.gang_scheduler_name)
    checker = Checker(job_kinds(settings), args.namespace, jobset=args.jobset, warn=note)
    if launch := launch_from(args, note, lambda stage, done, total: None):
        # With no namespace of its own, the manifest can be applied in any.
        namespace = None if args.namespace == "default" else args.namespace
        sys.stdout.write(to_yaml(launch.render(checker, namespace)))
        return 0
    if args.env:
        raise JobError("--env: only for a script or a command; edit the manifest")
    for _, obj in rendered(read_documents(*args.files), checker, note):
        sys.stdout.write(to_yaml([without_secrets(obj)]))
    return 0

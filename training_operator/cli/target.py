"""The flags that say which cluster, namespace and job a command is about."""

import argparse
import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from training_operator.cli import options
from training_operator.cli.terminal import complain, note
from training_operator.client.errors import JobError
from training_operator.client.lookup import BUILT_IN, Selection, Target
from training_operator.controller.job_shape import JobShape
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError

COMPLETION_SECONDS = 5
"""The shell is frozen while it waits for the names of jobs."""


def add_job_arguments(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    """Gives `args.job` or, with `several`, `args.jobs` and `args.selector`."""
    job = parser.add_argument(
        "jobs" if several else "job",
        nargs="*" if several else None,
        metavar="JOB",
        help="NAME, or KIND/NAME",
    )
    job.completer = _complete  # type: ignore[attr-defined]
    if several:
        parser.add_argument(
            "-l",
            "--selector",
            help="in place of names: the jobs with these labels, such as sweep=lr",
        )
    add_connection_flags(parser)


def add_connection_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `connect` reads."""
    options.add_namespace_flag(parser)
    parser.set_defaults(all_namespaces=False)
    options.add_cluster_flags(parser)
    options.add_plugin_flag(parser)


def add_replicas_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replica",
        action="append",
        default=[],
        metavar="NAME",
        help="such as worker-1; or a role, an index or a pod; may be repeated",
    )


@contextlib.asynccontextmanager
async def connect(args: argparse.Namespace) -> AsyncIterator[Target]:
    known = _with_plugins(args) if args.plugin else BUILT_IN
    async with Client(options.config_from(args)) as client:
        namespace = "" if args.all_namespaces else args.namespace or client.config.namespace
        target = await Target.discover(client, known, namespace)
        # Installed plugins are slow to load, and matter only if the cluster has further kinds.
        if {each.name for each in target.resources} - {each.resource.name for each in known}:
            target = replace(target, known=_with_plugins(args))
        yield target


def _with_plugins(args: argparse.Namespace) -> Sequence[JobShape]:
    from training_operator.operator import Settings, job_kinds

    return job_kinds(Settings(plugins=options.plugins_from(args)))


async def selected(target: Target, args: argparse.Namespace) -> Selection:
    """The jobs that the user has named or selected. Each error among them is printed."""
    if not args.jobs and args.selector is None:
        raise JobError(f"name the jobs to {args.command}, or select them with -l")
    selection = await target.select(args.jobs, args.selector, note)
    for each in selection.errors:
        complain(each)
    return selection


def _complete(prefix: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    async def names() -> list[str]:
        async with asyncio.timeout(COMPLETION_SECONDS), connect(parsed_args) as target:
            jobs = await target.jobs(lambda message: None)
        return [f"{job.resource.kind.lower()}/" * ("/" in prefix) + job.name for job in jobs]

    parsed_args.plugin = []  # Pressing Tab must not run a file's code.
    try:
        return asyncio.run(names())
    except (JobError, KubeError, TimeoutError):
        return []

"""The flags that say which cluster, namespace and job a command is about."""

import argparse
import asyncio
import contextlib
from collections.abc import AsyncIterator

from training_operator.cli import options
from training_operator.client.errors import JobError
from training_operator.client.lookup import Target
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.operator import Settings, job_kinds

COMPLETION_SECONDS = 5
"""The shell is frozen while it waits for the names of jobs."""


def add_job_arguments(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    job = parser.add_argument(
        "job", nargs="?" if optional else None, metavar="JOB", help="NAME, or KIND/NAME"
    )
    job.completer = _complete  # type: ignore[attr-defined]
    options.add_namespace_flag(parser)
    parser.set_defaults(all_namespaces=False)
    options.add_cluster_flags(parser)
    options.add_plugin_flag(parser)


@contextlib.asynccontextmanager
async def connect(args: argparse.Namespace) -> AsyncIterator[Target]:
    known = job_kinds(Settings(plugins=options.plugins_from(args)))
    async with Client(options.config_from(args)) as client:
        namespace = "" if args.all_namespaces else args.namespace or client.config.namespace
        yield await Target.discover(client, known, namespace)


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

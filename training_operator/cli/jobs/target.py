"""Which cluster, namespace and job a command is about."""

import argparse
import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from training_operator.cli import options
from training_operator.cli.terminal import CommandError, note
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.resources import Resource
from training_operator.operator import Settings, job_kinds
from training_operator.schema.names import NAME
from training_operator.views.job import ClusterJob
from training_operator.views.lookup import find_jobs, job_resources, kind_for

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


@dataclass(frozen=True)
class Target:
    client: Client
    known: list[JobKind]
    resources: list[Resource]
    """The kinds of job that the cluster serves."""
    namespace: str
    """Empty for all."""

    @property
    def where(self) -> str:
        return f"in namespace {self.namespace}" if self.namespace else "in any namespace"

    async def job(self, given: str) -> ClusterJob:
        kind, _, name = given.rpartition("/")
        if not NAME.fullmatch(name):
            raise CommandError(f"{given!r} is not the name of a job; write NAME or KIND/NAME")
        chosen = [each for each in self.resources if not kind or _is_called(each, kind)]
        if not chosen:
            kinds = ", ".join(sorted(resource.kind for resource in self.resources))
            raise CommandError(f"the cluster has no kind of job {kind}; it has {kinds}")
        jobs = await find_jobs(self.client, chosen, self.namespace, name, warn=note)
        if not jobs:
            raise CommandError(
                f"there is no job {given} {self.where}; `training-operator status -A` lists all"
            )
        if len(jobs) > 1:
            choices = (f"\n  {j['kind']}/{name} -n {j['metadata']['namespace']}" for j in jobs)
            raise CommandError(f"several jobs are called {name}. Name one of:{''.join(choices)}")
        (job,) = jobs
        resource = next(
            each
            for each in chosen
            if (each.api_version, each.kind) == (job["apiVersion"], job["kind"])
        )
        return ClusterJob(kind_for(job, self.known), resource, job)


@contextlib.asynccontextmanager
async def connect(args: argparse.Namespace) -> AsyncIterator[Target]:
    known = job_kinds(Settings(plugins=options.plugins_from(args)))
    async with Client(options.config_from(args)) as client:
        resources = await job_resources(client, (kind.resource for kind in known))
        if not resources:
            raise CommandError(
                f"{client.config.server} serves no kind of job. Check the context, or install "
                "the kinds: training-operator crds | kubectl apply -f -"
            )
        namespace = "" if args.all_namespaces else args.namespace or client.config.namespace
        yield Target(client, known, resources, namespace)


def _is_called(resource: Resource, word: str) -> bool:
    """Takes the spellings that kubectl takes and prints, such as `pytorchjob.kubeflow.org`."""
    kind, _, group = word.lower().partition(".")
    return kind in (resource.kind.lower(), resource.plural) and group in ("", resource.group)


def _complete(prefix: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    async def names() -> list[str]:
        async with asyncio.timeout(COMPLETION_SECONDS), connect(parsed_args) as target:
            jobs = await find_jobs(
                target.client, target.resources, target.namespace, warn=lambda message: None
            )
        kinds = (f"{job['kind'].lower()}/" if "/" in prefix else "" for job in jobs)
        return [kind + job["metadata"]["name"] for kind, job in zip(kinds, jobs, strict=True)]

    parsed_args.plugin = []  # Pressing Tab must not run a file's code.
    try:
        return asyncio.run(names())
    except (CommandError, KubeError, TimeoutError):
        return []

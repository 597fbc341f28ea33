"""`run` without a cluster: a control plane, a node and an operator that last for one manifest."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from training_operator.client.endless import EndlessJobs
from training_operator.client.follow import Display, Follower, alongside
from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import LogLine, readable
from training_operator.client.manifests.checking import Checker, require_job, shipped_runtimes_for
from training_operator.client.manifests.documents import Document
from training_operator.client.pods import line_label
from training_operator.client.submit import submit
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import FullMeta, Json
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.cluster import Sandbox, claims_directory, started
from training_operator.sandbox.cluster import SandboxOptions as SandboxOptions
from training_operator.sandbox.preflight import ELSEWHERE, Preflight, admitted

Companion = Callable[[Client, Sequence[ClusterJob]], contextlib.AbstractAsyncContextManager[None]]
"""Gives a block, such as the dashboard's, inside which the jobs are followed."""


def run_in_sandbox(
    documents: Sequence[Document],
    settings: Settings,
    options: SandboxOptions,
    display: Display,
    companion: Companion,
) -> bool:
    """Whether every job succeeded."""
    # The preflight checks the jobs as their authors wrote them.
    known = job_kinds(replace(settings, job_defaults={}))
    documents = [admitted(document, known) for document in documents]
    checker = Checker(known, options.namespace, warn=display.warn)
    preflight = Preflight(documents, checker, options.entrypoints)
    require_job(documents, known)
    preflight.require_runnable(options.search_first(), options.variables, options.programs)
    if devices := preflight.devices():
        display.warn(
            f"the sandbox ignores requests for {', '.join(devices)}. Pods get what this machine has"
        )
    objects = [*preflight.stand_ins(), *(document.object for document in documents)]
    kinds = [kind for kind in known if any(_defines(kind, obj) for obj in objects)]
    settings = replace(settings, kinds=[kind.resource.kind for kind in kinds])
    with started(settings, options, display) as sandbox:
        display.say(f"To look inside: export KUBECONFIG={sandbox.plane.kubeconfig}", "hint")
        for claim in preflight.claims():
            display.say(f"The files of claim {claim.name} stay in {claims_directory() / claim}")
        return asyncio.run(_run(sandbox, documents, objects, options.namespace, companion))


def _defines(kind: JobKind, obj: Json) -> bool:
    """Whether the object is a job of this kind, or one of its runtimes."""
    return any(each.kind == obj["kind"] for each in (kind.resource, *kind.runtime_resources))


class _Observer:
    """Shows what pods print, and fails the jobs whose pods the node refuses to run."""

    def __init__(self, display: Display, *, names_jobs: bool) -> None:
        self._display, self._names_jobs = display, names_jobs
        self._refusals: asyncio.Queue[tuple[Json, str]] = asyncio.Queue()

    def output(self, pod: Json, container: str, line: str) -> None:
        shown = "" if container == pod["spec"]["containers"][0]["name"] else container
        meta = msgspec.convert(pod["metadata"], FullMeta)
        label = line_label(meta, with_job=self._names_jobs)
        self._display.show(LogLine(meta.name, shown, readable(line), label))

    def refused(self, pod: Json, reason: str) -> None:
        self._refusals.put_nowait((pod, reason))

    async def fail_refused(
        self, client: Client, follower: Follower, jobs: list[ClusterJob]
    ) -> None:
        while True:
            pod, reason = await self._refusals.get()
            detail = f"pod {pod['metadata']['name']}: {reason}"
            meta = msgspec.convert(pod["metadata"], FullMeta)
            # Any job may depend on a pod that belongs to none, so all of them fail.
            for job in [each for each in jobs if each.has_pod(meta)] or jobs:
                follower.end(job, False, "cannot run in the sandbox", detail, ELSEWHERE)
                with contextlib.suppress(NotFound):
                    await client.delete(job.resource, job.namespace, job.name)


async def _run(
    sandbox: Sandbox,
    documents: Sequence[Document],
    objects: list[Json],
    namespace: str,
    companion: Companion,
) -> bool:
    kinds, display = job_kinds(sandbox.settings), sandbox.display
    namespaces = {obj["metadata"].get("namespace") or namespace for obj in objects}
    async with sandbox.operating(namespaces) as client:
        jobs = await submit(client, [*_runtimes(objects, kinds), *objects], kinds, namespace)
        endless = EndlessJobs(jobs, documents, kinds, display.warn)
        follower = Follower(client, display, jobs, endless.is_hopeless)
        observer = _Observer(display, names_jobs=len(jobs) > 1)
        async with (
            companion(client, jobs),
            alongside(observer.fail_refused(client, follower, jobs)),
            sandbox.running_pods(client, observer) as node,
        ):
            return await follower.follow(node.idle, ends_pods=True)


def _runtimes(objects: list[Json], kinds: Sequence[JobKind]) -> list[Json]:
    """The shipped runtimes that the jobs may need, except those that `objects` replaces."""
    present = {(obj["kind"], obj["metadata"].get("name")) for obj in objects}
    shipped = shipped_runtimes_for(objects, kinds)
    return [each for each in shipped if (each["kind"], each["metadata"]["name"]) not in present]

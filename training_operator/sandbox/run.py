"""`run` without a cluster: a control plane, a node and an operator that last for one manifest."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from training_operator.client.endless import EndlessJobs
from training_operator.client.follow import Display, Follower, alongside
from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import readable
from training_operator.client.logs import LogLine
from training_operator.client.manifests.checking import Checker, require_job, shipped_runtimes_for
from training_operator.client.manifests.documents import Document
from training_operator.client.submit import submit
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import AlreadyExists, NotFound
from training_operator.kube.objects import FullMeta, Json
from training_operator.kube.resources import NAMESPACES, SERVICE_ACCOUNTS
from training_operator.operator import Operator, Settings, job_kinds
from training_operator.sandbox.binaries import environment, kubernetes_bin
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.sandbox.node.local_spec import Entrypoints
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.network import require_support
from training_operator.sandbox.node.node import Node
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.sandbox.preflight import ELSEWHERE, Preflight, admitted
from training_operator.sandbox.scratch import scratch_directory
from training_operator.webhooks.settings import WebhookSettings

# For a pod, 127.0.0.1 is the pod itself.
_REPORT_HOST = "127.0.0.2"
# Pods that stop within this time are not worth a line.
_QUIET_SECONDS = 2

Companion = Callable[[Client, Sequence[ClusterJob]], contextlib.AbstractAsyncContextManager[None]]
"""Gives a block, such as the dashboard's, inside which the jobs are followed."""


@dataclass(frozen=True)
class SandboxOptions:
    namespace: str
    packages: list[str]
    """From conda-forge."""
    variables: dict[str, str]
    """For every container, in place of its own of the same names."""
    entrypoints: Entrypoints
    programs: Sequence[str] = ()
    """What the jobs need on PATH, beside their commands."""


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
    require_support()
    programs = [environment("packages", options.packages) / "bin"] if options.packages else []
    preflight.require_runnable(programs, options.variables, options.programs)
    if devices := preflight.devices():
        display.warn(
            f"the sandbox ignores requests for {', '.join(devices)}. Pods get what this machine has"
        )
    objects = [*preflight.stand_ins(), *(document.object for document in documents)]
    kinds = [kind for kind in known if any(_defines(kind, obj) for obj in objects)]
    settings = replace(settings, kinds=[kind.resource.kind for kind in kinds])

    kubernetes_bin()
    with scratch_directory() as directory, reserved_port(_REPORT_HOST) as port:
        settings = _with_report_server(settings, port)
        machine = Machine(directory / "node", programs, options.variables, options.entrypoints)
        display.say(
            "Starting the sandbox. It ignores images: commands run on this machine, as you."
        )
        crds = (crd for kind in kinds for crd in kind.crds())
        with ControlPlane(directory / "control-plane", crds=crds) as plane:
            display.say(f"To look inside: export KUBECONFIG={plane.kubeconfig}", "hint")
            run = _run(
                plane, machine, settings, documents, objects, options.namespace, display, companion
            )
            return asyncio.run(run)


def _with_report_server(settings: Settings, port: int) -> Settings:
    """For agents and progress reports. No webhook is registered: they only lend the certificate."""
    address = f"{_REPORT_HOST}:{port}"
    webhooks = WebhookSettings(
        namespace="kube-system", address=f"{LOOPBACK}:0", hosts=[_REPORT_HOST]
    )
    return replace(
        settings, webhooks=webhooks, status_address=address, status_url=f"https://{address}"
    )


def _defines(kind: JobKind, obj: Json) -> bool:
    """Whether the object is a job of this kind, or one of its runtimes."""
    return any(each.kind == obj["kind"] for each in (kind.resource, *kind.runtime_resources))


class _Observer:
    """Shows what pods print, and fails the jobs whose pods the node refuses to run."""

    def __init__(self, display: Display) -> None:
        self._display = display
        self._refusals: asyncio.Queue[tuple[Json, str]] = asyncio.Queue()

    def output(self, pod: Json, container: str, line: str) -> None:
        shown = "" if container == pod["spec"]["containers"][0]["name"] else container
        self._display.show(LogLine(pod["metadata"]["name"], shown, readable(line)))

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
    plane: ControlPlane,
    machine: Machine,
    settings: Settings,
    documents: Sequence[Document],
    objects: list[Json],
    namespace: str,
    display: Display,
    companion: Companion,
) -> bool:
    async with (
        Client(load_config(plane.kubeconfig, environ={})) as client,
        machine.logs.serving(client, plane.certificate, plane.key),
    ):
        await _create_namespaces(client, objects, namespace)
        kinds, observer = job_kinds(settings), _Observer(display)
        node, operator = Node(client, machine, observer), Operator(client, settings)
        async with alongside(operator.run(), plane.watch()):
            # A job submitted before the report server has its certificate would wait, and say so.
            while operator.manager.readiness_problems():
                await asyncio.sleep(0.05)
            jobs = await submit(client, [*_runtimes(objects, kinds), *objects], kinds, namespace)
            endless = EndlessJobs(jobs, documents, kinds, display.warn)
            follower = Follower(client, display, jobs, endless.is_hopeless)
            async with (
                companion(client, jobs),
                alongside(node.run(), observer.fail_refused(client, follower, jobs)),
            ):
                try:
                    return await follower.follow(node.idle)
                finally:
                    await _shut_down(node, display)


async def _shut_down(node: Node, display: Display) -> None:
    text = "Some pods are still stopping, within their grace period. Ctrl-C kills them."
    notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, display.say, text)
    try:
        await node.shut_down()
    finally:
        notice.cancel()


async def _create_namespaces(client: Client, objects: list[Json], default: str) -> None:
    for name in {obj["metadata"].get("namespace") or default for obj in objects}:
        with contextlib.suppress(AlreadyExists):
            await client.create(NAMESPACES, {"metadata": {"name": name}})
        with contextlib.suppress(AlreadyExists):  # Its controller does the same, but later.
            await client.create(
                SERVICE_ACCOUNTS, {"metadata": {"namespace": name, "name": "default"}}
            )


def _runtimes(objects: list[Json], kinds: Sequence[JobKind]) -> list[Json]:
    """The shipped runtimes that the jobs may need, except those that `objects` replaces."""
    present = {(obj["kind"], obj["metadata"].get("name")) for obj in objects}
    shipped = shipped_runtimes_for(objects, kinds)
    return [each for each in shipped if (each["kind"], each["metadata"]["name"]) not in present]

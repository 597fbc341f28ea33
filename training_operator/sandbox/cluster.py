"""A control plane, a node and an operator on this machine, for `run` and for `sandbox`."""

import asyncio
import contextlib
import hashlib
import os
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from training_operator.client.follow import Display, alongside
from training_operator.client.sandbox import MARKER, MARKER_NAMESPACE
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import AlreadyExists
from training_operator.kube.resources import CONFIG_MAPS, NAMESPACES, SERVICE_ACCOUNTS
from training_operator.operator import Operator, Settings, job_kinds
from training_operator.sandbox.binaries import environment, kubernetes_bin
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.sandbox.node.container import Observer
from training_operator.sandbox.node.local_spec import Entrypoints
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.network import require_support
from training_operator.sandbox.node.node import Node
from training_operator.sandbox.node.server import serving
from training_operator.sandbox.node.user_environment import OF_ANOTHER_JOB
from training_operator.sandbox.ports import LOOPBACK, REPORT_HOST, reserved_port
from training_operator.sandbox.scratch import scratch_directory
from training_operator.webhooks.settings import WebhookSettings

# Pods that stop within this time are not worth a line.
_QUIET_SECONDS = 2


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

    def search_first(self) -> list[Path]:
        """The directory of the packages' programs, if any. The first call fetches them."""
        require_support()
        return [environment("packages", self.packages) / "bin"] if self.packages else []


def claims_directory() -> Path:
    """Each working directory has claims of its own, so that two projects never mix their files."""
    base = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    here = Path.cwd()
    name = re.sub(r"[^\w.-]", "_", here.name[:50])
    digest = hashlib.sha256(bytes(here)).hexdigest()[:8]
    return Path(base).absolute() / "training-operator/claims" / f"{name}-{digest}"


class Sandbox(NamedTuple):
    plane: ControlPlane
    machine: Machine
    settings: Settings
    display: Display

    @contextlib.asynccontextmanager
    async def operating(self, namespaces: Iterable[str]) -> AsyncIterator[Client]:
        """Creates the namespaces, and runs the operator during the block."""
        plane = self.plane
        async with (
            Client(load_config(plane.kubeconfig, environ={})) as client,
            serving(client, self.machine, plane.certificate, plane.key),
        ):
            marker = {"metadata": {"namespace": MARKER_NAMESPACE, "name": MARKER}}
            await client.create(CONFIG_MAPS, marker)
            for name in namespaces:
                await _create_namespace(client, name)
            operator = Operator(client, self.settings)
            async with alongside(operator.run(), plane.watch()):
                # A job submitted before the report server has its certificate would wait.
                while operator.manager.readiness_problems():
                    await asyncio.sleep(0.05)
                yield client

    @contextlib.asynccontextmanager
    async def running_pods(self, client: Client, observer: Observer) -> AsyncIterator[Node]:
        """Runs the node during the block. Pods that outlast it get their grace period."""
        node = Node(client, self.machine, observer)
        async with alongside(node.run()):
            try:
                yield node
            finally:
                text = "Some pods are still stopping, within their grace period. Ctrl-C kills them."
                loop = asyncio.get_running_loop()
                notice = loop.call_later(_QUIET_SECONDS, self.display.say, text)
                try:
                    await node.shut_down()
                finally:
                    notice.cancel()


@contextlib.contextmanager
def started(settings: Settings, options: SandboxOptions, display: Display) -> Iterator[Sandbox]:
    """Runs a control plane that has the CRDs of the settings' kinds."""
    programs = options.search_first()
    kubernetes_bin()
    if left_out := sorted(filter(OF_ANOTHER_JOB.fullmatch, os.environ.keys() - options.variables)):
        display.warn(f"pods do not get your {', '.join(left_out)}; --env passes a variable on")
    with scratch_directory() as directory, reserved_port(REPORT_HOST) as port:
        machine = Machine(
            directory / "node", programs, options.variables, options.entrypoints, claims_directory()
        )
        display.say(
            "Starting the sandbox. It ignores images: commands run on this machine, as you."
        )
        crds = (crd for kind in job_kinds(settings) for crd in kind.crds())
        with ControlPlane(directory / "control-plane", crds=crds) as plane:
            if options.namespace != "default":
                plane.kubectl(
                    "config", "set-context", "--current", f"--namespace={options.namespace}"
                )
            yield Sandbox(plane, machine, _with_report_server(settings, port), display)


def _with_report_server(settings: Settings, port: int) -> Settings:
    """For agents and progress reports. No webhook is registered: they only lend the certificate."""
    address = f"{REPORT_HOST}:{port}"
    webhooks = WebhookSettings(
        namespace="kube-system", address=f"{LOOPBACK}:0", hosts=[REPORT_HOST]
    )
    return replace(
        settings, webhooks=webhooks, status_address=address, status_url=f"https://{address}"
    )


async def _create_namespace(client: Client, name: str) -> None:
    with contextlib.suppress(AlreadyExists):
        await client.create(NAMESPACES, {"metadata": {"name": name}})
    with contextlib.suppress(AlreadyExists):  # Its controller does the same, but later.
        await client.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": name, "name": "default"}})

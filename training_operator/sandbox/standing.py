"""A sandbox that stays up and takes any job, as a cluster does."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from training_operator.client.follow import Display
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.cluster import Sandbox, SandboxOptions, claims_directory, started

WhileUp = Callable[[Client, Path], AbstractAsyncContextManager[None]]
"""Takes the sandbox's client and kubeconfig. Its block begins once jobs can be submitted."""


def keep_sandbox_up(
    settings: Settings, options: SandboxOptions, display: Display, while_up: WhileUp
) -> None:
    """Ends only with an exception, such as KeyboardInterrupt."""
    with started(settings, options, display) as sandbox:
        display.say(f"The files of claims stay in {claims_directory()}")
        asyncio.run(_serve(sandbox, options.namespace, while_up))


async def _serve(sandbox: Sandbox, namespace: str, while_up: WhileUp) -> None:
    async with sandbox.operating([namespace]) as client:
        for kind in job_kinds(sandbox.settings):
            resources = {each.kind: each for each in kind.runtime_resources}
            for runtime in kind.shipped_runtimes():
                await client.create(resources[runtime["kind"]], runtime)
        async with (
            sandbox.running_pods(client, _Observer(sandbox.display)),
            while_up(client, sandbox.plane.kubeconfig),
        ):
            await asyncio.Event().wait()


class _Observer:
    """Shows only refusals, which the job's status has too. `logs` shows what pods print."""

    def __init__(self, display: Display) -> None:
        self._display = display

    def output(self, pod: Json, container: str, line: str) -> None:
        pass

    def refused(self, pod: Json, reason: str) -> None:
        self._display.warn(f"pod {pod['metadata']['name']} cannot run here: {reason}")

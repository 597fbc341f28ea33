"""The manager as a real process, started as the image starts it."""

import asyncio
import os
import signal
import sys
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from training_operator.kube.resources import Resource
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.waiting import eventually

LAUNCHER = Path(__file__).parents[2] / "cmd" / "manager"
PYTORCH_JOBS = Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")


def pytorch_job(namespace, name="job", container="pytorch", workers=1):
    template = {"spec": {"containers": [{"name": container, "image": "none"}]}}
    replicas = {"Master": {"replicas": 1}, "Worker": {"replicas": workers}}
    return {
        "apiVersion": PYTORCH_JOBS.api_version,
        "kind": PYTORCH_JOBS.kind,
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "pytorchReplicaSpecs": {
                r: spec | {"template": template} for r, spec in replicas.items()
            }
        },
    }


async def fetch(port, path, tls=None, headers=None):
    """The status and text of a GET on loopback. The status is 0 while nothing answers."""
    url = f"{'https' if tls else 'http'}://{LOOPBACK}:{port}{path}"
    try:
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.get(url, ssl=tls or True) as answer,
        ):
            return answer.status, await answer.text()
    except aiohttp.ClientConnectionError as error:
        return 0, str(error)


class ManagerProcess:
    def __init__(self, process, probe_port, metrics_port):
        self.process, self.probe_port, self.metrics_port = process, probe_port, metrics_port
        self.lines = []
        """Its output so far."""
        self._reader = asyncio.create_task(self._read())

    @property
    def log(self):
        return "\n".join(self.lines)

    async def ready(self):
        async def answers():
            if self.process.returncode is not None:
                raise RuntimeError(f"the manager exited with {await self.exit()}:\n{self.log}")
            status, text = await fetch(self.probe_port, "/readyz")
            assert status == 200, f"{text}\n{self.log}"
            return self

        # On a busy machine, the imports alone can take most of a minute.
        return await eventually(answers, timeout=180)

    async def families(self):
        _, text = await fetch(self.metrics_port, "/metrics")
        return list(text_string_to_metric_families(text))

    async def metric(self, name, /, **labels):
        """The sum of the series that have this name and these labels."""
        samples = [sample for family in await self.families() for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    async def exit(self, sent=None):
        """Waits for the end, after sending the signal if there is one, and returns the status."""
        if sent and self.process.returncode is None:
            self.process.send_signal(sent)
        await asyncio.shield(self._reader)
        return await self.process.wait()

    async def _read(self):
        async for line in self.process.stdout:
            self.lines.append(line.decode().rstrip("\n"))


@asynccontextmanager
async def manager_process(kubeconfig, *flags, **environ):
    """It sees none of the test's environment, and listens only on loopback."""
    with ExitStack() as stack:
        probes, metrics = (stack.enter_context(reserved_port()) for _ in range(2))
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            LAUNCHER,
            f"--kubeconfig={kubeconfig}",
            f"--health-probe-bind-address={LOOPBACK}:{probes}",
            f"--metrics-bind-address={LOOPBACK}:{metrics}",
            f"--webhook-server-host={LOOPBACK}",
            *flags,
            env={"PATH": os.defpath} | environ,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=2**20,
        )
        manager = ManagerProcess(process, probes, metrics)
        try:
            yield manager
        finally:
            await manager.exit(signal.SIGKILL)
            print(manager.log)  # pytest shows it if the test fails.

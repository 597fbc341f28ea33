"""The dashboard in Chromium, against a control plane on which the tests play the kubelet."""

import contextlib

import pytest

from tests.support.commands import pytorch
from tests.support.proxy import FaultProxy
from tests.support.stored_jobs import KIND
from training_operator.client.cluster import Cluster
from training_operator.dashboard.server import serving
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.sandbox import pod_status
from training_operator.sandbox.node import server
from training_operator.sandbox.node.machine import Machine
from training_operator.testing.fixtures import control_plane, crds
from training_operator.trainjob.api.common import TRAIN_JOBS

__all__ = ["control_plane", "crds"]  # In place of those of the cluster with a real kubelet.


@pytest.fixture
def submit(crds, client, namespace):
    """Creates a job. With no operator running, `status` is its status."""

    async def submit(job, **status):
        resource = TRAIN_JOBS if job["kind"] == TRAIN_JOBS.kind else KIND.resource
        job["metadata"].setdefault("namespace", namespace)
        job = await client.create(resource, job)
        if status:
            job = await client.replace(resource, job | {"status": status}, subresource="status")
        return job

    return submit


@pytest.fixture
async def proxy(control_plane):
    async with FaultProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
async def dashboard(crds, proxy, namespace, page):
    """Opens a page of a dashboard that runs in this process, and reads through `proxy`."""
    async with contextlib.AsyncExitStack() as stack:

        async def visit(job="", query="", scope=namespace):
            client = await stack.enter_async_context(Client(load_config(proxy.kubeconfig)))
            cluster = Cluster(client, [KIND], [KIND.resource], scope)
            url = await stack.enter_async_context(serving(cluster))
            await page.goto(url + (job and f"jobs/{namespace}/{KIND.resource.name}/{job}") + query)

        yield visit


class Pods:
    """Starts pods on a node that serves the lines which the test prints for them."""

    def __init__(self, client, kubelet, submit, logs):
        self._client, self._kubelet, self._submit, self._logs = client, kubelet, submit, logs

    async def of_new_job(self, workers=0, **options):
        """Each pod of a job called `job`, with its log."""
        await self._submit(pytorch(workers, **options))
        return [await self.start(pod) for pod in await self._kubelet.pods("job", count=workers + 1)]

    async def start(self, pod):
        await pod_status.bind(self._client, pod, server.NODE)
        for container in pod["spec"].get("initContainers", ()):
            self._logs.begin(pod, container["name"]).end()
        log = self.next_log(pod)
        return await self._kubelet.run(pod), log

    def next_log(self, pod):
        return self._logs.begin(pod, pod["spec"]["containers"][0]["name"])


@pytest.fixture
async def pods(operator, control_plane, client, kubelet, submit, tmp_path):
    machine = Machine(tmp_path / "node")
    async with server.serving(client, machine, control_plane.certificate, control_plane.key):
        yield Pods(client, kubelet, submit, machine.logs)
        await client.delete(server.NODES, "", server.NODE)

import asyncio
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from training_operator.kube.resources import PODS
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.node import Node
from training_operator.sandbox.node.server import NODE, NODES, serving
from training_operator.testing.waiting import eventually


class NodeUnderTest:
    """Creates pods, and observes the node that runs them."""

    def __init__(self, client, namespace, machine):
        self.client, self.namespace, self.machine = client, namespace, machine
        self.lines = defaultdict(list)
        self.refusals = {}

    def output(self, pod, container, line):
        self.lines[pod["metadata"]["name"]].append(line)

    def refused(self, pod, reason):
        self.refusals[pod["metadata"]["name"]] = reason

    async def create(self, resource, name, labels=None, **body):
        meta = {"name": name, "namespace": self.namespace, "labels": labels}
        return await self.client.create(resource, {"metadata": meta, **body})

    async def start(self, name, *containers, labels=None, **spec):
        spec = {"containers": containers, "restartPolicy": "Never"} | spec
        return await self.create(PODS, name, labels, spec=spec)

    async def status(self, name, ready):
        """The pod's status, once `ready` accepts it."""

        async def look():
            status = (await self.client.get(PODS, self.namespace, name))["status"]
            assert "startTime" in status and ready(status), (status, self.lines[name])
            return status

        return await eventually(look)

    async def ended(self, name):
        return await self.status(name, lambda status: status["phase"] in ("Succeeded", "Failed"))

    async def printed(self, name, line):
        await eventually(lambda: line in self.lines[name])


@pytest.fixture
async def node(client, namespace, tmp_path):
    machine = Machine(tmp_path / "node", [Path(sys.executable).parent])
    observer = NodeUnderTest(client, namespace, machine)
    task = asyncio.create_task(Node(client, machine, observer, [namespace]).run())
    yield observer
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.fixture
async def kubelet_api(node, control_plane, client):
    """Serves the logs of the node's pods, and exec."""
    async with serving(client, node.machine, control_plane.certificate, control_plane.key):
        yield
        await client.delete(NODES, "", NODE)

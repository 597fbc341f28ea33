"""The part of a kubelet's API that the API server calls: logs and exec."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from training_operator.kube.client import Client
from training_operator.kube.resources import NODES
from training_operator.runtime.serving.servers import serve
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.ports import LOOPBACK

NODE = "sandbox"


@contextlib.asynccontextmanager
async def serving(
    client: Client, machine: Machine, certificate: Path, key: Path
) -> AsyncIterator[None]:
    """Registers the node. Only a client with this same certificate gets an answer."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(certificate, key)
    # The command of an exec is in its URL, and a kubelet takes one of up to 1 MiB.
    app = web.Application(handler_args={"max_line_size": 2**20})
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", machine.logs.answer)
    app.router.add_get("/exec/{namespace}/{pod}/{container}", machine.execs.answer)
    async with serve(app, f"{LOOPBACK}:0", tls) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "conditions": [{"type": "Ready", "status": "True"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        await client.create(NODES, {"metadata": {"name": NODE}, "status": status})
        yield

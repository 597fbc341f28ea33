import asyncio
import ssl
import sys
from collections import defaultdict

import pytest
from aiohttp import web

from tests.support.commands import command
from training_operator.kube.resources import NODES, Resource
from training_operator.runtime.serving.servers import serve
from training_operator.testing.kubelet import NODE


@pytest.fixture
async def logs(control_plane, client):
    """Each pod's log, and under `POD/previous` that of the container before.

    Every answer holds all of it and then ends, like a stream that is cut.
    """
    texts = defaultdict(str)

    async def answer(request):
        name = request.match_info["pod"] + "/previous" * ("previous" in request.query)
        lines = texts[name].replace("\n", "\n\0").split("\0")
        if tail := request.query.get("tailLines"):
            lines = [line for line in lines if line][-int(tail) :]
        return web.Response(text="".join(lines))

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", answer)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(control_plane.certificate, control_plane.key)
    async with serve(app, "127.0.0.1:0", tls) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        await client.create(NODES, {"metadata": {"name": NODE}, "status": status})
        yield texts
        await client.delete(NODES, "", NODE)


@pytest.fixture
def submit(crds, client, namespace):
    async def submit(job):
        group, version = job["apiVersion"].split("/")
        resource = Resource(group, version, job["kind"], f"{job['kind'].lower()}s")
        job["metadata"]["namespace"] = namespace
        return await client.create(resource, job)

    return submit


@pytest.fixture
def cli(control_plane, namespace):
    """Runs a command to its end, on the test's cluster and in its namespace."""
    flags = (f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace)
    return lambda verb, *args: asyncio.to_thread(command, verb, *flags, *args)


@pytest.fixture
async def spawn(control_plane, namespace):
    """As `cli`, but returns a process that is still running."""
    started = []

    async def spawn(verb, *args):
        flags = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace)
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        words = (sys.executable, "-m", "training_operator", verb, *flags, *args)
        started.append(await asyncio.create_subprocess_exec(*words, **pipes))
        return started[-1]

    yield spawn
    for process in started:
        if process.returncode is None:
            process.kill()
            await process.communicate()

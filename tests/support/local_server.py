"""A scripted HTTPS server on loopback, for what a real API server cannot be made to do or show."""

import asyncio
import base64
import json
import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from aiohttp import web

from training_operator.kube.certificates import KeyPair, issue, new_authority
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.http.tls import load_key_pair


def encoded(pem):
    return base64.b64encode(pem).decode()


@dataclass
class LocalServer:
    directory: Path
    authority: KeyPair
    port: int = 0
    requests: list = field(default_factory=list)
    subjects: list = field(default_factory=list)
    """The common name of each request's client certificate."""
    answer: object = None
    """An async handler. Without one, every answer is `{}`."""

    def kubeconfig(self, user=None, **cluster):
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority-data": encoded(self.authority.certificate_pem),
        } | {name.replace("_", "-"): value for name, value in cluster.items()}
        path = self.directory / "kubeconfig"
        document = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user or {}}],
        }
        path.write_text(json.dumps(document))
        return path

    def client(self, user=None, **cluster):
        return Client(load_config(self.kubeconfig(user, **cluster), environ={}))

    @property
    def tokens(self):
        return [r.headers.get("Authorization", "").removeprefix("Bearer ") for r in self.requests]

    async def handle(self, request):
        self.requests.append(request)
        if peer := request.transport.get_extra_info("peercert"):
            self.subjects.append(peer["subject"][-1][0][1])
        await request.read()
        return await self.answer(request) if self.answer else web.json_response({})


@asynccontextmanager
async def local_server(directory, authority=None, hosts=("127.0.0.1",), client_ca=None):
    """A client's certificate must be from `authority`, or from the one in the file `client_ca`."""
    server = LocalServer(directory, authority or new_authority("ca", timedelta(days=1)))
    pair = issue(server.authority, "server", hosts=hosts)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(tls, pair.certificate_pem, pair.key_pem)
    tls.load_verify_locations(client_ca, cadata=server.authority.certificate_pem.decode())
    tls.verify_mode = ssl.CERT_OPTIONAL
    runner = web.ServerRunner(
        web.Server(server.handle, access_log=None, handler_cancellation=True), shutdown_timeout=0.01
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        server.port = runner.addresses[0][1]
        yield server
    finally:
        await runner.cleanup()


async def never(request=None):
    await asyncio.Event().wait()

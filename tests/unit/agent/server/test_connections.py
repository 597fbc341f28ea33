import asyncio
import re
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import timedelta

import pytest
from aiohttp import web

from tests.support.manager import fetch
from training_operator.agent.server import connections
from training_operator.agent.server.connections import serve_untrusted
from training_operator.kube.certificates import issue, new_authority
from training_operator.kube.errors import ConfigError
from training_operator.kube.http.tls import load_key_pair
from training_operator.runtime.clock import now
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing import eventually

CAP = 4


class Server:
    def __init__(self):
        authority = new_authority("ca", timedelta(days=1))
        pair = issue(authority, "server", hosts=[LOOPBACK])
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_key_pair(self.tls, pair.certificate_pem, pair.key_pem)
        self.trust = ssl.create_default_context(cadata=authority.certificate_pem.decode())
        self.stack = AsyncExitStack()
        self.active = self.most_active = 0
        self.may_answer = asyncio.Event()

    async def handle(self, request):
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        if request.path == "/held":
            await self.may_answer.wait()
        self.active -= 1
        return web.Response(text="ok")

    async def connect(self, sent=b"", *, tls=True):
        """Returns a task that ends with all that was received, once the server has closed."""
        reader, writer = await asyncio.open_connection(
            LOOPBACK, self.port, ssl=self.trust if tls else None
        )
        self.stack.callback(lambda: writer.transport.abort())  # A dropped writer would close.
        writer.write(sent)

        async def received():
            with suppress(ConnectionError):
                return await reader.read()

        return asyncio.create_task(received())


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", CAP)
    monkeypatch.setattr(connections, "FIRST_SECONDS", 600)
    monkeypatch.setattr(connections, "GRACE_SECONDS", 600)
    server, app = Server(), web.Application()
    app.router.add_get("/{path:.*}", server.handle)
    async with serve_untrusted(app, f"{LOOPBACK}:0", server.tls) as server.port, server.stack:
        yield server


async def test_a_connection_that_stalls_at_any_point_is_closed(server, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_SECONDS", 1)
    began = now()
    stalled = [
        await server.connect(tls=False),
        await server.connect(),
        await server.connect(b"GET / HTTP/1.1\r\nHost:"),
    ]
    for closed in asyncio.as_completed(stalled, timeout=20):
        await closed
        assert now() - began >= 1


async def test_a_connection_is_kept_until_a_request_fails(server):
    good, bad = (f"{method} / HTTP/1.1\r\nHost: a\r\n\r\n".encode() for method in ("GET", "PUT"))
    answers = await (await server.connect(good + good + bad + good))
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200", b"200", b"405"]
    assert answers.count(b"\r\nConnection: close\r\n") == 1


async def test_a_connection_that_was_used_is_closed_once_it_idles(server, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    closed = await server.connect(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    assert (await asyncio.wait_for(closed, 20)).endswith(b"ok")


async def test_callers_past_the_cap_wait_and_are_all_served(server):
    calls = asyncio.gather(*(fetch(server.port, "/held", server.trust) for _ in range(5 * CAP)))
    await eventually(lambda: server.active >= CAP)
    server.may_answer.set()
    assert set(await calls) == {(200, "ok")}
    assert server.most_active == CAP


@pytest.mark.parametrize("tls", [True, False], ids=["after the handshake", "before it"])
async def test_idle_connections_give_way_oldest_first(server, monkeypatch, tls):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 0.5)
    idle = [await server.connect(tls=tls) for _ in range(2 * CAP)]
    assert await fetch(server.port, "/", server.trust) == (200, "ok")
    await eventually(lambda: all(each.done() for each in idle[: CAP + 1]))
    assert not idle[-1].done()


async def test_plain_http_costs_only_its_own_connection(server):
    assert not await (await server.connect(b"GET / HTTP/1.1\r\n\r\n", tls=False))
    assert await fetch(server.port, "/", server.trust) == (200, "ok")


async def test_a_busy_address_is_named(server):
    with pytest.raises(ConfigError, match=f"cannot listen on {LOOPBACK}:{server.port}"):
        async with serve_untrusted(web.Application(), f"{LOOPBACK}:{server.port}", server.tls):
            pass


async def test_stopping_ends_a_request_that_is_held_back(caplog):
    server, app, held = Server(), web.Application(), []

    async def hold(request):
        held.append(asyncio.current_task())
        await asyncio.Event().wait()

    app.router.add_get("/", hold)
    async with server.stack:
        async with serve_untrusted(app, f"{LOOPBACK}:0", server.tls) as server.port:
            received = await server.connect(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            await eventually(lambda: held)
        assert held[0].cancelled()
        assert not await received
    assert "Traceback" not in caplog.text

"""Exchanges one request for one response, on a pool of connections to the API server.

aiohttp does the connecting, the pooling and the parsing. Its `ClientSession` is left out, to save
CPU. A session would also send a PUT or a DELETE again after its answer was lost, and report the
resulting 409 or 404 as if nothing had been written.
"""

import asyncio
import math
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from yarl import URL

from training_operator.kube.config import Config
from training_operator.kube.config.identity import Identity
from training_operator.kube.errors import AnswerTooLarge, api_error

USER_AGENT = "training-operator"
"""The API server also takes the name of the field manager from it."""
IDLE_CONNECTION_SECONDS = 60.0
"""Below the API server's 90 s, so that a write never meets a connection that is closing."""
TCP_KEEPALIVE_SECONDS = 30
"""Keeps load balancers from silently dropping a quiet watch."""

# Compressing costs both ends more than it saves inside a cluster.
_HEADERS = (("User-Agent", USER_AGENT), ("Accept-Encoding", "identity"))
_NO_LIMITS = aiohttp.ClientTimeout(total=None)


class Response:
    """A status and headers. The caller must `read` the body, or else `release` it."""

    def __init__(
        self, connection: Connection, head: RawResponseMessage, body: aiohttp.StreamReader
    ) -> None:
        self.status, self.headers = head.code, head.headers
        self._connection, self._body = connection, body
        self._waiting_since = math.inf
        self._timer: asyncio.TimerHandle | None = None

    async def read(self, max_bytes: float = math.inf) -> bytes:
        chunks, size = [], 0
        try:
            while chunk := await self._body.readany():
                chunks.append(chunk)
                size += len(chunk)
                if size > max_bytes:
                    message = f"the API server's answer is longer than {max_bytes} bytes"
                    raise AnswerTooLarge(message)
        finally:
            self.release()
        return b"".join(chunks)

    async def chunks(self, idle_timeout: float, deadline: float) -> AsyncIterator[bytes]:
        """Raises TimeoutError at the deadline, or after waiting that long for one chunk."""
        loop = asyncio.get_running_loop()

        # One timer that moves on by itself costs less than a new one for each chunk.
        def check() -> None:
            due = min(min(self._waiting_since, loop.time()) + idle_timeout, deadline)
            if due <= loop.time():
                self._body.set_exception(TimeoutError())
            elif due < math.inf:
                self._timer = loop.call_at(due, check)

        check()
        while True:
            self._waiting_since = loop.time()
            chunk = await self._body.readany()
            self._waiting_since = math.inf
            if not chunk:
                return
            yield chunk

    def release(self) -> None:
        """The connection goes back to the pool if the body has ended, and is closed otherwise."""
        if self._timer:
            self._timer.cancel()
        if not self._body.is_eof():  # Another task may still be reading.
            self._body.set_exception(aiohttp.ClientConnectionError("the connection was closed"))
        self._connection.release()


class Connections:
    def __init__(self, config: Config) -> None:
        self._server, self._proxy = URL(config.server), config.proxy
        secure = self._server.scheme == "https"
        self._server_name = (config.cluster.tls_server_name if secure else "") or None
        # A proxy that sees the request, and not only a tunnel, needs the whole URL.
        origin = str(self._server.origin()) if self._proxy and not secure else ""
        self._prefix = origin + self._server.raw_path.rstrip("/")
        self._pool: aiohttp.TCPConnector | None = None
        self._closed = False
        self._route = lru_cache(maxsize=1)(self._new_route)

    async def close(self) -> None:
        self._closed = True
        if self._pool:
            await self._pool.close()

    async def exchange(
        self,
        identity: Identity,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
    ) -> Response:
        """`target` is an escaped path, with its query."""
        if self._pool is None or self._closed:
            self._pool = self._new_pool()
        route = self._route(identity)
        connection = await self._pool.connect(route, [], _NO_LIMITS)
        try:
            protocol = connection.protocol
            assert protocol is not None
            protocol.set_response_params(skip_payload=method == "HEAD", read_until_eof=True)
            sent = route.headers.copy()
            sent.update(headers)
            if body is not None or method != "GET":
                sent["Content-Length"] = str(len(body or b""))
            writer = StreamWriter(protocol, route.loop)
            await writer.write_headers(f"{method} {self._prefix}{target} HTTP/1.1", sent)
            # The server may refuse a long body before it has all of it, so nothing waits for that.
            await writer.write(body or b"", drain=False)
            head, content = await protocol.read()
            while head.code < 200:
                head, content = await protocol.read()
        except BaseException:
            connection.close()
            raise
        return Response(connection, head, content)

    @asynccontextmanager
    async def websocket(
        self, identity: Identity, target: str, protocols: Sequence[str], timeout: float
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """A connection outside the pool, which the server must accept within `timeout`."""
        pool = self._new_pool()
        async with aiohttp.ClientSession(connector=pool, middlewares=[_require_upgrade]) as session:
            async with asyncio.timeout(timeout):
                connection = await session.ws_connect(
                    URL(str(self._server).rstrip("/") + target, encoded=True),
                    protocols=protocols,
                    headers=(*_HEADERS, *identity.headers),
                    ssl=identity.tls,
                    server_hostname=self._server_name,
                    proxy=self._proxy,
                    max_msg_size=0,
                )
            yield connection

    def _new_pool(self) -> aiohttp.TCPConnector:
        if self._closed:
            raise RuntimeError("the client is closed")
        # The pool has no limit, so that a watch or a lease renewal never queues in it.
        return aiohttp.TCPConnector(
            limit=0, keepalive_timeout=IDLE_CONNECTION_SECONDS, socket_factory=_keepalive_socket
        )

    def _new_route(self, identity: Identity) -> aiohttp.ClientRequest:
        """It is never sent. It tells the pool where to connect, and holds the common headers."""
        return aiohttp.ClientRequest(
            "GET",
            self._server,
            headers=(*_HEADERS, *identity.headers),
            loop=asyncio.get_running_loop(),
            ssl=identity.tls,
            server_hostname=self._server_name,
            proxy=self._proxy,
        )


async def _require_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would follow a redirect, and drop the body that says why the server refuses."""
    response = await send(request)
    if response.status != 101:
        raise api_error(response.status, await response.read())
    return response


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # macOS calls the idle time TCP_KEEPALIVE.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), TCP_KEEPALIVE_SECONDS)
    return sock

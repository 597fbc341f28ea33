"""Carries one request to the API server, and repeats it where that is safe.

Any request is repeated after a 429 or 5xx that has Retry-After, and once after a 401 if the
credentials have changed. After a lost connection only a GET is repeated, because a write may
already have been applied.
"""

import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import lru_cache
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from training_operator.kube.config import Config
from training_operator.kube.config.identity import Identities, Identity
from training_operator.kube.errors import (
    AnswerTooLarge,
    Unauthorized,
    Unreachable,
    api_error,
    one_line,
)
from training_operator.kube.http.metrics import NO_ANSWER, RequestMetrics

log = logging.getLogger(__name__)

on_warning: ContextVar[Callable[[str], None] | None] = ContextVar("on_warning", default=None)
"""Gets the API server's warnings about this task's requests, in place of the log."""

Params = Mapping[str, str | int]

USER_AGENT = "training-operator"
"""The API server also takes the name of the field manager from it."""
MAX_RETRIES = 10
"""As in client-go."""
MAX_RESENDS = 2
"""Retries of a GET after a lost connection. Few, so that a broken server is reported quickly."""
IDLE_CONNECTION_SECONDS = 60.0
"""Below the API server's 90 s, so that a write never meets a connection that is closing."""
TCP_KEEPALIVE_SECONDS = 30
"""Keeps load balancers from silently dropping a quiet watch."""
MAX_REMEMBERED_WARNINGS = 256
"""Each warning from the server is logged once, with bounded memory."""

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
"""Includes TimeoutError."""
_LOST = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientPayloadError)
_NO_LIMITS = aiohttp.ClientTimeout(total=None)


class Transport:
    def __init__(self, config: Config) -> None:
        self._config = config
        server = URL(config.server)
        self._scheme, self._authority = server.scheme, server.raw_authority
        self._prefix = server.raw_path.rstrip("/")
        self._server_name = config.cluster.tls_server_name if server.scheme == "https" else ""
        self._session: aiohttp.ClientSession | None = None
        self._closed = False
        self._warnings: set[str] = set()
        self.identities = Identities(config)
        self.metrics = RequestMetrics(server.raw_authority)

    async def close(self) -> None:
        self._closed = True
        await self.identities.close()
        if self._session:
            await self._session.close()

    async def send(
        self,
        method: str,
        path: str,
        params: Params | None,
        headers: Iterable[tuple[str, str]],
        body: bytes | None,
        timeout: float,
        stream_limits: aiohttp.ClientTimeout | None = None,
        max_bytes: int | None = None,
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """Returns a successful response and its body. The body of a stream is left unread."""
        query = urlencode(params) if params else ""
        url = _url(self._scheme, self._authority, self._prefix + path, query)
        # Outside the timeout, as a person may have to log in first.
        identity = await self.identities.current()
        session = self._session = self._session or self._new_session()
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout
        retries, renewed = 0, False
        while True:
            code, started = NO_ANSWER, time.perf_counter()
            try:
                async with asyncio.timeout_at(deadline):
                    response = await session.request(
                        method,
                        url,
                        data=body,
                        headers=(*headers, *identity.headers),
                        ssl=identity.tls,
                        server_hostname=self._server_name or None,
                        proxy=self._config.proxy,
                        allow_redirects=False,
                        timeout=stream_limits or _NO_LIMITS,
                    )
                    if stream_limits and response.status < 300:
                        answer = b""
                    elif max_bytes is None:
                        answer = await response.read()
                    else:
                        answer = await _read_at_most(response, max_bytes)
                    code = response.status
            except AnswerTooLarge:
                code = response.status
                raise
            except NETWORK_ERRORS as error:
                if method != "GET" or retries >= MAX_RESENDS or not _was_lost(error):
                    raise self.unreachable(error) from None
            finally:
                self.metrics.answered(code, method, time.perf_counter() - started)

            if code == 401 and not renewed and await self.identities.replace(identity):
                identity, renewed = await self.identities.current(), True
            elif code >= 300:
                wait = _retry_after(response)
                if wait is None or retries >= MAX_RETRIES or clock() + wait >= deadline:
                    raise api_error(code, answer)
                await asyncio.sleep(wait)
            elif code != NO_ANSWER:
                if "Warning" in response.headers:
                    self._warn(response.headers.getall("Warning"))
                return response, answer
            retries += 1
            self.metrics.retried(code, method)

    @asynccontextmanager
    async def websocket(
        self, path: str, query: str, protocols: Sequence[str], timeout: float
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """A connection of its own, which the server must accept within `timeout`."""
        url = _url(self._scheme, self._authority, self._prefix + path, query)

        async def connect(identity: Identity) -> aiohttp.ClientWebSocketResponse:
            try:
                async with asyncio.timeout(timeout):
                    return await session.ws_connect(
                        url,
                        protocols=protocols,
                        headers=identity.headers,
                        ssl=identity.tls,
                        server_hostname=self._server_name or None,
                        proxy=self._config.proxy,
                        max_msg_size=0,
                    )
            except NETWORK_ERRORS as error:
                raise self.unreachable(error) from None

        identity = await self.identities.current()
        async with self._new_session(_require_upgrade) as session:
            try:
                connection = await connect(identity)
            except Unauthorized:
                if not await self.identities.replace(identity):
                    raise
                connection = await connect(await self.identities.current())
            yield connection

    async def chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """The body of a watch or a log, as it arrives."""
        try:
            while chunk := await response.content.readany():
                yield chunk
        except NETWORK_ERRORS as error:
            raise self.unreachable(error) from None

    def unreachable(self, error: BaseException) -> Unreachable:
        remedy = "check that the cluster is up and that the kubeconfig names the right server"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", "").rstrip(".")
            cause = f"its certificate is not trusted ({cause})"
            remedy = "check certificate-authority and tls-server-name in the kubeconfig"
        elif isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
            # aiohttp's text has the proxy's URL, and so its password.
            cause = f"the proxy failed ({getattr(error, 'status', 'no connection')})"
            remedy = "check proxy-url, HTTPS_PROXY and NO_PROXY"
        elif isinstance(error, TimeoutError):
            cause = "it did not answer in time"
        elif isinstance(error, OSError) and isinstance(error.__cause__, ConnectionError):
            cause = os.strerror(error.errno) if error.errno else "the connection was closed"
        else:
            cause = one_line(str(error)) or type(error).__name__
        return Unreachable(
            f"cannot reach the API server at {self._config.server}: {cause}; {remedy}"
        )

    def _new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        if self._closed:
            raise RuntimeError("the client is closed")
        session = aiohttp.ClientSession(
            # The pool has no limit, so that a watch or a lease renewal never queues in it.
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=IDLE_CONNECTION_SECONDS, socket_factory=_keepalive_socket
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Compressing costs both ends more than it saves inside a cluster.
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
            middlewares=middlewares,
        )
        # aiohttp would resend a PUT or DELETE whose answer was lost, and report the resulting 409
        # or 404 as if nothing had been written. It has no public switch for that.
        session._retry_connection = False
        return session

    def _warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warnings:
                if len(self._warnings) >= MAX_REMEMBERED_WARNINGS:
                    self._warnings.clear()
                self._warnings.add(warning)
                text = warning.removeprefix('299 - "').removesuffix('"').replace('\\"', '"')
                if handler := on_warning.get():
                    handler(one_line(text))
                else:
                    log.warning("The API server warns: %s", one_line(text))


async def split_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole lines of any length, without their line feeds. An unfinished last one is dropped."""
    unfinished: list[bytes] = []
    async for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if lines and unfinished:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
        if rest:
            unfinished.append(rest)
        for line in lines:
            yield line


@lru_cache(maxsize=128)
def _url(scheme: str, authority: str, path: str, query: str) -> URL:
    """A URL remembers the parts that aiohttp asks it for, and creates share their paths."""
    return URL.build(
        scheme=scheme, authority=authority, path=path, query_string=query, encoded=True
    )


async def _read_at_most(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    chunks, size = [], 0
    try:
        while chunk := await response.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > max_bytes:
                raise AnswerTooLarge(f"the API server's answer is longer than {max_bytes} bytes")
    except BaseException:
        response.close()
        raise
    return b"".join(chunks)


async def _require_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would follow a redirect, and drop the body that says why the server refuses."""
    response = await send(request)
    if response.status != 101:
        raise api_error(response.status, await response.read())
    return response


def _was_lost(error: BaseException) -> bool:
    return isinstance(error, _LOST) and not isinstance(error, aiohttp.ClientConnectorError)


def _retry_after(response: aiohttp.ClientResponse) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    retriable = response.status == 429 or response.status >= 500
    return int(seconds) if retriable and seconds.isdecimal() else None


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # macOS calls the idle time TCP_KEEPALIVE.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), TCP_KEEPALIVE_SECONDS)
    return sock

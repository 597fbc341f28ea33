"""Carries one request to the API server, and repeats it where that is safe.

Any request is repeated after a 429 or 5xx that has Retry-After, and once after a 401 if the
credentials have changed. After a lost connection only a GET is repeated, because a write may
already have been applied.
"""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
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
from training_operator.kube.http.connections import Connections, Response
from training_operator.kube.http.metrics import NO_ANSWER, RequestMetrics

log = logging.getLogger(__name__)

on_warning: ContextVar[Callable[[str], None] | None] = ContextVar("on_warning", default=None)
"""Gets the API server's warnings about this task's requests, in place of the log."""

Params = Mapping[str, str | int]

MAX_RETRIES = 10
"""As in client-go."""
MAX_RESENDS = 2
"""Retries of a GET after a lost connection. Few, so that a broken server is reported quickly."""
MAX_REMEMBERED_WARNINGS = 256
"""Each warning from the server is logged once, with bounded memory."""

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
"""Includes TimeoutError."""
_LOST = (
    aiohttp.ServerDisconnectedError,
    aiohttp.ClientOSError,
    aiohttp.ClientPayloadError,
    aiohttp.ClientConnectionResetError,
)


class Transport:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._connections = Connections(config)
        self._warnings: set[str] = set()
        self.identities = Identities(config)
        self.metrics = RequestMetrics(URL(config.server).raw_authority)

    async def close(self) -> None:
        await self._connections.close()
        await self.identities.close()

    async def send(
        self,
        method: str,
        path: str,
        params: Params | None,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float,
        max_bytes: float = math.inf,
        stream: bool = False,
    ) -> tuple[Response, bytes]:
        """Returns a successful response and its body. The body of a stream is left unread."""
        target = f"{path}?{urlencode(params)}" if params else path
        # Outside the timeout, as a person may have to log in first.
        identity = await self.identities.current()
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout
        retries, renewed = 0, False
        while True:
            code, started, answer = NO_ANSWER, time.perf_counter(), b""
            try:
                async with asyncio.timeout_at(deadline):
                    response = await self._connections.exchange(
                        identity, method, target, headers, body
                    )
                    if not stream or response.status >= 300:
                        answer = await response.read(max_bytes)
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

        async def connect(identity: Identity) -> aiohttp.ClientWebSocketResponse:
            opening = self._connections.websocket(identity, f"{path}?{query}", protocols, timeout)
            try:
                return await stack.enter_async_context(opening)
            except NETWORK_ERRORS as error:
                raise self.unreachable(error) from None

        identity = await self.identities.current()
        async with AsyncExitStack() as stack:
            try:
                connection = await connect(identity)
            except Unauthorized:
                if not await self.identities.replace(identity):
                    raise
                connection = await connect(await self.identities.current())
            yield connection

    async def chunks(
        self, response: Response, idle_timeout: float, deadline: float
    ) -> AsyncIterator[bytes]:
        """The body of a watch or a log, as it arrives."""
        try:
            async for chunk in response.chunks(idle_timeout, deadline):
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


def _was_lost(error: BaseException) -> bool:
    return isinstance(error, _LOST) and not isinstance(error, aiohttp.ClientConnectorError)


def _retry_after(response: Response) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    retriable = response.status == 429 or response.status >= 500
    return int(seconds) if retriable and seconds.isdecimal() else None

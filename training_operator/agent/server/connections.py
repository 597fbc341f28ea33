"""An HTTPS server for callers that are not trusted: any pod can reach the report port.

Guarantees:
- At most MAX_CONNECTIONS are served, those in their TLS handshake included. The rest wait in the
  kernel's backlog, where they cost this process nothing.
- A connection is closed, whatever it is doing, unless a request succeeds within FIRST_SECONDS and
  then every IDLE_SECONDS. A request that fails closes it too.
- Idle connections cannot keep the places: when all are taken, the one idle longest gives way.
- An agent that has shown its token waits for answers, so its connection takes no such place. Each
  pod may have one, and all pods together MAX_AGENTS.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from training_operator.runtime.clock import now
from training_operator.runtime.serving.servers import SHUTDOWN_SECONDS, cannot_listen, parse_address

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 512
"""Each costs about 50 kB."""
MAX_AGENTS = 25_000
FIRST_SECONDS = 10.0
"""Twice as long as the SDK waits for an answer."""
IDLE_SECONDS = 60.0
"""A handshake costs several times as much as a report, so a rank may keep its connection."""
GRACE_SECONDS = 1.0
"""No connection gives way sooner, so the ranks of a large job do not cut each other off."""
RECHECK_SECONDS = 0.05
"""A connection that turns out to be an agent's frees its place without ending."""
BACKLOG = 4096
ACCEPT_RETRY_SECONDS = 0.5

KEEP_FOR_POD: web.AppKey[Callable[[web.Request, str], bool]] = web.AppKey("keep_for_pod")
"""Makes the request's connection that of the pod with this UID. False if there is no room."""


@asynccontextmanager
async def serve_untrusted(
    app: web.Application, address: str, tls: ssl.SSLContext | None
) -> AsyncIterator[int]:
    """Serves an application, and yields the port it got."""
    connections = _Connections(tls)
    app.on_response_prepare.append(connections.answered)
    app.middlewares.append(connections.track)
    app[KEEP_FOR_POD] = connections.keep_for_pod
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    with _listen(address) as listener:
        await runner.setup()
        assert runner.server
        accepting = asyncio.create_task(connections.accept(listener, runner.server))
        try:
            yield listener.getsockname()[1]
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
            await connections.drop_requests()
            await runner.cleanup()


def _listen(address: str) -> socket.socket:
    host, port = parse_address(address)
    both = host is None and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in (host or "") else socket.AF_INET
    try:
        listener = socket.create_server(
            (host or "", port), family=family, backlog=BACKLOG, dualstack_ipv6=both
        )
    except OSError as error:
        raise cannot_listen(address, error) from None
    listener.setblocking(False)
    return listener


@dataclass
class _Connection:
    task: asyncio.Task[None]
    idle_since: float
    deadline: asyncio.Timeout
    pod: str = ""


class _Connections:
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._open: dict[web.RequestHandler, _Connection] = {}
        """The one that has been idle longest comes first."""
        self._of_agents: dict[web.RequestHandler, _Connection] = {}
        self._by_pod: dict[str, _Connection] = {}
        self._requests: set[asyncio.Task[object]] = set()

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._requests.add(task)
        try:
            return await handler(request)
        finally:
            self._requests.discard(task)

    async def drop_requests(self) -> None:
        """Ends the requests that are held back. Their connections are closed by now."""
        for task in self._requests:
            task.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    async def accept(self, listener: socket.socket, server: web.Server) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:  # Such as too many open files.
                    log.warning("cannot accept a connection: %s", error)
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                    continue
                try:
                    await self._make_room()
                except asyncio.CancelledError:
                    accepted.close()
                    raise
                tasks.create_task(self._serve(accepted, server()))
                # The task takes its place meanwhile, and a full backlog does not hog the loop.
                await asyncio.sleep(0)

    def keep_for_pod(self, request: web.Request, pod: str) -> bool:
        http = request.protocol
        if http in self._open and len(self._of_agents) < MAX_AGENTS:
            if earlier := self._by_pod.get(pod):
                earlier.task.cancel()
            self._by_pod[pod] = self._of_agents[http] = self._open.pop(http)
            self._by_pod[pod].pod = pod
        connection = self._of_agents.get(http)
        if connection is None or connection.pod != pod or connection.deadline.expired():
            return False
        connection.deadline.reschedule(now() + IDLE_SECONDS)
        return True

    async def answered(self, request: web.Request, response: web.StreamResponse) -> None:
        if request.protocol in self._of_agents and response.status == HTTPStatus.OK:
            return
        connection = self._open.get(request.protocol)
        if connection and response.status == HTTPStatus.OK and not connection.deadline.expired():
            connection.idle_since = now()
            connection.deadline.reschedule(now() + IDLE_SECONDS)
            self._open[request.protocol] = self._open.pop(request.protocol)
        else:
            response.force_close()
            response.headers[hdrs.CONNECTION] = "close"

    async def _make_room(self) -> None:
        while len(self._open) >= MAX_CONNECTIONS:
            idlest = next(iter(self._open.values()))
            grace = idlest.idle_since + GRACE_SECONDS - now()
            if grace > 0:
                tasks = [each.task for each in self._open.values()]
                await asyncio.wait(
                    tasks, timeout=min(grace, RECHECK_SECONDS), return_when=asyncio.FIRST_COMPLETED
                )
            else:
                idlest.task.cancel()
                await asyncio.wait([idlest.task])

    async def _serve(self, accepted: socket.socket, http: web.RequestHandler) -> None:
        protocol, task, transport = _UntilClosed(http), asyncio.current_task(), None
        assert task
        try:
            with suppress(OSError):  # A failed handshake or the time-out: the caller's doing.
                async with asyncio.timeout(FIRST_SECONDS) as deadline:
                    self._open[http] = _Connection(task, now(), deadline)
                    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                        lambda: protocol, accepted, ssl=self._tls
                    )
                    await protocol.closed.wait()
        finally:
            connection = self._open.pop(http, None) or self._of_agents.pop(http)
            if self._by_pod.get(connection.pod) is connection:
                del self._by_pod[connection.pod]
            if transport and not protocol.closed.is_set():
                transport.abort()


class _UntilClosed(asyncio.Protocol):
    """Passes everything on to aiohttp's protocol, and tells when the connection has ended."""

    def __init__(self, http: asyncio.Protocol) -> None:
        self._http = http
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        self._http.connection_lost(exc)

"""A proxy in front of the real API server that records requests and injects faults.

    async with FaultProxy(control_plane) as proxy:
        proxy.inject(LoseResponse(), verb="create", resource="pods")
        proxy.rules.append(lambda request: Status(500) if rng.random() < 0.1 else None)
        ...  # give proxy.kubeconfig to the code under test
        assert len(proxy.log(verb="create", resource="pods")) == 3

Credentials pass through, so RBAC applies. While the API server is down, connections are reset.
"""

import asyncio
import contextlib
import http
import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field

import aiohttp
import yarl
from aiohttp import web

from training_operator.sandbox.credentials import write_kubeconfig
from training_operator.sandbox.ports import LOOPBACK

REASONS = {410: "Expired", 422: "Invalid", 500: "InternalError", 504: "Timeout"}
FORWARDED = ("Authorization", "Accept", "Content-Type", "User-Agent", "Retry-After", "Warning")


@dataclass
class Status:
    """Answers with this error. With `applied`, the server has carried the request out anyway."""

    code: int
    reason: str = ""
    retry_after: int | None = None
    applied: bool = False
    message: str = "injected fault"

    def document(self):
        reason = self.reason or REASONS.get(self.code) or http.HTTPStatus(self.code).phrase
        return {
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": self.code,
            "reason": reason.replace(" ", ""),
            "message": self.message,
        }


@dataclass
class LoseRequest:
    """Resets the connection. The server never sees the request."""


@dataclass
class LoseResponse:
    """Resets the connection after the server has carried the request out."""


@dataclass
class LateRequest:
    """Holds the request for some seconds or until an event, even if the client gives up."""

    until: float | asyncio.Event


@dataclass
class LateResponse:
    """Holds the response for some seconds or until an event."""

    until: float | asyncio.Event


@dataclass
class Duplicate:
    """Sends the request twice and answers with the second response, as a retrying proxy would."""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    verb: str = ""
    """As in RBAC: get, list, watch, create, update, patch or delete."""
    namespace: str = ""
    resource: str = ""
    """The plural, such as `pods`. Empty for discovery."""
    name: str = ""
    subresource: str = ""
    fault: object = None
    status: int | None = None
    """What the real server answered, once it has."""

    def __post_init__(self):
        parts = self.path.strip("/").split("/")
        parts = parts[{"api": 2, "apis": 3}.get(parts[0], len(parts)) :]
        if len(parts) > 2 and parts[0] == "namespaces":
            self.namespace, parts = parts[1], parts[2:]
        self.resource, self.name, self.subresource = [*parts, "", "", ""][:3]
        if self.method != "GET":
            self.verb = {"POST": "create", "PUT": "update"}.get(self.method, self.method.lower())
        elif self.query.get("watch") in ("1", "true", "True"):
            self.verb = "watch"
        else:
            self.verb = "list" if self.resource and not self.name else "get"

    def json(self):
        return json.loads(self.body)

    @property
    def asks_for_the_version(self):
        """Such a list reads the metadata of one object, and comes before each real list."""
        return self.query.get("limit") == "1" and "MetadataList" in self.headers.get("Accept", "")

    def matches(self, **fields):
        if fields.get("verb") == "list" and self.asks_for_the_version:
            return False
        return all(getattr(self, name) == value for name, value in fields.items())


@dataclass(eq=False)
class Watch:
    """An open watch. The proxy reads its lines into `queue`, and so can hold them back."""

    request: Request
    queue: asyncio.Queue = field(default_factory=asyncio.Queue)
    ending: asyncio.Future = field(default_factory=asyncio.Future)
    silent: bool = False

    def end(self, how):
        if not self.ending.done():
            self.ending.set_result(how)


class FaultProxy:
    """`**match` selects requests by the fields of `Request`, as in `resource="pods"`."""

    def __init__(self, control_plane, kubeconfig=None, *, tls=True):
        """Clients get the identity in `kubeconfig`: by default, the administrator's."""
        self._tls = tls
        self.rules: list[Callable[[Request], object]] = []
        """Asked in order about each request. The first fault returned is injected."""
        self.requests: list[Request] = []
        self.watches: set[Watch] = set()
        self._plane = control_plane
        self._identity = json.loads((kubeconfig or control_plane.kubeconfig).read_text())
        self._holds = []
        self._handlers = {}
        self._errors = []

    async def __aenter__(self):
        plane = self._plane
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=ssl.create_default_context(cafile=plane.certificate)
            ),
            timeout=aiohttp.ClientTimeout(total=None),
            skip_auto_headers=["Accept-Encoding", "Content-Type"],
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.certificate, plane.key)
        self._runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, handler_cancellation=True),
            shutdown_timeout=0.1,
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0, ssl_context=tls if self._tls else None).start()
        port = self._runner.addresses[0][1]
        self.server = f"{'https' if self._tls else 'http'}://{LOOPBACK}:{port}"
        self.kubeconfig = write_kubeconfig(
            plane.directory / f"kubeconfig-proxy-{port}",
            self.server,
            plane.certificate,
            self._identity["users"][0]["user"]["token"],
            self._identity["contexts"][0]["context"]["namespace"],
        )
        return self

    async def __aexit__(self, *exception):
        await self._runner.cleanup()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)
        await self._session.close()
        if self._errors:
            raise self._errors[0]

    def log(self, **match):
        return [request for request in self.requests if request.matches(**match)]

    def inject(self, fault, *, times=1, **match):
        """Adds a rule for the next `times` matching requests (None: all), and returns it."""

        def rule(request):
            nonlocal times
            if times == 0 or not request.matches(**match):
                return None
            times = times and times - 1
            return fault

        self.rules.append(rule)
        return rule

    async def writes_landed(self):
        """Waits until no write is on its way to the server."""
        while writes := [task for task, each in self._handlers.items() if each.method != "GET"]:
            await asyncio.wait(writes)

    def open_watches(self, **match):
        return [watch for watch in self.watches if watch.request.matches(**match)]

    def cut_watches(self, **match):
        """Resets the connections of the open watches. Events held back are lost."""
        for watch in self.open_watches(**match):
            watch.end("cut")

    def expire_watches(self, **match):
        """Ends the open watches with 410 Gone. Events held back are lost."""
        for watch in self.open_watches(**match):
            watch.end("expired")

    def silence_watches(self, **match):
        """The open watches never deliver again and never end, like a dead connection."""
        for watch in self.open_watches(**match):
            watch.silent = True

    @contextlib.contextmanager
    def hold_watches(self, **match):
        """Inside the block, open and new watches deliver nothing. Afterwards they catch up."""
        hold = (match, asyncio.Event())
        self._holds.append(hold)
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold[1].set()

    async def _handle(self, incoming):
        body = await incoming.content.read()
        request = Request(
            incoming.method, incoming.path, dict(incoming.query), _headers(incoming), body
        )
        self.requests.append(request)
        handler = asyncio.create_task(self._answer(incoming, request))
        self._handlers[handler] = request
        handler.add_done_callback(self._handlers.pop)
        # A write that is under way lands even when its sender has gone.
        return await (handler if request.method == "GET" else asyncio.shield(handler))

    async def _answer(self, incoming, request):
        try:
            request.fault = next(filter(None, (rule(request) for rule in self.rules)), None)
            return await self._forward(incoming, request, request.fault)
        except (aiohttp.ClientError, OSError):
            return _reset(incoming)
        except Exception as error:  # A broken rule must fail the test, not pass for a fault.
            self._errors.append(error)
            return _reset(incoming)

    async def _forward(self, incoming, request, fault):
        url = yarl.URL(self._plane.server + incoming.raw_path, encoded=True)

        def send():
            return self._session.request(
                request.method, url, headers=request.headers, data=request.body or None
            )

        match fault:
            case Status(applied=False):
                return _error(fault)
            case LoseRequest():
                return _reset(incoming)
            case LateRequest(until):
                await _wait(until)
            case Duplicate() if request.verb != "watch":
                async with send() as first:
                    await first.read()
        async with send() as upstream:
            request.status = upstream.status
            match fault:
                case Status():
                    return _error(fault)
                case LoseResponse():
                    return _reset(incoming)
                case LateResponse(until):
                    await _wait(until)
            headers = _headers(upstream)
            if upstream.status != 200 or (request.verb != "watch" and request.subresource != "log"):
                return web.Response(
                    status=upstream.status, headers=headers, body=await upstream.read()
                )
            return await self._stream(
                incoming, request, upstream, web.StreamResponse(headers=headers)
            )

    async def _stream(self, incoming, request, upstream, response):
        watch = Watch(request)

        async def read():
            partial = b""
            try:
                async for chunk in upstream.content.iter_any():
                    if upstream.content_type == "application/json":
                        lines, newline, partial = (partial + chunk).rpartition(b"\n")
                        chunk = lines + newline
                    watch.queue.put_nowait(chunk)
                watch.queue.put_nowait("closed")
            except (aiohttp.ClientError, OSError):
                watch.queue.put_nowait("cut")

        async def write():
            while True:
                item = await watch.queue.get()
                while held := [done for match, done in self._holds if request.matches(**match)]:
                    await held[0].wait()
                if watch.silent or watch.ending.done():
                    continue
                if isinstance(item, str):
                    watch.end(item)
                else:
                    with contextlib.suppress(OSError):
                        await response.write(item)

        self.watches.add(watch)
        tasks = []
        try:
            await response.prepare(incoming)
            tasks = [asyncio.create_task(read()), asyncio.create_task(write())]
            ending = await watch.ending
        finally:
            self.watches.discard(watch)
            for task in tasks:
                task.cancel()
        if ending == "cut":
            _reset(incoming)
        elif ending == "expired":
            event = {"type": "ERROR", "object": Status(410).document()}
            await response.write(json.dumps(event).encode() + b"\n")
        return response


def _headers(message):
    return {name: message.headers[name] for name in FORWARDED if name in message.headers}


def _error(fault):
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    return web.json_response(fault.document(), status=fault.code, headers=headers)


def _reset(incoming):
    if incoming.transport:
        incoming.transport.abort()
    return web.Response()


async def _wait(until):
    await (until.wait() if isinstance(until, asyncio.Event) else asyncio.sleep(until))

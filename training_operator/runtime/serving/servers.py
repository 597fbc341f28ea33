"""The manager's HTTP endpoints: probes for the kubelet and metrics for Prometheus.

Guarantees: a failing probe names what is wrong, and a bad or busy address gives one plain error.
Not guaranteed: authentication or TLS, which the caller may add.
"""

import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Middleware
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from training_operator.kube.errors import ConfigError

METRICS_PATH = "/metrics"
DISABLED = (None, "", "0")
SHUTDOWN_SECONDS = 1.0  # For requests in progress, all of which are answered from memory.


def parse_address(address: str) -> tuple[str | None, int]:
    """Split `host:port`. No host means every interface, and port 0 any free port."""
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) <= 65535):
        raise ConfigError(
            f"{address!r} is no address to listen on: use ':8080', '127.0.0.1:8080' or '0' for none"
        )
    return host.strip("[]") or None, int(port)


def cannot_listen(address: str, error: OSError) -> ConfigError:
    return ConfigError(f"cannot listen on {address}: {error.strerror}; choose another address")


@asynccontextmanager
async def serve(
    app: web.Application, address: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve an application, and yield the port it got."""
    host, port = parse_address(address)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise cannot_listen(address, error) from None
        # With port 0 each address family gets its own port. IPv4's address is the shorter tuple.
        yield min(runner.addresses, key=len)[1]
    finally:
        await runner.cleanup()


def probe_app(dead: Callable[[], list[str]], unready: Callable[[], list[str]]) -> web.Application:
    """Each argument lists the present problems of its probe."""

    async def probe(request: web.Request) -> web.Response:
        problems = dead() if request.path == "/healthz" else unready()
        return web.Response(status=500 if problems else 200, text="\n".join(problems) or "ok")

    app = web.Application()
    app.add_routes([web.get("/healthz", probe), web.get("/readyz", probe)])
    return app


class _WithoutCreated(Collector):
    """Hides prometheus-client's `_created` series. Its own switch for that is process-wide."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = [s for s in family.samples if s.name != f"{family.name}_created"]
            yield family


def metrics_app(registry: CollectorRegistry, *guards: Middleware) -> web.Application:
    async def metrics(request: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(_WithoutCreated(registry)),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    app = web.Application(middlewares=guards)
    app.add_routes([web.get(METRICS_PATH, metrics)])
    return app

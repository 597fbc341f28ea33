"""The manager's HTTPS servers: the webhooks, and whatever else shares their certificate."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from ssl import SSLContext

from aiohttp import web

from training_operator.runtime.manager import Manager
from training_operator.runtime.serving.certificate import ServingCertificate
from training_operator.runtime.serving.servers import parse_address, serve
from training_operator.runtime.serving.settings import ServingSettings

log = logging.getLogger(__name__)

Listen = Callable[[web.Application, str, SSLContext], AbstractAsyncContextManager[int]]


class HttpsServers:
    """The servers run on every replica, and the manager is not ready until they listen."""

    def __init__(self, manager: Manager, settings: ServingSettings) -> None:
        self.certificate = ServingCertificate(manager, settings)
        self.ports: dict[str, int] = {}
        """The port of each server that is listening, by the server's name."""
        self._manager = manager
        self._settings = settings

    def serve(self, name: str, app: web.Application, address: str, listen: Listen = serve) -> None:
        parse_address(address)  # A mistake is reported before anything has started.

        async def run() -> None:
            # Wait for the caches, or a write could be refused for an object that is not cached yet.
            await self._manager.ready.wait()
            async with listen(app, address, self.certificate.tls) as port:
                self.ports[name] = port
                log.info("serving %s over TLS on port %d", name, port)
                await asyncio.Event().wait()

        self._manager.add(run, leader_only=False)
        self._manager.add_ready_check(name, lambda: name in self.ports)

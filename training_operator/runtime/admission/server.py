"""Serves webhooks from a manager, behind a Service or from a developer's machine."""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from ssl import SSLContext
from typing import Any

from aiohttp import web
from yarl import URL

from training_operator.kube.errors import ConfigError, KubeError, NotFound
from training_operator.kube.resources import Resource
from training_operator.runtime.admission.endpoint import admission_app
from training_operator.runtime.admission.manifests import at_url, by_configuration
from training_operator.runtime.admission.webhook import Webhook
from training_operator.runtime.manager import Manager
from training_operator.runtime.serving.https import HttpsServers
from training_operator.runtime.serving.servers import parse_address, serve
from training_operator.runtime.serving.settings import ServingSettings

log = logging.getLogger(__name__)

_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class WebhookServer(HttpsServers):
    """Serves webhooks on every replica, with a certificate that the replicas share and rotate.

    Make it before `manager.run`. It listens once the caches are synced, and the manager is not
    ready until then. The API server calls it once `webhook_manifests` are applied. Its metrics are
    controller-runtime's `controller_runtime_webhook_*`.

    `local_address` is the `host:port` at which the API server reaches a manager outside the
    cluster. With it, no manifests are needed: the server creates configurations for the manager's
    namespaces, named `local.<service>.<namespace>`, and deletes them as it stops. A process that
    is killed leaves them behind, and they refuse writes until it runs again or you delete them.
    Its certificate stays in the Secret `<secret>-local`.
    """

    def __init__(
        self,
        manager: Manager,
        settings: ServingSettings,
        webhooks: Iterable[Webhook[Any]],
        *,
        local_address: str = "",
    ) -> None:
        webhooks = list(webhooks)
        self._configurations = by_configuration(webhooks, settings)
        if local_address:
            # Their names differ from those of a deployed copy, which is left alone.
            settings = _local_settings(settings, local_address)
            self._configurations = {
                (resource, f"local.{name}"): each
                for (resource, name), each in self._configurations.items()
            }
        super().__init__(manager, settings)
        self.certificate.publish_to(self._configurations)
        app = admission_app(webhooks, manager)
        self.serve("webhooks", app, settings.address, self._registered if local_address else serve)

    @asynccontextmanager
    async def _registered(
        self, app: web.Application, address: str, tls: SSLContext
    ) -> AsyncIterator[int]:
        await self.certificate.loaded.wait()
        async with serve(app, address, tls) as port, AsyncExitStack() as stack:
            url = str(URL.build(scheme="https", host=self._settings.hosts[0], port=port))
            authority, namespaces = self.certificate.authority, self._manager.namespaces
            bodies = at_url(self._configurations, url, authority, namespaces)
            for (resource, name), body in zip(self._configurations, bodies, strict=True):
                await self._unregister(resource, name)  # A run that was killed leaves it behind.
                stack.push_async_callback(self._unregister, resource, name)
                await self._manager.client.create(resource, body)
                log.info("%s %s leads to %s until this process stops", resource.kind, name, url)
            yield port

    async def _unregister(self, resource: Resource, name: str) -> None:
        try:
            with suppress(NotFound):
                await self._manager.client.delete(resource, "", name)
        except KubeError as error:
            log.warning("cannot delete %s %s: %s", resource.kind, name, error)


def _local_settings(settings: ServingSettings, address: str) -> ServingSettings:
    host, port = parse_address(address)
    if not host:
        raise ConfigError(
            f"{address!r} does not say how the API server reaches this machine: "
            "write 127.0.0.1:9443 if it runs here, or else this machine's name or address"
        )
    interface = host if host in _LOOPBACK_HOSTS else settings.address.rpartition(":")[0]
    return replace(
        settings,
        secret=f"{settings.secret}-local",
        address=f"{interface}:{port}",
        hosts=[host],
        manage_certificate=True,
    )

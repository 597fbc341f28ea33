"""The certificate that the manager serves: kept in a Secret, and trusted through caBundles.

Guarantees:
- Every replica serves what the Secret holds, and reloads it without closing its port.
- Every replica also repairs and rotates, so none depends on a leader. Writes name the version they
  were based on, so one of two racers wins and the other adopts the result.
- A webhook that points at another Service is never touched, whatever its configuration is called.
- While nothing changes, there are no requests but the watches.
"""

import asyncio
import logging
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from prometheus_client import Gauge
from yarl import URL

from training_operator.kube.errors import AlreadyExists, Conflict, KubeError, NotFound
from training_operator.kube.http.tls import load_key_pair
from training_operator.kube.objects import Json, Object
from training_operator.kube.resources import SECRETS, Resource
from training_operator.runtime.informer import Informer, Informers, Source
from training_operator.runtime.informer.reflector import is_permanent
from training_operator.runtime.manager import Manager, Runnable
from training_operator.runtime.serving.rotation import BUNDLE, CERTIFICATE, KEY, rotate
from training_operator.runtime.serving.settings import ServingSettings

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
LONGEST_WAIT_SECONDS = 3600.0
"""Check at least this often: timers stop while a machine sleeps, but certificates still expire."""

Configuration = tuple[Resource, str]
"""The resource and the name of a ValidatingWebhookConfiguration or a mutating one."""


class ServingCertificate:
    def __init__(self, manager: Manager, settings: ServingSettings) -> None:
        self.authority = ""
        """The bundle that clients must trust, as PEM. Empty until there is one."""
        self.loaded = asyncio.Event()
        """Set once there is a certificate to serve."""
        self.on_new_authority: list[Runnable] = []
        """Each is awaited after `authority` has changed."""
        self.tls = self._new_context()
        """For servers. Each handshake gets the newest certificate."""
        self.tls.minimum_version = settings.min_tls
        self.tls.sni_callback = self._use_newest
        self._client, self._settings = manager.client, settings
        self._newest: ssl.SSLContext | None = None
        self._pair = (b"", b"")
        self._expiry = datetime.fromtimestamp(0, UTC)
        self._published = False
        self._changed = asyncio.Event()
        # The manager's own informers may not cover this namespace.
        self._informers = Informers(manager.client, [settings.namespace])
        self._watch(SECRETS, settings.secret)
        self._configurations: dict[Configuration, Informer[Object]] = {}
        manager.metric(
            Gauge,
            "training_operator_certificate_expiry_timestamp_seconds",
            "When the certificate that is served expires.",
        ).set_function(lambda: self._expiry.timestamp())
        manager.add_ready_check("certificate", self._is_usable)
        manager.add(self._run, leader_only=False)

    def publish_to(self, configurations: Iterable[Configuration]) -> None:
        """Keeps the caBundles of these configurations current, whenever they exist."""
        if self._settings.manage_certificate:
            for each in configurations:
                self._configurations[each] = self._watch(*each)

    def _watch(self, resource: Resource, name: str) -> Informer[Object]:
        source = Source(
            resource,
            Object,
            field_selector=f"metadata.name={name}",
            metadata_only=True,
            # Without cluster-wide rights we have no webhooks, but other servers need a certificate.
            optional=not resource.namespaced,
        )
        informer = self._informers.get(source)
        informer.subscribe(lambda change: self._changed.set())
        return informer

    def _is_usable(self) -> bool:
        return self._published and _now() < self._expiry

    async def _run(self) -> None:
        try:
            await self._informers.sync()
            while True:
                self._changed.clear()
                seconds = await self._try_sync()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(seconds, LONGEST_WAIT_SECONDS)):
                        await self._changed.wait()
        finally:
            await self._informers.stop()

    async def _try_sync(self) -> float:
        try:
            return await self._sync()
        except (Conflict, AlreadyExists):
            pass  # Another replica was quicker, and its write wakes us.
        except KubeError as error:
            if is_permanent(error) and not self._newest:
                raise
            log.warning("cannot keep the webhook certificate up to date: %s", error)
        return RETRY_SECONDS

    async def _sync(self) -> float:
        """Returns the seconds until the next step is due."""
        # Read both from the server, the Secret last, so that we never publish an outdated bundle.
        configurations = await self._read_configurations()
        secret = await self._read_secret()
        data = {name: b64decode(value) for name, value in secret.get("data", {}).items()}
        seconds = LONGEST_WAIT_SECONDS
        if self._settings.manage_certificate:
            bundle = data.get(BUNDLE, b"")
            rotation = rotate(
                data,
                self._settings.all_hosts,
                timedelta(seconds=self._settings.lifetime),
                _now(),
                published=not any(self._stale(body, bundle) for body in configurations.values()),
            )
            if rotation.data != data:
                await self._write_secret(secret, rotation.data)
            data, seconds = rotation.data, (rotation.due - _now()).total_seconds()
        self._load(data.get(CERTIFICATE, b""), data.get(KEY, b""))
        await self._publish(configurations, data.get(BUNDLE, b""))
        return seconds

    async def _read_configurations(self) -> dict[Configuration, Json]:
        found = {}
        for (resource, name), informer in self._configurations.items():
            if informer.count():
                with suppress(NotFound):
                    found[resource, name] = await self._client.get(resource, "", name, urgent=True)
        return found

    async def _read_secret(self) -> Json:
        namespace, name = self._settings.namespace, self._settings.secret
        try:
            return await self._client.get(SECRETS, namespace, name, urgent=True)
        except NotFound:
            return {"metadata": {"namespace": namespace, "name": name}}

    async def _write_secret(self, secret: Json, data: dict[str, bytes]) -> None:
        write = self._client.replace if "uid" in secret["metadata"] else self._client.create
        await write(SECRETS, secret | {"data": data}, urgent=True)
        log.info("updated the keys in Secret %s", self._settings.secret)

    async def _publish(self, configurations: dict[Configuration, Json], bundle: bytes) -> None:
        if (authority := bundle.decode("ascii", "ignore")) != self.authority:
            self.authority = authority
            for callback in self.on_new_authority:
                await callback()
        if self._newest:
            self.loaded.set()
        for (resource, name), body in configurations.items():
            if stale := self._stale(body, bundle):
                for target in stale:
                    target["caBundle"] = bundle
                try:
                    await self._client.replace(resource, body, urgent=True)
                except KubeError as error:
                    if is_permanent(error):
                        self._published = False
                    raise
                log.info("wrote the caBundle of %s %s", resource.kind, name)
        self._published = True

    def _stale(self, configuration: Json, bundle: bytes) -> list[Json]:
        """The clientConfigs that point at this manager and do not hold the bundle."""
        wanted = b64encode(bundle).decode()
        targets = [webhook["clientConfig"] for webhook in configuration.get("webhooks") or ()]
        return [t for t in targets if self._points_at_us(t) and t.get("caBundle") != wanted]

    def _points_at_us(self, target: Json) -> bool:
        service = target.get("service")
        host = (
            f"{service['name']}.{service['namespace']}.svc" if service else URL(target["url"]).host
        )
        return host in self._settings.all_hosts

    def _load(self, certificate: bytes, key: bytes) -> None:
        if (certificate, key) == self._pair and self._newest:
            return
        context = self._new_context()
        try:
            expiry = x509.load_pem_x509_certificate(certificate).not_valid_after_utc
            load_key_pair(context, certificate, key)
        except (ValueError, ssl.SSLError):
            log.warning(
                "waiting for a matching %s and %s in Secret %s/%s",
                *(CERTIFICATE, KEY, self._settings.namespace, self._settings.secret),
            )
            return
        self._newest, self._pair, self._expiry = context, (certificate, key), expiry
        log.info("serving a certificate that expires at %s", expiry.isoformat())

    def _use_newest(self, connection: ssl.SSLObject, name: str | None, context: object) -> None:
        # Loading into one context would keep an old RSA key beside a new elliptic one.
        if self._newest:
            connection.context = self._newest

    @staticmethod
    def _new_context() -> ssl.SSLContext:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def _now() -> datetime:
    return datetime.now(UTC)

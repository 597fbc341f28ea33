"""Keeps the client's credentials fresh.

They are renewed in the background before they expire, so no request waits for a plugin while the
old ones still work. At most one renewal runs at a time.
"""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote

from yarl import URL

from training_operator.kube.config.credentials import Credentials, obtain_credentials
from training_operator.kube.config.kubeconfig import User
from training_operator.kube.config.loading import Config
from training_operator.kube.config.oidc import OidcTokens
from training_operator.kube.config.proxies import is_loopback
from training_operator.kube.errors import ConfigError
from training_operator.kube.http.tls import client_context, load_key_pair

log = logging.getLogger(__name__)

RENEW_AHEAD_SECONDS = 60.0
"""Covers a slow plugin and some clock skew."""
MIN_RENEW_SECONDS = 2.0
"""Keeps a plugin that fails, or returns expired credentials, from running for every request."""


@dataclass(frozen=True, eq=False)
class Identity:
    """What each request carries. A new TLS context makes aiohttp open new connections."""

    credentials: Credentials
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    tls: ssl.SSLContext


class Identities:
    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._config = config
        self._oidc = OidcTokens(config)
        self._clock = clock
        self._current: Identity | None = None
        self._renew_at = self._expires_at = float("-inf")
        self._renewal: asyncio.Task[None] | None = None
        self._failure = ""

    async def current(self) -> Identity:
        now = self._clock()
        if now >= self._renew_at:
            renewal = self._renew()
            if now >= self._expires_at:
                await asyncio.shield(renewal)
        if self._current is None or (self._failure and now >= self._expires_at):
            raise ConfigError(self._failure)
        return self._current

    async def replace(self, rejected: Identity) -> bool:
        """Renews after a 401. Returns True if the credentials changed, so that a retry may work."""
        if self._current is rejected:
            await asyncio.shield(self._renew())
            if self._failure:
                raise ConfigError(self._failure)
        return self._current is not rejected

    async def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    def _renew(self) -> asyncio.Task[None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._obtain())
        return self._renewal

    async def _obtain(self) -> None:
        try:
            credentials = await obtain_credentials(self._config, self._oidc)
            if self._current is None or self._current.credentials != credentials:
                self._current = Identity(
                    credentials, self._headers(credentials), self._tls(credentials)
                )
        except ConfigError as error:
            if self._current and self._failure != str(error):
                log.warning("Could not renew the credentials: %s", error)
            self._failure = str(error)
            self._renew_at = self._clock() + MIN_RENEW_SECONDS
            return
        self._failure = ""
        now, lifetime = self._clock(), credentials.lifetime
        if credentials.expire:
            self._expires_at = now + lifetime
            lifetime -= min(RENEW_AHEAD_SECONDS, lifetime / 2)
        else:
            self._expires_at = float("inf")
        self._renew_at = now + max(lifetime, MIN_RENEW_SECONDS)

    def _headers(self, credentials: Credentials) -> tuple[tuple[str, str], ...]:
        headers = _impersonation(self._config.user)
        server = URL(self._config.server)
        # A secret never crosses a network in the clear.
        if credentials.authorization and (server.scheme == "https" or is_loopback(server)):
            headers.append(("Authorization", credentials.authorization))
        return tuple(headers)

    def _tls(self, credentials: Credentials) -> ssl.SSLContext:
        if self._current and self._current.credentials.tls == credentials.tls:
            return self._current.tls
        verify = not self._config.cluster.insecure_skip_tls_verify
        try:
            context = client_context(credentials.authority, verify=verify)
        except ssl.SSLError:
            raise ConfigError(
                "the cluster's certificate-authority is not a PEM certificate"
            ) from None
        try:
            if credentials.certificate or credentials.key:
                load_key_pair(context, credentials.certificate, credentials.key)
        except ssl.SSLError:
            raise ConfigError(
                "the client certificate and key are not a matching pair in unencrypted PEM"
            ) from None
        return context


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]

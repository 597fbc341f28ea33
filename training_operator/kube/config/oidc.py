"""The tokens of a kubeconfig's `oidc` auth-provider, refreshed through kubernetes-asyncio.

An issuer may accept each refresh token only once. So, as kubectl does, we read the kubeconfig
before each use and write new tokens back to it.
"""

import asyncio
import logging
import math
import ssl
import time
from importlib import import_module

from yarl import URL

from training_operator.kube.config.kubeconfig import (
    User,
    read_kubeconfig,
    read_pem,
    update_auth_provider,
)
from training_operator.kube.config.loading import Config
from training_operator.kube.config.proxies import is_loopback
from training_operator.kube.errors import ConfigError
from training_operator.kube.http.tls import client_context

log = logging.getLogger(__name__)

REFRESH_AHEAD_SECONDS = 90.0
"""Longer than the minute between two looks at the token."""
ISSUER_SECONDS = 30.0

Settings = dict[str, str]


class OidcTokens:
    def __init__(self, config: Config) -> None:
        self._config = config
        # If the kubeconfig cannot be written: the settings that it holds, and the newer ones.
        self._unsaved: tuple[Settings, Settings] | None = None

    async def id_token(self) -> str:
        stored = self._stored()
        settings = self._unsaved[1] if self._unsaved and self._unsaved[0] == stored else stored
        token = settings.get("id-token", "")
        left = _seconds_left(token) if token else 0.0
        if left > REFRESH_AHEAD_SECONDS or (token and not settings.get("refresh-token")):
            return token
        try:
            tokens = await _refresh(settings)
        except ConfigError as error:
            if left <= 0:
                raise
            log.warning("Going on with the old id-token: %s", error)
            return token
        try:
            update_auth_provider(self._config.files, self._config.user_name, tokens)
        except (OSError, ConfigError) as error:
            log.warning("Could not save the new OIDC tokens in the kubeconfig: %s", error)
            self._unsaved = stored, settings | tokens
        return tokens["id-token"]

    def _stored(self) -> Settings:
        users = read_kubeconfig(self._config.files).users
        provider = users.get(self._config.user_name, User()).auth_provider
        if not provider or provider.name != "oidc":
            raise ConfigError(
                "oidc is the only auth-provider supported; use an exec plugin instead"
            )
        return provider.config


def _seconds_left(token: str) -> float:
    """Infinite if the token does not say. The API server verifies it, so we need not."""
    import jwt

    try:
        return float(jwt.decode(token, options={"verify_signature": False})["exp"]) - time.time()
    except (jwt.InvalidTokenError, KeyError, TypeError, ValueError):
        return math.inf


async def _refresh(settings: Settings) -> Settings:
    for name in ("refresh-token", "idp-issuer-url", "client-id"):
        if not settings.get(name):
            raise ConfigError(
                f"the oidc auth-provider has no valid id-token, and no {name} to get one with"
            )
    issuer = _issuer(settings["idp-issuer-url"])
    tls = _tls(settings)
    # The import takes a second, for which the event loop must not stop.
    await asyncio.to_thread(import_module, "kubernetes_asyncio.config.openid")
    from kubernetes_asyncio.config.openid import OpenIDRequestor

    secret = settings.get("client-secret", "")
    requestor = OpenIDRequestor(settings["client-id"], secret, issuer, tls)
    try:
        async with asyncio.timeout(ISSUER_SECONDS):
            answer = await requestor.refresh_token(settings["refresh-token"])
    except Exception as error:  # It lets through whatever a request or a strange answer raises.
        raise ConfigError(f"cannot refresh the id-token at {issuer}: {_cause(error)}") from None
    issued = answer if isinstance(answer, dict) else {}
    tokens = {
        "id-token": issued.get("id_token"),
        "refresh-token": issued.get("refresh_token") or settings["refresh-token"],
    }
    if not all(token and isinstance(token, str) for token in tokens.values()):
        raise ConfigError(f"{issuer} returned no id-token; log in again with the scope openid")
    return {name: str(token) for name, token in tokens.items()}


def _issuer(text: str) -> str:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.user or not (url.scheme == "https" or (url.scheme == "http" and is_loopback(url))):
        raise ConfigError("idp-issuer-url is not a URL of the form https://HOST/PATH")
    return text


def _tls(settings: Settings) -> ssl.SSLContext:
    """Given no context, kubernetes-asyncio would accept any certificate."""
    name = "idp-certificate-authority"
    try:
        return client_context(read_pem(settings.get(f"{name}-data", ""), settings.get(name, "")))
    except ssl.SSLError:
        raise ConfigError(f"{name} is not a PEM certificate") from None


def _cause(error: Exception) -> str:
    """In our own words, since the error's may quote a token."""
    if status := getattr(error.__cause__, "status", None):
        return f"it answered {status}; log in again"
    if isinstance(error, ssl.CertificateError):
        return "its certificate is not trusted; check idp-certificate-authority"
    if isinstance(error, OSError):
        return "it cannot be reached"
    return "its answer is not that of an OpenID provider"

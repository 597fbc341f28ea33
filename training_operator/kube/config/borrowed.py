"""Takes the cluster and the credentials from a client of `kubernetes` or `kubernetes-asyncio`.

Neither package is imported: their `Configuration` classes have the same attributes.
"""

import asyncio
import base64
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote

from training_operator.kube.config.kubeconfig import Cluster, User
from training_operator.kube.config.loading import Config, with_server
from training_operator.kube.errors import ConfigError

_EXTRA = "impersonate-extra-"


def borrow_config(source: Any, namespace: str) -> Config:
    configuration = getattr(source, "configuration", source)
    if isinstance(configuration, type) or not hasattr(configuration, "auth_settings"):
        raise TypeError(
            "from_kubernetes takes an ApiClient or a Configuration of kubernetes or "
            f"kubernetes-asyncio, not this {type(source).__name__}"
        )
    authority = getattr(configuration, "ca_cert_data", None) or ""
    cluster = Cluster(
        certificate_authority=str(configuration.ssl_ca_cert or ""),
        certificate_authority_data=base64.b64encode(
            authority.encode() if isinstance(authority, str) else authority
        ).decode(),
        insecure_skip_tls_verify=not configuration.verify_ssl,
        tls_server_name=getattr(configuration, "tls_server_name", None) or "",
        proxy_url=configuration.proxy or "",
    )
    borrowed = partial(_credentials, source, configuration)
    config = Config("", namespace, cluster, _impersonated(_headers(source)), borrowed=borrowed)
    return with_server(config, configuration.host)


def _headers(source: Any) -> Mapping[str, str]:
    return {name.lower(): value for name, value in getattr(source, "default_headers", {}).items()}


def _impersonated(headers: Mapping[str, str]) -> User:
    """Without these headers, our requests would have more rights than the source's."""
    group = headers.get("impersonate-group")
    return User(
        as_user=headers.get("impersonate-user", ""),
        as_uid=headers.get("impersonate-uid", ""),
        as_groups=(group,) if group else (),
        as_user_extra={
            unquote(name.removeprefix(_EXTRA)): (value,)
            for name, value in headers.items()
            if name.startswith(_EXTRA)
        },
    )


async def _credentials(source: Any, configuration: Any) -> tuple[str, User]:
    # `auth_settings` calls the refresh hook. That of `kubernetes` blocks while a plugin runs.
    try:
        if inspect.iscoroutinefunction(configuration.auth_settings):
            settings = await configuration.auth_settings()
        else:
            settings = await asyncio.to_thread(configuration.auth_settings)
    except Exception as error:
        # The hook is the user's code, and its message may quote a token.
        raise ConfigError(
            f"the Configuration's refresh_api_key_hook raised {type(error).__name__}"
        ) from error
    header = settings.get("BearerToken", {}).get("value") or _headers(source).get("authorization")
    certificate = str(configuration.cert_file or "")
    # Without `key_file`, the key is in the certificate's file.
    key = str(configuration.key_file or certificate)
    return header or "", User(client_certificate=certificate, client_key=key)

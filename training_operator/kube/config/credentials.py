"""Obtains credentials: from the kubeconfig, its files, an exec plugin, OIDC or another library."""

import asyncio
import base64
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from training_operator.kube.config.kubeconfig import Exec, User, read_credentials, read_pem
from training_operator.kube.config.loading import Config
from training_operator.kube.config.oidc import OidcTokens
from training_operator.kube.errors import MAX_FOREIGN_TEXT, ConfigError, one_line
from training_operator.kube.objects import Json

REREAD_SECONDS = 60.0
"""The kubelet replaces a token file at least two minutes before its token expires."""
PLUGIN_SECONDS = 180.0
"""Long enough for a person to finish a login in a browser."""


@dataclass(frozen=True)
class Credentials:
    """The CA that a connection trusts, and the token or client certificate that it sends."""

    authorization: str = field(repr=False)
    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)
    lifetime: float = field(compare=False)
    """Seconds until they should be obtained again."""
    expire: bool = field(compare=False)
    """Whether they stop working after `lifetime`. Credentials from files stay valid."""

    @property
    def tls(self) -> tuple[bytes, bytes, bytes]:
        return self.authority, self.certificate, self.key


class _ExecStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _ExecStatus


async def obtain_credentials(config: Config, oidc: OidcTokens) -> Credentials:
    cluster, user = config.cluster, config.user
    if config.borrowed:
        header, user = await config.borrowed()
        authorization = _sendable(header)
    else:
        authorization = await _authorization(user, oidc)
    authority = read_pem(cluster.certificate_authority_data, cluster.certificate_authority)
    certificate = read_pem(user.client_certificate_data, user.client_certificate)
    key = read_pem(user.client_key_data, user.client_key)
    lifetime, expire = REREAD_SECONDS, False
    # As in kubectl, a token or certificate in the kubeconfig wins over an exec plugin.
    if user.exec and not (authorization or certificate):
        issued = await _run_plugin(user.exec, _cluster_info(config, authority))
        authorization = _bearer(issued.token)
        certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
        lifetime, expire = float("inf"), True
        if expiry := issued.expiration_timestamp:
            lifetime = expiry.timestamp() - datetime.now(UTC).timestamp()
    return Credentials(authorization, authority, certificate, key, lifetime, expire)


async def _authorization(user: User, oidc: OidcTokens) -> str:
    if user.token_file:
        token = read_credentials(user.token_file).decode(errors="replace").strip()
        if not token:
            raise ConfigError(f"the token file {user.token_file} is empty")
        return _bearer(token)
    if user.auth_provider:
        return _bearer(await oidc.id_token())
    if user.username and not user.token:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return _bearer(user.token)


def _bearer(token: str) -> str:
    token = _sendable(token)
    return token and f"Bearer {token}"


def _sendable(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ConfigError("the token has characters that cannot be sent in an HTTP header")
    return token


def _cluster_info(config: Config, authority: bytes) -> Json:
    info = {
        "server": config.server,
        "tls-server-name": config.cluster.tls_server_name,
        "insecure-skip-tls-verify": config.cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": config.cluster.proxy_url,
        "config": config.cluster.exec_config,
    }
    return {name: value for name, value in info.items() if value}


def _check_plugin(plugin: Exec) -> None:
    for name, value in (("command", plugin.command), ("apiVersion", plugin.api_version)):
        if not value:
            raise ConfigError(f"the user's exec entry in the kubeconfig needs a value for {name}")
    if not all(variable.name for variable in plugin.env):
        raise ConfigError("a variable of the user's exec entry in the kubeconfig has no name")
    if plugin.interactive_mode not in ("", "Never", "IfAvailable", "Always"):
        raise ConfigError("interactiveMode in the kubeconfig must be Never, IfAvailable or Always")


async def _relay(stream: asyncio.StreamReader | None) -> bytes:
    """Shows what a plugin says at once, since it may be a login prompt. Returns the end of it."""
    end = b""
    while stream and (chunk := await stream.read(MAX_FOREIGN_TEXT)):
        print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        end = (end + chunk)[-MAX_FOREIGN_TEXT:]
    return end


async def _run_plugin(plugin: Exec, cluster: Json) -> _ExecStatus:
    _check_plugin(plugin)
    title = f"the credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin) and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise ConfigError(f"{title} needs a terminal, and there is none")
    spec = {"interactive": interactive} | (
        {"cluster": cluster} if plugin.provide_cluster_info else {}
    )
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=environment,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=None if interactive else asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = one_line(plugin.install_hint) or "install it, or correct the kubeconfig"
        raise ConfigError(f"cannot run {title}: {error.strerror}; {hint}") from None
    try:
        async with asyncio.timeout(PLUGIN_SECONDS):
            assert process.stdout is not None
            output, stderr, _ = await asyncio.gather(
                process.stdout.read(), _relay(process.stderr), process.wait()
            )
    except TimeoutError:
        raise ConfigError(f"{title} did not finish in {PLUGIN_SECONDS:g} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        said = one_line(stderr.decode(errors="replace"))
        raise ConfigError(f"{title} exited with code {process.returncode}: {said or 'no message'}")
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{title} printed no valid ExecCredential: {error}") from None
    if answer.api_version != plugin.api_version:
        raise ConfigError(f"{title} speaks {answer.api_version}; set that apiVersion in its entry")
    if not (answer.status.token or answer.status.client_certificate_data):
        raise ConfigError(f"{title} returned neither a token nor a certificate")
    return answer.status

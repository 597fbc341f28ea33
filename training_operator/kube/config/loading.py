"""Finds the cluster to talk to, and the user to authenticate as."""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from yarl import URL

from training_operator.kube.config.kubeconfig import Cluster, User, read_kubeconfig
from training_operator.kube.config.proxies import choose_proxy
from training_operator.kube.errors import ConfigError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_T = TypeVar("_T")


@dataclass(frozen=True)
class Config:
    """One cluster and one user. The files they name are read, and reread, by the client."""

    server: str
    namespace: str = "default"
    cluster: Cluster = field(default_factory=Cluster)
    user: User = field(default_factory=User)
    proxy: URL | None = field(default=None, repr=False)
    files: tuple[Path, ...] = ()
    user_name: str = ""
    borrowed: Callable[[], Awaitable[tuple[str, User]]] | None = field(default=None, repr=False)
    """Asks another library for its present Authorization header and client certificate."""


def load_config(
    kubeconfig: str | Path | None = None,
    context: str | None = None,
    *,
    environ: Mapping[str, str] | None = None,
    service_account: Path = SERVICE_ACCOUNT,
) -> Config:
    """Takes the first of: the file given, KUBECONFIG, the pod's account, `~/.kube/config`.

    An `oidc` auth-provider's token is refreshed before it expires. As kubectl does, the client
    writes the new tokens to the kubeconfig, which loses its comments. If it cannot, it keeps them
    in memory.
    """
    # As a default value, the whole environment would be printed by help(), tokens and all.
    environ = os.environ if environ is None else environ
    if kubeconfig:
        return _from_files((Path(kubeconfig).expanduser(),), context, environ)
    if listed := environ.get("KUBECONFIG"):
        files = tuple(Path(p) for p in listed.split(os.pathsep) if p and Path(p).exists())
        if not files:
            raise ConfigError(
                f"no file in KUBECONFIG={listed} exists; correct it or pass --kubeconfig"
            )
        return _from_files(files, context, environ)
    in_pod = bool(environ.get("KUBERNETES_SERVICE_HOST"))
    if in_pod and not context and (service_account / "token").exists():
        return _in_cluster(service_account, environ)
    default = Path(environ.get("HOME") or Path("~").expanduser(), ".kube", "config")
    if default.exists():
        return _from_files((default,), context, environ)
    remedy = ", or set automountServiceAccountToken on this pod" if in_pod else ""
    raise ConfigError(
        f"no kubeconfig found at {default}; pass --kubeconfig or set KUBECONFIG{remedy}"
    )


def with_server(config: Config, server: str, environ: Mapping[str, str] | None = None) -> Config:
    """The same credentials, for another address of the cluster."""
    environ = os.environ if environ is None else environ
    url = _server_url(server)
    proxy = choose_proxy(url, config.cluster.proxy_url, environ)
    return replace(config, server=str(url).rstrip("/"), proxy=proxy)


def _in_cluster(directory: Path, environ: Mapping[str, str]) -> Config:
    host = environ["KUBERNETES_SERVICE_HOST"]
    host = f"[{host}]" if ":" in host else host
    server = _server_url(f"https://{host}:{environ.get('KUBERNETES_SERVICE_PORT') or 443}")
    namespace = directory / "namespace"
    return Config(
        server=str(server),
        namespace=namespace.read_text().strip() if namespace.exists() else "default",
        cluster=Cluster(certificate_authority=str(directory / "ca.crt")),
        user=User(token_file=str(directory / "token")),
        proxy=choose_proxy(server, "", environ),
    )


def _from_files(files: tuple[Path, ...], name: str | None, environ: Mapping[str, str]) -> Config:
    merged = read_kubeconfig(files)
    where = os.pathsep.join(map(str, files))

    def pick(kind: str, entries: dict[str, _T], wanted: str) -> _T:
        if wanted not in entries:
            known = ", ".join(sorted(entries)) or "none"
            raise ConfigError(f"the kubeconfig {where} has no {kind} {wanted!r}; it has: {known}")
        return entries[wanted]

    name = name or merged.current_context
    if not name:
        raise ConfigError(f"the kubeconfig {where} has no current-context; pass --context")
    context = pick("context", merged.contexts, name)
    cluster = pick("cluster", merged.clusters, context.cluster)
    server = _server_url(cluster.server)
    return Config(
        server=str(server).rstrip("/"),
        namespace=context.namespace or "default",
        cluster=cluster,
        user=pick("user", merged.users, context.user) if context.user else User(),
        proxy=choose_proxy(server, cluster.proxy_url, environ),
        files=files,
        user_name=context.user,
    )


def _server_url(text: str) -> URL:
    try:
        url = URL(text if "://" in text else f"https://{text}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise ConfigError("the cluster's server is not a URL of the form https://HOST:PORT")
    return url

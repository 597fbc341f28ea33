"""The kubeconfig file format, and kubectl's rules for merging several files."""

import base64
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from training_operator.kube.errors import ConfigError
from training_operator.kube.objects import without_nulls

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class _Camel(msgspec.Struct, rename="camel", frozen=True):
    def __repr__(self) -> str:
        # Tokens and keys must not reach a log or a traceback.
        return f"{type(self).__name__}(...)"


class _Kebab(_Camel, rename="kebab", frozen=True):
    pass


class Extension(_Kebab, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(_Kebab, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()

    @property
    def exec_config(self) -> Any:
        return next((e.extension for e in self.extensions if e.name == _EXEC_EXTENSION), None)


class Variable(_Camel, frozen=True):
    name: str = ""
    value: str = ""


class Exec(_Camel, frozen=True):
    """As in kubectl, it is checked only when its user is used."""

    command: str = ""
    api_version: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(_Kebab, frozen=True):
    name: str = ""
    config: dict[str, str] = {}


class User(_Kebab, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(_Kebab, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Kebab, frozen=True):
    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: Context = Context()


class _File(_Kebab, frozen=True):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


@dataclass
class Kubeconfig:
    """Merged files, with every path in them absolute."""

    current_context: str = ""
    clusters: dict[str, Cluster] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    contexts: dict[str, Context] = field(default_factory=dict)


def read_kubeconfig(paths: Iterable[Path]) -> Kubeconfig:
    """Merges files. The first to set the current context or define a name wins outright."""
    merged = Kubeconfig()
    for path in paths:
        file, base = _read(path), path.absolute().parent
        merged.current_context = merged.current_context or file.current_context
        for entry in file.clusters:
            authority = _absolute(base, entry.cluster.certificate_authority)
            cluster = msgspec.structs.replace(entry.cluster, certificate_authority=authority)
            merged.clusters.setdefault(entry.name, cluster)
        for entry in file.users:
            merged.users.setdefault(entry.name, _with_absolute_paths(base, entry.user))
        for entry in file.contexts:
            merged.contexts.setdefault(entry.name, entry.context)
    return merged


def read_pem(data: str, path: str) -> bytes:
    if not data:
        return read_credentials(path) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise ConfigError("a certificate or key in the kubeconfig is not valid base64") from None


def read_credentials(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read the credentials in {path}: {error.strerror}") from None


def update_auth_provider(paths: Iterable[Path], user: str, values: Mapping[str, str]) -> None:
    """Changes the user's auth-provider settings in the file that defines them. Raises OSError.

    As in kubectl, comments are lost, and `FILE.lock` keeps other writers out.
    """
    import yaml

    for path in paths:
        if not any(entry.name == user for entry in _read(path).users):
            continue
        if not os.access(path, os.W_OK):  # `_replace` would succeed all the same.
            raise PermissionError(f"{path} is read-only")
        lock = path.with_name(f"{path.name}.lock")
        lock.touch(exist_ok=False)
        try:
            content = path.read_bytes()
            document = _parse(content)
            entry = next(each for each in document["users"] if each.get("name") == user)
            entry["user"]["auth-provider"]["config"].update(values)
            if content.lstrip().startswith(b"{"):
                _replace(path.resolve(), msgspec.json.format(msgspec.json.encode(document)))
            else:
                _replace(path.resolve(), yaml.safe_dump(document, sort_keys=False).encode())
        finally:
            lock.unlink()
        return


def _replace(path: Path, content: bytes) -> None:
    """In one step, so that a full disk or a crash leaves the old file whole."""
    old = path.stat()
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        new = Path(directory, path.name)
        new.write_bytes(content)
        new.chmod(old.st_mode)
        if new.stat().st_uid != old.st_uid:  # Under sudo.
            os.chown(new, old.st_uid, old.st_gid)
        new.replace(path)


def _read(path: Path) -> _File:
    try:
        # kubectl writes null for an empty field.
        return msgspec.convert(without_nulls(_parse(path.read_bytes()) or {}), _File)
    except OSError as error:
        problem = f"{error.strerror}; check the path given by --kubeconfig or KUBECONFIG"
    except (msgspec.ValidationError, ConfigError) as error:
        problem = str(error)
    except RecursionError:
        problem = "it is nested too deeply"
    raise ConfigError(f"cannot read the kubeconfig {path}: {problem}")


def _parse(content: bytes) -> Any:
    # Try JSON first, since PyYAML refuses JSON that is indented with tabs. It is imported late
    # because a manager in a pod reads no kubeconfig.
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(content)
    import yaml

    class Loader(yaml.SafeLoader):
        """Leaves an unquoted date as text, as kubectl does."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
    try:
        return yaml.load(content, Loader)
    except (yaml.YAMLError, ValueError) as error:
        # PyYAML's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"it is not valid YAML{where}") from None


def _absolute(base: Path, path: str) -> str:
    return path and str(base / path)


def _with_absolute_paths(base: Path, user: User) -> User:
    plugin = user.exec
    # A bare command is looked up in PATH instead.
    if plugin and os.sep in plugin.command:
        plugin = msgspec.structs.replace(plugin, command=_absolute(base, plugin.command))
    return msgspec.structs.replace(
        user,
        token_file=_absolute(base, user.token_file),
        client_certificate=_absolute(base, user.client_certificate),
        client_key=_absolute(base, user.client_key),
        exec=plugin,
    )

"""Finds the plugins that users bring, and reports their mistakes before anything runs."""

import hashlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from training_operator.frameworks.api.definition import (
    PluginError,
    declaration_mistake,
    is_ours,
    resource_of,
)
from training_operator.frameworks.api.framework import Framework
from training_operator.plugins.members import member_mistakes
from training_operator.schema.model import DNS_LABEL, Model
from training_operator.schema.openapi import openapi_schema
from training_operator.trainjob.policies.plugin import MLPolicy

ENTRY_POINTS = "training_operator.plugins"
BUILT_IN_KINDS = (
    *("PyTorchJob", "TFJob", "XGBoostJob", "MXJob", "PaddleJob", "JAXJob", "MPIJob"),
    *("TrainJob", "TrainingRuntime", "ClusterTrainingRuntime"),
)
_BASES = (Framework, MLPolicy)

Plugin = type[Framework[Any]] | type[MLPolicy[Any]]


def load_plugins(specs: Sequence[str] = ()) -> list[Plugin]:
    """The kinds and ML policies that installed packages register, then those that `specs` name.

    A spec is `file.py` or `module`, for every plugin defined there, with an optional `:Class`.
    Raises PluginError, which names the plugin and its mistake.
    """
    installed = sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name)
    sources = [
        (f"{entry.value} (entry point {entry.name})", entry.module, entry.attr or "")
        for entry in installed
    ]
    sources += [(spec, *_split(spec)) for spec in specs]
    origins: dict[Plugin, str] = {}
    for origin, place, name in sources:
        with _as_plugin_error(origin):
            module = _run_file(Path(place)) if _is_path(place) else _import(place)
            for plugin in [_named(module, name)] if name else _defined(module):
                origins.setdefault(plugin, origin)
    _check(origins)
    return list(origins)


def check_plugins(plugins: Iterable[Plugin]) -> None:
    """Raises PluginError if one of these has a mistake, or takes the name of another kind."""
    _check({plugin: getattr(plugin, "__module__", "") for plugin in plugins})


class _Mistake(Exception):
    """A mistake in a plugin. `_as_plugin_error` adds the plugin's name to the message."""


@contextmanager
def _as_plugin_error(origin: str) -> Iterator[None]:
    try:
        yield
    except _Mistake as mistake:
        raise PluginError(f"plugin {origin}: {mistake}") from None
    except (Exception, SystemExit) as error:  # The plugin's own code may raise anything.
        raise PluginError(f"plugin {origin}: {describe_exception(error)}") from error


def describe_exception(error: BaseException) -> str:
    """An exception from a plugin's code on one line, with the plugin's file and line."""
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    # The plugin's module is the first that is neither this package's nor Python's.
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_ours(frame.f_globals.get("__name__", ""))
    ]
    lines = [line for file, line in frames if file == frames[0][0]]
    where = f"{frames[0][0]}:{lines[-1]}: " if frames else ""
    return f"{where}{type(error).__name__}: {error}"


def _split(spec: str) -> tuple[str, str]:
    place, colon, name = spec.rpartition(":")
    return (place, name) if colon and name.isidentifier() else (spec, "")


def _is_path(place: str) -> bool:
    return place.endswith(".py") or not all(part.isidentifier() for part in place.split("."))


def _run_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise _Mistake(f"{error.strerror}; name a Python file, or module:Class") from None
    # The module is not named after its file, so that a plugin called dask.py can import dask.
    name = f"_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        # Annotations and field descriptions are looked up through `sys.modules`.
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise _Mistake(
            f"there is no module {error.name}; install it, set PYTHONPATH, or name its .py file"
        ) from None


def _is_plugin(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, _BASES) and value not in _BASES


def _named(module: ModuleType, name: str) -> Plugin:
    if not hasattr(module, name):
        present = ", ".join(key for key, value in vars(module).items() if _is_plugin(value))
        raise _Mistake(f"there is no {name} in it; its kinds are: {present or 'none'}")
    plugin: Plugin = getattr(module, name)
    if not _is_plugin(plugin):
        raise _Mistake(f"{name} is not a subclass of training_operator.Framework or MLPolicy")
    return plugin


def _defined(module: ModuleType) -> list[Plugin]:
    """The module's own kinds, without their shared bases and their variants."""
    own: list[Plugin] = [
        value
        for value in vars(module).values()
        if _is_plugin(value) and f"{value.__module__}.".startswith(f"{module.__name__}.")
    ]
    if not own:
        raise _Mistake("it defines no subclass of training_operator.Framework or MLPolicy")

    def is_base(plugin: Plugin) -> bool:
        named = hasattr(plugin, "kind" if issubclass(plugin, Framework) else "name")
        # A base that extends a built-in kind has that kind's name, and none of its own.
        named = named and getattr(plugin, "kind", "") not in BUILT_IN_KINDS
        return not named and any(plugin in other.__mro__[1:] for other in own)

    def is_variant(plugin: Plugin) -> bool:
        parents = [base for base in plugin.__mro__[1:] if base in own and hasattr(base, "kind")]
        return bool(parents) and "kind" not in vars(plugin)

    return [plugin for plugin in own if not is_base(plugin) and not is_variant(plugin)]


def _check(origins: dict[Plugin, str]) -> None:
    # `--enable-scheme`, `status` and the labels on pods all name a kind without its group.
    taken = {kind.lower(): f"the built-in {kind}" for kind in BUILT_IN_KINDS}
    for plugin, origin in origins.items():
        if not _is_plugin(plugin):
            raise PluginError(f"plugin {plugin!r}: not a subclass of training_operator.Framework")
        label = f"{plugin.__qualname__} in {origin}"
        with _as_plugin_error(label):
            base = Framework if issubclass(plugin, Framework) else MLPolicy
            if mistake := next(member_mistakes(plugin, base), None):
                raise _Mistake(mistake)
            if issubclass(plugin, Framework):
                if mistake := declaration_mistake(plugin):
                    raise _Mistake(mistake)
                resource = resource_of(plugin())
                names = [resource.kind, resource.name]
            else:
                _check_policy(plugin)
                names = [plugin.name]
            for name in names:
                if other := taken.get(name.lower()):
                    raise _Mistake(f"the name {name} is taken by {other}; {_remedy(other)}")
                taken[name.lower()] = label


def _remedy(holder: str) -> str:
    installed = "leave out --plugin to use the installed one, or uninstall that"
    return installed if "(entry point " in holder else "choose another"


def _check_policy(policy: type[MLPolicy[Any]]) -> None:
    name = getattr(policy, "name", None)
    if not (isinstance(name, str) and re.fullmatch(DNS_LABEL, name)):
        raise _Mistake(f"`name` must be a name such as 'lightgbm', not {name!r}")
    if not issubclass(policy._settings_type, Model):
        raise _Mistake(f"{policy._settings_type.__name__} must be a subclass of Model")
    openapi_schema(policy._settings_type)

"""A plugin's options are the keyword-only parameters of its `__init__`."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, get_type_hints

import msgspec

from training_operator.frameworks.api.definition import PluginError
from training_operator.frameworks.api.framework import Framework
from training_operator.plugins.loading import Plugin, describe_exception
from training_operator.trainjob.policies.plugin import MLPolicy

PluginOptions = Mapping[str, Mapping[str, Any]]
"""By kind, or by the name of an ML policy; then by parameter."""


def instantiate(
    plugins: Sequence[Plugin], options: PluginOptions
) -> list[Framework[Any] | MLPolicy[Any]]:
    """Raises PluginError for an option that no plugin has, or that its plugin refuses."""
    named = {each.kind if issubclass(each, Framework) else each.name: each for each in plugins}
    if unknown := options.keys() - named.keys():
        loaded = ", ".join(named) or "none"
        raise PluginError(f"there is no plugin {min(unknown)} to take options; loaded: {loaded}")
    made = []
    for name, plugin in named.items():
        try:
            made.append(plugin(**_arguments(plugin, options.get(name, {}))))
        except PluginError as error:
            raise PluginError(f"plugin {name}: {error}") from None
        except Exception as error:  # The plugin's own code may raise anything.
            raise PluginError(f"plugin {name}: {describe_exception(error)}") from error
    return made


def _arguments(plugin: Plugin, given: Mapping[str, Any]) -> dict[str, Any]:
    """Flags and files give text, which is converted to each parameter's type."""
    if not given:
        return {}
    parameters = inspect.signature(plugin.__init__).parameters
    defaults = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    hints, arguments = get_type_hints(plugin.__init__, include_extras=True), {}
    for name, value in given.items():
        if name not in defaults:
            known = ", ".join(defaults) or "none"
            raise PluginError(f"there is no option {name}; its options are: {known}")
        wanted = hints.get(name, Any if defaults[name] is None else type(defaults[name]))
        try:
            arguments[name] = msgspec.convert(value, wanted, strict=False)
        except msgspec.DecodeError as error:
            raise PluginError(f"option {name}: {error}") from None
    return arguments

"""Finds overrides that would never be called, or that would fail at the first job."""

import inspect
import logging
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.hooks import PREFIX

log = logging.getLogger(__name__)

# How alike two names must be for one to be taken for a misspelling: `suceeded`, but not `hosts`.
_TYPO_SIMILARITY = 0.85
# The parameters of each hook that has to be marked.
_MARKED_HOOKS = {
    "status": ("self", "job", "progress"),
    "reserves": ("self", "job", "variable"),
}


def member_mistakes(plugin: type, base: type) -> Iterator[str]:
    """`base` is Framework or MLPolicy. Their public names never grow, so nor do these refusals."""
    known = {name for name in (*vars(base), *base.__annotations__) if not name.startswith("_")}
    own = {
        name: inspect.getattr_static(plugin, name)
        for each in plugin.__mro__
        if each not in base.__mro__
        for name in vars(each)
    }
    members = {name: member for name, member in own.items() if not name.startswith("_")}
    for name, member in members.items():
        inherited = vars(base).get(name)
        if inspect.isfunction(inherited):
            yield from _method_mistakes(name, member, (*inspect.signature(inherited).parameters,))
        elif name in known and inspect.isfunction(member):
            yield f"`{name}` must be a value, as in `{name} = ...`, and not a method"
        elif name not in known and (
            close := get_close_matches(name, known - members.keys(), 1, _TYPO_SIMILARITY)
        ):
            yield f"did you mean `{close[0]}` for `{name}`? If not, call it `_{name}`"
        elif own.get(PREFIX + name) is member and member is not None:
            yield from _marked_mistakes(name, member, base)


def warn_of_unmarked_hooks(plugin: type[Framework[Any]]) -> None:
    """Only a warning, since the method may be older than the hook."""
    for name, parameters in _MARKED_HOOKS.items():
        member = getattr(plugin, name, None)
        unmarked = inspect.isfunction(member) and member is not getattr(plugin, PREFIX + name)
        if unmarked and member and (*inspect.signature(member).parameters,) == parameters:
            log.warning("%s.%s has no @hook, so the operator does not call it", plugin.kind, name)


def _marked_mistakes(name: str, member: Any, base: type) -> Iterator[str]:
    if base is Framework and name in _MARKED_HOOKS:
        yield from _method_mistakes(name, member, _MARKED_HOOKS[name])
    else:
        yield f"`{name}` is no hook; @hook is for a Framework's {' and '.join(_MARKED_HOOKS)}"


def _method_mistakes(name: str, member: Any, parameters: tuple[str, ...]) -> Iterator[str]:
    form = f"`def {name}({', '.join(parameters)})`"
    if inspect.iscoroutinefunction(member) or inspect.isasyncgenfunction(member):
        yield f"`{name}` must not be async: write {form}"
    elif inspect.isfunction(member):
        try:
            inspect.signature(member).bind(*parameters)
        except TypeError:
            yield f"`{name}` has the wrong parameters: write {form}"
    elif not callable(member) and not isinstance(member, classmethod):
        yield f"`{name}` must be a method: write {form}"

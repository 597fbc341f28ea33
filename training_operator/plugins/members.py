"""Finds overrides that would never be called, or that would fail at the first job."""

import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

# How alike two names must be for one to be taken for a misspelling: `suceeded`, but not `hosts`.
_TYPO_SIMILARITY = 0.85


def member_mistakes(plugin: type, base: type) -> Iterator[str]:
    """`base` is Framework or MLPolicy."""
    known = {name for name in (*vars(base), *base.__annotations__) if not name.startswith("_")}
    members = {
        name: inspect.getattr_static(plugin, name)
        for each in plugin.__mro__
        if each not in base.__mro__
        for name in vars(each)
        if not name.startswith("_")
    }
    for name, member in members.items():
        if name in known:
            if mistake := _misfit(name, member, base):
                yield f"{mistake}. If it is not meant as an override, call it `_{name}`"
            continue
        for close in get_close_matches(name, known - members.keys(), 1, _TYPO_SIMILARITY):
            if not _misfit(close, member, base):
                yield f"did you mean `{close}` for `{name}`? If not, call it `_{name}`"
    for name in vars(plugin()):
        if name in known and inspect.isfunction(vars(base).get(name)):
            yield f"`self.{name}` hides the method `{name}`; call it `self._{name}`"


def _misfit(name: str, member: Any, base: type) -> str | None:
    """Why `member` cannot take the place of the base's member of this name."""
    if not inspect.isfunction(inherited := vars(base).get(name)):
        if inspect.isfunction(member):
            return f"`{name}` must be a value, as in `{name} = ...`, and not a method"
        return None
    parameters = inspect.signature(inherited).parameters
    form = f"`def {name}({', '.join(parameters)})`"
    if inspect.iscoroutinefunction(member) or inspect.isasyncgenfunction(member):
        return f"`{name}` must not be async: write {form}"
    if inspect.isfunction(member):
        try:
            inspect.signature(member).bind(*parameters)
        except TypeError:
            return f"`{name}` has the wrong parameters: write {form}"
    elif not callable(member) and not isinstance(member, classmethod):
        return f"`{name}` must be a method: write {form}"
    return None

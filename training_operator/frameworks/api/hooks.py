"""Hooks that came after release 0.1.0.

A plugin may have members of any name, so a new hook cannot be recognised by its name. It counts
only if the plugin marks it, and `Framework` keeps its default under a name with PREFIX.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

PREFIX = "_hook_"

F = TypeVar("F", bound=Callable[..., Any])


class _Marked:
    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __set_name__(self, owner: type, name: str) -> None:
        setattr(owner, name, self._method)
        setattr(owner, PREFIX + name, self._method)


def hook(method: F) -> F:
    """Marks `status` or `reserves` in a `Framework` as a hook. Unmarked, neither is called.

    `status(self, job, progress)` returns a `Model` of the kind's own status fields, and names
    that model as its return type. `reserves(self, job, variable)` says whether the value from
    `env` replaces one that the user sets.
    """
    return cast(F, _Marked(method))

"""Lets the hook see calls of a function, which otherwise go on as ever."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Intercepted:
    """Like a built-in function, and unlike one written in Python, it never becomes a method."""

    def __init__(
        self,
        function: Callable[..., Any],
        before: Callable[..., object] | None,
        after: Callable[[Any], object] | None,
    ) -> None:
        self.__wrapped__, self._before, self._after = function, before, after
        self.__module__ = function.__module__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            if self._before:
                self._before(*arguments)
        except Exception:
            pass
        result = self.__wrapped__(*arguments, **keywords)
        try:
            if self._after:
                self._after(result)
        except Exception:
            pass
        return result

    # torch.compile breaks its graph at a built-in function. It must not trace this one either.
    __call__._torchdynamo_disable = True  # type: ignore[attr-defined]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> str:
        return self.__wrapped__.__name__


def intercept(
    owner: object,
    name: str,
    before: Callable[..., object] | None = None,
    after: Callable[[Any], object] | None = None,
) -> None:
    """`before` gets the positional arguments, and `after` the result. Their errors are ignored."""
    try:
        function = getattr(owner, name)
        setattr(owner, name, intercepted := Intercepted(function, before, after))
        # pickle looks for os.kill in the module posix.
        if getattr(home := sys.modules.get(function.__module__), name, None) is function:
            setattr(home, name, intercepted)
    except AttributeError:
        pass

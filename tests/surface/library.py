"""Describes what the package exports, whichever private module defines it."""

import ast
import enum
import inspect
import math
import textwrap
from importlib import import_module

MODULES = ("training_operator", "training_operator.testing")
FIXTURES = "training_operator.testing.fixtures"
PROTOCOLS = ("enter", "exit", "aenter", "aexit", "iter", "aiter", "len", "getitem", "call")
SPECIAL_METHODS = {f"__{name}__" for name in PROTOCOLS}
# Members of exported classes that only the library itself uses. No release promises them.
INTERNAL = {
    "Config": {"cluster", "user", "proxy", "files", "user_name", "borrowed"},
    "Informers": {"reflectors", "replay", "resync_for_ever", "collect"},
    "EventRecorder": {"run", "flush"},
}
STANDARD_BASES = (Exception, ValueError, TypeError, OSError, tuple, str, enum.Enum)


class _Source(str):
    """Shown in a signature without quotes."""

    __repr__ = str.__str__


def describe():
    """The facts about each name, such as `training_operator.Client.get`."""
    exported = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(import_module, MODULES)
        for name in module.__all__
    }
    found = {}
    for name, value in exported.items():
        if inspect.isclass(value):
            found[name] = _class(value, exported.values())
            found |= {f"{name}.{member}": facts for member, facts in _members(value)}
        else:
            found[name] = _function(value) if inspect.isfunction(value) else {"is": "value"}
    for name, value in vars(import_module(FIXTURES)).items():
        marker = getattr(value, "_fixture_function_marker", None)
        if marker and not name.startswith("_"):
            found[f"{FIXTURES}.{name}"] = {"is": "fixture", "scope": marker.scope}
    return found


def _ours(cls):
    return cls.__module__.startswith("training_operator")


def _class(cls, exported):
    bases = [base for base in cls.__mro__[1:-1] if base in exported or base in STANDARD_BASES]
    facts = {"is": "class", "bases": [base.__name__ for base in bases]}
    if issubclass(cls, tuple):  # One more field would break callers that unpack it.
        facts["length"] = len(cls._fields)
    if not issubclass(cls, enum.Enum) and (
        not issubclass(cls, Exception) or inspect.isfunction(cls.__init__)
    ):
        internal = INTERNAL.get(cls.__name__, ())
        parameters = inspect.signature(cls).parameters.values()
        facts["parameters"] = _parameters(p for p in parameters if p.name not in internal)
    return facts | {"abstract": sorted(getattr(cls, "__abstractmethods__", ()))}


def _members(cls):
    """A field, a property and an attribute are all read alike, so one may replace another."""
    names = set()
    for base in filter(_ours, cls.__mro__):
        names |= {*vars(base), *inspect.get_annotations(base), *_assigned_to_self(base)}
    for name in sorted(names - INTERNAL.get(cls.__name__, set())):
        if name.startswith("_") and name not in SPECIAL_METHODS:
            continue
        value = inspect.getattr_static(cls, name, ...)
        if name.startswith("test_"):  # pytest supplies the arguments.
            yield name, {"is": "test"}
        elif isinstance(value, classmethod | staticmethod):
            yield name, _function(getattr(cls, name)) | {"is": "class method"}
        elif inspect.isfunction(value):
            yield name, _function(value, skip=1) | {"is": "method"}
        else:
            yield name, {"is": "attribute"} | ({"value": repr(value)} if _simple(value) else {})


def _assigned_to_self(cls):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def _function(function, skip=0):
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {
        "is": "function",
        "async": inspect.iscoroutinefunction(function),
        "parameters": _parameters(parameters),
    }


def _parameters(parameters):
    """As in source code, with `...` for a default that is not a simple value."""
    bare = []
    for each in parameters:
        shown = each.default is each.empty or _simple(each.default)
        default = each.default if shown else _Source("...")
        bare.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(bare))[1:-1]


def _simple(value):
    if type(value) is tuple:
        return all(map(_simple, value))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str, bytes)

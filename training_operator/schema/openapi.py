"""Turns a typed model into the structural OpenAPI schema that a CRD needs."""

import ast
import enum
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from types import MappingProxyType, ModuleType
from typing import Any

import msgspec
import msgspec.inspect as types

from training_operator.kube.objects import Json

PRESERVE_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
KUBERNETES_SCHEMAS = "kubernetes_schemas.json"
_INT32_MAX = 2**31 - 1


class SchemaError(TypeError):
    """A model that a CRD cannot express. The message names the field."""


def openapi_schema(model: type) -> Json:
    """The schema of a model. The caller owns the result and may change it."""
    schema: Json = msgspec.json.decode(_encoded_schema(model))
    return schema


@lru_cache(maxsize=128)
def _encoded_schema(model: type) -> bytes:
    try:
        info = types.type_info(model)
    except (TypeError, NameError) as error:
        raise SchemaError(f"{model.__name__}: {error}") from error
    return msgspec.json.encode(_schema(info, model.__name__, ()))


def kubernetes_schema(definition: str) -> Json:
    """Kubernetes' own schema for a definition such as `io.k8s.api.core.v1.PodTemplateSpec`."""
    schema: Json = _inline({"$ref": definition})
    return schema


def summary(model: type) -> str:
    """The first paragraph of a model's own docstring, on one line."""
    return " ".join((vars(model).get("__doc__") or "").split("\n\n")[0].split())


def field_descriptions(model: type) -> dict[str, str]:
    """The string under each field, by attribute name. A subclass's wins over its base's."""
    return {
        name: text
        for base in reversed(model.__mro__)
        for name, text in _own_descriptions(base).items()
    }


def _own_descriptions(model: type) -> Mapping[str, str]:
    # Asking `inspect` for each class would parse its whole module again.
    module = sys.modules.get(model.__module__)
    if module is None:
        return {}
    return _module_descriptions(module).get(model.__qualname__.replace("<locals>.", ""), {})


@cache
def _module_descriptions(module: ModuleType) -> Mapping[str, Mapping[str, str]]:
    try:
        return dict(_class_descriptions(ast.parse(inspect.getsource(module))))
    except (OSError, TypeError, SyntaxError):  # Built in, made at run time, or shipped compiled.
        return {}


def _class_descriptions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, dict[str, str]]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.ClassDef):
            found = {}
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
            yield prefix + node.name, found
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _class_descriptions(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.stmt):
            yield from _class_descriptions(node, prefix)


@cache
def kubernetes_definitions() -> Mapping[str, Json]:
    """The bundled definitions by name, with their references to each other unresolved."""
    text = files("training_operator.schema").joinpath(KUBERNETES_SCHEMAS).read_bytes()
    return MappingProxyType(msgspec.json.decode(text))


def _inline(node: Any) -> Any:
    if isinstance(node, list):
        return list(node)
    if not isinstance(node, dict):
        return node
    node = dict(node)
    if "$ref" in node:
        node = kubernetes_definitions()[node.pop("$ref")] | node
    return {key: _inline(value) for key, value in node.items()}


def _schema(info: types.Type, where: str, parents: tuple[type, ...]) -> Json:
    match info:
        case types.Metadata():
            definition = (info.extra or {}).get("kubernetes")
            if definition and definition not in kubernetes_definitions():
                raise SchemaError(
                    f"{where}: the Kubernetes definition {definition!r} is not bundled; "
                    "leave out kubernetes(...) to accept any object"
                )
            base = kubernetes_schema(definition) if definition else None
            extras: Json = msgspec.to_builtins(info.extra_json_schema or {})
            return _without_none(**(base or _schema(info.type, where, parents)) | extras)
        case types.UnionType():
            return _union(info, where, parents)
        case types.StructType(array_like=False, tag=None) | types.DataclassType():
            return _object(info, where, parents)
        case types.DictType(key_type=key, value_type=value) if _is_text(key):
            size = _without_none(minProperties=info.min_length, maxProperties=info.max_length)
            if isinstance(value, types.AnyType):
                return {"type": "object", PRESERVE_UNKNOWN: True, **size}
            values = _schema(value, where, parents)
            return {"type": "object", "additionalProperties": values, **size}
        case types.CollectionType():
            size = _without_none(minItems=info.min_length, maxItems=info.max_length)
            return {"type": "array", "items": _schema(info.item_type, where, parents), **size}
        case types.AnyType() | types.RawType():
            return {PRESERVE_UNKNOWN: True}
    return _scalar(info, where)


def _scalar(info: types.Type, where: str) -> Json:
    match info:
        case types.BoolType():
            return {"type": "boolean"}
        case types.IntType():
            bounds = _bounds(info)
            small = bounds.get("minimum", 0) >= -_INT32_MAX - 1 and info.le == _INT32_MAX
            return {"type": "integer", "format": "int32" if small else "int64", **bounds}
        case types.FloatType():
            return {"type": "number", **_bounds(info)}
        case types.StrType():
            return _without_none(
                type="string",
                minLength=info.min_length,
                maxLength=info.max_length,
                pattern=info.pattern,
            )
        case types.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case types.DateType():
            return {"type": "string", "format": "date"}
        case types.BytesType():
            return {"type": "string", "format": "byte"}
        case types.LiteralType():
            return _enumeration(info.values, where)
        case types.EnumType():
            members: Iterable[enum.Enum] = info.cls
            return _enumeration([member.value for member in members], where)
    raise SchemaError(
        f"{where}: a CRD cannot express {_name(info)}; use bool, int, float, str, datetime, "
        "Literal, a Model, tuple[X, ...], dict[str, X], or Any for free-form data"
    )


def _object(
    info: types.StructType | types.DataclassType, where: str, parents: tuple[type, ...]
) -> Json:
    if info.cls in parents:
        raise SchemaError(f"{where}: {info.cls.__name__} contains itself, which a CRD cannot")
    descriptions = field_descriptions(info.cls)
    properties = {}
    for field in info.fields:
        node = _schema(field.type, f"{where}.{field.name}", (*parents, info.cls))
        properties[field.encode_name] = node | _without_none(
            description=descriptions.get(field.name)
        )
    return _without_none(
        description=summary(info.cls) or None,
        type="object",
        properties=properties or None,
        required=[field.encode_name for field in info.fields if field.required] or None,
    )


def _union(info: types.UnionType, where: str, parents: tuple[type, ...]) -> Json:
    # The API server drops a null field, so an optional one needs no `nullable`.
    members = [_schema(t, where, parents) for t in info.types if not isinstance(t, types.NoneType)]
    if len(members) == 1:
        return members[0]
    if sorted(member.get("type", "") for member in members) != ["integer", "string"]:
        raise SchemaError(
            f"{where}: the only unions that a CRD can express are `X | None` and `int | str`"
        )
    merged = members[0] | members[1]
    # These three keywords would apply to both members, so drop them. Decoding still checks them.
    shared = {key: merged[key] for key in merged if key not in ("type", "format", "enum")}
    return {INT_OR_STRING: True, **shared}


def _enumeration(values: Iterable[Any], where: str) -> Json:
    values = [value for value in values if value is not None]
    for python, openapi in ((str, "string"), (int, "integer"), (bool, "boolean")):
        if all(type(value) is python for value in values):
            return {"type": openapi, "enum": values}
    if all(type(value) in (str, int) for value in values):
        return {INT_OR_STRING: True, "enum": values}
    raise SchemaError(f"{where}: the choices must be strings or integers")


def _bounds(info: types.IntType | types.FloatType) -> Json:
    return _without_none(
        minimum=info.ge if info.gt is None else info.gt,
        exclusiveMinimum=info.gt is not None or None,
        maximum=info.le if info.lt is None else info.lt,
        exclusiveMaximum=info.lt is not None or None,
        multipleOf=info.multiple_of,
    )


def _is_text(info: types.Type) -> bool:
    if isinstance(info, types.Metadata):
        return _is_text(info.type)
    return isinstance(info, types.StrType | types.AnyType | types.LiteralType | types.EnumType)


def _name(info: types.Type) -> str:
    match info:
        case types.DictType():
            return "a dict whose keys are not strings"
        case types.TupleType():
            return "a tuple of fixed length"
        case types.StructType():
            return f"the tagged or array-like struct {info.cls.__name__}"
    return str(getattr(getattr(info, "cls", type(info)), "__name__", info)).removesuffix("Type")


def _without_none(**keywords: Any) -> Json:
    return {key: value for key, value in keywords.items() if value is not None}

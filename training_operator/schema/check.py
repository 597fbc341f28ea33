"""Applies a CRD's defaults and validates against its schema offline, as the API server would.

CEL rules are not evaluated.
"""

import json
import operator
import re
import unicodedata
from collections.abc import Iterable, Iterator
from copy import deepcopy
from datetime import datetime
from difflib import get_close_matches
from typing import Any

import msgspec

from training_operator.kube.objects import Json, without_nulls
from training_operator.schema.model import FieldError
from training_operator.schema.openapi import INT_OR_STRING, PRESERVE_UNKNOWN, kubernetes_schema

_NOUNS = {
    "object": "a mapping",
    "array": "a list",
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
}
_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number"}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "entries"),
}
# What `kubectl get -o yaml` adds to the fields that a template's metadata has.
_SERVER_METADATA = (
    "creationTimestamp deletionGracePeriodSeconds deletionTimestamp generateName generation "
    "managedFields ownerReferences resourceVersion selfLink uid"
)
_MAX_QUOTED = 60
"""Characters of a wrong value that a message repeats."""
_SEARCH_DEPTH = 3
"""How many levels up and down we search for where a wrongly indented field belongs."""


def with_defaults(value: Any, schema: Json) -> Any:
    """A copy as the server would store it: without null fields, and with the schema's defaults."""
    if isinstance(value, list) and "items" in schema:
        return [with_defaults(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return deepcopy(value)
    result = {}
    for key, item in value.items():
        child = _child(schema, key)
        if item is not None or child is None or child.get("nullable"):
            result[key] = with_defaults(item, child or {})
    for key, child in schema.get("properties", {}).items():
        if key not in result and "default" in child:
            result[key] = with_defaults(child["default"], child)
    return result


def pruned(value: Any, schema: Json) -> Any:
    """A copy without the fields that the server would drop, as the schema does not know them."""
    if isinstance(value, list) and "items" in schema:
        return [pruned(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: pruned(item, child or {})
        for key, item in value.items()
        if (child := _child(schema, key)) is not None or _keeps_unknown(schema)
    }


def check_object(obj: Json, schema: Json) -> list[FieldError]:
    """Checks a whole object, after defaults, against the root schema of its CRD's version."""
    metadata = kubernetes_schema("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta")
    metadata["properties"] |= {name: {PRESERVE_UNKNOWN: True} for name in _SERVER_METADATA.split()}
    # The server ignores the status of an object that is being created.
    replaced = {"metadata": metadata, "status": {PRESERVE_UNKNOWN: True}}
    # It also takes a null anywhere in the metadata, such as an empty `labels:`.
    obj = obj | {"metadata": without_nulls(obj.get("metadata") or {})}
    return check(obj, schema | {"properties": schema["properties"] | replaced})


def check(value: Any, schema: Json, path: str = "") -> list[FieldError]:
    """The errors that strict validation would report. Apply `with_defaults` first."""
    return list(_check(value, schema, path, ()))


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    folded = {choice.lower(): choice for choice in choices}
    plain = unicodedata.normalize("NFKC", word[:_MAX_QUOTED]).lower()
    close = get_close_matches(re.sub(r"[-_\s]", "", plain), folded, 1, 0.75)
    return folded[close[0]] if close else None


_Ancestors = tuple[tuple[str, Json], ...]


def _check(value: Any, schema: Json, path: str, ancestors: _Ancestors) -> Iterator[FieldError]:
    if problem := _wrong_type(value, schema) or next(_broken_constraints(value, schema), None):
        yield FieldError(path, problem)
    elif isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from _check(item, schema["items"], f"{path}[{index}]", ancestors)
        yield from _duplicates(value, schema, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            if (child := _child(schema, key)) is not None:
                yield from _check(item, child, _join(path, key), ((path, schema), *ancestors))
            elif not _keeps_unknown(schema):
                hint = _likely_fix(key, schema, path, ancestors)
                yield FieldError(_join(path, key), f"unknown field; {hint}")
        for key in schema.get("required", ()):
            if key not in value:
                yield FieldError(_join(path, key), "is required")


def _keeps_unknown(schema: Json) -> bool:
    return "type" not in schema or bool(schema.get(PRESERVE_UNKNOWN))


def _child(schema: Json, key: str) -> Json | None:
    child: Json | None = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    return child


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _show(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}..."


def _wrong_type(value: Any, schema: Json) -> str | None:
    wanted = ["integer", "string"] if schema.get(INT_OR_STRING) else schema.get("type", "").split()
    actual = "boolean" if isinstance(value, bool) else _TYPES.get(type(value), "null")
    if not wanted or actual in wanted or (actual, wanted) == ("integer", ["number"]):
        return None
    if value is None and schema.get("nullable"):
        return None
    collection = isinstance(value, dict | list)
    found = _NOUNS[actual] if collection else _show(value)
    problem = f"must be {' or '.join(_NOUNS[name] for name in wanted)}, not {found}"
    if value is None:
        return f"{problem}; remove the empty item"
    if wanted == ["array"]:
        return f"{problem}; start each item with '- '"
    if "string" in wanted and actual == "boolean":
        return f"{problem}; put it in quotes (YAML reads y, n, yes, no, on and off as booleans)"
    if "string" in wanted and not collection:
        return f"{problem}; put it in quotes"
    if isinstance(value, str) and wanted == ["object"]:
        return f"{problem}; write 'key: value', with a space after the colon"
    if isinstance(value, str) and re.fullmatch(r"-?[0-9.]+|true|false", value, re.IGNORECASE):
        return f"{problem}; remove the quotes"
    return problem


def _broken_constraints(value: Any, schema: Json) -> Iterator[str]:
    if "enum" in schema and value not in schema["enum"]:
        choices = [str(choice) for choice in schema["enum"]]
        close = did_you_mean(str(value), choices)
        hint = f"; did you mean {close}?" if close else ""
        yield f"must be one of {', '.join(choices)}, not {_show(value)}{hint}"
    if type(value) in (int, float):
        yield from (f"must be {bound}, not {value}" for bound in _broken_bounds(value, schema))
    if type(value) in _SIZES:
        keyword, unit = _SIZES[type(value)]
        if len(value) < (least := schema.get(f"min{keyword}", 0)):
            yield f"must have at least {least} {unit}" if least > 1 else "must not be empty"
        if len(value) > (most := schema.get(f"max{keyword}", len(value))):
            yield f"must have at most {most} {unit}, not {len(value)}"
    if isinstance(value, str):
        yield from (f"must {form}, not {_show(value)}" for form in _broken_forms(value, schema))


def _broken_bounds(value: float, schema: Json) -> Iterator[str]:
    if bits := {"int32": 31, "int64": 63}.get(schema.get("format", "")):
        schema = {"minimum": -(2**bits), "maximum": 2**bits - 1} | schema
    for keyword, beyond, exclusive, inclusive in (
        ("minimum", operator.lt, "more than", "at least"),
        ("maximum", operator.gt, "less than", "at most"),
    ):
        if (bound := schema.get(keyword)) is not None:
            strict = schema.get(f"exclusive{keyword.title()}")
            if beyond(value, bound) or (strict and value == bound):
                yield f"{exclusive if strict else inclusive} {bound}"
    step = schema.get("multipleOf")
    if isinstance(step, int) and value % step:
        yield f"a multiple of {step}"


def _broken_forms(value: str, schema: Json) -> Iterator[str]:
    pattern = schema.get("pattern")
    # Unlike the server's, Python's `$` also matches before a final newline.
    if pattern and not re.search(re.sub(r"(?<!\\)\$$", r"\\Z", pattern), value):
        quantity = kubernetes_schema("io.k8s.apimachinery.pkg.api.resource.Quantity")["pattern"]
        yield "be a quantity such as 500m or 4Gi" if pattern == quantity else f"match {pattern}"
    if schema.get("format") == "date-time":
        try:
            msgspec.convert(value, datetime)
        except msgspec.ValidationError:
            yield "be a time such as 2025-01-31T12:00:00Z"


def _duplicates(items: list[Any], schema: Json, path: str) -> Iterator[FieldError]:
    if schema.get("x-kubernetes-list-type") not in ("map", "set"):
        return
    keys = schema.get("x-kubernetes-list-map-keys")
    first: dict[str, int] = {}
    for index, item in enumerate(items):
        identity = [item.get(key) for key in keys] if keys and isinstance(item, dict) else item
        if (earlier := first.setdefault(json.dumps(identity), index)) != index:
            same = " and ".join(keys or ["value"])
            yield FieldError(f"{path}[{index}]", f"has the same {same} as item {earlier}")


def _likely_fix(key: str, schema: Json, path: str, ancestors: _Ancestors) -> str:
    known = schema.get("properties", {})
    close = did_you_mean(key, known)
    if close and close.lower() == key.lower():
        return f"did you mean {close}?"
    parents = [
        where for where, outer in ancestors[:_SEARCH_DEPTH] if key in outer.get("properties", ())
    ]
    level = [(path, schema)]
    for _ in range(_SEARCH_DEPTH):
        level = [inner for outer in level for inner in _inner_objects(*outer)]
        parents += [where for where, inner in level if key in inner.get("properties", ())]
    guesses = [f"did you mean {close}?"] if close else []
    if parents:
        guesses.append(f"it may belong under {parents[0] or 'the top level'}")
    return " Or ".join(guesses) or f"the fields here are {', '.join(known) or 'none'}"


def _inner_objects(path: str, schema: Json) -> Iterator[tuple[str, Json]]:
    for key, child in schema.get("properties", {}).items():
        if each := child.get("items") or child.get("additionalProperties"):
            yield f"{_join(path, key)}[*]", each
        else:
            yield _join(path, key), child

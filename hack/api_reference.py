"""The API reference, from the schemas that the models give the CRDs."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from training_operator.kube.objects import Json
from training_operator.schema.openapi import (
    INT_OR_STRING,
    kubernetes_definitions,
    kubernetes_schema,
)

INTRODUCTION = """\
# API reference

Every field of every kind. A type in *italics* is Kubernetes' own, and passes through unchanged.
A default shown with the type is stored by the API server; one that a description gives is applied
by the operator. `kubectl explain pytorchjob.spec` prints the same text.
"""
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "maxProperties": "up to {} entries",
}
# The bound of an int32, which says nothing about the field.
_NO_LIMIT = 2**31 - 1


@dataclass
class Table:
    """The fields of one model, which several kinds may use."""

    path: str
    schema: Json
    users: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.users[0]} {self.path}"


def api_reference(crds: list[Json]) -> str:
    tables: dict[str, Table] = {}
    index = ["| Kind | apiVersion | Scope | Fields |", "|---|---|---|---|"]
    for spec in (crd["spec"] for crd in crds):
        kind = spec["names"]["kind"]
        (stored,) = (each["schema"] for each in spec["versions"] if each["storage"])
        # Every version has the same status, and only the stored one describes all of it.
        status = stored["openAPIV3Schema"]["properties"].get("status")
        for version in spec["versions"]:
            user = f"{kind} {version['name']}" if len(spec["versions"]) > 1 else kind
            parts = version["schema"]["openAPIV3Schema"]["properties"] | {"status": status}
            links = []
            for part in filter(parts.get, ("spec", "status")):
                _collect(parts[part], part, user, tables)
                links.append(_link(part, tables[_identity(parts[part])]))
            api_version = f"{spec['group']}/{version['name']}"
            index.append(f"| {kind} | `{api_version}` | {spec['scope']} | {', '.join(links)} |")
    sections = ("\n".join(_section(table, tables)) for table in tables.values())
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(index), *sections]) + "\n"


def _identity(schema: Json) -> str:
    return json.dumps([schema.get("properties"), schema.get("pattern")], sort_keys=True)


@cache
def _kubernetes_types() -> dict[str, str]:
    """How each of Kubernetes' types is shown, by identity.

    A schema does not say which of several types with the same fields it is, so those are shown by
    their fields.
    """
    found: dict[str, str] = {}
    for definition in kubernetes_definitions():
        schema = kubernetes_schema(definition)
        identity, name = _identity(schema), definition.rpartition(".")[2]
        fields = ", ".join(schema.get("properties", ()))
        found[identity] = f"`{{{fields}}}`" if identity in found else f"*{name}*"
    del found[_identity({})]
    return found


def _each(schema: Json) -> Json | None:
    return schema.get("items") or schema.get("additionalProperties")


def _collect(schema: Json, path: str, user: str, tables: dict[str, Table]) -> None:
    if each := _each(schema):
        _collect(each, f"{path}[]", user, tables)
    elif "properties" in schema and _identity(schema) not in _kubernetes_types():
        table = tables.setdefault(_identity(schema), Table(path, schema))
        if user not in table.users:
            table.users.append(user)
        for name, child in schema["properties"].items():
            _collect(child, f"{path}.{name}", user, tables)


def _link(text: str, table: Table) -> str:
    anchor = re.sub(r"[^\w -]", "", table.title.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"


def _section(table: Table, tables: dict[str, Table]) -> Iterator[str]:
    yield f"## {table.title}\n"
    if others := table.users[1:]:
        yield f"The same in {', '.join(others)}.\n"
    yield "| Field | Type | Description |\n|---|---|---|"
    for name, child in table.schema["properties"].items():
        facts = [_type(child, tables), *_constraints(child)]
        if name in table.schema.get("required", ()):
            facts.append("required")
        cells = (f"`{name}`", "; ".join(facts), child.get("description", "").replace("<", "&lt;"))
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _type(schema: Json, tables: dict[str, Table]) -> str:
    if each := _each(schema):
        return f"{'list' if 'items' in schema else 'map'} of {_type(each, tables)}"
    if shown := _kubernetes_types().get(_identity(schema)):
        return shown
    if "properties" in schema:
        return _link("object", tables[_identity(schema)])
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if schema.get("format") == "date-time":
        return "time"
    return "integer or string" if schema.get(INT_OR_STRING) else schema.get("type", "anything")


def _constraints(schema: Json) -> Iterator[str]:
    for keyword, words in _LIMITS.items():
        # A released schema cannot be tightened, so a stricter limit is given in the description.
        described = re.search(words.format(r"\d+"), schema.get("description", ""))
        if abs(schema.get(keyword, _NO_LIMIT)) < _NO_LIMIT and not described:
            yield words.format(schema[keyword])
    if "default" in schema:
        yield f"default `{json.dumps(schema['default'])}`"
    for rule in schema.get("x-kubernetes-validations", ()):
        if "message" in rule:
            yield re.sub(r"^(field|spec\.\S+) is ", "", rule["message"])

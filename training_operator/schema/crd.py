"""Builds a CustomResourceDefinition from typed models."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from training_operator.kube.objects import Json
from training_operator.kube.resources import CRDS, Resource
from training_operator.schema.columns import Column, with_columns_of
from training_operator.schema.openapi import SchemaError, openapi_schema

JOB_CATEGORY = "training-jobs"
"""How `training-operator status` finds plugins' kinds. `kubectl get training-jobs` works too."""


@dataclass(frozen=True)
class Version:
    """One served version of a kind."""

    name: str
    spec: type
    status: type | None = None
    """With a status model, the version has a status subresource."""
    columns: Sequence[Json] = ()
    """The CRD's `additionalPrinterColumns`, before those of the fields that have a Column."""
    scale: Json | None = None
    """The scale subresource, as a CRD holds it."""
    rules: Sequence[Json] = ()
    """CEL rules on the whole object, each `{"rule": ..., "message": ...}`."""
    spec_overrides: Mapping[str, Json] = field(default_factory=dict)
    """Keywords to merge into the schema, by dotted path under `spec`.

    The empty path is `spec` itself, `*` stands for the items of a list or the values of a map, and
    a keyword set to None is removed.
    """
    spec_required: bool = False
    """Have the API server refuse an object that has no `spec`."""


def build_crd(
    resource: Resource,
    versions: Sequence[Version],
    *,
    short_names: Sequence[str] = (),
    categories: Sequence[str] = (),
) -> Json:
    """The CRD that serves all these versions, and stores objects as `resource.version`.

    A model's field is a `bool`, `int`, `float`, `str`, `datetime`, `Literal`, enum, `Model`,
    `tuple[X, ...]`, `list[X]`, `dict[str, X]`, `X | None`, `int | str`, or `Any` for free-form
    data. A type that a CRD cannot express raises `SchemaError`.
    `Annotated[int, msgspec.Meta(ge=1)]` adds a constraint.

    A field without a default is required. A default applies when your program decodes the object.
    It is not stored, and a value that equals it is not written.
    """
    if isinstance(short_names, str) or isinstance(categories, str):
        raise SchemaError(f"{resource.kind}: short_names and categories are lists of names")
    if resource.version not in [version.name for version in versions]:
        raise SchemaError(f"{resource.kind}: the storage version {resource.version} is not served")
    names: Json = {
        "kind": resource.kind,
        "listKind": f"{resource.kind}List",
        "plural": resource.plural,
        "singular": resource.kind.lower(),
    }
    if short_names:
        names["shortNames"] = list(short_names)
    if categories:
        names["categories"] = list(categories)
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": resource.name},
        "spec": {
            "group": resource.group,
            "names": names,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "versions": [_version(v, storage=v.name == resource.version) for v in versions],
        },
    }


def _version(version: Version, *, storage: bool) -> Json:
    spec = openapi_schema(version.spec)
    for path, keywords in version.spec_overrides.items():
        _override(spec, path, keywords)
    properties = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": spec,
    }
    root: Json = {"type": "object", "properties": properties}
    if version.spec_required:
        root["required"] = ["spec"]
    subresources: Json = {}
    if version.status:
        properties["status"] = openapi_schema(version.status)
        subresources["status"] = {}
    if version.scale:
        subresources["scale"] = dict(version.scale)
    if version.rules:
        root["x-kubernetes-validations"] = deepcopy(list(version.rules))
    entry: Json = {"name": version.name, "served": True, "storage": storage}
    if columns := _columns(version):
        entry["additionalPrinterColumns"] = deepcopy(columns)
    if subresources:
        entry["subresources"] = subresources
    return entry | {"schema": {"openAPIV3Schema": root}}


def _columns(version: Version) -> list[Json]:
    if any(isinstance(each, Column) for each in version.columns):
        raise SchemaError(
            f"version {version.name}: `columns` holds dicts, as a CRD does. "
            'A Column goes on a field, as in `url: Annotated[str, Column("URL")]`'
        )
    columns = with_columns_of(version.spec, ".spec", version.columns)
    return with_columns_of(version.status, ".status", columns) if version.status else columns


def _override(spec: Json, path: str, keywords: Json) -> None:
    node = spec
    for step in filter(None, path.split(".")):
        each = node.get("items") or node.get("additionalProperties")
        child = each if step == "*" else node.get("properties", {}).get(step)
        if child is None:
            raise SchemaError(f"cannot override spec.{path}: there is no {step!r}")
        node = child
    for keyword, value in keywords.items():
        if value is None:
            node.pop(keyword, None)
        else:
            node[keyword] = deepcopy(value)

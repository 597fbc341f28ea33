import enum
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
import pytest

from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.schema.crd import Version, build_crd
from training_operator.schema.model import Count, Model, PodTemplate, kubernetes, rule, schema
from training_operator.schema.openapi import (
    INT_OR_STRING,
    PRESERVE_UNKNOWN,
    SchemaError,
    openapi_schema,
)

TEXT = {"type": "string"}
INT64 = {"type": "integer", "format": "int64"}
COUNT = {"type": "integer", "format": "int32", "minimum": 0, "maximum": 2**31 - 1}
THINGS = Resource("example.org", "v1", "Thing", "things")


class Colour(enum.Enum):
    RED = "red"


class Base(Model, frozen=True):
    """The base."""

    first_name: str
    """Inherited, over
    two lines."""
    size: int = 0
    """Replaced."""


class Derived(Base, frozen=True, kw_only=True):
    """The summary.

    Not for users.
    """

    size: int = 1
    """The replacement."""
    parts: dict[str, Base] = msgspec.field(default_factory=dict)


class Tree(Model, frozen=True):
    children: "tuple[Tree, ...]" = ()


def model_of(annotation):
    return msgspec.defstruct("Spec", [("value", annotation)], bases=(Model,))


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (bool | None, {"type": "boolean"}),
        (Count | None, COUNT),
        (Annotated[Count | None, schema(default=1)], COUNT | {"default": 1}),
        (
            Annotated[float, msgspec.Meta(gt=0)],
            {"type": "number", "minimum": 0, "exclusiveMinimum": True},
        ),
        (
            Annotated[str, msgspec.Meta(max_length=3, pattern="^a")],
            TEXT | {"maxLength": 3, "pattern": "^a"},
        ),
        (Literal["a", "b"] | None, TEXT | {"enum": ["a", "b"]}),
        (Colour, TEXT | {"enum": ["red"]}),
        (datetime, TEXT | {"format": "date-time"}),
        (int | str | None, {INT_OR_STRING: True}),
        (Annotated[int, msgspec.Meta(ge=1)] | Literal["auto"], {INT_OR_STRING: True, "minimum": 1}),
        (tuple[str, ...], {"type": "array", "items": TEXT}),
        (
            Annotated[list[int], msgspec.Meta(min_length=1)],
            {"type": "array", "items": INT64, "minItems": 1},
        ),
        (dict[str, str], {"type": "object", "additionalProperties": TEXT}),
        (Json, {"type": "object", PRESERVE_UNKNOWN: True}),
        (Any, {PRESERVE_UNKNOWN: True}),
        (
            Annotated[str, schema(rules=[rule("self != ''", "empty")])],
            TEXT | {"x-kubernetes-validations": [{"rule": "self != ''", "message": "empty"}]},
        ),
    ],
)
def test_a_type_has_its_structural_schema(annotation, expected):
    assert openapi_schema(model_of(annotation))["properties"]["value"] == expected


def test_docstrings_become_descriptions_and_are_inherited():
    result = openapi_schema(Derived)
    assert result["description"] == "The summary."
    assert result["required"] == ["firstName"]
    assert {name: field.get("description") for name, field in result["properties"].items()} == {
        "firstName": "Inherited, over two lines.",
        "size": "The replacement.",
        "parts": None,
    }


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        (str | bool, "only unions"),
        (dict[int, str], "keys are not strings"),
        (tuple[int, str], "fixed length"),
        (complex, "cannot express complex"),
        (Tree, "Tree contains itself"),
        (Annotated[Json, kubernetes("io.k8s.Nothing")], "io.k8s.Nothing"),
    ],
)
def test_a_type_that_no_crd_can_hold_is_refused_by_name(annotation, cause):
    with pytest.raises(SchemaError, match=rf"^Spec\.value.*{cause}"):
        openapi_schema(model_of(annotation))


def test_a_pod_template_keeps_its_metadata_and_defaults_only_the_protocol():
    template = openapi_schema(model_of(PodTemplate))["properties"]["value"]
    kept = set(template["properties"]["metadata"]["properties"])
    assert kept == {"name", "namespace", "labels", "annotations", "finalizers"}
    text = msgspec.json.encode(template)
    assert text.count(b'"default":') == text.count(b'"default":"TCP"') > 0


def test_an_override_changes_one_version_only():
    overrides = {"parts.*.size": {"default": 2, "description": None}}
    crd = build_crd(
        THINGS, [Version("v2", Derived, spec_overrides=overrides), Version("v1", Derived)]
    )
    sizes = {}
    for version in crd["spec"]["versions"]:
        spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
        part = spec["properties"]["parts"]["additionalProperties"]
        sizes[version["name"], version["storage"]] = part["properties"]["size"]
    assert sizes == {
        ("v2", False): INT64 | {"default": 2},
        ("v1", True): INT64 | {"description": "Replaced."},
    }


def test_a_misspelt_override_or_storage_version_is_refused():
    with pytest.raises(SchemaError, match="no 'sise'"):
        build_crd(THINGS, [Version("v1", Derived, spec_overrides={"sise": {}})])
    with pytest.raises(SchemaError, match="storage version v1"):
        build_crd(THINGS, [Version("v2", Derived)])


def test_a_crd_is_in_the_categories_that_it_is_given_and_no_other():
    class Status(Model):
        waiting: str = ""

    versions = [Version(THINGS.version, Derived, Status)]
    assert "categories" not in build_crd(THINGS, versions)["spec"]["names"]
    assert build_crd(THINGS, versions, categories=["all"])["spec"]["names"]["categories"] == ["all"]
    with pytest.raises(SchemaError, match="lists of names"):
        build_crd(THINGS, versions, short_names="th")

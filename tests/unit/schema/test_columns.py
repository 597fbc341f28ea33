"""Printer columns in the CRD of any resource."""

from typing import Annotated

import pytest

from training_operator import Column, Model, Resource, SchemaError, Version, build_crd

THINGS = Resource("example.org", "v1", "Thing", "things")
AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


class Spec(Model):
    image: Annotated[str, Column("Image", wide=True)]


class Status(Model):
    ready_replicas: Annotated[int, Column("Ready")] | None = None


def test_the_columns_of_the_models_follow_those_of_the_version():
    (version,) = build_crd(THINGS, [Version("v1", Spec, Status, [AGE])])["spec"]["versions"]
    assert version["additionalPrinterColumns"] == [
        AGE,
        {"name": "Image", "type": "string", "jsonPath": ".spec.image", "priority": 1},
        {"name": "Ready", "type": "integer", "jsonPath": ".status.readyReplicas"},
    ]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (Column("Size"), "A Column goes on a field"),
        (AGE | {"name": "READY"}, "Status.ready_replicas: there is a column Ready already"),
    ],
)
def test_a_misplaced_or_repeated_column_is_refused(column, message):
    with pytest.raises(SchemaError, match=message):
        build_crd(THINGS, [Version("v1", Spec, Status, [column])])

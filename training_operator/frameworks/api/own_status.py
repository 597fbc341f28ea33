"""The status fields that a kind adds with its `status` hook."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast, get_type_hints

import msgspec

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.status import JobStatus
from training_operator.kube.objects import Json, without_nulls
from training_operator.schema.model import Model
from training_operator.schema.openapi import openapi_schema

# A status that the API server refuses for its size could record neither a retry nor a verdict.
MAX_BYTES = 32_768


class OwnStatus:
    """A kind's status model. Its fields are stored beside those that every kind has."""

    def __init__(self, model: type[Model]) -> None:
        """Raises TypeError if a CRD could not hold the model."""
        self.model = model
        self._fields = msgspec.structs.fields(model)
        self.properties: Json = openapi_schema(model).get("properties", {})
        if taken := self.properties.keys() & JobStatus.__struct_encode_fields__:
            raise TypeError(f"{model.__name__}: every job's status has {min(taken)} already")
        # As plain JSON, so that what an earlier version of the plugin stored stays readable.
        plain = [
            (f"own_{field.name}", Any, msgspec.field(default=None, name=field.encode_name))
            for field in self._fields
        ]
        stored = msgspec.defstruct("JobStatus", plain, bases=(JobStatus,), kw_only=True)
        self.stored_as = cast(type[JobStatus], stored)

    def values(self, status: object) -> Json:
        """The fields of `stored_as` for what the hook returned. Raises if they do not fit."""
        name = self.model.__name__
        if not isinstance(status, self.model):
            raise TypeError(f"status() must return a {name}, not a {type(status).__name__}")
        # Field by field, since a column would be blank for a value that equals its default.
        given = {field.encode_name: getattr(status, field.name) for field in self._fields}
        encoded = msgspec.json.encode(given)
        if len(encoded) > MAX_BYTES:
            raise ValueError(f"status() returned {len(encoded)} bytes; the limit is {MAX_BYTES}")
        try:
            msgspec.json.decode(encoded, type=self.model)
        except msgspec.DecodeError as error:
            raise TypeError(f"status() returned an invalid {name}: {error}") from None
        plain = without_nulls(msgspec.json.decode(encoded))
        return {f"own_{field.name}": plain.get(field.encode_name) for field in self._fields}


def own_status(framework: Framework[Any]) -> OwnStatus | None:
    """None if the plugin has no `status` hook. Raises TypeError if the hook names no model."""
    method = type(framework).status
    return None if method is Framework.status else _returned_by(method)


@cache
def _returned_by(method: Callable[..., object]) -> OwnStatus:
    model = get_type_hints(method).get("return")
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise TypeError(
            "`status` must name a Model: write `def status(...) -> YourStatus`. "
            "If it is not meant to give the job's status fields, rename it"
        )
    return OwnStatus(model)

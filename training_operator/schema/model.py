"""The base of the typed models from which CRDs, validation and the API reference all come."""

from contextlib import suppress
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from training_operator.kube.errors import FieldError as FieldError
from training_operator.kube.objects import Json


class Model(msgspec.Struct, kw_only=True, rename="camel", omit_defaults=True):
    """A part of a spec or a status: snake_case here and camelCase in manifests.

    The string under a field is its description. A field's default applies when your program
    decodes an object, and the API server does not store it.
    """


M = TypeVar("M", bound=Model)


def type_argument(cls: type) -> type[Any] | None:
    """The model in `class Plugin(Base[Model])`. None if the class itself names none."""
    arguments = [each for base in vars(cls).get("__orig_bases__", ()) for each in get_args(base)]
    classes = [each for each in arguments if isinstance(each, type) and each is not Any]
    return classes[-1] if classes else None


def read_leniently(value: Any, model: type[M]) -> M:
    """Decodes `value`, skipping invalid fields. Every field of `model` must have a default."""
    readable: Json = {}
    for name, field in value.items() if isinstance(value, dict) else ():
        with suppress(msgspec.DecodeError):
            msgspec.convert({name: field}, model)
            readable[name] = field
    return msgspec.convert(readable, model)


def decode_leniently(stored: msgspec.Raw, model: type[M]) -> M:
    """One damaged field must not cost a job its verdict, or keep it from being suspended."""
    try:
        return msgspec.json.decode(stored, type=model)
    except msgspec.DecodeError:
        return read_leniently(msgspec.json.decode(stored), model)


def schema(**openapi: Any) -> msgspec.Meta:
    """Adds OpenAPI keywords to an `Annotated` field, or removes those given as None.

    `default` has the API server store a default. `rules` takes CEL rules made by `rule`.
    """
    if "rules" in openapi:
        openapi["x-kubernetes-validations"] = openapi.pop("rules")
    return msgspec.Meta(extra_json_schema=openapi)


def rule(expression: str, message: str) -> Json:
    """A CEL validation rule."""
    return {"rule": expression, "message": message}


def kubernetes(definition: str) -> msgspec.Meta:
    """Marks plain JSON that passes through untouched, and whose schema is Kubernetes' own."""
    return msgspec.Meta(extra={"kubernetes": definition})


def at_most(length: int) -> msgspec.Meta:
    return msgspec.Meta(max_length=length)


def keyed_by(key: str) -> msgspec.Meta:
    """Lets several field managers each own some items of a list."""
    return schema(**{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]})


def core(name: str) -> msgspec.Meta:
    return kubernetes(f"io.k8s.api.core.v1.{name}")


Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
# The cap, 68 years, keeps every sum of a time and a duration within what `datetime` holds.
Seconds = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
PodTemplate = Annotated[Json, kubernetes("io.k8s.api.core.v1.PodTemplateSpec")]
Quantity = Annotated[str | int, kubernetes("io.k8s.apimachinery.pkg.api.resource.Quantity")]


# A replica's name is also used as a Service name and a host name, so it must fit a DNS label.
MAX_NAME = 63

DNS_LABEL = "[a-z]([-a-z0-9]*[a-z0-9])?"


class InvalidJob(Exception):
    """The job is too malformed to be read at all."""

    def __init__(self, *errors: FieldError) -> None:
        super().__init__("; ".join(map(str, errors)))
        self.errors = list(errors)

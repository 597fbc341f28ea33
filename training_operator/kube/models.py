"""Accepts the models of `kubernetes` and `kubernetes-asyncio`, such as `V1Pod`, as manifests.

Neither package is imported. Every model that their generator makes, the Kubeflow training SDK's
too, has an `attribute_map` from its attributes to their names in JSON.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

import msgspec

from training_operator.kube.objects import Json


class KubernetesModel(Protocol):
    """A model of `kubernetes` or `kubernetes-asyncio`."""

    attribute_map: ClassVar[dict[str, str]]


Manifest: TypeAlias = Json | KubernetesModel
"""An object to write: a model, or a dict, which may hold models at any depth.

The client's writes take one, as do `Child`, `Conformance.sample`, `install_crds` and the `kubelet`
fixture.
"""


def model_fields(model: Any) -> Json:
    """The fields that are set, by their names in JSON. It suits msgspec's `enc_hook`."""
    names = getattr(type(model), "attribute_map", None)
    if not isinstance(names, Mapping):
        raise TypeError(f"a manifest cannot hold a {type(model).__name__}")
    values = {name: getattr(model, attribute) for attribute, name in names.items()}
    return {name: value for name, value in values.items() if value is not None}


encode = msgspec.json.Encoder(enc_hook=model_fields).encode
"""JSON, from a value that may hold models."""


def to_json(manifest: Manifest) -> Json:
    """A copy that holds no model."""
    plain: Json = msgspec.to_builtins(manifest, enc_hook=model_fields)
    return plain


def with_plain_metadata(manifest: Manifest) -> Json:
    """A dict whose `metadata` is a dict. Deeper models are left to `encode`, to spare a copy."""
    body = manifest if isinstance(manifest, dict) else model_fields(manifest)
    metadata = body.get("metadata", {})
    return body if isinstance(metadata, dict) else body | {"metadata": to_json(metadata)}

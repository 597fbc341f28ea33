"""Projections: the few fields of an API object that a reader needs.

Decoding into a projection skips every other field, so a cache of them stays small. A projection is
never written back to the server.
"""

from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from training_operator.kube.resources import Resource

Json = dict[str, Any]
"""A whole API object, or a part of one, as decoded JSON."""

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Key(NamedTuple):
    """Names an object within its resource. The namespace of a cluster-scoped object is empty."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Projection(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Base of all projections: read-only, camelCase in JSON, and not tracked by Python's GC."""


class OwnerReference(Projection, frozen=True):
    """An entry of `metadata.ownerReferences`."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False

    def is_a(self, resource: Resource) -> bool:
        """Whether the owner is of this resource's group and kind, in whatever version."""
        return self.kind == resource.kind and self.api_version.rpartition("/")[0] == resource.group


@lru_cache(maxsize=32)
def _shared(owner: OwnerReference) -> tuple[OwnerReference, ...]:
    return (owner,)


class Meta(Projection, frozen=True):
    """What identifies an object and its owner."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    owner_references: tuple[OwnerReference, ...] = ()

    def __post_init__(self) -> None:
        # Siblings arrive together. One reference for all of them saves a fifth of a cache's memory.
        if len(self.owner_references) == 1:
            shared = _shared(self.owner_references[0])
            msgspec.structs.force_setattr(self, "owner_references", shared)

    @property
    def key(self) -> Key:
        """The namespace and the name."""
        return Key(self.namespace, self.name)

    @property
    def controller(self) -> OwnerReference | None:
        """The one owner that manages the object, if it has one."""
        for reference in self.owner_references:
            if reference.controller:
                return reference
        return None


class FullMeta(Meta, frozen=True):
    """`Meta` plus the generation, labels, annotations and finalizers, which can be large."""

    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()


class Object(Projection, frozen=True):
    """Any API object. Subclass it and add the fields to keep.

    A nested part is a `Projection`, a `Model`, or `Json` to keep all of it.
    """

    metadata: Meta


def controller_reference(resource: Resource, owner: Meta) -> Json:
    """The entry for a child's `ownerReferences` that makes `owner` its controller."""
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def api_group(manifest: Json) -> str:
    group: str = manifest["apiVersion"].rpartition("/")[0]
    return group


def without_nulls(value: Any) -> Any:
    """A copy of plain JSON with no null at any depth, as the API server drops null fields."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def value_at(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None if anything but a mapping is on the way."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping_at(value: Any, *path: str) -> Json:
    """The mapping at a path, or an empty one if anything else is there or on the way."""
    value = value_at(value, *path)
    return value if isinstance(value, dict) else {}

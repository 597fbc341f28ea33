"""Reads the status of the children that a plugin lists in `owns` as WithStatus."""

from collections.abc import Sequence
from functools import cache

import msgspec

from training_operator.frameworks.api.job import WithStatus
from training_operator.kube.http.decoding import check_depth
from training_operator.kube.objects import Json, Key, Meta, Object
from training_operator.kube.resources import Resource
from training_operator.model.children import OPERATOR_NAME
from training_operator.model.snapshot import Reference, Snapshot
from training_operator.runtime.informer import Source


class _Child(Object, frozen=True):
    status: msgspec.Raw = msgspec.Raw(b"{}")

    def __post_init__(self) -> None:
        check_depth(self.status)
        # A Raw is a view that would keep the whole response alive.
        msgspec.structs.force_setattr(self, "status", self.status.copy())


@cache
def status_reference(resource: Resource) -> Reference:
    """A second watch of the resource, since the shared watch of children drops their status."""
    return Reference(Source(resource, _Child, label_selector=OPERATOR_NAME), job_names=_owner_name)


def child_status(
    snapshot: Snapshot, owns: Sequence[Resource | WithStatus], resource: Resource, name: str
) -> Json | None:
    """None if the resource is not watched."""
    if WithStatus(resource) not in owns:
        return None
    job = snapshot.job.metadata
    child = snapshot.caches.get(status_reference(resource).source).get(Key(job.namespace, name))
    owner = child and child.metadata.controller
    if not (child and owner and owner.uid == job.uid) or child.metadata.deletion_timestamp:
        return {}
    status = msgspec.json.decode(child.status)
    return status if isinstance(status, dict) else {}


def _owner_name(child: Meta) -> list[str]:
    return [child.controller.name] if child.controller else []

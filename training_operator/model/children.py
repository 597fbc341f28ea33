"""Objects that a job owns: how they are marked, watched, and kept as the planner wants them."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import msgspec

from training_operator.kube.models import Manifest, model_fields, to_json
from training_operator.kube.objects import Json, Meta, Object, Projection, controller_reference
from training_operator.kube.resources import Resource
from training_operator.model.plan import Create, Delete, Plan, Update
from training_operator.model.snapshot import Snapshot
from training_operator.runtime.informer import Source

OPERATOR_NAME = "training.kubeflow.org/operator-name"
JOB_NAME = "training.kubeflow.org/job-name"
REPLICA_TYPE = "training.kubeflow.org/replica-type"
REPLICA_INDEX = "training.kubeflow.org/replica-index"
JOB_ROLE = "training.kubeflow.org/job-role"
CONTENT_HASH = "training.kubeflow.org/content-hash"
ATTEMPT = "training.kubeflow.org/attempt"
SERVICES_MODE = "training.kubeflow.org/services"


class Annotations(Projection, frozen=True):
    """The operator's own annotations."""

    content_hash: str = msgspec.field(default="", name=CONTENT_HASH)
    attempt: str = msgspec.field(default="", name=ATTEMPT)
    services: str = msgspec.field(default="", name=SERVICES_MODE)


class ChildMeta(Meta, frozen=True):
    deletion_grace_period_seconds: int | None = None
    annotations: Annotations | None = None
    labels: Projection | None = None
    """None if the object has no labels. Their content is not cached."""


class ChildObject(Object, frozen=True):
    metadata: ChildMeta


@cache
def child_source(resource: Resource) -> Source[ChildObject]:
    """Watches the metadata of the operator's own objects, and nothing of anyone else's."""
    return Source(resource, ChildObject, label_selector=OPERATOR_NAME, metadata_only=True)


@dataclass(frozen=True)
class Child:
    """An object that a job should have, in the job's namespace.

    `body` holds its fields other than apiVersion, kind and name. The object is rewritten when they
    change. If `body` is a function, the object is made once and never rewritten, as a key must be.
    With `shared`, an existing object of that name is left as it is and used, whoever owns it.
    """

    resource: Resource
    name: str
    body: Manifest | Callable[[], Manifest]
    shared: bool = False


@dataclass(frozen=True)
class Owner:
    """A job, as its children name it."""

    resource: Resource
    meta: Meta
    operator_name: str

    @property
    def labels(self) -> dict[str, str]:
        return {OPERATOR_NAME: self.operator_name, JOB_NAME: self.meta.name}

    def manifest(self, resource: Resource, name: str, body: Json) -> Json:
        """Makes a manifest of `body`. Any name, namespace or owner in `body` is ignored."""
        given = body.get("metadata") or {}
        metadata = {
            "name": name,
            "namespace": self.meta.namespace,
            "labels": {**(given.get("labels") or {}), **self.labels},
            **{key: given[key] for key in ("annotations", "finalizers") if given.get(key)},
            "ownerReferences": [controller_reference(self.resource, self.meta)],
        }
        head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        return head | {key: value for key, value in body.items() if key not in head}


def observe_children(
    snapshot: Snapshot, sources: Iterable[Source[Any]]
) -> dict[tuple[Resource, str], ChildObject]:
    return {
        (source.resource, name): child
        for source in sources
        for name, child in snapshot.owned(source).items()
    }


def plan_children(
    plan: Plan,
    owner: Owner,
    wanted: Sequence[Child],
    present: Mapping[tuple[Resource, str], ChildObject],
    *,
    edited: Collection[tuple[Resource, str]] = (),
    create: bool = True,
) -> None:
    """Adds to `plan` what turns `present` into `wanted`. Without `create`, it creates none."""
    names = {(child.resource, child.name) for child in wanted}
    for (resource, name), found in present.items():
        if (resource, name) not in names:
            plan_delete(plan, resource, found)
    for child in wanted:
        existing = present.get((child.resource, child.name))
        if existing is None:
            if create:
                build = partial(_manifest, owner, child)
                plan.creates.append(Create(child.resource, child.name, build, child.shared))
        elif not callable(child.body) and not existing.metadata.deletion_timestamp:
            marks = existing.metadata.annotations
            outdated = marks is None or marks.content_hash != digest(child.body)
            if outdated or (child.resource, child.name) in edited:
                plan_rewrite(plan, child.resource, existing, _manifest(owner, child))


def plan_patch(plan: Plan, resource: Resource, child: Object, values: Json) -> None:
    """Adds a patch that sets `values` by JSON pointer, unless the child has changed by then."""
    values = {"/metadata/resourceVersion": child.metadata.resource_version} | values
    plan.updates.append(Update(resource, child.metadata.name, json_patch(values)))


def json_patch(values: Json) -> list[Json]:
    return [{"op": "add", "path": path, "value": value} for path, value in values.items()]


def plan_rewrite(plan: Plan, resource: Resource, child: ChildObject, manifest: Json) -> None:
    """Adds a patch that writes the manifest's fields, and keeps others' labels and annotations."""
    fields = {
        f"/{key}": manifest[key] for key in manifest.keys() - {"apiVersion", "kind", "metadata"}
    }
    plan_patch(
        plan, resource, child, metadata_values(child.metadata, manifest["metadata"]) | fields
    )


def metadata_values(present: ChildMeta, wanted: Json) -> Json:
    """The labels and annotations in `wanted`, by JSON pointer."""
    values: Json = {}
    for part in ("labels", "annotations"):
        if wanted.get(part) and getattr(present, part) is None:
            values[f"/metadata/{part}"] = {}
        for key, value in wanted.get(part, {}).items():
            values[f"/metadata/{part}/{key.replace('~', '~0').replace('/', '~1')}"] = value
    return values


def plan_delete(
    plan: Plan, resource: Resource, child: Object, *, propagation: str = "Background"
) -> None:
    """Adds the delete of `child`, unless it is being deleted already."""
    meta = child.metadata
    if not meta.deletion_timestamp:
        plan.deletes.append(Delete(resource, meta.name, meta.uid, propagation=propagation))


def digest(body: Manifest) -> str:
    encoded = msgspec.json.encode(body, order="sorted", enc_hook=model_fields)
    return hashlib.blake2s(encoded, digest_size=12).hexdigest()


def _manifest(owner: Owner, child: Child) -> Json:
    if callable(child.body):
        return owner.manifest(child.resource, child.name, to_json(child.body()))
    manifest = owner.manifest(child.resource, child.name, to_json(child.body))
    metadata = manifest["metadata"]
    metadata["annotations"] = {**metadata.get("annotations", {}), CONTENT_HASH: digest(child.body)}
    return manifest

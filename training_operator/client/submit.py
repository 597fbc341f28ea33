"""Puts a manifest's objects on an API server."""

import asyncio
import contextlib
from collections.abc import Sequence

import msgspec

from training_operator.client.errors import JobError, JobRefused
from training_operator.client.job import ClusterJob, owned_by
from training_operator.client.manifests.checking import kind_of
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.errors import ApiError, Forbidden, KubeError, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource

_Key = tuple[Resource, str, str]


async def submit(
    client: Client,
    objects: Sequence[Json],
    kinds: Sequence[JobKind],
    namespace: str,
    *,
    dry_run: bool = False,
) -> list[ClusterJob]:
    """Applies what is not a job, then creates the jobs, and returns them as stored."""
    located = [await _locate(client, obj, namespace) for obj in objects]
    jobs = [(kind, resource, obj) for resource, obj in located if (kind := kind_of(obj, kinds))]
    others = [each for each in located if not kind_of(each[1], kinds)]
    # Check first: applying the other objects could change a ConfigMap that an existing job uses.
    for _, resource, job in jobs:
        await _require_absent(client, resource, job)
    wanted = {key for _, _, job in jobs for key in _owned_keys(job)}
    owned: dict[_Key, Json] = {}
    for resource, obj in sorted(others, key=lambda each: each[0].namespaced):
        key = resource, obj["metadata"]["namespace"], obj["metadata"].get("name", "")
        if key in wanted:
            owned[key] = obj
            await _require_unowned(client, *key)
        if key in wanted or dry_run:
            await _write(client, resource, obj, apply=False, dry_run=True)
        else:
            await _write(client, resource, obj, apply="name" in obj["metadata"])
    submitted = []
    for kind, resource, obj in jobs:
        stored = await _write(client, resource, obj, apply=False, dry_run=dry_run)
        submitted.append(ClusterJob(kind, resource, stored))
        for key in () if dry_run else owned.keys() & _owned_keys(obj):
            owners = [job for job in submitted if key in _owned_keys(job.object)]
            await _add_owned(client, key[0], owned[key], owners)
    return submitted


def _owned_keys(job: Json) -> list[_Key]:
    return [(resource, job["metadata"]["namespace"], name) for resource, name in owned_by(job)]


async def _require_unowned(client: Client, resource: Resource, namespace: str, name: str) -> None:
    with contextlib.suppress(NotFound, Forbidden):
        found: Json = await client.get(resource, namespace, name, metadata_only=True)
        owners = ", ".join(each["name"] for each in found["metadata"].get("ownerReferences", ()))
        remedy = f"It belongs to {owners}: delete or rerun that" if owners else "Delete it first"
        raise JobRefused(f"{resource.kind} {name} already exists. {remedy}")


async def _add_owned(
    client: Client, resource: Resource, obj: Json, owners: list[ClusterJob]
) -> None:
    """The object is made after its job, so that it always has an owner and cannot leak."""
    meta = obj["metadata"] | {"ownerReferences": [job.owner_reference for job in owners]}
    try:
        await _write(client, resource, obj | {"metadata": meta}, apply=len(owners) > 1)
    except (JobError, KubeError, asyncio.CancelledError):
        job = owners[-1]
        await client.delete(job.resource, job.namespace, job.name, uid=job.uid)
        raise


async def _locate(client: Client, obj: Json, namespace: str) -> tuple[Resource, Json]:
    group, _, version = obj["apiVersion"].rpartition("/")
    try:
        answer = await client.request("GET", Resource(group, version, "", "").group_path)
    except NotFound:
        answer = b"{}"
    for served in msgspec.json.decode(answer).get("resources") or ():
        if served["kind"] == obj["kind"] and "/" not in served["name"]:
            resource = Resource(group, version, obj["kind"], served["name"], served["namespaced"])
            where = (obj["metadata"].get("namespace") or namespace) if resource.namespaced else ""
            return resource, obj | {"metadata": obj["metadata"] | {"namespace": where}}
    raise JobRefused(
        f"the API server has no kind {obj['kind']} in {obj['apiVersion']}. Check the spelling, or "
        "install its CRD: `training-operator crds` prints those of the job kinds"
    )


async def _require_absent(client: Client, resource: Resource, job: Json) -> None:
    namespace, name = job["metadata"]["namespace"], job["metadata"].get("name")
    if not name:
        return
    try:
        await client.get(resource, namespace, name, metadata_only=True)
    except NotFound:
        return
    raise JobRefused(
        f"{resource.kind} {name} already exists in namespace {namespace}. Give the job another "
        f"name, or run: training-operator delete {resource.kind}/{name} -n {namespace}"
    )


async def _write(
    client: Client, resource: Resource, obj: Json, *, apply: bool, dry_run: bool = False
) -> Json:
    # A manifest saved from a cluster has fields that the server set, which must not be sent back.
    stale = ("creationTimestamp", "managedFields", "resourceVersion", "uid")
    meta = {key: value for key, value in obj["metadata"].items() if key not in stale}
    obj = obj | {"metadata": meta}
    try:
        if apply:
            return await client.patch(
                resource, meta["namespace"], meta["name"], obj, type="apply", strict=True
            )
        return await client.create(resource, obj, strict=True, dry_run=dry_run)
    except ApiError as error:
        name = meta.get("name") or meta["generateName"]
        raise JobRefused(f"{resource.kind} {name} was refused: {error}") from None

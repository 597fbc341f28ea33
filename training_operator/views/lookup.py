"""Finds the jobs of every kind in a cluster, and the pods and kept logs of one."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import msgspec

from training_operator.controller.job_kind import JobKind, mapping_at
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.history.kept_logs import log_key, logs_name
from training_operator.kube.client import Client
from training_operator.kube.errors import ApiError, Forbidden, NotFound
from training_operator.kube.objects import Json, Object, OwnerReference
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, EVENTS, PODS, Resource
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.status import Attempt
from training_operator.schema.crd import JOB_CATEGORY
from training_operator.schema.model import MAX_NAME

Warn = Callable[[str], None]
"""Is told what is left out because the user may not read it."""

# Aggregated discovery lists all resources in one response. Kubernetes 1.29 serves only its beta.
_DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


async def job_resources(client: Client, known: Iterable[Resource]) -> list[Resource]:
    """The resources of jobs that the cluster serves, whether `known` or from any plugin."""
    wanted = {resource.name: resource for resource in known}
    try:
        answer = msgspec.json.decode(await client.request("GET", "/apis", accept=_DISCOVERY))
    except (ApiError, msgspec.DecodeError):
        answer = {}
    if "items" not in answer:
        return list(wanted.values())
    found: dict[str, Resource] = {}
    for resource, categories in _served(answer["items"]):
        # A group lists its preferred version first. The version that the operator reads wins over
        # it, because only that one has all of a job's fields.
        is_job = resource.name in wanted or JOB_CATEGORY in categories
        if is_job and (resource.name not in found or resource == wanted.get(resource.name)):
            found[resource.name] = resource
    return list(found.values())


def _served(groups: list[Json]) -> Iterator[tuple[Resource, list[str]]]:
    for group in groups:
        for version in group.get("versions") or ():
            for entry in version.get("resources") or ():
                kind = (entry.get("responseKind") or {}).get("kind", "")
                name = group["metadata"].get("name", "")
                resource = Resource(name, version["version"], kind, entry["resource"])
                yield resource, entry.get("categories") or []


async def find_jobs(
    client: Client, resources: Iterable[Resource], namespace: str, name: str = "", *, warn: Warn
) -> list[Json]:
    """The jobs in a namespace, or in all. A kind that cannot be read is skipped with a warning."""

    async def attempt(resource: Resource) -> list[Json] | ApiError:
        try:
            return await _list(client, resource, namespace, name)
        except NotFound:
            return []
        except ApiError as error:
            return error

    answers = await asyncio.gather(*map(attempt, resources))
    refusals = [answer for answer in answers if isinstance(answer, ApiError)]
    if refusals and len(refusals) == len(answers):
        raise refusals[0]
    jobs = [job for answer in answers if isinstance(answer, list) for job in answer]
    for refusal in refusals if not (name and jobs) else ():
        warn(f"some jobs may be missing: {refusal}")
    return jobs


async def _list(client: Client, resource: Resource, namespace: str, name: str) -> list[Json]:
    if name and namespace:
        return [await client.get(resource, namespace, name)]
    return await client.list(resource, namespace, field_selector=name and f"metadata.name={name}")


def kind_for(job: Json, known: Sequence[JobKind]) -> JobKind:
    """The job's kind. If its plugin is not loaded, one that is good only for reading the job."""
    group = job["apiVersion"].rpartition("/")[0]
    for kind in known:
        if (kind.resource.group, kind.resource.kind) == (group, job["kind"]):
            return kind
    # Only the plugin knows which field holds the roles, so look for one with pod templates.
    spec = mapping_at(job, "spec")
    fields = (
        field
        for field in spec
        if any("template" in mapping_at(spec, field, role) for role in mapping_at(spec, field))
    )
    return _unloaded_kind(job["apiVersion"], job["kind"], next(fields, Framework.replicas_field))


@cache
def _unloaded_kind(api_version: str, kind: str, replicas_field: str) -> JobKind:
    group, _, version = api_version.partition("/")
    declared = {"group": group, "version": version, "kind": kind, "roles": ()}
    return FrameworkKind(type(kind, (Framework,), declared | {"replicas_field": replicas_field})())


async def pods_of(
    client: Client, kind: JobKind, job: Json, *, warn: Warn
) -> tuple[list[Pod], list[BatchJob]]:
    """The job's pods and batch Jobs. Both lists are empty if the user may not read them."""
    meta = job["metadata"]
    # The name must fit in a label's value, so a job with a longer name has no pods.
    if len(meta["name"]) > MAX_NAME:
        return [], []
    selector = kind.pod_selector(meta["name"])
    try:
        pods = await client.list(PODS, meta["namespace"], label_selector=selector, into=Pod)
        batches = []
        # Batch Jobs need a permission of their own, so they are listed only when they are needed.
        if kind.runtime_resources or any(_owner(pod).kind == BATCH_JOBS.kind for pod in pods):
            batches = await client.list(
                BATCH_JOBS, meta["namespace"], label_selector=selector, into=BatchJob
            )
    except Forbidden as refusal:
        warn(f"the job's pods are not shown: {refusal}")
        return [], []
    # Jobs of two kinds may share a name, and so may a job and its deleted predecessor.
    batches = [
        batch
        for batch in batches
        if _owner(batch).uid == meta["uid"] or _owner(batch).kind == "JobSet"
    ]
    owners = {meta["uid"], *(batch.metadata.uid for batch in batches)}
    return [pod for pod in pods if _owner(pod).uid in owners], batches


async def kept_logs_of(
    client: Client, job: Json, attempts: Sequence[Attempt], *, warn: Warn
) -> dict[int, str]:
    """The logs that the job has kept, by attempt. Empty if the user may not read them."""
    meta = job["metadata"]
    if not any(attempt.failure for attempt in attempts):
        return {}
    try:
        name = logs_name(meta["name"], meta["uid"])
        kept: Json = await client.get(CONFIG_MAPS, meta["namespace"], name)
    except NotFound:
        return {}
    except Forbidden as refusal:
        warn(f"the job's kept logs are not shown: {refusal}")
        return {}
    data, numbers = kept.get("data", {}), (attempt.number for attempt in attempts)
    return {number: data[log_key(number)] for number in numbers if log_key(number) in data}


async def outdated_crd_of(client: Client, job: Json) -> str:
    """The operator's warning that the CRD cannot hold the job's status, if the user may read it."""
    meta = job["metadata"]
    selector = f"involvedObject.uid={meta['uid']},reason=OutdatedCRD"
    try:
        events: list[Json] = await client.list(EVENTS, meta["namespace"], field_selector=selector)
    except Forbidden:
        return ""
    return str(events[0].get("message", "")) if events else ""


def _owner(child: Object) -> OwnerReference:
    return child.metadata.controller or OwnerReference()

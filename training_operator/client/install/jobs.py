"""Finds the jobs that this manager would treat differently, by planning its first sync of each."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from training_operator.backends.jobset_spec import JOBSETS
from training_operator.client.install.crds import installed_crd
from training_operator.client.install.findings import Finding, Target
from training_operator.controller.caches import ListCache
from training_operator.controller.job_kind import JobKind
from training_operator.controller.job_shape import END_STATES
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import BATCH_JOBS, PODS, Resource
from training_operator.model.plan import Plan
from training_operator.model.snapshot import Snapshot, StoredJob, T
from training_operator.model.waiting import WaitingReason, some
from training_operator.runtime.informer import Source

_FOR_GOOD = (
    WaitingReason.INVALID_SPEC,
    WaitingReason.PLUGIN_ERROR,
    WaitingReason.INTERNAL_ERROR,
    WaitingReason.RUNTIME_NOT_FOUND,
    WaitingReason.POD_GROUP_CRD_MISSING,
)
"""The reasons for waiting that do not clear by themselves."""


class _Caches:
    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._client, self._namespaces = client, namespaces
        self._lists: dict[Source[Any], ListCache[Any]] = {}

    def get(self, source: Source[T]) -> ListCache[T]:
        return self._lists[source]

    async def fill(self, source: Source[Any]) -> None:
        """Ignores label selectors, since the manager adopts children that lack its labels."""
        if source in self._lists:
            return
        resource, found = source.resource, list[Any]()
        available = not source.optional or await self._client.serves(resource)
        namespaces = self._namespaces if resource.namespaced else [""]
        for namespace in namespaces if available and not source.advisory else ():
            try:
                found += await self._client.list(
                    resource,
                    namespace,
                    field_selector=source.field_selector,
                    into=source.into,
                    metadata_only=source.metadata_only,
                )
            except Forbidden:
                if resource.namespaced or not source.optional:
                    raise
                available = False
        self._lists[source] = ListCache(found, available)


async def check_jobs(target: Target) -> AsyncIterator[Finding]:
    for kind in target.kinds:
        async for resource, snapshot in snapshots(target, kind):
            job = snapshot.job
            for problem, remedy in changes(kind, job, kind.plan(snapshot)):
                yield Finding("warning", f"{resource.kind} {job.metadata.key} {problem}", remedy)


async def snapshots(target: Target, kind: JobKind) -> AsyncIterator[tuple[Resource, Snapshot]]:
    """Each job of a kind as a first sync would see it, and the resource that it was read from."""
    if (resource := await _stored_resource(target, kind)) is None:
        return
    jobs = [
        job
        for namespace in target.job_namespaces or [""]
        for job in await target.client.list(resource, namespace, into=StoredJob)
        if not job.metadata.deletion_timestamp
    ]
    if not jobs:
        return
    caches = _Caches(target.client, sorted({job.metadata.namespace for job in jobs}))
    references = (reference.source for reference in kind.references)
    for source in (*kind.children, *kind.descendants, *references):
        await caches.fill(source)
    for job in jobs:
        yield resource, Snapshot(job, datetime.now(UTC), caches)


async def _stored_resource(target: Target, kind: JobKind) -> Resource | None:
    """The version that is stored may be the only one that is served yet."""
    if (crd := await installed_crd(target.client, kind.resource.name)) is None:
        return None
    served = [version for version in crd["spec"]["versions"] if version["served"]]
    if not served:
        return None
    return replace(kind.resource, version=max(served, key=lambda each: each["storage"])["name"])


def changes(kind: JobKind, job: StoredJob, plan: Plan) -> Iterator[tuple[str, str]]:
    """Each problem, with its remedy."""
    if plan.delete_job:
        yield (
            "would be deleted at once: it is past its ttlSecondsAfterFinished",
            "Save what you need of it, or remove that field.",
        )
        return
    before: Json = msgspec.json.decode(job.status)
    if _expires_only_here(kind, job, before):
        yield (
            "would be deleted ttlSecondsAfterFinished after its end, and not just its launcher",
            "Remove that field to keep the job.",
        )
    if kind.state(job) in END_STATES:
        return
    encoded = msgspec.json.encode(plan.status) if plan.status else job.status
    after: Json = msgspec.json.decode(encoded)
    state = kind.state(msgspec.structs.replace(job, status=msgspec.Raw(encoded)))
    waiting = mapping_at(after, "waiting")
    if state == "Failed":
        (verdict,) = (
            c for c in after["conditions"] if (c["type"], c["status"]) == ("Failed", "True")
        )
        yield (
            f"would fail at once: {verdict.get('message')}",
            "Let it finish first, or correct the limit or the field that the message names.",
        )
    elif waiting.get("reason") in _FOR_GOOD:
        yield (
            f"would wait with {waiting['reason']}: {waiting.get('message')}",
            "Let it finish first, or mend what the message names. Its running pods are kept.",
        )
    elif state not in (*END_STATES, "Suspended"):
        lost = [each.name for each in plan.deletes if each.resource in (PODS, BATCH_JOBS, JOBSETS)]
        if lost:
            yield (
                f"would lose {some(lost)}, to be started again if the job needs it",
                "Let it settle or finish first, or see that it has a recent checkpoint.",
            )
        policy = kind.run_policy({"spec": msgspec.json.decode(job.spec)})
        limit, spent = policy.get("backoffLimit"), after.get("restarts")
        if limit is not None and spent and "restarts" not in before:
            yield (
                f"would begin with {spent} of its {limit} retries spent",
                "Raise its backoffLimit if it needs more: replaced pods count against it too.",
            )


def _expires_only_here(kind: JobKind, job: StoredJob, status: Json) -> bool:
    """mpi-operator applies the TTL only to the launcher's Job, and writes no observedGeneration."""
    spec = msgspec.json.decode(job.spec)
    has_ttl = "ttlSecondsAfterFinished" in kind.run_policy({"spec": spec})
    return has_ttl and "sshAuthMountPath" in spec and "observedGeneration" not in status

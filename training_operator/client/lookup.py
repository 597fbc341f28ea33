"""Finds the jobs of every kind in a cluster, and the pods and kept logs of one."""

import asyncio
from base64 import b64decode
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self, TypeVar

import msgspec

from training_operator.client.errors import JobError, JobNotFound, Warn
from training_operator.client.job import ClusterJob, natural_order
from training_operator.client.views.remedies import OUTDATED_CRD
from training_operator.client.views.summary import JobSummary, detail, summarize
from training_operator.controller.job_shape import JobShape
from training_operator.frameworks.shape import BUILT_IN_SHAPES, FrameworkShape
from training_operator.history.kept_logs import log_key, logs_name, stopped_pod_logs
from training_operator.kube.client import Client
from training_operator.kube.errors import ApiError, Forbidden, NotFound
from training_operator.kube.objects import Json, Object, OwnerReference, api_group, mapping_at
from training_operator.kube.resources import (
    BATCH_JOBS,
    CONFIG_MAPS,
    EVENTS,
    PODS,
    SECRETS,
    Resource,
)
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.status import Attempt
from training_operator.schema.crd import JOB_CATEGORY
from training_operator.schema.model import MAX_NAME
from training_operator.schema.names import NAME
from training_operator.trainjob.shape import TrainJobShape

T = TypeVar("T")

BUILT_IN: Sequence[JobShape] = (*BUILT_IN_SHAPES, TrainJobShape())
MAX_SINGLE_LOOKUPS = 10
"""A name takes one request for each kind. With more names than this, all jobs are listed once."""

# Aggregated discovery lists all resources in one response. Kubernetes 1.29 serves only its beta.
_DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


class Selection(NamedTuple):
    jobs: list[ClusterJob]
    errors: list[JobError]
    """One for each name that is not that of one job, or one for a selector that matches none."""


@dataclass(frozen=True)
class Target:
    """The jobs of one namespace of a cluster, or of all."""

    client: Client
    known: Sequence[JobShape]
    resources: list[Resource]
    """The kinds of job that the cluster serves."""
    namespace: str
    """Empty for all."""

    @classmethod
    async def discover(cls, client: Client, known: Sequence[JobShape], namespace: str) -> Self:
        if resources := await _job_resources(client, (kind.resource for kind in known)):
            return cls(client, known, resources, namespace)
        raise JobError(
            f"{client.config.server} serves no kind of job. Check the context, or install "
            "the kinds: training-operator crds | kubectl apply -f -"
        )

    @property
    def where(self) -> str:
        return f"in namespace {self.namespace}" if self.namespace else "in any namespace"

    async def jobs(self, warn: Warn, selector: str = "") -> list[ClusterJob]:
        """A kind that the user may not read is skipped with a warning."""
        return await self._find(self.resources, warn, selector=selector)

    async def readable(self, warn: Warn) -> list[Resource]:
        """Those of `resources` that the user may list."""

        async def probe(resource: Resource) -> Resource:
            await self.client.request("GET", resource.path(self.namespace), params={"limit": 1})
            return resource

        return await _ask_each(self.resources, probe, warn)

    async def job(self, given: str, warn: Warn) -> ClusterJob:
        """The job that the user calls NAME or KIND/NAME."""
        resources, name = self._meaning(given)
        warnings: list[str] = []
        jobs = await self._find(resources, warnings.append, name=name)
        for warning in () if jobs else warnings:
            warn(warning)
        return self._only(jobs, given)

    async def select(self, names: Sequence[str], selector: str | None, warn: Warn) -> Selection:
        """The jobs with these names, or else those that match a label selector. Never all jobs."""
        if selector is None:
            return await self._named(names, warn)
        if names:
            raise JobError("give the names of jobs or a selector, not both")
        if not selector.strip():
            raise JobError("the selector is empty; write one such as sweep=lr")
        if jobs := await self.jobs(warn, selector):
            return Selection(sorted(jobs, key=lambda job: natural_order(job.name)), [])
        return Selection([], [JobNotFound(f"no job {self.where} matches {selector}")])

    async def _named(self, names: Sequence[str], warn: Warn) -> Selection:
        listed: dict[str, list[ClusterJob]] | None = None
        if len(names) > MAX_SINGLE_LOOKUPS:
            listed = defaultdict(list)
            for job in await self.jobs(warn):
                listed[job.name].append(job)

        async def find(given: str) -> ClusterJob | JobError:
            try:
                if listed is None:
                    return await self.job(given, warn)
                resources, name = self._meaning(given)
                return self._only([job for job in listed[name] if job.resource in resources], given)
            except JobError as error:
                return error
            except ApiError as error:
                return JobError(f"{given}: {error}")

        found = await asyncio.gather(*map(find, names))
        jobs = {job.uid: job for job in found if isinstance(job, ClusterJob)}
        return Selection([*jobs.values()], [each for each in found if isinstance(each, JobError)])

    def _meaning(self, given: str) -> tuple[list[Resource], str]:
        """The kinds that NAME or KIND/NAME may be of, and the name."""
        kind, _, name = given.rpartition("/")
        if not NAME.fullmatch(name):
            raise JobError(f"{given!r} is not the name of a job; write NAME or KIND/NAME")
        chosen = [each for each in self.resources if not kind or _is_called(each, kind)]
        if not chosen:
            kinds = ", ".join(sorted(resource.kind for resource in self.resources))
            raise JobError(f"the cluster has no kind of job {kind}; it has {kinds}")
        return chosen, name

    def _only(self, jobs: Sequence[ClusterJob], given: str) -> ClusterJob:
        if not jobs:
            raise JobNotFound(
                f"there is no job {given} {self.where}; `training-operator status -A` lists all"
            )
        if len(jobs) > 1:
            choices = (f"\n  {job.resource.kind}/{job.name} -n {job.namespace}" for job in jobs)
            raise JobError(
                f"several jobs are called {jobs[0].name}. Name one of:{''.join(choices)}"
            )
        return jobs[0]

    async def _find(
        self, resources: list[Resource], warn: Warn, *, name: str = "", selector: str = ""
    ) -> list[ClusterJob]:
        async def find(resource: Resource) -> list[ClusterJob]:
            try:
                found = await _list(self.client, resource, self.namespace, name, selector)
            except NotFound:
                return []
            return [ClusterJob(kind_for(job, self.known), resource, job) for job in found]

        return list(chain.from_iterable(await _ask_each(resources, find, warn)))


def _is_called(resource: Resource, word: str) -> bool:
    """Takes the spellings that kubectl takes and prints, such as `pytorchjob.kubeflow.org`."""
    kind, _, group = word.lower().partition(".")
    return kind in (resource.kind.lower(), resource.plural) and group in ("", resource.group)


async def _job_resources(client: Client, known: Iterable[Resource]) -> list[Resource]:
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


async def _ask_each(
    resources: list[Resource], ask: Callable[[Resource], Awaitable[T]], warn: Warn
) -> list[T]:
    """The answers that the API server gives. If it refuses every request, this raises."""
    refusals: list[ApiError] = []

    async def attempt(resource: Resource) -> list[T]:
        try:
            return [await ask(resource)]
        except ApiError as error:
            refusals.append(error)
            return []

    answers = list(chain.from_iterable(await asyncio.gather(*map(attempt, resources))))
    if refusals and not answers:
        raise min(refusals, key=str)
    for refusal in sorted(refusals, key=str):
        warn(f"some jobs may be missing: {refusal}")
    return answers


async def _list(
    client: Client, resource: Resource, namespace: str, name: str, selector: str
) -> list[Json]:
    if name and namespace:
        return [await client.get(resource, namespace, name)]
    named = name and f"metadata.name={name}"
    return await client.list(resource, namespace, label_selector=selector, field_selector=named)


def kind_for(job: Json, known: Sequence[JobShape]) -> JobShape:
    """The job's kind. That of a plugin which is not among `known` is inferred from the job."""
    group = api_group(job)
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
    version, kind = job["apiVersion"].rpartition("/")[2], job["kind"]
    return FrameworkShape(Resource(group, version, kind, f"{kind.lower()}s"), next(fields, ""))


async def full_summary(client: Client, job: ClusterJob, warn: Warn) -> JobSummary:
    """The job's summary, with its replicas, its pods and its kept logs."""
    summary = detail(job.kind, job.object, *await _pods_of(client, job, warn))
    summary.kept_logs = await kept_logs_of(client, job, summary.attempts, warn)
    if not job.object.get("status") and (cause := await _outdated_crd_of(client, job)):
        summary.reason, summary.cause, summary.next_step = "OutdatedCRD", cause, OUTDATED_CRD
    return summary


async def _pods_of(client: Client, job: ClusterJob, warn: Warn) -> tuple[list[Pod], list[BatchJob]]:
    """The job's pods and batch Jobs. Both lists are empty if the user may not read them."""
    # The name must fit in a label's value, so a job with a longer name has no pods.
    if len(job.name) > MAX_NAME:
        return [], []
    selector = job.pod_selector
    try:
        pods = await client.list(PODS, job.namespace, label_selector=selector, into=Pod)
        batches = []
        # Batch Jobs need a permission of their own, so they are listed only when they are needed.
        if job.kind.runtime_resources or any(_owner(pod).kind == BATCH_JOBS.kind for pod in pods):
            batches = await client.list(
                BATCH_JOBS, job.namespace, label_selector=selector, into=BatchJob
            )
    except Forbidden as refusal:
        warn(f"the job's pods are not shown: {refusal}")
        return [], []
    # Jobs of two kinds may share a name, and so may a job and its deleted predecessor.
    batches = [
        batch for batch in batches if _owner(batch).uid == job.uid or _owner(batch).kind == "JobSet"
    ]
    owners = {job.uid, *(batch.metadata.uid for batch in batches)}
    return [pod for pod in pods if _owner(pod).uid in owners], batches


async def kept_logs_of(
    client: Client, job: ClusterJob, attempts: Sequence[Attempt], warn: Warn
) -> dict[int, str]:
    """The logs that the job has kept, by attempt. Empty if the user may not read them."""
    keys = {each.number: log_key(each.number) for each in attempts if each.failure}
    if not keys:
        return {}
    refusals: list[str] = []
    data = await _kept(client, job, refusals.append)
    if keys[min(keys)] not in data:
        # Release 0.2.0 kept the logs of the attempts that it saw in a ConfigMap.
        with suppress(NotFound, Forbidden):
            name = logs_name(job.name, job.uid)
            data = mapping_at(await client.get(CONFIG_MAPS, job.namespace, name), "data") | data
    if refusals and keys[max(keys)] not in data:
        warn(refusals[0])
    return {number: data[key] for number, key in keys.items() if key in data}


async def stopped_logs_of(client: Client, job: ClusterJob, warn: Warn) -> dict[str, str]:
    """The ends of the logs of the pods that the job's failure or a cancel has stopped, by pod."""
    stopped = job.is_cancelled or summarize(job.kind, job.object).state == "Failed"
    return stopped_pod_logs(await _kept(client, job, warn)) if stopped else {}


async def _kept(client: Client, job: ClusterJob, warn: Warn) -> dict[str, str]:
    try:
        kept: Json = await client.get(SECRETS, job.namespace, logs_name(job.name, job.uid))
    except NotFound:
        return {}
    except Forbidden as refusal:
        warn(f"the job's kept logs are not shown: {refusal}")
        return {}
    data = mapping_at(kept, "data")
    return {key: b64decode(value).decode(errors="replace") for key, value in data.items()}


async def _outdated_crd_of(client: Client, job: ClusterJob) -> str:
    """The operator's warning that the CRD cannot hold the job's status, if the user may read it."""
    selector = f"involvedObject.uid={job.uid},reason=OutdatedCRD"
    try:
        events: list[Json] = await client.list(EVENTS, job.namespace, field_selector=selector)
    except Forbidden:
        return ""
    return str(events[0].get("message", "")) if events else ""


def _owner(child: Object) -> OwnerReference:
    return child.metadata.controller or OwnerReference()

"""Cancels, deletes, suspends and resumes jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from training_operator.client.errors import JobError, JobNotFound
from training_operator.client.job import ClusterJob
from training_operator.client.views.summary import JobSummary, summarize
from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, KubeError, NotFound
from training_operator.kube.objects import Json
from training_operator.model.spec import MULTIKUEUE
from training_operator.model.state import CANCEL
from training_operator.trainjob.kueue import QUEUE_LABEL, WORKLOADS

T = TypeVar("T")


async def cancel(client: Client, job: ClusterJob) -> JobSummary:
    """Asks the operator to stop the job for good, and returns the job as the request found it.

    A job that has ended keeps its result, and only pods that have outlived it are stopped.
    """
    if job.kind.run_policy(job.object).get("managedBy") == MULTIKUEUE:
        raise JobError(
            f"{job.title} runs in another cluster, by MultiKueue. Cancel it there, or delete it"
        )
    return summarize(job.kind, await _patch(client, job, annotations={CANCEL: "true"}))


async def delete(client: Client, job: ClusterJob) -> JobSummary:
    """Removes the job, its pods and its logs, but no file. Returns the job as it was given."""
    try:
        await client.delete(job.resource, job.namespace, job.name, uid=job.uid)
    except (NotFound, Conflict):
        raise _deleted(job) from None
    return summarize(job.kind, job.object)


async def for_each(
    jobs: Iterable[ClusterJob], verb: Callable[[ClusterJob], Awaitable[T]]
) -> list[T | JobError]:
    """Each job's result or error, in order. One job's error does not stop the others."""

    async def attempt(job: ClusterJob) -> T | JobError:
        try:
            return await verb(job)
        except JobError as error:
            return error
        except KubeError as error:
            return JobError(f"{job.title}: {error}")

    return await asyncio.gather(*map(attempt, jobs))


async def set_suspended(client: Client, job: ClusterJob, suspend: bool) -> str:
    """Returns what was done, in words."""
    summary = summarize(job.kind, job.object)
    if summary.has_ended:
        raise JobError(
            f"{job.title} has ended ({summary.state}). To run it again: "
            f"training-operator rerun {job.name} -n {job.namespace}"
        )
    if await _tell_kueue(client, job, active=not suspend):
        return f"{job.title} {'leaves' if suspend else 'is back in'} its queue"
    if bool(job.kind.run_policy(job.object).get("suspend")) == suspend:
        return f"{job.title} is {'already' if suspend else 'not'} suspended"
    patch: Json = {"suspend": suspend}
    for key in reversed(job.kind.run_policy_path):
        patch = {key: patch}
    await _patch(client, job, patch)
    return f"{job.title} {'suspended' if suspend else 'resumed'}"


async def _patch(client: Client, job: ClusterJob, fields: Json | None = None, **meta: Json) -> Json:
    # With the UID in it, the patch is refused for a successor of the same name.
    patch = {**(fields or {}), "metadata": {"uid": job.uid, **meta}}
    try:
        patched: Json = await client.patch(
            job.resource, job.namespace, job.name, patch, strict=True
        )
    except (NotFound, Conflict, Invalid) as error:
        if isinstance(error, Invalid) and "metadata.uid" not in error.message:
            raise
        raise _deleted(job) from None
    return patched


def _deleted(job: ClusterJob) -> JobNotFound:
    return JobNotFound(f"{job.title} was deleted")


async def _tell_kueue(client: Client, job: ClusterJob, *, active: bool) -> bool:
    """Whether Kueue runs the job. It would undo a change of `suspend`, so its Workload is set."""
    if QUEUE_LABEL not in job.object["metadata"].get("labels", {}):
        return False
    for resource in (WORKLOADS, replace(WORKLOADS, version="v1beta1")):
        if await client.serves(resource):
            selector = f"kueue.x-k8s.io/job-uid={job.uid}"
            workloads = await client.list(resource, job.namespace, label_selector=selector)
            for workload in workloads:
                name = workload["metadata"]["name"]
                await client.patch(resource, job.namespace, name, {"spec": {"active": active}})
            if active and not workloads:
                raise JobError(
                    f"Kueue has no Workload for {job.title}, and resuming it would jump the queue. "
                    f"If Kueue is not to run it, remove its label {QUEUE_LABEL}"
                )
            return bool(workloads)
    return False

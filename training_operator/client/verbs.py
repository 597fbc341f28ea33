"""Suspends and resumes a job."""

from dataclasses import replace

from training_operator.client.errors import JobError
from training_operator.client.job import ClusterJob
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.trainjob.kueue import QUEUE_LABEL, WORKLOADS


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
    # With the UID in it, the patch is refused for a successor of the same name.
    patch["metadata"] = {"uid": job.uid}
    await client.patch(job.resource, job.namespace, job.name, patch, strict=True)
    return f"{job.title} {'suspended' if suspend else 'resumed'}"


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

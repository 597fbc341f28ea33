"""A burst of TrainJobs through their whole life, under ours or under Trainer with JobSet.

The benchmark plays the Job controller too, whose rate limit would hide every difference.
"""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from copy import deepcopy

import yaml

from benchmarks import workload
from benchmarks.cluster import Cluster, side_by_side, until
from benchmarks.contenders import JOBSET, OURS, TRAINER, Running, started
from benchmarks.trial import BURST_JOBS, REPLICAS, Figures, Trial
from benchmarks.workload import NAMESPACE
from tests.support.trainjobs import replicated, runtime, train_job, within
from training_operator.backends.jobset_spec import COMPLETION_INDEX, JOBSETS
from training_operator.kube.objects import Json, Object, Projection
from training_operator.kube.resources import BATCH_JOBS, CRDS, PODS, SERVICES
from training_operator.runtime.informer import Source
from training_operator.sandbox import pod_status
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS

CONTAINER = workload.CONTAINER | {"name": "node"}
# It spells out the defaults of JobSet's webhook, since no contender runs with webhooks.
RUNTIME = runtime(
    replicated(
        container=CONTAINER,
        pod={"restartPolicy": "OnFailure"},
        job={"completionMode": "Indexed"},
        replicas=1,
    ),
    policy={"torch": {}},
    network={"enableDNSHostnames": True, "publishNotReadyAddresses": True},
    successPolicy={"operator": "All"},
    startupPolicy={"startupPolicyOrder": "AnyOrder"},
)


class _Status(Projection, frozen=True):
    conditions: tuple[Json, ...] = ()
    jobs_status: tuple[Json, ...] = ()


class _TrainJob(Object, frozen=True):
    status: _Status = _Status()


async def train_jobs(trial: Trial) -> Figures:
    cluster, count = trial.cluster, trial.scaled(BURST_JOBS)
    await cluster.create(RUNTIMES, [within(NAMESPACE, RUNTIME)])
    batch_jobs, services = (
        cluster.informers.get(Source(resource, Object, metadata_only=True))
        for resource in (BATCH_JOBS, SERVICES)
    )
    jobs = cluster.informers.get(Source(TRAIN_JOBS, _TrainJob))
    await until(lambda: batch_jobs.synced and services.synced and jobs.synced)
    others = services.count()

    async with _controllers(trial) as processes:

        async def usage() -> tuple[float, float]:
            """CPU seconds and peak MiB, summed, once the work that was put off is done."""
            for each in processes:
                await each.quiet()
            return sum(each.cpu for each in processes), sum(each.memory[1] for each in processes)

        (before, _), start = await usage(), time.monotonic()
        manifests = (train_job(f"job-{n}", trainer={"numNodes": REPLICAS}) for n in range(count))
        await cluster.create(TRAIN_JOBS, (within(NAMESPACE, each) for each in manifests))
        await until(lambda: batch_jobs.count() == services.count() - others == count)
        seconds = time.monotonic() - start
        cpu, memory = await usage()

        start, made = time.monotonic(), await cluster.client.list(BATCH_JOBS, NAMESPACE)
        await side_by_side(made, lambda job: _play(cluster, job, "Running"), 16)
        await until(lambda: all(map(_is_ready, jobs.all())))
        await side_by_side(made, lambda job: _play(cluster, job, "Succeeded"), 16)
        await until(lambda: all(map(_is_complete, jobs.all())))
        life_seconds = seconds + time.monotonic() - start
        life_cpu, life_memory = await usage()
    return {
        "seconds": seconds,
        "cpu": cpu - before,
        "memory": memory,
        "life seconds": life_seconds,
        "life cpu": life_cpu - before,
        "life memory": life_memory,
    }


@asynccontextmanager
async def _controllers(trial: Trial) -> AsyncIterator[list[Running]]:
    """Ours runs without JobSet's CRD, and so makes the batch Jobs itself."""
    cluster, peers = trial.cluster, trial.peers
    programs = {OURS: None}
    if trial.name != OURS:
        assert peers.jobset_crd
        await cluster.create(CRDS, [yaml.safe_load(peers.jobset_crd.read_text())])
        await cluster.serves(JOBSETS)
        programs = {JOBSET: peers.jobset, TRAINER: peers.trainer}
    async with AsyncExitStack() as stack:
        processes = [
            await stack.enter_async_context(started(name, cluster, binary))
            for name, binary in programs.items()
        ]
        for each in processes:
            await each.ready()
        yield processes


def _is_ready(job: _TrainJob) -> bool:
    return any(each.get("ready") for each in job.status.jobs_status)


def _is_complete(job: _TrainJob) -> bool:
    return any((c["type"], c["status"]) == ("Complete", "True") for c in job.status.conditions)


async def _play(cluster: Cluster, job: Json, phase: str) -> None:
    """Writes what the kubelets and the Job controller would, to bring a Job to that phase."""
    client, name = cluster.client, job["metadata"]["name"]
    for index in range(REPLICAS):
        pod = _pod(job, index)
        if phase == "Running":
            await client.create(PODS, pod, into=Object, metadata_only=True)
        patch = workload.status_patch(pod["metadata"]["name"], phase, CONTAINER)
        where = PODS, NAMESPACE, pod["metadata"]["name"]
        await client.patch(*where, patch, subresource="status", metadata_only=True)
    now = pod_status.now()
    status: Json = {"active": REPLICAS, "ready": REPLICAS, "startTime": now}
    if phase == "Succeeded":
        reached = {"status": "True", "reason": "CompletionsReached", "lastTransitionTime": now}
        status = {
            "active": 0,
            "ready": 0,
            "succeeded": REPLICAS,
            "completedIndexes": f"0-{REPLICAS - 1}",
            "completionTime": now,
            "conditions": [reached | {"type": each} for each in ("SuccessCriteriaMet", "Complete")],
        }
    patch = {"status": status}
    await client.patch(BATCH_JOBS, NAMESPACE, name, patch, subresource="status", metadata_only=True)


def _pod(job: Json, index: int) -> Json:
    pod, meta = deepcopy(job["spec"]["template"]), job["metadata"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": meta["name"], "uid": meta["uid"]}
    pod["metadata"]["labels"][COMPLETION_INDEX] = str(index)
    pod["metadata"] |= {
        "name": f"{meta['name']}-{index}-bench",
        "namespace": NAMESPACE,
        "ownerReferences": [owner | {"controller": True}],
    }
    return pod

"""The largest job and the largest pods that a tenant can bring, and what they cost the others."""

from copy import deepcopy

from benchmarks import workload
from benchmarks.cluster import until
from benchmarks.contenders import OURS, started
from benchmarks.scenarios.neighbours import NEIGHBOUR
from benchmarks.trial import Figures, Trial, p99
from benchmarks.workload import JOBS
from tests.support.trainjobs import within
from training_operator.kube.resources import NAMESPACES
from training_operator.model.spec import MAX_REPLICAS

LARGE_PODS, TEMPLATE_BYTES = 500, 1_000_000


async def largest_job(trial: Trial) -> Figures:
    """It starts and runs. Then a new manager finds all of its pods failed, and deletes them."""
    cluster, replicas = trial.cluster, trial.scaled(MAX_REPLICAS)
    job = workload.job("largest", replicas, services="PerJob", cleanPodPolicy="All")
    job["spec"]["runPolicy"]["backoffLimit"] = 0
    await cluster.create(NAMESPACES, [{"metadata": {"name": NEIGHBOUR}}])
    async with trial.contender() as running:
        with running.stalls() as starting:
            await cluster.create(JOBS, [within(NEIGHBOUR, job)])
            await until(lambda: cluster.pods.count(NEIGHBOUR) == replicas)
            await cluster.report("Running")
            await cluster.all_jobs_are("Running")
            await running.quiet()
    await cluster.report("Failed")
    async with started(OURS, cluster, None) as running:
        await running.listening()
        with running.stalls() as failing:
            await running.ready()
            delays = await trial.first_pod_delays(until(lambda: not cluster.pods.count(NEIGHBOUR)))
    return {"starting": max(starting), "failing": max(failing), "small job": p99(delays)}


async def large_pods(trial: Trial) -> Figures:
    """A restart over pods that are nearly as large as etcd allows."""
    cluster, workers = trial.cluster, trial.scaled(LARGE_PODS)
    job = workload.job("large", workers + 1)
    worker = job["spec"]["pytorchReplicaSpecs"]["Worker"]
    worker["template"] = deepcopy(worker["template"])
    worker["template"]["spec"]["containers"][0]["args"] = ["x" * TEMPLATE_BYTES]
    async with trial.contender() as running:
        await cluster.create(JOBS, [job])
        await until(lambda: cluster.pods.count() > workers)
        await running.quiet()
        creating = running.memory[1]
    async with trial.contender() as running:
        return {"creating": creating, "restart": running.memory[1]}

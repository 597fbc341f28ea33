"""PyTorchJobs in numbers: a burst, one big job, a large cluster, and one at a time."""

import asyncio
import statistics
import time

from benchmarks import workload
from benchmarks.cluster import Cluster, until
from benchmarks.contenders import (
    GO_TUNED,
    OURS,
    Running,
    started,
)
from benchmarks.trial import BURST_JOBS, Figures, Trial, burst_of, p99
from benchmarks.workload import JOBS, NAMESPACE
from training_operator.kube.resources import CONFIG_MAPS, PODS

BIG, MEDIUM = 2000, 200
FOREIGN_PODS, FOREIGN_MAPS, MAP_BYTES = 20_000, 700, 200_000
IDLE_JOBS, IDLE_SECONDS = 21, 10


async def idle(trial: Trial) -> Figures:
    delays, cluster = [], trial.cluster
    async with trial.contender() as running:
        memory = running.memory[0]
        for number in range(IDLE_JOBS):
            name, start = f"job-{number}", time.monotonic()
            await cluster.create(JOBS, [workload.job(name, 2)])
            await until(lambda number=number: cluster.children == 4 * (number + 1))
            delays.append(cluster.first_pod[name] - start)
            # Long enough for the last job's status and events, and for Go's rate limit to refill.
            await asyncio.sleep(0.25)
    return {"delay": statistics.median(delays), "memory": memory}


async def burst(trial: Trial, **run_policy: str) -> Figures:
    jobs = trial.scaled(BURST_JOBS)
    async with trial.contender() as running:
        cpu = running.cpu
        figures = await trial.create(running, burst_of(jobs), **run_policy)
        if trial.name in (OURS, GO_TUNED):
            await trial.finish(running)
            figures["life cpu"] = running.cpu - cpu
            figures["writes"] = await trial.cluster.writes() / jobs
    return figures


async def big_job(trial: Trial) -> Figures:
    async def life(running: Running, name: str, replicas: int) -> Figures:
        cpu = running.cpu
        figures = await trial.create(running, {name: replicas}, cleanPodPolicy="All")
        if trial.name in (OURS, GO_TUNED):
            await trial.finish(running)
            await until(lambda: trial.cluster.children == 0)
            await running.quiet()
            figures["life cpu"] = running.cpu - cpu
            await trial.cluster.client.delete(JOBS, NAMESPACE, name)
        return figures

    big, medium = trial.scaled(BIG), trial.scaled(MEDIUM)
    async with trial.contender() as running:
        figures = await life(running, "big", big)
        if trial.name == OURS:
            figures["medium cpu"] = (await life(running, "medium", medium))["life cpu"]
            await trial.cluster.create(JOBS, [workload.job("another", big)])
            last = until(
                lambda: trial.cluster.services.get((NAMESPACE, f"another-worker-{big - 2}"))
            )
            figures["small job"] = p99(await trial.first_pod_delays(last))
    return figures


async def large_cluster(trial: Trial) -> Figures:
    """Ten times the burst. Over those jobs: restarts of ours, Go, and ours among others."""
    cluster = trial.cluster
    async with trial.contender() as running:
        with running.stalls() as stalls:
            figures = await trial.create(running, burst_of(trial.scaled(10 * BURST_JOBS)))
        figures["stall"] = max(stalls)
        await cluster.report("Running")
        await cluster.all_jobs_are("Running")
        await running.quiet()
        figures["memory at work"] = running.memory[1]
    async with trial.contender() as running:
        figures["held"], figures["peak"] = running.memory
        writes = await cluster.writes()
        cpu = running.cpu
        await asyncio.sleep(IDLE_SECONDS)
        figures["idle cpu"] = (running.cpu - cpu) / IDLE_SECONDS
        figures["idle writes"] = await cluster.writes() - writes
    async with started(OURS, cluster, trial.peers.go) as running:

        async def restart() -> float:
            await running.ready()
            ready = time.monotonic()
            figures["restart"] = ready - start
            await asyncio.sleep(3)
            return ready

        start = time.monotonic()
        figures["small job"] = p99(await trial.first_pod_delays(restart()))
    await _remove_small_jobs(cluster)
    if trial.peers.go:
        async with trial.contender(GO_TUNED) as running:
            figures["Go held"], figures["Go peak"] = running.memory
    await _add_foreign_objects(trial)
    async with trial.contender() as running:
        figures["among others"] = running.memory[0]
    return figures


async def _remove_small_jobs(cluster: Cluster) -> None:
    """Their few pods stay, as no garbage collector runs."""
    for name in cluster.first_pod:
        if name.startswith("small-"):
            await cluster.client.delete(JOBS, NAMESPACE, name)


async def _add_foreign_objects(trial: Trial) -> None:
    def named(count: int, **fields: object) -> list[dict[str, object]]:
        names = (f"foreign-{number}" for number in range(trial.scaled(count)))
        return [{"metadata": {"namespace": NAMESPACE, "name": name}, **fields} for name in names]

    cluster = trial.cluster
    await cluster.create(PODS, named(FOREIGN_PODS, spec={"containers": [workload.CONTAINER]}), 32)
    await cluster.create(CONFIG_MAPS, named(FOREIGN_MAPS, data={"text": "x" * MAP_BYTES}))

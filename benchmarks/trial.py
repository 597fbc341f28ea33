"""One run of one contender, and the steps that the scenarios share."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import count

from benchmarks import workload
from benchmarks.cluster import Cluster, until
from benchmarks.contenders import GO_DEFAULT, Peers, Running, started
from benchmarks.workload import JOBS

Figures = dict[str, float]

BURST_JOBS, REPLICAS = 250, 8
SMALL_JOB_EVERY = 0.1
# At its default of 20 requests a second, the Go operator needs minutes for any of these.
RATE_LIMITED_SECONDS = 30


@dataclass
class Trial:
    cluster: Cluster
    name: str
    peers: Peers
    scale: float = 1.0

    def scaled(self, size: int) -> int:
        return max(round(size * self.scale), 2)

    @asynccontextmanager
    async def contender(self, name: str = "") -> AsyncIterator[Running]:
        async with started(name or self.name, self.cluster, self.peers.go) as running:
            await running.ready()
            await running.quiet()
            yield running

    async def create(self, running: Running, jobs: dict[str, int], **run_policy: str) -> Figures:
        """Submits jobs, and measures until all their pods and Services exist."""
        cluster, pods = self.cluster, sum(jobs.values())
        wanted = pods + (len(jobs) if run_policy.get("services") == "PerJob" else pods)
        before, cpu, start = cluster.children, running.cpu, time.monotonic()
        running.announce(jobs)
        with suppress(TimeoutError):
            async with asyncio.timeout(RATE_LIMITED_SECONDS if self.name == GO_DEFAULT else None):
                manifests = (workload.job(name, n, **run_policy) for name, n in jobs.items())
                await cluster.create(JOBS, manifests)
                await until(lambda: cluster.children >= before + wanted)
        figures = {
            "seconds": time.monotonic() - start,
            "done": (cluster.children - before) / wanted,
        }
        if figures["done"] == 1:
            await running.quiet()
        return figures | {"cpu": running.cpu - cpu, "memory": running.memory[1]}

    async def finish(self, running: Running) -> None:
        for phase in ("Running", "Succeeded"):
            await self.cluster.report(phase)
            await self.cluster.all_jobs_are(phase)
        await running.quiet()

    async def first_pod_delays(self, until_done: Awaitable[float | None]) -> list[float]:
        """Submits small jobs meanwhile. `until_done` may give the time from which delays count."""
        cluster, background = self.cluster, asyncio.ensure_future(until_done)
        submitted: dict[str, float] = {}
        async with asyncio.TaskGroup() as group:
            for number in count(len(cluster.first_pod)):
                if background.done():
                    break
                submitted[f"small-{number}"] = time.monotonic()
                group.create_task(cluster.create(JOBS, [workload.job(f"small-{number}", 2)]))
                await asyncio.sleep(SMALL_JOB_EVERY)
        floor = await background or 0.0
        await until(lambda: submitted.keys() <= cluster.first_pod.keys())
        return [cluster.first_pod[name] - max(at, floor) for name, at in submitted.items()]


def burst_of(count: int) -> dict[str, int]:
    return {f"job-{number}": REPLICAS for number in range(count)}


def p99(values: list[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]

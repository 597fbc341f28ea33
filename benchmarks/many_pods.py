"""100,000 running pods: memory, stalls, a restart, and a small job among them."""

import asyncio
import time

import msgspec

from benchmarks.cluster import Cluster
from benchmarks.contenders import OURS, started
from benchmarks.trial import REPLICAS, Figures, Trial, burst_of, p99
from benchmarks.workload import JOBS
from training_operator.controller.children import OPERATOR_NAME
from training_operator.kube.resources import PODS, SERVICES, Resource

PODS_HELD = 100_000
SMALL_JOB_SECONDS = 20
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class _Page(msgspec.Struct):
    metadata: dict[str, object]


async def many_pods(trial: Trial) -> Figures:
    cluster = trial.cluster
    async with trial.contender() as running:
        created = await trial.create(running, burst_of(trial.scaled(PODS_HELD // REPLICAS)))
        with running.stalls() as at_work:
            await cluster.report("Running")
            await cluster.all_jobs_are("Running")
            await running.quiet()
        figures = {"pods": cluster.pods.count(), "memory at work": running.memory[1]}
    figures["bare list"] = await _bare_list(cluster)
    start = time.monotonic()
    async with started(OURS, cluster, None) as running:
        await running.listening()
        with running.stalls() as in_restart:
            await running.ready()
            figures["restart"] = time.monotonic() - start
            # At once, while the manager still looks at each job that it has found.
            delays = await trial.first_pod_delays(asyncio.sleep(trial.scaled(SMALL_JOB_SECONDS)))
            await running.quiet()
        return figures | {
            "memory": max(figures["memory at work"], running.memory[1]),
            "held": running.memory[0],
            "stall": max(created["stall"], *at_work, *in_restart),
            "small job": p99(delays),
        }


async def _bare_list(cluster: Cluster) -> float:
    """Seconds to fetch what the manager lists, side by side, decoding only the page markers."""

    async def read(resource: Resource, selector: str, accept: str = "application/json") -> None:
        params = {"limit": "500", "labelSelector": selector}
        while True:
            body = await cluster.client.request(
                "GET", resource.path(), params=params, accept=accept
            )
            if not (token := msgspec.json.decode(body, type=_Page).metadata.get("continue")):
                return
            params["continue"] = str(token)

    start = time.monotonic()
    await asyncio.gather(
        read(JOBS, ""), read(PODS, OPERATOR_NAME), read(SERVICES, OPERATOR_NAME, _METADATA)
    )
    return time.monotonic() - start

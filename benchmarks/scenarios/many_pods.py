"""100,000 running pods: a restart over them, with its memory and stalls, and a takeover."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import msgspec

from benchmarks import workload
from benchmarks.cluster import Cluster, until
from benchmarks.contenders import GO_TUNED, OURS, started
from benchmarks.scenarios.copies import copy_job
from benchmarks.trial import REPLICAS, Figures, Trial, p99
from benchmarks.workload import JOBS, NAMESPACE
from tests.support.trainjobs import within
from training_operator.kube.client import JSON, METADATA_LIST
from training_operator.kube.errors import NotFound
from training_operator.kube.http.paging import PAGE_SIZE
from training_operator.kube.objects import Json
from training_operator.kube.resources import NAMESPACES, PODS, SERVICES, Resource
from training_operator.model.children import OPERATOR_NAME

PODS_HELD = 100_000
# Kubernetes is tested up to 5,000 Services in a namespace.
JOBS_PER_NAMESPACE = 500
SMALL_JOB_SECONDS = 20
_RELISTS = "training_operator_informer_relists_total"
RESOURCES = (JOBS, PODS, SERVICES)


class _Page(msgspec.Struct):
    metadata: dict[str, object]
    items: list[msgspec.Raw]


async def many_pods(trial: Trial) -> Figures:
    start = time.monotonic()
    last_namespace = await _load(trial, trial.scaled(PODS_HELD // REPLICAS))
    figures = {"load": time.monotonic() - start}
    async with trial.cluster.only(NAMESPACE) as cluster:
        before = await _objects_in(cluster, last_namespace)
        figures["pods"], first_list = await _bare_list(cluster)
        figures |= await _restart(replace(trial, cluster=cluster))
        if await _objects_in(cluster, last_namespace) != before:
            raise RuntimeError("the manager wrote to the copies, so they are not settled jobs")
        figures |= await _takeover(cluster)
        # The first list may have warmed the API server up for the manager.
        figures["bare list"] = min(first_list, (await _bare_list(cluster))[1])
        if trial.peers.go:
            start = time.monotonic()
            async with started(GO_TUNED, cluster, trial.peers.go) as running:
                await running.ready()
                figures["Go restart"] = time.monotonic() - start
                figures["Go memory"] = running.memory[1]
    return figures


async def _restart(trial: Trial) -> Figures:
    start = time.monotonic()
    async with started(OURS, trial.cluster, None) as running:
        await running.listening()
        with running.stalls() as stalls:
            await running.ready()
            figures = {"restart": time.monotonic() - start, "restart cpu": running.cpu}
            # At once, while the manager still looks at each job that it has found.
            delays = await trial.first_pod_delays(asyncio.sleep(trial.scaled(SMALL_JOB_SECONDS)))
            await running.quiet()
        figures["held"], figures["memory"] = running.memory
    return figures | {"stall": max(stalls), "small job": p99(delays)}


async def _takeover(cluster: Cluster) -> Figures:
    """From the leader's SIGTERM until the standby has made the first pod of a new job."""
    flags = ["--leader-elect", f"--leader-election-namespace={NAMESPACE}"]
    async with started(OURS, cluster, None, flags) as leader:
        await leader.ready()
        await leader.quiet()
        async with started(OURS, cluster, None, flags) as standby:
            await standby.ready()
            await standby.quiet()
            start, relists = time.monotonic(), standby.metric(_RELISTS, '"pods"')
            leader.terminate()
            await until(lambda: not leader.is_running)
            await cluster.create(JOBS, [workload.job("after-takeover", 2)])
            await until(lambda: "after-takeover" in cluster.first_pod)
            return {
                "takeover": cluster.first_pod["after-takeover"] - start,
                "takeover lists": standby.metric(_RELISTS, '"pods"') - relists,
            }


async def _load(trial: Trial, count: int) -> str:
    """The manager starts one job, and the rest are copies. Returns the last of their namespaces."""
    places = [(f"team-{n // JOBS_PER_NAMESPACE:03}", f"job-{n:06}") for n in range(count)]
    namespaces = sorted({namespace for namespace, _ in places})
    await trial.cluster.create(NAMESPACES, ({"metadata": {"name": name}} for name in namespaces))
    namespace, name = places[0]
    async with trial.cluster.only(namespace) as cluster, trial.contender() as running:
        await cluster.create(JOBS, [within(namespace, workload.job(name, REPLICAS))])
        await until(lambda: cluster.children == 2 * REPLICAS)
        await cluster.report("Running")
        await cluster.all_jobs_are("Running")
        await running.quiet()
        objects = await _objects_in(cluster, namespace)
    # The API server keeps running. On two cores it would not start in time over so many Services.
    await copy_job(cluster.plane, objects, places[1:])
    namespace, name = places[-1]
    await _cached(cluster, JOBS, namespace, name)
    for resource in (PODS, SERVICES):
        await _cached(cluster, resource, namespace, f"{name}-master-0")
    return namespace


async def _cached(cluster: Cluster, resource: Resource, namespace: str, name: str) -> None:
    """Waits until the API server's own cache has an object."""
    while True:
        with suppress(NotFound):
            path = resource.path(namespace, name)
            await cluster.client.request("GET", path, params={"resourceVersion": "0"})
            return
        await asyncio.sleep(0.5)


async def _objects_in(cluster: Cluster, namespace: str) -> list[Json]:
    lists = [await cluster.client.list(each, namespace, metadata_only=True) for each in RESOURCES]
    return [obj for objects in lists for obj in objects]


async def _bare_list(cluster: Cluster) -> tuple[int, float]:
    """Fetches what the manager lists, side by side, and decodes no object. Pods, and seconds."""

    async def read(resource: Resource, selector: str, accept: str = JSON) -> int:
        params, count = {"limit": str(PAGE_SIZE), "labelSelector": selector}, 0
        while True:
            body = await cluster.client.request(
                "GET", resource.path(), params=params, accept=accept
            )
            page = msgspec.json.decode(body, type=_Page)
            count += len(page.items)
            if not (token := page.metadata.get("continue")):
                return count
            params["continue"] = str(token)

    start = time.monotonic()
    pods, *_ = await asyncio.gather(
        read(PODS, OPERATOR_NAME), read(SERVICES, OPERATOR_NAME, METADATA_LIST), read(JOBS, "")
    )
    return pods, time.monotonic() - start

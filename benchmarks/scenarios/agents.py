"""A thousand simulated agents against the real manager: a restart of all, and an upgrade."""

import asyncio
import json
import resource
import statistics
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from benchmarks import workload
from benchmarks.cluster import Cluster, side_by_side, until
from benchmarks.contenders import OURS, Running, started
from benchmarks.workload import JOBS, NAMESPACE
from tests.support.agents import SimulatedAgent
from training_operator.agent.program.profiler import MAX_PLACES, REST_SECONDS
from training_operator.agent.program.steps import PROFILE_SECONDS
from training_operator.agent.protocol import Place, Profile, Report, Steps, encode
from training_operator.agent.server.mailbox import HOLD_SECONDS
from training_operator.kube.objects import Json
from training_operator.kube.resources import EVENTS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.webhooks.settings import WebhookSettings

AGENTS = 1000
HEALTHY_SECONDS = 60
SECONDS_PER_STEP = 0.1


@asynccontextmanager
async def manager_with_reports(cluster: Cluster) -> AsyncIterator[tuple[Running, str]]:
    """Also yields the URL of its report server."""
    await _prepare(cluster)
    async with _manager(cluster) as manager:
        yield manager


async def _prepare(cluster: Cluster) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    home = {"namespace": WebhookSettings.namespace}
    await cluster.create(NAMESPACES, [{"metadata": {"name": home["namespace"]}}])
    await cluster.create(SECRETS, [{"metadata": home | {"name": WebhookSettings.secret}}])
    await cluster.create(
        SERVICE_ACCOUNTS, [{"metadata": {"namespace": NAMESPACE, "name": "default"}}]
    )


@asynccontextmanager
async def _manager(cluster: Cluster, *more_flags: str) -> AsyncIterator[tuple[Running, str]]:
    with reserved_port() as port:
        flags = [
            *more_flags,
            "--webhook-service-name=bench",
            f"--webhook-server-host={LOOPBACK}",
            "--webhook-server-port=0",
            f"--status-server-port={port}",
        ]
        async with started(OURS, cluster, None, flags) as running:
            await running.ready()
            yield running, f"https://{LOOPBACK}:{port}"


async def many_agents(cluster: Cluster) -> dict[str, float]:
    async with manager_with_reports(cluster) as (running, url):
        agents = await _running_job(cluster, [url])
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(agent.run()) for agent in agents]
            await until(lambda: all(agent.state == "Running" for agent in agents))
            await asyncio.sleep(HOLD_SECONDS)  # For the last events of the job's start.
            writes, cpu = await cluster.writes("configmaps"), running.cpu
            await asyncio.sleep(HEALTHY_SECONDS)
            figures = {
                "healthy writes": await cluster.writes("configmaps") - writes,
                "healthy cpu": (running.cpu - cpu) / HEALTHY_SECONDS,
            }
            writes, start = await cluster.writes("configmaps"), time.monotonic()
            agents[AGENTS // 2].fail(AGENTS // 2, logTail="step 1\n" * 2000)
            await until(lambda: all(agent.attempt == 1 for agent in agents))
            figures["seconds"] = time.monotonic() - start
            await cluster.all_jobs_are("Running")
            await running.quiet()
            figures["writes"] = await cluster.writes("configmaps") - writes
            for task in tasks:
                task.cancel()
        return figures | {"memory": running.memory[1]}


async def rolling_upgrade(cluster: Cluster) -> dict[str, float]:
    """Replaces both of two managers while the agents train, each time the leader first."""
    await _prepare(cluster)
    flags = "--leader-elect", f"--leader-election-namespace={NAMESPACE}"
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        managers = [await stack.enter_async_context(_manager(cluster, *flags)) for _ in range(2)]
        urls = [url for _, url in managers]
        agents = await _running_job(cluster, urls, hangTimeoutSeconds=15)
        tasks = [group.create_task(agent.run()) for agent in agents]
        await until(lambda: all(agent.state == "Running" for agent in agents))
        outages = []
        for old, url in managers:
            await asyncio.sleep(2 * HOLD_SECONDS)
            for agent in agents:
                agent.outages.clear()
            urls.remove(url)
            old.terminate()
            await until(lambda: all(agent.outages for agent in agents))
            outages += [max(agent.outages) for agent in agents]
            # The new manager comes only now, so that it is certain who leads next.
            urls.append((await stack.enter_async_context(_manager(cluster, *flags)))[1])
        await asyncio.sleep(2 * HOLD_SECONDS)
        for task in tasks:
            task.cancel()
    reasons = [each["reason"] for each in await cluster.client.list(EVENTS, NAMESPACE)]
    return {
        "restarts": max(agent.attempt for agent in agents),
        "hangs": sum(reason in ("Hang", "AgentNotHeard") for reason in reasons),
        "outage": statistics.median(outages),
        "longest outage": max(outages),
    }


def _training(rank: int) -> Callable[[SimulatedAgent], Json]:
    """What a real agent adds while one rank trains. Its profile is new once a minute.

    All agents share one process here, so what never changes is encoded once.
    """
    steps = Steps("Optimizer", 1, 1, 1, 0, 0, SECONDS_PER_STEP, SECONDS_PER_STEP)
    places = tuple(Place("forward", f"model.py:{n} in forward", 0.01) for n in range(MAX_PLACES))
    profile = Profile(rank, "12x35", (SECONDS_PER_STEP,) * 3, (0.09,) * 3, places)
    report = json.loads(encode(Report(0, "Running", steps=steps, profiles=(profile,))))
    began: dict[int, float] = {}

    def more(agent: SimulatedAgent) -> Json:
        if agent.state == "Waiting":
            return {}
        now = time.monotonic()
        age = now - began.setdefault(agent.attempt, now)
        is_new = age > 1 and age % REST_SECONDS < PROFILE_SECONDS
        return {
            "steps": report["steps"] | {"last": 1 + int(age / SECONDS_PER_STEP), "firstAge": age},
            "profiles": report["profiles"] if is_new else [],
        }

    return more


async def _running_job(cluster: Cluster, urls: list[str], **agent: int) -> list[SimulatedAgent]:
    job = workload.job("agents", AGENTS)
    job["spec"]["runPolicy"]["recovery"] = {"restartScope": "Job", "agent": agent}
    await cluster.create(JOBS, [job])
    await until(lambda: cluster.children == 2 * AGENTS)
    await cluster.report("Running")
    await cluster.all_jobs_are("Running")
    agents = []

    async def add(pod: Json) -> None:
        agents.append(
            await SimulatedAgent.of_pod(cluster.client, JOBS, "agents", pod, lambda: urls)
        )

    await side_by_side(await cluster.client.list(PODS, NAMESPACE, metadata_only=True), add, 8)
    for rank, each in enumerate(agents):
        each.more = _training(rank)
    return agents

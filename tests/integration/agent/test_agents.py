"""Agents and the real operator, through the report server."""

import asyncio
import json

import aiohttp

from tests.support.agents import SimulatedAgent
from tests.support.manager import PYTORCH_JOBS, pytorch_job
from training_operator.agent.reporting import agent_route
from training_operator.agent.server import connections
from training_operator.kube.objects import Key
from training_operator.kube.resources import NODES
from training_operator.testing.kubelet import NODE
from training_operator.testing.waiting import eventually


async def start(reporter, kubelet, name="job", workers=3):
    job = pytorch_job(reporter.namespace, name, workers=workers)
    job["spec"]["runPolicy"] = {"recovery": {"restartScope": "Job", "agent": {}}}
    for role in job["spec"]["pytorchReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0]["command"] = ["torchrun"]
    await reporter.create(job)
    return job, [await kubelet.run(pod) for pod in await kubelet.pods(name, count=workers + 1)]


async def test_more_agents_than_there_are_places_restart_together_in_their_pods(
    reporter, kubelet, client, monkeypatch
):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
    job, pods = await start(reporter, kubelet)
    together = []

    def note(agent):
        together.append({each.attempt for each in agents if each.state == "Running"})

    agents = [
        await SimulatedAgent.of_pod(
            client, PYTORCH_JOBS, "job", pod, lambda: [reporter.url], on_start=note
        )
        for pod in pods
    ]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(agent.run()) for agent in agents]
        await eventually(lambda: len(together) == 4)
        agents[0].fail(0, "Echo")
        agents[2].fail(2)
        await eventually(lambda: len(together) == 8)
        status = await reporter.until(job, lambda s: s["conditions"][-1]["type"] == "Running")
        for task in tasks:
            task.cancel()

    assert together == [{0}] * 4 + [{1}] * 4
    assert (status["restarts"], status["lastFailure"]["rank"]) == (1, 2)
    assert [p["metadata"]["uid"] for p in await kubelet.pods("job")] == [
        p["metadata"]["uid"] for p in pods
    ]


async def post(reporter, token, body, name="job"):
    url = reporter.url + agent_route(PYTORCH_JOBS, Key(reporter.namespace, name))
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession() as session,
        session.post(url, data=json.dumps(body), headers=headers, ssl=False) as answer,
    ):
        return answer.status


async def test_an_agent_speaks_only_for_its_own_pod_within_limits(reporter, kubelet):
    job, (pod,) = await start(reporter, kubelet, workers=0)
    pod = await kubelet.bind(pod)
    _, (stranger,) = await start(reporter, kubelet, "other", workers=0)
    token, report = await reporter.token(job, pod=pod), {"attempt": 0, "state": "Running"}
    assert await post(reporter, await reporter.token(job, pod=stranger), report) == 403
    assert await post(reporter, await reporter.token(job), report) == 403
    assert await post(reporter, token, report | {"silentSeconds": 1e300}) == 422
    assert await post(reporter, token, report | {"failure": {"message": "x" * 70_000}}) == 413
    assert await post(reporter, token, report) == 200


async def test_an_agent_is_told_to_exit_after_its_pod_was_lost_with_its_node(
    reporter, kubelet, client
):
    await client.create(NODES, {"metadata": {"name": NODE}})
    job, (pod,) = await start(reporter, kubelet, workers=0)
    pod = await kubelet.bind(pod)
    token = await reporter.token(job, pod=pod)
    await reporter.until(job, lambda status: status["conditions"][-1]["type"] == "Running")
    await client.delete(NODES, "", NODE)

    async def replaced():
        (new,) = await kubelet.pods("job", count=1)
        return new["metadata"]["uid"] != pod["metadata"]["uid"]

    await eventually(replaced)
    url = reporter.url + agent_route(PYTORCH_JOBS, Key(reporter.namespace, "job"))
    report, headers = {"attempt": 0, "state": "Running"}, {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession() as session,
        session.post(url, json=report, headers=headers, ssl=False) as answer,
    ):
        directive = await answer.json()
    assert (directive["action"], directive["replaced"]) == ("Stop", True)

"""How long a small job waits for its first pod while another tenant is at its worst."""

import asyncio
import json
import time
from datetime import UTC, datetime
from itertools import count

import aiohttp

from benchmarks import workload
from benchmarks.cluster import until
from benchmarks.scenarios.agents import manager_with_reports
from benchmarks.trial import Figures, Trial, p99
from benchmarks.workload import JOBS, NAMESPACE
from tests.support.agents import token_request
from tests.support.trainjobs import within
from tests.support.webhook import webhook
from training_operator.agent.reporting import route
from training_operator.kube.objects import Json, Key
from training_operator.kube.resources import NAMESPACES, PODS

HANGING_JOBS, NEIGHBOUR = 64, "neighbour"
RANKS, REPORT_EVERY = 256, 5.0
# Long enough for the webhook's time-out of 10 s to pass, and for the retries that follow.
SECONDS = 30
ALONE_SECONDS = 10


async def beside_a_hanging_webhook(trial: Trial) -> Figures:
    cluster = trial.cluster
    await cluster.create(NAMESPACES, [{"metadata": {"name": NEIGHBOUR}}])
    async with trial.contender(), webhook(cluster.plane, cluster.client, NEIGHBOUR) as hook:
        hook.hang()
        names = (f"hanging-{number}" for number in range(trial.scaled(HANGING_JOBS)))
        await cluster.create(JOBS, (within(NEIGHBOUR, workload.job(name, 1)) for name in names))
        await until(lambda: hook.hung)
        delays = await trial.first_pod_delays(asyncio.sleep(trial.scaled(SECONDS)))
        return {"small job": p99(delays), "held creates": hook.hung}


async def beside_reports(trial: Trial) -> Figures:
    cluster, ranks, answers = trial.cluster, trial.scaled(RANKS), []
    path = route(JOBS, Key(NAMESPACE, "reporting"))

    async def keep_reporting(url: str, pod: Json, offset: float) -> None:
        where, body = token_request(JOBS, "reporting", pod)
        token = json.loads(await cluster.client.request("POST", where, body=body))["status"][
            "token"
        ]
        headers = {"Authorization": f"Bearer {token}"}
        await asyncio.sleep(offset)
        async with aiohttp.ClientSession(headers=headers) as session:
            for step in count():
                now = datetime.now(UTC).isoformat()
                status = {"lastUpdatedTime": now, "progressPercentage": step % 100}
                async with session.post(url, json={"trainerStatus": status}, ssl=False) as answer:
                    answers.append(answer.status)
                await asyncio.sleep(REPORT_EVERY)

    async with manager_with_reports(cluster) as (_, server), asyncio.TaskGroup() as group:
        job = workload.job("reporting", ranks)
        job["spec"]["runPolicy"]["recovery"] = {}
        await cluster.create(JOBS, [job])
        await until(lambda: cluster.children == 2 * ranks)
        await cluster.report("Running")
        await cluster.all_jobs_are("Running")
        pods = await cluster.client.list(PODS, NAMESPACE, metadata_only=True)
        alone = await trial.first_pod_delays(asyncio.sleep(trial.scaled(ALONE_SECONDS)))
        reporters = [
            group.create_task(keep_reporting(server + path, pod, REPORT_EVERY * rank / ranks))
            for rank, pod in enumerate(pods)
        ]
        await until(lambda: len(answers) >= ranks)
        if set(answers) != {200}:
            raise RuntimeError(f"reports are answered with {set(answers)}")
        delays = await trial.first_pod_delays(asyncio.sleep(trial.scaled(SECONDS)))
        names, start = [pod["metadata"]["name"] for pod in pods], time.monotonic()
        suspend = {"spec": {"runPolicy": {"suspend": True}}}
        await cluster.client.patch(JOBS, NAMESPACE, "reporting", suspend, metadata_only=True)
        await until(lambda: not all(cluster.pods.get(Key(NAMESPACE, name)) for name in names))
        figures = {"small job": p99(delays), "suspend": time.monotonic() - start}
        for reporter in reporters:
            reporter.cancel()
    return figures | {"alone": p99(alone), "reports": answers.count(200)}

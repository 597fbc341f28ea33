"""Jobs with the agent, whose agents the test plays against the manager's report server."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime

from tests.integration.migration.stored import Jobs
from tests.support.agents import SimulatedAgent
from training_operator.kube.resources import PODS, SECRETS
from training_operator.sandbox import pod_status
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.webhooks.settings import WebhookSettings

LOGS = ("step 40\nRuntimeError: CUDA error: ECC\n", "époque 2\nKeyError: 'label'\n")
"""What the job `trained` printed in its first two attempts. Recordings hold these texts."""
STEP_SECONDS = 0.1


class TrainingAgent(SimulatedAgent):
    """Its pod has one rank, which makes a step every STEP_SECONDS."""

    def __init__(self, *args):
        super().__init__(*args, on_start=TrainingAgent.begin)
        self.rank, self.more = 0, TrainingAgent._fields
        self.next = {"first": 1}
        """How its next attempt goes: `first` step (None for no step), `slow`, and report fields."""
        self._now, self._began, self._ended = {"first": None}, 0, None

    def begin(self):
        self._now, self._began, self._ended = dict(self.next), time.monotonic(), None

    def resume(self, attempt):
        """It has been running this entry of `status.attempts` under an earlier manager."""
        self.state, self.attempt = "Running", attempt["number"]
        self._now = {"first": attempt.get("firstStep")}
        began = datetime.fromisoformat(attempt.get("firstStepTime", attempt["startTime"]))
        self._began = time.monotonic() - (time.time() - began.timestamp())

    def fail_early(self):
        self.fail(self.rank, category="Program", message="ImportError: lib", beforeFirstStep=True)

    @property
    def step(self):
        seconds = (self._ended or time.monotonic()) - self._began
        return self._now["first"] + int(seconds / STEP_SECONDS) if self._now["first"] else 0

    def _follow(self, directive):
        """A job that does not restart in place starts its command with Exit."""
        exits = directive["action"] == "Exit"
        super()._follow(directive | {"action": "Run"} if exits else directive)

    def _fields(self):
        fields = dict(self._now)
        first, slow = fields.pop("first"), fields.pop("slow", None)
        if first is None:
            return {"progressed": False, "advanced": False}
        if self.failure or self.state != "Running":
            self._ended = self._ended or time.monotonic()
        last, age = self.step, time.monotonic() - self._began
        fields["steps"] = {
            "source": "Optimizer",
            "numbering": 1,
            "first": first,
            "last": last,
            "firstAge": age,
            "lastAge": max(0, age - (last - first) * STEP_SECONDS),
            "secondsPerStep": STEP_SECONDS,
        }
        if slow is not None:
            own = STEP_SECONDS * (0.9 if slow else 0.5)
            place = {"phase": "forward", "line": "train.py:20 in step", "seconds": own}
            times = {"seconds": [STEP_SECONDS] * 3, "own": [own] * 3, "places": [place]}
            fields |= {"profiles": [{"rank": self.rank, "work": "model", **times}], "findings": 1}
        return fields


class AgentJobs(Jobs):
    def __init__(self, client, namespace):
        super().__init__(client, namespace)
        self._url, self._agents, self._tasks = "", {}, {}

    @asynccontextmanager
    async def operator(self, settings):
        """Runs a manager with its report server. The agents stop before it does."""
        webhooks = WebhookSettings(
            namespace=self.namespace, address=f"{LOOPBACK}:0", hosts=[LOOPBACK]
        )
        # The Secret for the manager's key has no owner, so it is in no recording.
        metadata = {"namespace": self.namespace, "name": webhooks.secret}
        await self.client.create(SECRETS, {"metadata": metadata})
        with reserved_port() as port:
            address = f"{LOOPBACK}:{port}"
            self._url = f"https://{address}"
            more = {"webhooks": webhooks, "status_address": address, "status_url": self._url}
            async with running_operator(self.client, replace(settings, **more)) as operator:
                await eventually(lambda: not operator.manager.readiness_problems())
                try:
                    yield operator
                finally:
                    await self._stop(*self._tasks)

    async def attach(self, name, *, under_way=False, **training):
        """Starts an agent in each running pod that has none, and returns all of the job's.

        With `under_way`, they are in the middle of the job's latest attempt.
        """
        pods, agents = await self.kubelet.pods(name), []
        latest = (await self.get(name))["status"]["attempts"][-1]
        for rank, pod in enumerate(pods):
            key = pod["metadata"]["name"]
            if key not in self._agents and pod["status"]["phase"] == "Running":
                self._agents[key] = agent = await TrainingAgent.of_pod(
                    self.client, self.resources[name], name, pod, lambda: [self._url]
                )
                agent.rank, agent.next = rank, agent.next | training
                if under_way:
                    agent.resume(latest)
                self._tasks[key] = asyncio.create_task(agent.run())
            agents.append(self._agents.get(key))
        return agents

    async def lose(self, pod):
        """Evicts the pod, and waits until it has a replacement."""
        await self._stop(pod)
        uid = (await self.kubelet.evict(pod))["metadata"]["uid"]

        async def replaced():
            found = [each["metadata"] for each in await self.kubelet.pods()]
            return any(each["name"] == pod and each["uid"] != uid for each in found)

        await eventually(replaced)

    async def rejoin(self, name):
        """Runs the job's pending pods, each with an agent."""
        await self.start(name)
        return await self.attach(name)

    async def attempt(self, name, number, field="startTime"):
        """Waits until the job runs this attempt, which has this field. Returns the status."""

        def check(status):
            latest = status["attempts"][-1]
            running = status["conditions"][-1]["type"] == "Running"
            return running and latest["number"] == number and field in latest

        return (await self.until(name, check))["status"]

    async def report_progress(self, name, step, **metrics):
        """Stores what the report server would for the training code."""
        listed = [{"name": k, "value": str(v)} for k, v in {"step": step, **metrics}.items()]
        report = {"lastUpdatedTime": pod_status.now(), "metrics": listed}
        patch = {"status": {"trainerStatus": report}}
        await self.client.patch(
            self.resources[name], self.namespace, name, patch, subresource="status"
        )

    async def succeed_with(self, pod, message):
        """The pod's container exits with 0, and leaves this termination message."""
        (status,) = (await self.client.get(PODS, self.namespace, pod))["status"][
            "containerStatuses"
        ]
        ended = pod_status.with_state(
            status, pod_status.terminated(status["state"], 0, "", message)
        )
        patch = {"status": {"phase": "Succeeded", "containerStatuses": [ended]}}
        await self.client.patch(PODS, self.namespace, pod, patch, subresource="status")

    async def _stop(self, *pods):
        for pod in pods:
            del self._agents[pod]
            task = self._tasks.pop(pod)
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()

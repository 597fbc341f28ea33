"""The cluster as users and kubelets see it: directly, with no proxy, but with outages."""

import asyncio
import contextlib
import random

from tests.chaos.observer import NAMESPACE, Violation, name, phase, terminating, uid
from training_operator.kube.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Invalid,
    NotFound,
    Unreachable,
)
from training_operator.kube.resources import PODS
from training_operator.runtime.clock import now
from training_operator.sandbox import pod_status

NODE = "chaos-node"


class Cluster:
    def __init__(self, plane, client, observer, tasks, patience):
        self.plane, self.observer, self.patience = plane, observer, patience
        self.struck_at = 0.0
        self.report_servers = []
        """The URL of each living manager's, as a Service would spread requests over."""
        self.dead_pods = set()
        """The UIDs of the pods whose kubelet answers no delete."""
        self.serving = asyncio.Event()
        self.serving.set()
        self._client, self._tasks, self._stopping = client, tasks, set()
        observer.on_pod = self._on_pod

    async def call(self, verb, *arguments, **options):
        """Repeats a call until it is answered. None if its object is gone, or is already there."""
        while True:
            await self.serving.wait()
            try:
                return await getattr(self._client, verb)(*arguments, **options)
            except (NotFound, AlreadyExists, Conflict):
                return None
            except Unreachable:
                pass
            except ApiError as error:
                if isinstance(error, Invalid) and "metadata.uid" in error.message:
                    return None
                if error.code < 429:
                    raise
            await asyncio.sleep(0.2)

    async def expect(self, promise, check, record=None):
        """Waits until the observer sees that a promise is kept. Each blow renews the patience."""
        asked_at = now()
        while (left := max(asked_at, self.struck_at) + self.patience - now()) > 0:
            with contextlib.suppress(TimeoutError):
                return await self.observer.until(check, record and record.changed, left)
        broken = f"not true after {self.patience:g} s of calm: {promise}"
        raise record.violation(broken) if record else Violation(broken)

    def in_background(self, work):
        self._tasks.create_task(work)

    async def interrupt(self, outage):
        """Runs a method of the control plane that stops the API server and starts it again."""
        self.serving.clear()
        thread = asyncio.ensure_future(asyncio.to_thread(outage))
        try:
            await asyncio.shield(thread)
        finally:
            await thread  # Or it could start a server after the control plane has been stopped.
        # Kubernetes' garbage collector misses the end of an owner whose name is reused before it
        # has listed again, and keeps the dependents until it is restarted.
        await asyncio.to_thread(self.plane.restart_controller_manager)
        self.serving.set()
        # A delete is two writes, and the outage may have come between them. On a real cluster the
        # kubelet, or the garbage collector of pods, sees it through.
        for pod in await self.call("list", PODS, NAMESPACE, metadata_only=True):
            if pod["metadata"].get("deletionGracePeriodSeconds") == 0:
                await self.delete_pod(pod, grace_seconds=0)

    async def report(self, pod, phase, exit_code=None, *, restarts=None, evicted=False):
        """Writes a pod's status in one request, which may be repeated. Never hits a successor."""
        container = pod["spec"]["containers"][0]
        ended = None if exit_code is None else pod_status.terminated({}, exit_code)
        state = pod_status.running() if phase == "Running" else ended
        entry = pod_status.container_status(container, state)
        entry["restartCount"] = restart_count(pod) if restarts is None else restarts
        if restarts:
            entry["lastState"] = ended
        conditions = pod_status.conditions((), phase, initialized=True, ready=phase == "Running")
        status = {"phase": phase, "containerStatuses": [entry], "conditions": conditions}
        if evicted:
            status["reason"] = "Evicted"
            target = {
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "TerminationByKubelet",
            }
            conditions.append(target | {"lastTransitionTime": pod_status.now()})
        patch = {"metadata": {"uid": uid(pod)}, "status": status}
        await self.call(
            "patch", PODS, NAMESPACE, name(pod), patch, subresource="status", metadata_only=True
        )

    async def bind(self, pod, node):
        body = {"metadata": {"name": name(pod), "uid": uid(pod)}, "target": {"name": node}}
        await self.call("request", "POST", PODS.path(NAMESPACE, name(pod), "binding"), body=body)

    async def delete_pod(self, pod, grace_seconds=None):
        await self.call(
            "delete", PODS, NAMESPACE, name(pod), uid=uid(pod), grace_seconds=grace_seconds
        )

    def _on_pod(self, pod):
        lingers = terminating(pod) and pod["metadata"]["deletionGracePeriodSeconds"]
        if lingers and uid(pod) not in self._stopping | self.dead_pods:
            self._stopping.add(uid(pod))
            self._tasks.create_task(self._stop(pod))

    async def _stop(self, pod):
        """A pod on a node takes its time. Some programs answer SIGTERM by exiting with 0."""
        rng = random.Random(name(pod))
        await asyncio.sleep(rng.uniform(0, 1.5))
        if phase(pod) == "Running":
            await self.report(pod, *rng.choice([("Failed", 143), ("Succeeded", 0)]))
        await self.delete_pod(pod, grace_seconds=0)


def restart_count(pod):
    return sum(each["restartCount"] for each in pod["status"].get("containerStatuses", ()))

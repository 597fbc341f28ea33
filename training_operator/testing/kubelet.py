"""Plays the kubelet in tests, by writing the pod status that a real one would."""

from collections.abc import Callable

from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS
from training_operator.sandbox import pod_status
from training_operator.sandbox.pod_status import running, terminated, waiting, with_state
from training_operator.testing.waiting import eventually

NODE = "test-node"
KILLED = 137

Pod = Json | str
"""A pod or its name. Given a pod, a method never touches a replacement of the same name."""


class Kubelet:
    """Each method returns the pod as written. `container` defaults to the pod's first."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    async def pods(self, job: Json | str = "", *, count: int | None = None) -> list[Json]:
        """The pods of a job (or of the namespace) by name. Waits until there are `count`."""
        name = job if isinstance(job, str) else job["metadata"]["name"]
        labels = ("training.kubeflow.org/job-name", "jobset.sigs.k8s.io/jobset-name")
        found: list[Json] = []

        def belongs(meta: Json) -> bool:
            owners = [owner["name"] for owner in meta.get("ownerReferences", ())]
            return not name or name in [*owners, *map(meta.get("labels", {}).get, labels)]

        async def look() -> bool:
            listed = await self._client.list(PODS, self._namespace)
            found[:] = [pod for pod in listed if belongs(pod["metadata"])]
            assert count in (None, len(found)), [pod["metadata"]["name"] for pod in found]
            return True

        await eventually(look)
        return sorted(found, key=lambda pod: pod["metadata"]["name"])

    async def run(self, pod: Pod) -> Json:
        """Init containers have completed, and every container is running and ready."""
        return await self._write(pod, "Running", lambda status: with_state(status, running()))

    async def succeed(self, pod: Pod) -> Json:
        return await self._write(pod, "Succeeded", lambda status: _exited(status, 0))

    async def fail(
        self, pod: Pod, exit_code: int = 1, reason: str = "", message: str = "", container: str = ""
    ) -> Json:
        """One container exits with this code, reason and message, and the pod fails."""
        return await self._write(
            pod,
            "Failed",
            lambda status: _exited(status, exit_code, reason, message),
            only=container,
            others=lambda status: _exited(status, 0),
        )

    async def restart_container(self, pod: Pod, exit_code: int = 1, container: str = "") -> Json:
        """One container exits and is restarted in place, as under OnFailure and Always."""

        def restart(status: Json) -> Json:
            return with_state(status, running()) | {
                "lastState": terminated(status["state"], exit_code),
                "restartCount": status["restartCount"] + 1,
            }

        return await self._write(pod, "Running", restart, only=container)

    async def wait_with(self, pod: Pod, reason: str, message: str = "") -> Json:
        """The containers cannot start, for a reason such as ImagePullBackOff."""
        phase = "Running" if reason == "CrashLoopBackOff" else "Pending"
        state = waiting(reason, message)
        return await self._write(pod, phase, lambda status: with_state(status, state))

    async def evict(self, pod: Pod, message: str = "The node was low on resource: memory.") -> Json:
        """Eviction under node pressure: the pod fails, and stays."""
        await self._disrupt(pod, "TerminationByKubelet", message)
        return await self._write(
            pod, "Failed", lambda status: _exited(status, KILLED), reason="Evicted", message=message
        )

    async def preempt(self, pod: Pod) -> Json:
        """Preemption by the scheduler: the pod is deleted and killed. See `finish_termination`."""
        pod = await self.bind(pod)
        await self._disrupt(pod, "PreemptionByScheduler", "Preempted by a pod of higher priority")
        meta = pod["metadata"]
        await self._client.delete(PODS, self._namespace, meta["name"], uid=meta["uid"])
        return await self._write(pod, "Failed", lambda status: _exited(status, KILLED))

    async def bind(self, pod: Pod) -> Json:
        """Puts the pod on a node. Deleting it unfinished then waits for `finish_termination`."""
        current = await self._get(pod)
        if not current["spec"].get("nodeName"):
            await pod_status.bind(self._client, current, NODE)
        return await self._get(current)

    async def finish_termination(self, pod: Pod) -> None:
        meta = (await self._get(pod))["metadata"]
        await self._client.delete(
            PODS, self._namespace, meta["name"], uid=meta["uid"], grace_seconds=0
        )

    async def _get(self, pod: Pod) -> Json:
        name = pod if isinstance(pod, str) else pod["metadata"]["name"]
        current: Json = await self._client.get(PODS, self._namespace, name)
        if not isinstance(pod, str):
            assert current["metadata"]["uid"] == pod["metadata"]["uid"], f"{name} was replaced"
        return current

    async def _disrupt(self, pod: Pod, reason: str, message: str) -> None:
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": reason,
            "message": message,
            "lastTransitionTime": pod_status.now(),
        }
        name = (await self._get(pod))["metadata"]["name"]
        patch = {"status": {"conditions": [condition]}}
        await self._client.patch(
            PODS, self._namespace, name, patch, type="strategic", subresource="status"
        )

    async def _write(
        self,
        pod: Pod,
        phase: str,
        change: Callable[[Json], Json],
        *,
        only: str | None = None,
        others: Callable[[Json], Json] = lambda status: status,
        **fields: str,
    ) -> Json:
        while True:
            pod = await self._get(pod)
            spec, status = pod["spec"], pod["status"]
            before = status.get("containerStatuses") or [
                pod_status.container_status(container, running())
                for container in spec["containers"]
            ]
            names = [each["name"] for each in before]
            assert not only or only in names, f"no container {only!r} among {names}"
            chosen = names if only is None else [only or names[0]]
            after = [change(each) if each["name"] in chosen else others(each) for each in before]
            ready = all(each["ready"] for each in after)
            status.setdefault("startTime", pod_status.now())
            status.update(
                fields,
                phase=phase,
                containerStatuses=after,
                initContainerStatuses=[
                    pod_status.container_status(container, terminated({}, 0))
                    for container in spec.get("initContainers", ())
                ],
                conditions=pod_status.conditions(
                    status.get("conditions", ()), phase, initialized=True, ready=ready
                ),
            )
            try:
                written: Json = await self._client.replace(PODS, pod, subresource="status")
            except Conflict:
                continue
            return written


def _exited(status: Json, exit_code: int, reason: str = "", message: str = "") -> Json:
    return with_state(status, terminated(status["state"], exit_code, reason, message))

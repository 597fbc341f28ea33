"""Plays the kubelet in tests, by writing the pod status that a real one would."""

from collections.abc import Callable

from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict
from training_operator.kube.models import Manifest, to_json
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS
from training_operator.sandbox import pod_status
from training_operator.sandbox.pod_status import running, terminated, waiting, with_state
from training_operator.testing.waiting import eventually

NODE = "test-node"
KILLED = 137
TERMINATED = 143

Pod = Manifest | str
"""A pod or its name. Given a pod, a method never touches a replacement of the same name."""


class Kubelet:
    """Its methods take a pod or its name, and return the pod as written.

    `container` defaults to the pod's first.
    """

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    async def pods(self, job: Manifest | str = "", *, count: int | None = None) -> list[Json]:
        """The pods of a job (or of the namespace) by name. Waits until there are `count`."""
        name = job if isinstance(job, str) else to_json(job)["metadata"]["name"]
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
        """Every container exits with 0."""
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

    async def evict(
        self,
        pod: Pod,
        message: str = "The node was low on resource: memory.",
        exit_code: int = KILLED,
    ) -> Json:
        """Eviction under node pressure. The pod stays. With exit code 0 its phase is Succeeded."""
        return await self._stop(pod, exit_code, "Evicted", message)

    async def evict_over_limit(self, pod: Pod) -> Json:
        """Eviction for exceeding the pod's own ephemeral-storage limit, which is no disruption."""
        message = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "
        return await self._write(
            pod, "Failed", lambda status: _exited(status, KILLED), reason="Evicted", message=message
        )

    async def shut_down(self, pod: Pod, exit_code: int = 0) -> Json:
        """Graceful node shutdown. The pod stays. With exit code 0 its phase is Succeeded."""
        message = "Pod was terminated in response to imminent node shutdown."
        return await self._stop(pod, exit_code, "Terminated", message)

    async def stop_at_deadline(self, pod: Pod, exit_code: int = TERMINATED) -> Json:
        """Waits until the pod has an activeDeadlineSeconds, as after its job's end, and stops it.

        The pod stays, and its phase is Failed whatever the exit code.
        """

        async def has_deadline() -> bool:
            return "activeDeadlineSeconds" in (await self._get(pod))["spec"]

        await eventually(has_deadline)
        why = pod_status.DEADLINE_EXCEEDED
        return await self._write(
            pod,
            "Failed",
            lambda status: _exited(status, exit_code),
            reason=why["reason"],
            message=why["message"],
        )

    async def reject(
        self, pod: Pod, reason: str = "OutOfcpu", message: str = "Node didn't have enough resource"
    ) -> Json:
        """Rejection at admission: the pod fails on its node, with no container or condition."""
        meta = (await self.bind(pod))["metadata"]
        status = {
            "phase": "Failed",
            "reason": reason,
            "message": f"Pod was rejected: {message}",
            "startTime": pod_status.now(),
            "conditions": None,
        }
        patch = {"metadata": {"uid": meta["uid"]}, "status": status}
        written: Json = await self._client.patch(
            PODS, self._namespace, meta["name"], patch, subresource="status"
        )
        return written

    async def preempt(self, pod: Pod) -> Json:
        """Preemption by the scheduler: the pod is deleted and killed. See `finish_termination`."""
        pod = await self.bind(pod)
        meta = pod["metadata"]
        target = _disruption_target(
            "PreemptionByScheduler", "Preempted by a pod of higher priority"
        )
        patch = {"status": {"conditions": [target]}}
        await self._client.patch(
            PODS, self._namespace, meta["name"], patch, type="strategic", subresource="status"
        )
        await self._client.delete(PODS, self._namespace, meta["name"], uid=meta["uid"])
        return await self._write(pod, "Failed", lambda status: _exited(status, KILLED))

    async def bind(self, pod: Pod) -> Json:
        """Puts the pod on a node. Deleting it unfinished then waits for `finish_termination`."""
        current = await self._get(pod)
        if not current["spec"].get("nodeName"):
            await pod_status.bind(self._client, current, NODE)
        return await self._get(current)

    async def finish_termination(self, pod: Pod) -> None:
        """Removes a pod that is being deleted, as a kubelet does once its containers are gone."""
        meta = (await self._get(pod))["metadata"]
        await self._client.delete(
            PODS, self._namespace, meta["name"], uid=meta["uid"], grace_seconds=0
        )

    async def _get(self, pod: Pod) -> Json:
        if isinstance(pod, str):
            return await self._client.get(PODS, self._namespace, pod)
        meta = to_json(pod)["metadata"]
        current: Json = await self._client.get(PODS, self._namespace, meta["name"])
        assert current["metadata"]["uid"] == meta["uid"], f"{meta['name']} was replaced"
        return current

    async def _stop(self, pod: Pod, exit_code: int, reason: str, message: str) -> Json:
        """The containers end, and then one write gives the phase and DisruptionTarget.

        The phase follows the exit code, and the kubelet drops its reason from a Succeeded pod.
        """
        return await self._write(
            pod,
            "Failed" if exit_code else "Succeeded",
            lambda status: _exited(status, exit_code),
            disruption=message,
            reason=reason if exit_code else "",
            message=message if exit_code else "",
        )

    async def _write(
        self,
        pod: Pod,
        phase: str,
        change: Callable[[Json], Json],
        *,
        only: str | None = None,
        others: Callable[[Json], Json] = lambda status: status,
        disruption: str | None = None,
        **fields: str,
    ) -> Json:
        """Applies `change` to every container, or to container `only` and `others` to the rest.

        `disruption` is the message of a DisruptionTarget condition to add.
        """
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
            conditions = status.get("conditions", [])
            if disruption is not None:
                conditions.append(_disruption_target("TerminationByKubelet", disruption))
            status.setdefault("startTime", pod_status.now())
            status.update(
                fields,
                phase=phase,
                containerStatuses=after,
                initContainerStatuses=[
                    pod_status.container_status(container, terminated({}, 0))
                    for container in spec.get("initContainers", ())
                ],
                conditions=pod_status.conditions(conditions, phase, initialized=True, ready=ready),
            )
            try:
                written: Json = await self._client.replace(PODS, pod, subresource="status")
            except Conflict:
                continue
            return written


def _disruption_target(reason: str, message: str) -> Json:
    return {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": reason,
        "message": message,
        "lastTransitionTime": pod_status.now(),
    }


def _exited(status: Json, exit_code: int, reason: str = "", message: str = "") -> Json:
    return with_state(status, terminated(status["state"], exit_code, reason, message))

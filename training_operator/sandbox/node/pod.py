"""The life of one pod: init containers, sidecars, containers, and an orderly end."""

import asyncio
import contextlib
import shutil

from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS
from training_operator.sandbox import pod_status
from training_operator.sandbox.node.container import Container, Observer
from training_operator.sandbox.node.limits import refusals
from training_operator.sandbox.node.local_spec import local_spec
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.server import NODE
from training_operator.sandbox.ports import LOOPBACK

# As a kubelet does, allow a moment for SIGTERM even when the grace period is over.
MIN_GRACE_SECONDS = 2


class Pod:
    def __init__(
        self, client: Client, machine: Machine, observer: Observer, manifest: Json, ip: str
    ) -> None:
        status = {"podIP": ip, "hostIP": LOOPBACK, "startTime": pod_status.now()}
        spec: Json = local_spec(manifest["spec"], machine.entrypoints) | {"nodeName": NODE}
        self._spec = spec
        self.manifest = manifest | {"spec": spec, "status": status}
        self.ip = ip
        self.finished = asyncio.Event()
        """Set once all of its processes have ended for good."""
        self._client, self._machine, self._observer = client, machine, observer
        self._init, self._main = (
            [
                Container(client, machine, observer, self.manifest, each, self._report)
                for each in specs
            ]
            for specs in (spec.get("initContainers", ()), spec["containers"])
        )
        self._sidecars = [each for each in self._init if each.spec.get("restartPolicy") == "Always"]
        self._initialized = not self._init
        self._ended = False
        self._failure_fields: Json = {}
        self._conditions: list[Json] = []
        self._deleted = asyncio.Event()
        self._reporting = asyncio.Lock()
        self._started = asyncio.get_running_loop().time()
        self._deadline: int | None = None

    async def run(self) -> None:
        """Returns when the pod has been deleted."""
        with contextlib.suppress(NotFound, Conflict):  # It names a node itself, or is gone.
            await pod_status.bind(self._client, self.manifest, NODE)
        if reason := "; ".join(refusals(self._spec)):
            self._observer.refused(self.manifest, reason)
            for container in (*self._init, *self._main):
                container.status["state"] = pod_status.waiting("Unsupported", reason)
            await self._report()
        else:
            await self._run_containers()
            self._ended = True
            await self._report()
        self.finished.set()
        await self._deleted.wait()
        meta = self.manifest["metadata"]
        with contextlib.suppress(NotFound, Conflict):
            await self._client.delete(
                PODS, meta["namespace"], meta["name"], uid=meta["uid"], grace_seconds=0
            )

    def delete(self, grace_seconds: float) -> None:
        self._deleted.set()
        self._terminate(grace_seconds)

    def set_deadline(self, seconds: int | None) -> None:
        """Follows the pod's activeDeadlineSeconds, which may be set or lowered while it runs."""
        if seconds and seconds != self._deadline:
            self._deadline = seconds
            asyncio.get_running_loop().call_at(self._started + seconds, self._expire)

    def shut_down(self) -> None:
        if not (self._deleted.is_set() or self._failure_fields):
            self._terminate(self._spec["terminationGracePeriodSeconds"])

    def remove_files(self) -> None:
        shutil.rmtree(self._machine.pod_directory(self.manifest), ignore_errors=True)
        self._machine.logs.forget(self.manifest)

    async def _run_containers(self) -> None:
        policy = self._spec["restartPolicy"]
        async with asyncio.TaskGroup() as tasks:
            sidecars = []
            for container in self._init:
                if container in self._sidecars:
                    sidecars.append((container, tasks.create_task(container.run("Always"))))
                    await container.passed_startup.wait()
                else:
                    await container.run("Never" if policy == "Never" else "OnFailure")
                    if not container.succeeded:
                        break
            else:
                self._initialized = True
                await asyncio.wait([tasks.create_task(each.run(policy)) for each in self._main])
            self._kill_after(self._spec["terminationGracePeriodSeconds"])
            for container, task in reversed(sidecars):
                container.stop()
                await task
        if self._deleted.is_set() or self._failure_fields:
            for container in (*self._init, *self._main):
                container.mark_terminated()

    def _expire(self) -> None:
        if not (self._ended or self._failure_fields):
            self._failure_fields = pod_status.DEADLINE_EXCEEDED
            self._terminate(self._spec["terminationGracePeriodSeconds"])

    def _terminate(self, grace_seconds: float) -> None:
        for container in (*self._init, *self._main):
            # Running sidecars are stopped last, when the containers that need them have ended.
            if container not in self._sidecars or not container.passed_startup.is_set():
                container.stop()
        self._kill_after(grace_seconds)

    def _kill_after(self, grace_seconds: float) -> None:
        for container in (*self._init, *self._main):
            asyncio.get_running_loop().call_later(
                max(grace_seconds, MIN_GRACE_SECONDS), container.kill
            )

    def _phase(self) -> str:
        if self._ended:
            succeeded = all(each.succeeded for each in self._main) and not self._failure_fields
            return "Succeeded" if succeeded else "Failed"
        return "Running" if all(each.started.is_set() for each in self._main) else "Pending"

    def _status(self) -> Json:
        phase = self._phase()
        ready = all(each.status["ready"] for each in (*self._sidecars, *self._main))
        self._conditions = pod_status.conditions(
            self._conditions, phase, initialized=self._initialized, ready=ready
        )
        return {
            **self.manifest["status"],
            **self._failure_fields,
            "phase": phase,
            "conditions": self._conditions,
            "initContainerStatuses": [each.status for each in self._init],
            "containerStatuses": [each.status for each in self._main],
        }

    async def _report(self) -> None:
        meta = self.manifest["metadata"]
        async with self._reporting:
            # With the UID in it, the patch is refused for a successor of the same name.
            patch = {"metadata": {"uid": meta["uid"]}, "status": self._status()}
            try:
                await self._client.patch(
                    PODS,
                    meta["namespace"],
                    meta["name"],
                    patch,
                    type="strategic",
                    subresource="status",
                )
            except (NotFound, Conflict):
                pass
            except Invalid as error:
                if "metadata.uid" not in error.message:
                    raise

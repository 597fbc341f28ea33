"""A node that takes every pod, and runs its containers as local processes.

It ignores images and resource limits, and isolates nothing. `limits.py` has what it refuses.
"""

import asyncio
import contextlib
from collections.abc import Sequence

import msgspec

from training_operator.kube.client import Client
from training_operator.kube.objects import FullMeta, Json, Object
from training_operator.kube.resources import PODS, SERVICES
from training_operator.runtime.informer import Change, Informers, Source
from training_operator.sandbox.node import network
from training_operator.sandbox.node.container import Observer
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.pod import Pod


class _Meta(FullMeta, frozen=True):
    deletion_grace_period_seconds: int = 0


class Manifest(Object, frozen=True):
    """An object with all of its spec and status."""

    metadata: _Meta
    spec: Json = {}
    status: Json = {}

    def json(self) -> Json:
        manifest: Json = msgspec.to_builtins(self)
        return manifest


class Node:
    def __init__(
        self, client: Client, machine: Machine, observer: Observer, namespaces: Sequence[str] = ()
    ) -> None:
        self._client, self._machine, self._observer = client, machine, observer
        self._informers = Informers(client, namespaces)
        self._services = self._informers.get(Source(SERVICES, Manifest))
        self._addresses = network.addresses()
        self._pods: dict[str, Pod] = {}
        self._tasks = asyncio.TaskGroup()
        self._names_changed = asyncio.Event()
        self._new_pods: list[Pod] = []
        self._shutting_down = False

    async def run(self) -> None:
        """Runs until it is cancelled, which kills every container."""
        self._services.subscribe(lambda change: self._names_changed.set())
        self._informers.get(Source(PODS, Manifest)).subscribe(self._pod_changed)
        async with self._tasks:
            try:
                await self._informers.sync()
                while await self._names_changed.wait():
                    self._names_changed.clear()
                    self._publish_names()
                    # New pods start once their names resolve.
                    while self._new_pods and not self._shutting_down:
                        self._tasks.create_task(self._run_pod(self._new_pods.pop(0)))
            finally:
                await self._informers.stop()

    async def idle(self, seconds: float) -> None:
        """Returns when the pods that are running now have ended, or after `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for pod in list(self._pods.values()):
                    await pod.finished.wait()

    @property
    def busy(self) -> list[Pod]:
        """The pods that have been started, and have not ended."""
        started = (pod for pod in self._pods.values() if pod not in self._new_pods)
        return [pod for pod in started if not pod.finished.is_set()]

    async def shut_down(self) -> None:
        """Stops each pod within its grace period, so that a checkpoint is finished."""
        self._shutting_down, pods = True, self.busy
        for pod in pods:
            pod.shut_down()
        for pod in pods:
            await pod.finished.wait()

    def _pod_changed(self, change: Change[Manifest]) -> None:
        seen = change.object
        meta = seen.metadata
        if change.old is None:
            ip = next(self._addresses)
            self._pods[meta.uid] = Pod(self._client, self._machine, self._observer, seen.json(), ip)
            self._new_pods.append(self._pods[meta.uid])
            self._names_changed.set()
        if (pod := self._pods.get(meta.uid)) and (meta.deletion_timestamp or not change.new):
            pod.delete(meta.deletion_grace_period_seconds if change.new else 0)
        elif pod:
            pod.set_deadline(seen.spec.get("activeDeadlineSeconds"))

    async def _run_pod(self, pod: Pod) -> None:
        await pod.run()
        del self._pods[pod.manifest["metadata"]["uid"]]
        pod.remove_files()
        self._names_changed.set()

    def _publish_names(self) -> None:
        # Newest first, so that a name resolves to the replacement and not the pod that ended.
        members = [
            network.PodAddress(pod.ip, pod.manifest) for pod in reversed(self._pods.values())
        ]
        services = [service.json() for service in self._services.all()]
        records = list(network.records(members, services))
        for member in members:
            self._machine.write_hosts(member.pod, network.hosts_file(member, records))

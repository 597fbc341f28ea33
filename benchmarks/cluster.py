"""A fresh control plane, with the benchmark in the parts of the users and the kubelet."""

import asyncio
import re
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import TypeVar

from benchmarks import workload
from benchmarks.workload import JOBS
from hack.generate import all_crds
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import Json, Key, Object, Projection
from training_operator.kube.resources import CRDS, PODS, SERVICES, Resource
from training_operator.model.children import OPERATOR_NAME
from training_operator.operator import Settings, job_kinds
from training_operator.runtime.informer import Change, Informers, Source
from training_operator.sandbox.control_plane import PROGRESS_INTERVAL, ControlPlane

T = TypeVar("T")

POLL_SECONDS = 0.01
# 100,000 pods and their Services come close to the default of 2 GiB.
_ETCD = {"ETCD_QUOTA_BACKEND_BYTES": str(8 * 2**30), PROGRESS_INTERVAL: "1s"}
_REQUESTS = re.compile(r"^apiserver_request_total\{(.*)\} (\S+)$", re.MULTILINE)


class _Condition(Projection, frozen=True):
    type: str
    status: str


class _Status(Projection, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class _Job(Object, frozen=True):
    status: _Status = _Status()


async def until(check: Callable[[], object]) -> None:
    while not check():
        await asyncio.sleep(POLL_SECONDS)


async def side_by_side(items: Iterable[T], call: Callable[[T], Awaitable[object]], n: int) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await call(item)

    await asyncio.gather(*(work() for _ in range(n)))


class Cluster:
    def __init__(self, plane: ControlPlane, client: Client, namespace: str = "") -> None:
        self.plane, self.client = plane, client
        self.informers = Informers(client, [namespace] if namespace else [])
        self.pods, self.services = (
            self.informers.get(Source(resource, Object, OPERATOR_NAME, metadata_only=True))
            for resource in (PODS, SERVICES)
        )
        self.first_pod: dict[str, float] = {}
        """By job, when its first pod was seen."""
        self.pods.subscribe(self._saw_pod)

    @property
    def children(self) -> int:
        return self.pods.count() + self.services.count()

    @asynccontextmanager
    async def only(self, namespace: str) -> AsyncIterator["Cluster"]:
        """The same cluster with only one namespace watched. This object's watches end."""
        await self.informers.stop()
        narrow = Cluster(self.plane, self.client, namespace)
        await narrow.informers.sync()
        try:
            yield narrow
        finally:
            await narrow.informers.stop()

    async def create(self, resource: Resource, manifests: Iterable[Json], at_once: int = 8) -> None:
        async def one(manifest: Json) -> None:
            await self.client.create(resource, manifest, into=Object, metadata_only=True)

        await side_by_side(manifests, one, at_once)

    async def serves(self, resource: Resource) -> None:
        while not await self.client.serves(resource):
            await asyncio.sleep(10 * POLL_SECONDS)

    async def report(self, phase: str) -> None:
        """Moves every pod to a phase: masters last, as a job ends with its master."""

        async def one(key: Key) -> None:
            patch = workload.status_patch(key.name, phase)
            with suppress(NotFound):
                await self.client.patch(PODS, *key, patch, subresource="status", metadata_only=True)

        keys = [pod.metadata.key for pod in self.pods.all()]
        await side_by_side(sorted(keys, key=lambda key: key.name.replace("master", "~")), one, 16)

    async def all_jobs_are(self, state: str) -> None:
        jobs = self.informers.get(Source(JOBS, _Job))
        wanted = _Condition(state, "True")
        while not (jobs.synced and all(wanted in job.status.conditions for job in jobs.all())):
            await asyncio.sleep(10 * POLL_SECONDS)

    async def writes(self, *also: str) -> int:
        """The writes that the API server has had, other than its own and the benchmark's."""
        text = (await self.client.request("GET", "/metrics", accept="text/plain")).decode()
        total = 0.0
        for labels, count in _REQUESTS.findall(text):
            found = dict(re.findall(r'(\w+)="([^"]*)"', labels))
            what = found["verb"], found["resource"], found["subresource"]
            ours = what in (("POST", JOBS.plural, ""), ("PATCH", "pods", "status"))
            watched = found["resource"] in (JOBS.plural, "pods", "services", "events", *also)
            if watched and not ours and found["verb"] not in ("GET", "LIST", "WATCH"):
                total += float(count)
        return int(total)

    def _saw_pod(self, change: Change[Object]) -> None:
        if change.old is None and change.new and (owner := change.new.metadata.controller):
            self.first_pod.setdefault(owner.name, time.monotonic())


_crds = cache(all_crds)


@asynccontextmanager
async def fresh_cluster() -> AsyncIterator[Cluster]:
    """It has every CRD, and no controller manager to share the processors with."""
    with (
        tempfile.TemporaryDirectory() as directory,
        # The sandbox's memory limit would have the API server collect garbage without pause.
        ControlPlane(directory, controller_manager=False, environment=_ETCD) as plane,
    ):
        async with Client(load_config(plane.kubeconfig)) as client:
            cluster = Cluster(plane, client)
            await cluster.create(CRDS, _crds())
            for kind in job_kinds(Settings()):
                await cluster.serves(kind.resource)
            await cluster.informers.sync()
            try:
                yield cluster
            finally:
                await cluster.informers.stop()

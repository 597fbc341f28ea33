"""The jobs of every kind, from watches. A kind that cannot be read does not hide the others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from training_operator.client.connection import (
    Heartbeat,
    Problem,
    keep_watching,
    problem_of,
    watch_anew,
)
from training_operator.client.job import ClusterJob
from training_operator.client.lookup import kind_for
from training_operator.client.views.fleet import FleetJob, fleet_job
from training_operator.client.watching import WholeJob
from training_operator.controller.job_shape import JobShape
from training_operator.kube.client import Client
from training_operator.kube.resources import Resource
from training_operator.runtime.informer import Change, Informers, Source


def path_of(resource: Resource, namespace: str, name: str) -> str:
    return f"jobs/{namespace}/{resource.name}/{name}"


class Cluster:
    def __init__(
        self,
        client: Client,
        known: Sequence[JobShape],
        resources: Iterable[Resource],
        namespace: str,
    ) -> None:
        """An empty `namespace` means all."""
        self.client, self.namespace, self._known = client, namespace, known
        self.informers = Informers(client, [namespace] if namespace else [])
        self._heartbeat = Heartbeat(client)
        self._jobs: dict[str, FleetJob] = {}
        self._changed: dict[str, tuple[Resource, WholeJob]] = {}
        for resource in resources:
            informer = self.informers.get(Source(resource, WholeJob, optional=True))
            informer.subscribe(partial(self._on_change, resource))

    async def run(self, reconnect: Callable[[], Awaitable[None]]) -> None:
        """Watches until it is cancelled. `reconnect` renews other streams after an outage."""

        async def reconnect_all() -> None:
            await watch_anew(self.informers)
            await reconnect()

        async with asyncio.TaskGroup() as group:
            group.create_task(keep_watching(self.informers))
            await self._heartbeat.run(reconnect_all)

    def jobs(self) -> dict[str, FleetJob]:
        """By `path_of`. Summaries are made on demand, and kept until their job changes."""
        while self._changed:
            path, (resource, stored) = self._changed.popitem()
            job = stored.json(resource)
            self._jobs[path] = fleet_job(ClusterJob(kind_for(job, self._known), resource, job))
        return self._jobs

    def problems(self) -> list[Problem]:
        return list(filter(None, (self._heartbeat.problem, *map(problem_of, self.informers))))

    def _on_change(self, resource: Resource, change: Change[WholeJob]) -> None:
        if change.new:
            self._changed[path_of(resource, *change.new.metadata.key)] = resource, change.new
        elif change.old:
            path = path_of(resource, *change.old.metadata.key)
            self._changed.pop(path, None)
            self._jobs.pop(path, None)

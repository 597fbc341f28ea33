"""The jobs of every kind, from watches. A kind that cannot be read does not hide the others."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from training_operator.client.job import ClusterJob
from training_operator.client.lookup import kind_for
from training_operator.client.views.fleet import FleetJob, fleet_job
from training_operator.client.watching import WholeJob
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden
from training_operator.kube.resources import Resource
from training_operator.runtime.informer import Change, Informer, Informers, Source


@dataclass(frozen=True)
class Problem:
    """Why a cache is empty or out of date."""

    cause: Literal["loading", "forbidden", "disconnected"]
    kind: str
    message: str = ""


def problem_of(informer: Informer[Any]) -> Problem | None:
    kind = informer.source.resource.kind
    for reflector in informer.reflectors.values():
        if error := reflector.error:
            refused = isinstance(error, Forbidden)
            return Problem("forbidden" if refused else "disconnected", kind, str(error))
    return None if informer.synced else Problem("loading", kind)


async def keep_watching(informers: Informers) -> None:
    """Runs until it is cancelled. Unlike `sync`, it raises nothing: ask `problem_of`."""
    for reflector in informers.reflectors():
        reflector.start()
    try:
        await asyncio.Event().wait()
    finally:
        await informers.stop()


def path_of(resource: Resource, namespace: str, name: str) -> str:
    return f"jobs/{namespace}/{resource.name}/{name}"


class Cluster:
    def __init__(
        self,
        client: Client,
        known: Sequence[JobKind],
        resources: Iterable[Resource],
        namespace: str,
    ) -> None:
        """An empty `namespace` means all."""
        self.client, self.namespace, self._known = client, namespace, known
        self.informers = Informers(client, [namespace] if namespace else [])
        self._jobs: dict[str, FleetJob] = {}
        self._changed: dict[str, tuple[Resource, WholeJob]] = {}
        for resource in resources:
            informer = self.informers.get(Source(resource, WholeJob, optional=True))
            informer.subscribe(partial(self._on_change, resource))

    def jobs(self) -> dict[str, FleetJob]:
        """By `path_of`. Summaries are made on demand, and kept until their job changes."""
        while self._changed:
            path, (resource, stored) = self._changed.popitem()
            job = stored.json(resource)
            self._jobs[path] = fleet_job(ClusterJob(kind_for(job, self._known), resource, job))
        return self._jobs

    def problems(self) -> list[Problem]:
        return [problem for informer in self.informers if (problem := problem_of(informer))]

    def _on_change(self, resource: Resource, change: Change[WholeJob]) -> None:
        if change.new:
            self._changed[path_of(resource, *change.new.metadata.key)] = resource, change.new
        elif change.old:
            path = path_of(resource, *change.old.metadata.key)
            self._changed.pop(path, None)
            self._jobs.pop(path, None)

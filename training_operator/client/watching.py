"""Keeps a reader's list of jobs up to date, from watches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

import msgspec

from training_operator.kube.client import Client
from training_operator.kube.objects import FullMeta, Json, Object
from training_operator.kube.resources import Resource
from training_operator.runtime.informer import Change, Informers, Source


class WholeJob(Object, frozen=True):
    metadata: FullMeta
    spec: Any = None
    status: Any = None

    def json(self, resource: Resource) -> Json:
        fields: Json = msgspec.to_builtins(self)
        return {"apiVersion": resource.api_version, "kind": resource.kind, **fields}


class JobWatch:
    def __init__(self, informers: Informers) -> None:
        self._informers = informers
        self._changed = asyncio.Event()
        self.subscribe(lambda change: self._changed.set())
        self._changed.clear()

    def subscribe(self, handler: Callable[[Change[WholeJob]], None]) -> None:
        for informer in self._informers:
            informer.subscribe(handler)

    def jobs(self) -> list[Json]:
        return [job.json(each.source.resource) for each in self._informers for job in each.all()]

    async def wait_for_change(self, at_least: float) -> None:
        """Returns once a job has changed since the last wait, but not before `at_least` seconds."""
        await asyncio.sleep(at_least)
        await self._changed.wait()
        self._changed.clear()


@contextlib.asynccontextmanager
async def watching_jobs(
    client: Client, resources: Iterable[Resource], namespace: str, name: str = ""
) -> AsyncIterator[JobWatch]:
    """Watches one namespace, or with "" all. The user must be allowed to list each resource."""
    informers = Informers(client, [namespace] if namespace else [])
    for resource in resources:
        informers.get(Source(resource, WholeJob, field_selector=name and f"metadata.name={name}"))
    try:
        await informers.sync()
        yield JobWatch(informers)
    finally:
        await informers.stop()

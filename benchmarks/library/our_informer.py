"""Caches each pod's identity and phase or, given `whole`, all of its fields."""

import sys

import uvloop

from benchmarks.library.phases import saw
from training_operator import (
    Client,
    FullMeta,
    Json,
    Manager,
    Object,
    Projection,
    Resource,
    Source,
    load_config,
)

PODS = Resource("", "v1", "Pod", "pods")


class Status(Projection, frozen=True):
    phase: str


class Pod(Object, frozen=True):
    status: Status


class WholeMeta(FullMeta, frozen=True):
    managed_fields: tuple[Json, ...] = ()


class WholePod(Object, frozen=True):
    metadata: WholeMeta
    spec: Json
    status: Json


async def main() -> None:
    async with Client(load_config()) as client:
        manager = Manager(client)
        if "whole" in sys.argv:
            pods = manager.informers.get(Source(PODS, WholePod))
            pods.subscribe(lambda c: saw(c.object.metadata.name, c.object.status["phase"]))
        else:
            pods = manager.informers.get(Source(PODS, Pod))
            pods.subscribe(lambda c: saw(c.object.metadata.name, c.object.status.phase))
        await manager.run()


uvloop.run(main())

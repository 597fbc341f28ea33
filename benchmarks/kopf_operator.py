"""A minimal kopf operator that creates the same objects, through the floor's client."""

import asyncio
from typing import Any

import kopf

from benchmarks.bare import Creator


@kopf.on.login()
def login(**arguments: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
async def start(memo: kopf.Memo, **_: Any) -> None:
    memo.creator = Creator()


@kopf.on.create("kubeflow.org", "v1", "pytorchjobs")
async def create(name: str, uid: str, spec: kopf.Spec, memo: kopf.Memo, **_: Any) -> None:
    replicas = sum(role["replicas"] for role in spec["pytorchReplicaSpecs"].values())
    objects = memo.creator.objects(name, replicas, uid)
    await asyncio.gather(*(memo.creator.post(path, body) for path, body in objects))

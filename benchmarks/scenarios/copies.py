"""Fills a cluster with copies of one running job, written straight into its etcd.

Through the API server, 100,000 pods and their Services take a quarter of an hour. A copy is the
stored bytes with other names and UIDs of the same length, which keeps their encoding valid.
"""

import ssl
import uuid
from base64 import b64decode
from collections.abc import Iterable, Iterator

import aiohttp
import msgspec

from benchmarks.cluster import side_by_side
from training_operator.kube.objects import Json
from training_operator.sandbox.control_plane import ControlPlane

Stored = list[tuple[bytes, bytes]]
"""etcd's keys and values."""


async def copy_job(
    plane: ControlPlane, objects: list[Json], places: Iterable[tuple[str, str]]
) -> None:
    """Copies a job and its children to each namespace and name. `objects` begins with the job."""
    flags = dict(flag.removeprefix("--").split("=", 1) for flag in plane.etcdctl[1:])
    tls = ssl.create_default_context(cafile=flags["cacert"])
    tls.load_cert_chain(flags["cert"], flags["key"])
    connector = aiohttp.TCPConnector(ssl=tls)
    async with aiohttp.ClientSession(flags["endpoints"], connector=connector) as session:

        async def call(method: str, body: Json) -> Json:
            async with session.post(f"/v3/kv/{method}", data=msgspec.json.encode(body)) as answer:
                if not answer.ok:
                    raise RuntimeError(f"etcd answers: {await answer.text()}")
                return await answer.json()

        async def write(stored: Stored) -> None:
            # msgspec encodes bytes as base64, which is what etcd expects.
            puts = [{"requestPut": {"key": key, "value": value}} for key, value in stored]
            await call("txn", {"success": puts})

        everything = {"key": b"/registry/", "rangeEnd": b"/registry0"}
        found = (await call("range", everything))["kvs"]
        job = objects[0]["metadata"]
        original = [
            (key, b64decode(each["value"]))
            for each in found
            if f"/{job['namespace']}/{job['name']}".encode() in (key := b64decode(each["key"]))
            and not key.startswith(b"/registry/events/")
        ]
        if len(original) != len(objects):
            raise RuntimeError(f"etcd has {len(original)} of the job's {len(objects)} objects")
        await side_by_side(_copies(original, objects, places), write, 8)


def _copies(
    original: Stored, objects: list[Json], places: Iterable[tuple[str, str]]
) -> Iterator[Stored]:
    job = objects[0]["metadata"]
    for namespace, name in places:
        changes = {job["namespace"]: namespace, job["name"]: name}
        changes |= {each["metadata"]["uid"]: str(uuid.uuid4()) for each in objects}
        copy = original
        for old, new in changes.items():
            if len(old) != len(new):
                raise ValueError(f"{new} is not as long as {old}")
            change = old.encode(), new.encode()
            copy = [(key.replace(*change), value.replace(*change)) for key, value in copy]
        yield copy

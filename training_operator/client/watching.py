"""Keeps a reader's list of jobs up to date, and waits for their pods, from watches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from training_operator.client.job import ClusterJob
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden
from training_operator.kube.objects import FullMeta, Json, Object
from training_operator.kube.resources import PODS, Resource
from training_operator.model.pods import PodStatus
from training_operator.model.status import CommonStatus
from training_operator.model.timers import reached
from training_operator.runtime.informer import Change, Informers, Source
from training_operator.schema.model import read_leniently

# A kubelet needs a moment to report a pod that it has killed at the end of its grace period.
_KILL_TIME = timedelta(seconds=5)
_LOOK_SECONDS = 0.2
# Pods that stop within this time are not worth a line.
_QUIET_SECONDS = 1


class WholeJob(Object, frozen=True):
    metadata: FullMeta
    spec: Any = None
    status: Any = None

    def json(self, resource: Resource) -> Json:
        fields: Json = msgspec.to_builtins(self)
        return {"apiVersion": resource.api_version, "kind": resource.kind, **fields}


class _Pod(Object, frozen=True):
    metadata: FullMeta
    status: PodStatus = PodStatus()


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
    client: Client,
    resources: Iterable[Resource],
    namespace: str,
    name: str = "",
    selector: str = "",
) -> AsyncIterator[JobWatch]:
    """Watches one namespace, or with "" all. The user must be allowed to list each resource."""
    informers = Informers(client, [namespace] if namespace else [])
    for resource in resources:
        informers.get(Source(resource, WholeJob, selector, name and f"metadata.name={name}"))
    try:
        await informers.sync()
        yield JobWatch(informers)
    finally:
        await informers.stop()


async def pods_stopped(
    client: Client, jobs: Sequence[ClusterJob], say: Callable[[str], None]
) -> None:
    """Waits while pods of these ended jobs may be saving, since their files are yet to be whole.

    It does not wait for a pod that is past its grace period, or that nobody is going to stop.
    """
    informers = Informers(client, list({job.namespace for job in jobs}))
    stop_by = {
        job.uid: read_leniently(job.object.get("status"), CommonStatus).pods_stop_by for job in jobs
    }
    by_label: dict[tuple[str, str], list[ClusterJob]] = {}
    for job in jobs:
        by_label.setdefault((job.kind.name_label, job.name), []).append(job)
        informers.get(Source(PODS, _Pod, job.kind.name_label if jobs[1:] else job.pod_selector))

    def is_stopping(pod: _Pod) -> bool:
        meta, now = pod.metadata, datetime.now(UTC)
        owners = (job for label in meta.labels.items() for job in by_label.get(label, ()))
        job = next((each for each in owners if each.has_pod(meta)), None)
        if job is None or pod.status.phase != "Running":
            return False
        end = meta.deletion_timestamp or stop_by[job.uid]
        return end is not None and not reached(end, now - _KILL_TIME)

    text = "Waiting for the job's pods, which may be saving."
    notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, say, text)
    try:
        with contextlib.suppress(Forbidden):
            await informers.sync()
            while any(is_stopping(pod) for informer in informers for pod in informer.all()):
                await asyncio.sleep(_LOOK_SECONDS)
    finally:
        notice.cancel()
        await informers.stop()

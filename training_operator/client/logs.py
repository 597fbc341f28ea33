"""The logs of all of a job's ranks, each line once, across restarts and cut connections."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import NamedTuple

from training_operator.client.errors import JobError, Warn
from training_operator.client.job import ClusterJob, natural_order
from training_operator.client.log_lines import LogSplitter, readable
from training_operator.client.lookup import cancelled_logs_of, kept_logs_of
from training_operator.client.pods import is_selected, line_label, rank_order
from training_operator.client.views.summary import summarize
from training_operator.kube.client import IDLE_SECONDS, Client
from training_operator.kube.errors import Forbidden, KubeError, NotFound
from training_operator.kube.objects import FullMeta, Object, Projection
from training_operator.kube.resources import PODS
from training_operator.model.pods import ContainerStatus, PodStatus
from training_operator.runtime.informer import Change, Informers, Source

RECONNECT_SECONDS = 1
"""How soon a log is asked for again, after a cut stream or while a container waits to restart."""
MAX_STREAMS = 200
"""Each log that is followed holds a connection. Further ones wait until one has ended."""


class LogLine(NamedTuple):
    pod: str
    container: str
    """Empty for the pod's first container."""
    text: str
    """A user's text: escape it before you show it."""
    label: str = ""
    """What to call the pod: its replica, such as `worker-1`, after its job's name if need be."""


class _Container(Projection, frozen=True):
    name: str
    restart_policy: str = "OnFailure"


class _Spec(Projection, frozen=True):
    containers: tuple[_Container, ...]
    init_containers: tuple[_Container, ...] = ()
    restart_policy: str = "Always"


class _Pod(Object, frozen=True):
    metadata: FullMeta
    spec: _Spec
    status: PodStatus = PodStatus()

    def started(self) -> dict[str, ContainerStatus]:
        """The containers that have a log."""
        return {
            each.name: each
            for each in (*self.status.init_container_statuses, *self.status.container_statuses)
            if not each.state.waiting or each.last_state.terminated
        }

    def has_ended(self, container: str) -> bool:
        """Whether the container will print no more."""
        if self.status.phase in ("Succeeded", "Failed"):
            return True
        policies = {each.name: each.restart_policy for each in self.spec.init_containers}
        status = self.started().get(container)
        end = status.state.terminated if status else None
        restarts = policies.get(container, self.spec.restart_policy) == "Always"
        return end is not None and end.exit_code == 0 and not restarts


async def previous_log(
    client: Client, job: ClusterJob, tail: int | None, warn: Warn
) -> list[LogLine]:
    """What was kept of the last attempt that failed."""
    attempts = summarize(job.kind, job.object).attempts
    failed = [(each.number, each.failure) for each in attempts if each.failure]
    if not failed:
        raise JobError(f"no attempt of {job.title} has failed")
    number, failure = failed[-1]
    kept = await kept_logs_of(client, job, attempts, warn)
    about = f"attempt {number}, in which pod {failure.pod} failed ({failure.reason})"
    if number not in kept:
        raise JobError(f"there is no log of {about}; `training-operator status` has its cause")
    warn(f"what was kept of {about}")
    return _kept_lines(job, failure.pod, kept[number], tail)


def _kept_lines(job: ClusterJob, pod: str, text: str, tail: int | None) -> list[LogLine]:
    lines, replica = re.split(r"\r?\n", text.rstrip()), job.kind.replica_of(job.name, pod)
    start = 0 if tail is None else max(0, len(lines) - tail)
    return [LogLine(pod, "", readable(line), replica) for line in lines[start:]]


class JobLogs:
    """`show` gets each line, and `warn` says what cannot be shown. Call `read` or `follow`, once.

    `tail` limits the lines that each container had printed before the call.
    """

    def __init__(
        self,
        client: Client,
        job: ClusterJob,
        show: Callable[[LogLine], None],
        warn: Warn,
        *,
        replicas: Iterable[str] = (),
        tail: int | None = None,
        names_job: bool = False,
    ) -> None:
        self._client, self._job, self._show, self._warn = client, job, show, warn
        self._replicas, self._tail = list(replicas), tail
        self._names_job = names_job
        self._informers = Informers(client, [job.namespace])
        self._pods = self._informers.get(Source(PODS, _Pod, job.pod_selector))
        self._group = asyncio.TaskGroup()
        self._readers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._streams = asyncio.Semaphore(MAX_STREAMS)
        self._warned: set[str] = set()

    async def pods(self) -> list[FullMeta]:
        """All of the job's pods, selected or not."""
        return [pod.metadata for pod in await self._list()]

    async def read(self) -> bool:
        """Shows what there is now, pod by pod, and says whether every log could be read."""
        complete, pods = True, await self._list()
        await self._show_kept(but={pod.metadata.name for pod in pods})
        for pod in pods:
            for container in pod.started() if self._wants(pod) else ():
                try:
                    await self._log(pod, container, self._tail).read()
                except Forbidden:
                    raise
                except NotFound:  # The pod has gone since the list.
                    pass
                except KubeError as error:
                    complete = False
                    self._warn(f"cannot read the log of pod {pod.metadata.name}: {error}")
        return complete

    async def follow(self) -> None:
        """Shows lines as they come, those of new pods too, until it is cancelled."""
        async with self._group:
            self._pods.subscribe(self._changed)
            try:
                try:
                    await self._informers.sync()
                except KubeError as error:
                    self._warn_once(error)
                await asyncio.Event().wait()
            finally:
                await self._informers.stop()

    async def idle(self, seconds: float) -> None:
        """Returns when `follow` has shown the logs to their end. Running pods get `seconds`."""
        # The job's watch can be ahead of the pods' watch, so list the pods to miss none.
        pods = []
        with contextlib.suppress(KubeError):
            pods = await self._list()
        for pod in pods:
            self._changed(Change(None, pod))
        if self._readers:
            await asyncio.wait(self._readers.values(), timeout=seconds)
        ended = {pod.metadata.uid for pod in pods if pod.status.phase in ("Succeeded", "Failed")}
        if unfinished := [task for (uid, _), task in self._readers.items() if uid in ended]:
            await asyncio.wait(unfinished)

    async def _list(self) -> list[_Pod]:
        job = self._job
        pods = await self._client.list(
            PODS, job.namespace, label_selector=job.pod_selector, into=_Pod
        )
        return sorted(
            (pod for pod in pods if job.has_pod(pod.metadata)),
            key=lambda pod: rank_order(pod.metadata),
        )

    async def _show_kept(self, but: set[str]) -> None:
        """Shows what a cancel has kept of the pods that it deleted."""
        job, wanted = self._job, {each.lower() for each in self._replicas}
        kept = await cancelled_logs_of(self._client, job, self._warn)
        if gone := sorted(kept.keys() - but, key=natural_order):
            self._warn("the job was cancelled, so these are the ends of its first pods' logs")
        for pod in gone:
            replica = job.kind.replica_of(job.name, pod)
            if not wanted or not wanted.isdisjoint((pod, replica, *replica.rsplit("-", 1))):
                for line in _kept_lines(job, pod, kept[pod], self._tail):
                    self._show(line)

    def _log(self, pod: _Pod, container: str, tail: int | None) -> "_Log":
        meta = pod.metadata
        shown = "" if container == pod.spec.containers[0].name else container
        label = line_label(meta, with_job=self._names_job)

        def show(text: str) -> None:
            self._show(LogLine(meta.name, shown, text, label))

        return _Log(self._client, pod, container, show, tail)

    def _wants(self, pod: _Pod) -> bool:
        return self._job.has_pod(pod.metadata) and is_selected(pod.metadata, self._replicas)

    def _changed(self, change: Change[_Pod]) -> None:
        if (pod := change.new) and self._wants(pod):
            for name in pod.started():
                if (pod.metadata.uid, name) not in self._readers:
                    tail = self._tail if change.initial else None
                    log = self._log(pod, name, tail)
                    reader = self._group.create_task(self._follow(log, pod, name))
                    self._readers[pod.metadata.uid, name] = reader

    async def _follow(self, log: "_Log", pod: _Pod, container: str) -> None:
        restarts = pod.started()[container].restart_count
        while True:
            if (status := pod.started().get(container)) and status.restart_count > restarts:
                restarts = status.restart_count
                with contextlib.suppress(KubeError):  # The kubelet keeps it only for a while.
                    await log.read(previous="true")
            last_time = pod.has_ended(container)
            try:
                await (self._finish(log) if last_time else self._stream(log))
            except KubeError as error:
                if isinstance(error, Forbidden) or last_time:
                    return self._warn_once(error)
            if last_time:
                return None
            if not (self._pods.get(pod.metadata.key) or pod).has_ended(container):
                await asyncio.sleep(RECONNECT_SECONDS)
            current = self._pods.get(pod.metadata.key)
            if current is None or current.metadata.uid != pod.metadata.uid:
                return None
            pod = current

    async def _finish(self, log: "_Log") -> None:
        async with self._streams:
            await log.read()

    async def _stream(self, log: "_Log") -> None:
        if self._streams.locked():
            self._warn_once(f"only {MAX_STREAMS} logs are followed at a time; choose replicas")
        async with self._streams:
            await log.read(follow="true")

    def _warn_once(self, problem: KubeError | str) -> None:
        if type(problem).__name__ not in self._warned:
            self._warned.add(type(problem).__name__)
            self._warn(f"cannot show all of the pods' output: {problem}")


class _Log:
    """One container's log. Each read goes on where the one before ended."""

    def __init__(
        self,
        client: Client,
        pod: _Pod,
        container: str,
        show: Callable[[str], None],
        tail: int | None,
    ) -> None:
        self._client, self._container, self._show, self._tail = client, container, show, tail
        self._path = PODS.path(pod.metadata.namespace, pod.metadata.name, "log")
        self._read_until = ""

    async def read(self, **options: str) -> None:
        if self._tail == 0:
            # The last line's stamp tells later reads where to begin.
            async for _ in self._lines({"tailLines": "1"}):
                pass
            self._tail = None
        if self._tail is not None and not self._read_until:
            options["tailLines"] = str(self._tail)
        async with contextlib.aclosing(self._lines(options)) as lines:
            async for text in lines:
                self._show(text)
        self._tail = None

    async def _lines(self, options: dict[str, str]) -> AsyncGenerator[str, None]:
        params = {"container": self._container, "timestamps": "true", **options}
        if self._read_until:
            params["sinceTime"] = self._read_until
        splitter = LogSplitter(self._read_until)
        idle = None if "follow" in options else IDLE_SECONDS
        try:
            async with self._client.stream(
                self._path, params=params, idle_timeout=idle, as_lines=False
            ) as chunks:
                async for chunk in chunks:
                    for line in splitter.feed(chunk, time.monotonic()):
                        yield line
            for line in splitter.end():
                yield line
        finally:
            self._read_until = splitter.read_until

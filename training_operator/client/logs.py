"""The logs of all of a job's ranks, each line once, across restarts and cut connections."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, field

from training_operator.client.connection import keep_watching, problem_of
from training_operator.client.container_log import ContainerLog, LoggedPod
from training_operator.client.errors import JobError, Warn
from training_operator.client.job import ClusterJob, natural_order
from training_operator.client.log_lines import LogLine, Run, readable
from training_operator.client.lookup import kept_logs_of, stopped_logs_of
from training_operator.client.pods import is_selected, line_label, rank_order
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client
from training_operator.kube.errors import BadRequest, Forbidden, KubeError, NotFound
from training_operator.kube.objects import FullMeta
from training_operator.kube.resources import PODS
from training_operator.runtime.informer import Change, Informers, Source

RECONNECT_SECONDS = 1
"""How soon a log is asked for again, after a cut stream or while a container waits to restart."""
RETRY_SECONDS = 3
"""The same, while it fails for a reason that the user has been told."""
PATIENCE_SECONDS = 5
"""Once logs could be read, an error has to last this long before the user is told. An API server
that has just started answers 403 until it has read its roles."""
MAX_STREAMS = 200
"""Each log that is followed holds a connection. Further ones wait until one has ended."""


async def previous_log(
    client: Client, job: ClusterJob, tail: int | None, warn: Warn, attempt: int | None = None
) -> list[LogLine]:
    """What was kept of an attempt that failed: by default, of the last one."""
    attempts = summarize(job.kind, job.object).attempts
    failed = {each.number: each.failure for each in attempts if each.failure}
    if not failed:
        raise JobError(f"no attempt of {job.title} has failed")
    number = max(failed) if attempt is None else attempt
    if not (failure := failed.get(number)):
        listed = ", ".join(map(str, failed))
        raise JobError(f"{job.title} lists no failure in attempt {number}, only in {listed}")
    refusals: list[str] = []
    asked = [each for each in attempts if each.number == number]
    kept = await kept_logs_of(client, job, asked, refusals.append)
    where = f"in which pod {failure.pod}" if failure.pod else "which"
    about = f"attempt {number}, {where} failed ({failure.reason})"
    if refusals:
        raise JobError(f"cannot read the log of attempt {number}: {refusals[0]}")
    if number not in kept:
        raise JobError(f"there is no log of {about}; `training-operator status` has its cause")
    warn(f"what was kept of {about}")
    return _kept_lines(job, failure.pod, kept[number], tail)


def _kept_lines(job: ClusterJob, pod: str, text: str, tail: int | None) -> list[LogLine]:
    lines, replica = re.split(r"\r?\n", text.rstrip()), job.kind.replica_of(job.name, pod)
    start = 0 if tail is None else max(0, len(lines) - tail)
    return [LogLine(pod, "", readable(line), replica) for line in lines[start:]]


@dataclass
class _Reader:
    """The state of one container's log while it is read."""

    pod: LoggedPod
    """As it was last seen."""
    container: str
    log: ContainerLog
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the log has ended, or the user has been told that it cannot be read."""
    error: type[KubeError] | None = None
    failing_since: float = 0.0

    def unreadable(self, error: KubeError) -> str:
        return f"cannot read the log of pod {self.pod.metadata.name}: {error}"


class JobLogs:
    """`show` gets each line, and `warn` says what cannot be shown. Call `follow` only once.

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
        self._replicas, self._tail, self._names_job = list(replicas), tail, names_job
        ends = (each.end_time for each in summarize(job.kind, job.object).attempts)
        self._first_end = min(filter(None, ends), default=None)
        self._informers = Informers(client, [job.namespace])
        self._pods = self._informers.get(Source(PODS, LoggedPod, job.pod_selector))
        self._group = asyncio.TaskGroup()
        self._readers: dict[tuple[str, str], _Reader] = {}
        self._streams = asyncio.Semaphore(MAX_STREAMS)
        self._has_worked = False
        self.has_kept = False
        """Set once logs that were kept at the job's end have been found."""
        self._problems: dict[object, str] = {}

    async def list_pods(self) -> list[LoggedPod]:
        """All of the job's pods, selected or not."""
        job = self._job
        return self._own(
            await self._client.list(
                PODS, job.namespace, label_selector=job.pod_selector, into=LoggedPod
            )
        )

    def watched_pods(self) -> list[FullMeta] | None:
        """Their metadata, as `follow` has seen it. None until it has."""
        pods = self._own(self._pods.all())
        return [pod.metadata for pod in pods] if self._pods.synced else None

    @property
    def problem(self) -> str:
        """Why `follow` cannot show everything at present. Empty if it can."""
        return next(reversed(self._problems.values()), "")

    async def read(self, pods: list[LoggedPod]) -> bool:
        """Shows what `pods` have printed, pod by pod, and says whether every log could be read."""
        async with contextlib.aclosing(self.batches(pods)) as batches:
            async for lines in batches:
                for line in lines:
                    self._show(line)
        return not self._problems

    async def batches(
        self, pods: list[LoggedPod], *, previous: bool = False
    ) -> AsyncGenerator[list[LogLine], None]:
        """The lines of `read`, for a caller that sets the pace.

        With `previous`, a restarted container's log begins with its run before.
        """
        yield await self._kept_at_end(pods)
        for pod in pods:
            for name, status in pod.started().items() if self._wants(pod) else ():
                reader = _Reader(pod, name, ContainerLog(self._client, pod, name, self._tail))
                try:
                    if previous and status.restart_count:
                        with contextlib.suppress(BadRequest):  # The kubelet has removed it.
                            async for lines in self._lines(reader, previous="true"):
                                yield lines
                    async for lines in self._lines(reader):
                        yield lines
                except Forbidden:
                    raise
                except NotFound:  # The pod has gone since the list.
                    pass
                except KubeError as error:
                    self._problems[reader.log] = reader.unreadable(error)
                    self._warn(reader.unreadable(error))

    async def follow(self) -> None:
        """Shows lines as they come, those of new pods too, until it is cancelled.

        It tries again after every error, a refusal included.
        """
        async with self._group:
            self._pods.subscribe(self._changed)
            self._group.create_task(keep_watching(self._informers))
            while not await self._has_begun():
                await asyncio.sleep(RECONNECT_SECONDS)

    async def idle(self, seconds: float) -> None:
        """Returns when `follow` has shown the logs to their end. Running pods get `seconds`."""
        # The job's watch can be ahead of the pods' watch, so list the pods to miss none.
        pods = []
        try:
            pods = await self.list_pods()
        except KubeError as error:
            self._report(self._pods, str(error))
        for pod in pods:
            self._changed(Change(None, pod))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for reader in list(self._readers.values()):
                    await reader.settled.wait()
        ended = {pod.metadata.uid for pod in pods if pod.finished}
        for reader in list(self._readers.values()):
            if reader.pod.metadata.uid in ended:
                await reader.settled.wait()

    async def _has_begun(self) -> bool:
        """Whether the pods are known. From then on, their own logs tell of an outage."""
        if not self._pods.synced:
            problem = problem_of(self._pods)
            self._report(self._pods, problem.message if problem else "")
            return False
        try:
            kept = await self._kept_at_end(self._pods.all())
        except KubeError as error:
            self._report(self._pods, str(error))
            return False
        self._report(self._pods, "")
        for line in kept:
            self._show(line)
        return True

    async def _kept_at_end(self, pods: list[LoggedPod]) -> list[LogLine]:
        """What was kept of the pods that the job's end deleted. `pods` are those that are left."""
        job, wanted = self._job, {each.lower() for each in self._replicas}
        kept = await stopped_logs_of(self._client, job, self._warn)
        self.has_kept = bool(kept)
        if gone := sorted(kept.keys() - {pod.metadata.name for pod in pods}, key=natural_order):
            self._warn("the job's pods were stopped, so these are the ends of the first ones' logs")
        lines = []
        for pod in gone:
            replica = job.kind.replica_of(job.name, pod)
            if not wanted or not wanted.isdisjoint((pod, replica, *replica.rsplit("-", 1))):
                lines += _kept_lines(job, pod, kept[pod], self._tail)
        return lines

    def _own(self, pods: list[LoggedPod]) -> list[LoggedPod]:
        own = (pod for pod in pods if self._job.has_pod(pod.metadata))
        return sorted(own, key=lambda pod: rank_order(pod.metadata))

    def _wants(self, pod: LoggedPod) -> bool:
        return self._job.has_pod(pod.metadata) and is_selected(pod.metadata, self._replicas)

    async def _lines(self, reader: _Reader, **options: str) -> AsyncGenerator[list[LogLine], None]:
        meta, container = reader.pod.metadata, reader.container
        shown = "" if container == reader.pod.spec.containers[0].name else container
        label = line_label(meta, with_job=self._names_job)
        created, first_end = meta.creation_timestamp, self._first_end
        is_replacement = bool(created and first_end and created > first_end)
        async with contextlib.aclosing(reader.log.read(**options)) as batches:
            async for lines in batches:
                # A restarted container's log can open before the pod's status tells of the restart.
                status = reader.pod.started().get(container)
                restarts = status.restart_count - ("previous" in options) if status else 0
                run = Run(meta.uid, restarts, is_replacement)
                yield [LogLine(meta.name, shown, text, label, stamp, run) for stamp, text in lines]

    def _changed(self, change: Change[LoggedPod]) -> None:
        if not ((pod := change.new) and self._wants(pod)):
            return
        for name in pod.started():
            key = pod.metadata.uid, name
            if key not in self._readers:
                log = ContainerLog(self._client, pod, name, self._tail if change.initial else None)
                self._readers[key] = _Reader(pod, name, log)
                self._group.create_task(self._follow(self._readers[key]))
            elif not self._readers[key].pod.finished:
                self._readers[key].pod = pod

    async def _follow(self, reader: _Reader) -> None:
        name = reader.container
        restarts = reader.pod.started()[name].restart_count
        while True:
            pod = reader.pod
            try:
                if (status := pod.started().get(name)) and status.restart_count > restarts:
                    with contextlib.suppress(BadRequest):  # The kubelet keeps it only for a while.
                        await self._read(reader, previous="true")
                    restarts = status.restart_count
                await self._read(reader, **({} if pod.has_ended(name) else {"follow": "true"}))
                if pod.has_ended(name):
                    break
            except (BadRequest, NotFound) as error:  # The container is between runs, or gone.
                if pod.has_ended(name):
                    self._warn(reader.unreadable(error))
                    break
            except KubeError as error:
                self._failed(reader, error)
            if reader.error or not reader.pod.has_ended(name):
                await asyncio.sleep(RETRY_SECONDS if reader.settled.is_set() else RECONNECT_SECONDS)
            if self._is_gone(pod):
                break
        self._problems.pop(reader.log, None)
        reader.settled.set()

    def _is_gone(self, pod: LoggedPod) -> bool:
        current = self._pods.get(pod.metadata.key)
        return current is None or current.metadata.uid != pod.metadata.uid

    async def _read(self, reader: _Reader, **options: str) -> None:
        if self._streams.locked() and "follow" in options:
            crowded = f"only {MAX_STREAMS} logs are followed at a time; choose replicas"
            self._report(reader.log, crowded)
        batches = self._lines(reader, **options)
        async with self._streams, contextlib.aclosing(batches):
            async for lines in batches:
                if lines or "follow" in options:  # A log that is cut before any line still fails.
                    self._has_worked, reader.error = True, None
                    reader.settled.clear()
                    self._report(reader.log, "")
                for line in lines:
                    self._show(line)

    def _failed(self, reader: _Reader, error: KubeError) -> None:
        now = time.monotonic()
        if type(error) is not reader.error:
            reader.error, reader.failing_since = type(error), now
        if not self._has_worked or now - reader.failing_since >= PATIENCE_SECONDS:
            self._report(reader.log, str(error))
            reader.settled.set()

    def _report(self, source: object, problem: str) -> None:
        """Records a problem, or with "" its end. The user hears of the first and of the last."""
        had_problems = bool(self._problems)
        if problem:
            self._problems[source] = f"cannot show all of the pods' output: {problem}"
        else:
            self._problems.pop(source, None)
        if had_problems != bool(self._problems):
            self._warn(self.problem or "the pods' output is shown again")

"""What is read only while a job's page is open: its pods, events, kept logs and live logs."""

import asyncio
import contextlib
import logging
import secrets
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from training_operator.client.cluster import keep_watching, problem_of
from training_operator.client.job import ClusterJob
from training_operator.client.logs import JobLogs, LogLine
from training_operator.client.lookup import kept_logs_of
from training_operator.client.views.events import events_source
from training_operator.client.views.replicas import LabelledPod
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.resources import PODS
from training_operator.model.status import Attempt
from training_operator.runtime.informer import Informers, Source

log = logging.getLogger(__name__)

IDLE_SECONDS = 30
"""A feed ends this long after a page last asked for it."""
MAX_FEEDS = 12
"""Of one sort. Each holds connections, so the one unused for longest makes way."""
KEPT_LOG_SECONDS = 5
"""Kept logs are polled: a user who may get a ConfigMap may not be allowed to watch it."""
TAIL_LINES = 200
MAX_LINES = 2000
MAX_LINE_LENGTH = 4000


class Feed(ABC):
    @abstractmethod
    async def run(self) -> None:
        """Keeps the feed up to date until it is cancelled."""


F = TypeVar("F", bound=Feed)


class Feeds(Generic[F]):
    """Runs each feed for as long as pages ask for it."""

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[F, asyncio.Task[None], asyncio.TimerHandle]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def keep_open(self, key: Hashable, create: Callable[[], F]) -> F:
        """The feed of this key, which is started if need be."""
        if key in self._open:
            feed, task, timer = self._open.pop(key)
            timer.cancel()
        else:
            if len(self._open) >= MAX_FEEDS:
                self._end(next(iter(self._open)))
            feed = create()
            task = asyncio.create_task(feed.run())
            self._tasks.add(task)
            task.add_done_callback(self._ended)
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._end, key)
        self._open[key] = feed, task, timer
        return feed

    async def close(self) -> None:
        for key in list(self._open):
            self._end(key)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _end(self, key: Hashable) -> None:
        _, task, timer = self._open.pop(key)
        timer.cancel()
        task.cancel()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a part of a job's page is no longer updated", exc_info=error)


class JobFeed(Feed):
    def __init__(
        self, client: Client, job: ClusterJob, attempts: Callable[[], Sequence[Attempt]]
    ) -> None:
        self._client, self._job, self._attempts = client, job, attempts
        self._informers = Informers(client, [job.namespace])
        self.pods = self._informers.get(Source(PODS, LabelledPod, job.pod_selector))
        self.events = self._informers.get(events_source(job))
        self.kept_logs: dict[int, str] = {}
        self.kept_logs_problem = ""
        self._has_kept_logs = False

    @property
    def loading(self) -> bool:
        problems = (problem_of(informer) for informer in self._informers)
        return not self._has_kept_logs or any(p and p.cause == "loading" for p in problems)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_watching(self._informers))
            while True:
                warnings: list[str] = []
                with contextlib.suppress(KubeError):  # The watches report an outage.
                    self.kept_logs = await kept_logs_of(
                        self._client, self._job, self._attempts(), warnings.append
                    )
                self.kept_logs_problem, self._has_kept_logs = "".join(warnings), True
                await asyncio.sleep(KEPT_LOG_SECONDS)


class LogFeed(Feed):
    """The latest lines of a job, or of some of its replicas."""

    def __init__(self, client: Client, job: ClusterJob, replicas: list[str]) -> None:
        self._client, self._job, self._replicas = client, job, replicas
        self.warnings: list[str] = []
        self._lines: deque[LogLine] = deque(maxlen=MAX_LINES)
        self._id, self._count = secrets.token_hex(4), 0

    async def run(self) -> None:
        await JobLogs(
            self._client,
            self._job,
            self.add,
            self.warnings.append,
            replicas=self._replicas,
            tail=TAIL_LINES,
        ).follow()

    def add(self, line: LogLine) -> None:
        if len(line.text) > MAX_LINE_LENGTH:
            line = line._replace(text=line.text[:MAX_LINE_LENGTH] + "…")
        self._lines.append(line)
        self._count += 1

    @property
    def cursor(self) -> str:
        return f"{self._id}-{self._count}"

    def after(self, cursor: str) -> tuple[list[LogLine], bool]:
        """The lines since an earlier `cursor`, and whether they continue from it with no gap."""
        feed, _, seen = cursor.partition("-")
        lines = list(self._lines)
        if feed == self._id and seen.isdecimal() and len(seen) < 20:
            new = self._count - int(seen)
            if 0 <= new <= len(lines):
                return lines[len(lines) - new :], True
        return lines, False

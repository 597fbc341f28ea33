"""A job's pods, events and kept logs, which are read only while its page is open."""

import asyncio
import time
from collections.abc import Callable, Sequence

from training_operator.client.connection import keep_watching, problem_of
from training_operator.client.job import ClusterJob
from training_operator.client.lookup import kept_logs_of
from training_operator.client.views.events import POD_EVENTS, EventRow, event_rows, events_source
from training_operator.client.views.history import elapsed
from training_operator.client.views.replicas import LabelledPod
from training_operator.client.views.summary import JobSummary
from training_operator.dashboard.feeds import Feed
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.resources import PODS
from training_operator.model.status import Attempt
from training_operator.runtime.informer import Change, Informers, Source

POLL_SECONDS = 5
"""Kept logs are polled: a user who may get a Secret may not be allowed to watch it."""
KEEPING_SECONDS = 15
"""The operator stores a failure first, and may take this long to keep its log."""
OLD_SECONDS = 120
"""A failure of this age is known to be past that, even if the clocks differ a little."""


class KeptLogs:
    """Tells a log that was not kept from one that has not been read yet, or cannot be."""

    def __init__(
        self, client: Client, job: ClusterJob, attempts: Callable[[], Sequence[Attempt]]
    ) -> None:
        self._client, self._job, self._attempts = client, job, attempts
        self.texts: dict[int, str] = {}
        """By attempt."""
        self.absent: set[int] = set()
        """The attempts of which no log was kept."""
        self.problem = ""
        self.was_read = False
        self._due: dict[int, float] = {}

    async def run(self) -> None:
        read_at = 0.0
        while True:
            attempts, now = self._attempts(), time.monotonic()
            for each in attempts:
                if each.failure and each.number not in self._due:
                    is_old = elapsed(each.end_time or each.failure.time) > OLD_SECONDS
                    self._due[each.number] = now if is_old else now + KEEPING_SECONDS
            awaited = self._due.keys() & {each.number for each in attempts}
            awaited -= {*self.texts, *self.absent}
            if (awaited and not self.problem) or now - read_at >= POLL_SECONDS:
                read_at = now
                await self._read(attempts, now)
            await asyncio.sleep(1)

    async def _read(self, attempts: Sequence[Attempt], now: float) -> None:
        problems: list[str] = []
        try:
            texts = await kept_logs_of(self._client, self._job, attempts, problems.append)
        except KubeError as error:
            problems.append(f"the job's kept logs cannot be read: {error}")
        if not problems:
            self.texts = texts
            self.absent = {n for n, due in self._due.items() if due <= now and n not in texts}
        self.problem, self.was_read = "".join(problems), True


class JobFeed(Feed):
    def __init__(
        self, client: Client, job: ClusterJob, attempts: Callable[[], Sequence[Attempt]]
    ) -> None:
        self._job = job
        self._informers = Informers(client, [job.namespace])
        self.pods = self._informers.get(Source(PODS, LabelledPod, job.pod_selector))
        self.own_events = self._informers.get(events_source(job))
        self._pod_events = self._informers.get(POD_EVENTS)
        self.kept_logs = KeptLogs(client, job, attempts)
        self._pod_names: set[str] = set()
        self.pods.subscribe(self._remember_pod)

    @property
    def loading(self) -> bool:
        problems = (problem_of(informer) for informer in self._informers)
        return not self.kept_logs.was_read or any(p and p.cause == "loading" for p in problems)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_watching(self._informers))
            await self.kept_logs.run()

    def events(self, job: JobSummary) -> list[EventRow]:
        """Those of pods that are gone too, if the feed saw them or a failure names them."""
        pods = self._pod_names | {each.failure.pod for each in job.attempts if each.failure}
        return event_rows(self.own_events.all(), self._pod_events.all(), pods, job.created)

    def _remember_pod(self, change: Change[LabelledPod]) -> None:
        if self._job.has_pod(meta := change.object.metadata):
            self._pod_names.add(meta.name)

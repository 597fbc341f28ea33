"""Follows jobs to their end, and says what changes on the way."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import replace
from functools import partial
from textwrap import indent
from typing import Any, Literal, Protocol

from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import LogLine
from training_operator.client.logs import JobLogs
from training_operator.client.views import causes
from training_operator.client.views.summary import JobSummary, replica_to_name, summarize
from training_operator.client.watching import WholeJob, pods_stopped, watching_jobs
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.model.waiting import WaitingReason
from training_operator.runtime.informer import Change

# A job can end when one replica does. The others get this long to print their last lines.
LINGER_SECONDS = 3
# An operator writes a status within a second. After this long without one, the user is told.
NO_STATUS_SECONDS = 15
# The back-offs of this many retries take a few seconds, which is not worth a line.
_QUICK_RETRIES = 3


Tone = Literal["news", "hint", "success", "failure"]


class Display(Protocol):
    """Where the user sees what happens while jobs are followed."""

    def say(self, message: str, tone: Tone = "news") -> None: ...

    def warn(self, message: str) -> None: ...

    def show(self, line: LogLine) -> None: ...


@contextlib.asynccontextmanager
async def alongside(*services: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs tasks during the block. If one fails, its error is raised without an ExceptionGroup."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(service) for service in services]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        error: Exception = errors
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


class Follower:
    def __init__(
        self,
        client: Client,
        display: Display,
        jobs: Sequence[ClusterJob],
        is_hopeless: Callable[[ClusterJob, JobSummary], bool] = lambda job, summary: False,
    ) -> None:
        self._is_hopeless = is_hopeless
        self._client, self._display, self._jobs = client, display, jobs
        self._results: dict[str, tuple[bool, list[str]]] = {}
        self._shown: dict[str, list[str]] = {}
        self._findings: dict[str, set[tuple[str, str]]] = {}
        self._hanging: set[str] = set()
        self._advised: set[str] = set()
        self._shows_logs = self._is_watching = False
        self._given_up: set[str] = set()
        self._failed: list[ClusterJob] = []
        self._succeeded: list[ClusterJob] = []
        self._all_ended = asyncio.Event()

    async def follow(
        self,
        pods_idle: Callable[[float], Awaitable[None]] | None = None,
        *,
        ends_pods: bool = False,
    ) -> bool:
        """Whether every job succeeded. Pass `pods_idle` if the pods' output is being shown.

        With `ends_pods`, the caller stops all pods next, so those of a success are awaited too.
        """
        self._shows_logs = pods_idle is not None
        for job in self._jobs:
            self._update(job, job.object, deleted=False)
        if not self._all_ended.is_set():
            await self._watch()
        # A job fails before its ranks stop, and whoever waits may use its files.
        if stopping := self._failed + (self._succeeded if ends_pods else []):
            await pods_stopped(self._client, stopping, self._display.say)
        if pods_idle:
            await pods_idle(LINGER_SECONDS)
        return self.report()

    def report(self) -> bool:
        """Shows the results that are known, and says whether they are all successes."""
        for succeeded, lines in self._results.values():
            self._display.say("\n".join(lines), "success" if succeeded else "failure")
        return all(succeeded for succeeded, _ in self._results.values())

    async def follow_with(self, logs: Sequence[JobLogs]) -> bool:
        """As `follow`, while these logs are shown."""

        async def idle(seconds: float) -> None:
            await asyncio.gather(*(each.idle(seconds) for each in logs))

        async with alongside(*(each.follow() for each in logs)):
            return await self.follow(idle)

    def unfinished(self) -> list[ClusterJob]:
        """The jobs that were not seen to end, or to be deleted."""
        return [
            job for job in self._jobs if job.uid in self._given_up or job.uid not in self._results
        ]

    def end(self, job: ClusterJob, succeeded: bool, result: str, *details: str) -> None:
        """Records how a job ended, unless that is known already. Results are shown at the end."""
        lines = [f"{job.title} {result}", *(indent(each, "  ") for each in details if each)]
        if job.uid not in self._results:
            self._results[job.uid] = succeeded, lines
            if len(self._results) == len(self._jobs):
                self._all_ended.set()
            elif self._is_watching:
                self._display.say(lines[0])

    async def _watch(self) -> None:
        self._is_watching = True
        by_kind: dict[tuple[Resource, str], dict[str, ClusterJob]] = defaultdict(dict)
        for job in self.unfinished():
            by_kind[job.resource, job.namespace][job.name] = job
        async with contextlib.AsyncExitStack() as stack:
            for (resource, namespace), jobs in by_kind.items():
                only = "" if len(jobs) > 1 else next(iter(jobs))
                watch = await stack.enter_async_context(
                    watching_jobs(self._client, [resource], namespace, only)
                )
                for name in jobs.keys() - {each["metadata"]["name"] for each in watch.jobs()}:
                    self.end(jobs[name], False, "was deleted before it could be followed")
                watch.subscribe(partial(self._changed, jobs))
            timer = asyncio.get_running_loop().call_later(
                NO_STATUS_SECONDS, self._note_missing_status
            )
            stack.callback(timer.cancel)
            await self._all_ended.wait()

    def _changed(self, jobs: Mapping[str, ClusterJob], change: Change[WholeJob]) -> None:
        seen = change.object
        if (job := jobs.get(seen.metadata.name)) is None:
            return
        if seen.metadata.uid != job.uid:
            self.end(job, False, "was replaced by another job of the same name")
        else:
            self._update(job, seen.json(job.resource), deleted=change.new is None)

    def _update(self, job: ClusterJob, seen: Json, *, deleted: bool) -> None:
        if (uid := job.uid) in self._results:
            return
        summary = summarize(job.kind, seen)
        if self._is_watching or not summary.has_ended:
            self._say_findings(job, summary)
        if summary.state == "Failed":
            self._failed.append(replace(job, object=seen))
        if summary.state in ("Succeeded", "Complete"):
            self._succeeded.append(replace(job, object=seen))
            handled = summary.handled_exception
            self.end(job, True, summary.state, handled and f"note: {handled}")
        elif summary.cancelled:
            self.end(job, False, "Failed (Cancelled)")
        elif summary.state == "Failed":
            # A remedy with a command in it leads to the log, which is above if it is being shown.
            advice = summary.next_step.splitlines()
            advice = [each for each in advice if not (self._shows_logs and "`" in each)]
            self.end(job, False, "Failed", summary.cause or summary.reason, *advice)
        elif deleted:
            self.end(job, False, "was deleted before it ended")
        elif self._is_hopeless(job, summary):
            result = f"failed {summary.restarts} times at once, and would go on. Giving up"
            self._given_up.add(uid)
            failure = summary.last_failure
            self.end(job, False, result, causes.in_full(failure, "") if failure else "")
        elif seen.get("status"):
            self._say_news(job, summary, seen["status"])

    def _say_news(self, job: ClusterJob, summary: JobSummary, status: Json) -> None:
        lines = [*_last_failure(job, summary), _progress(summary, status), *_waiting(summary)]
        for line in lines:
            if line not in self._shown.get(job.uid, ()):
                self._display.say(f"{job.title}: {line}")
        self._shown[job.uid] = lines
        if summary.reason == WaitingReason.HANG and summary.waiting:
            self._hanging.add(job.uid)
            self._advise(summary.reason, summary.next_step)
        elif job.uid in self._hanging:
            self._hanging.remove(job.uid)
            if summary.is_training:
                self._display.say(f"{job.title}: it no longer stands still")

    def _say_findings(self, job: ClusterJob, summary: JobSummary) -> None:
        for each in summary.findings:
            if (each.reason, each.subject) not in self._findings.get(job.uid, ()):
                self._display.say(f"{job.title}: {each.reason}: {each.message}")
                self._advise(each.reason, each.next_step)
        self._findings[job.uid] = {(each.reason, each.subject) for each in summary.findings}

    def _advise(self, reason: str, remedy: str) -> None:
        """Each remedy is given once, however many jobs need it and however often."""
        if reason not in self._advised:
            self._advised.add(reason)
            self._display.say(indent(remedy, "  "), "hint")

    def _note_missing_status(self) -> None:
        for job in self._jobs:
            if job.uid not in (*self._shown, *self._results):
                self._display.say(f"{job.title} has no status yet. Is an operator watching it?")


def _progress(summary: JobSummary, status: Json) -> str:
    roles = [role for role in (status.get("replicaStatuses") or {}).values() if role]
    counts = {
        field: sum(role.get(field, 0) for role in roles)
        for field in ("pending", "active", "succeeded", "failed")
    }
    counts |= {"restarts": summary.restarts, "free restarts": summary.free_restarts}
    numbers = [f"{word} {count}" for word, count in counts.items() if count]
    if summary.progress is not None:
        numbers.append(f"{summary.progress}% done")
    return f"{summary.state} ({', '.join(numbers)})" if numbers else summary.state


def _waiting(summary: JobSummary) -> Iterator[str]:
    waiting, retries = summary.waiting, summary.restarts + summary.free_restarts
    if waiting and not (waiting.reason == WaitingReason.BACK_OFF and retries <= _QUICK_RETRIES):
        yield f"waiting: {waiting.reason}: {waiting.message}"


def _last_failure(job: ClusterJob, summary: JobSummary) -> Iterator[str]:
    if failure := summary.last_failure:
        what = causes.headline(failure)
        failures = [causes.headline(each.failure) for each in summary.attempts if each.failure]
        if what and failures[-2:] == [what, what]:
            what = "the same again"
        where = causes.place(failure, replica_to_name(job.kind, job.object, failure))
        yield f"last failure: {what}; {where}" if what else f"last failure: {where}"

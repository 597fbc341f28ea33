"""One job, for a caller from Python."""

import asyncio
import logging
import os
import queue
from argparse import ArgumentTypeError
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal, TypeVar, overload

from training_operator.client import values, verbs
from training_operator.client.blocking import connected, in_thread, wait_for
from training_operator.client.errors import JobError, JobNotFound, JobRefused
from training_operator.client.files.download import download
from training_operator.client.follow import Follower, Tone
from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import LogLine
from training_operator.client.lookup import full_summary
from training_operator.client.project.program import split_line
from training_operator.client.rerun import rerun
from training_operator.client.shell import capture
from training_operator.client.show_logs import show_logs
from training_operator.client.stacks import stacks_of
from training_operator.client.views.stacks import stack_lines, stack_problems
from training_operator.client.views.summary import JobSummary
from training_operator.kube.client import Client
from training_operator.kube.config import Config
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import Json

T = TypeVar("T")

Word = str | os.PathLike[str] | float
_WORD_TYPES = (str, os.PathLike, int, float)

log = logging.getLogger("training_operator.client")


class JobFailed(JobError):
    """The job has failed, or was cancelled. `status` says why."""

    def __init__(self, message: str, status: JobSummary) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class JobTimeout(JobError, TimeoutError):
    """The job did not end in time. It goes on."""


class _Logged:
    """Sends what a command would print about a job to the logger, and its lines to `show`."""

    def __init__(self, show: Callable[[str], None] = lambda text: None) -> None:
        self._show = show
        self.last = ""

    def say(self, message: str, tone: Tone = "news") -> None:
        self.last = message
        log.info("%s", message)

    def warn(self, message: str) -> None:
        log.warning("%s", message)

    def show(self, line: LogLine) -> None:
        self._show(f"[{line.source}] {line.text}")


class JobHandle:
    """One job, with its `name`, `namespace` and `kind`. Get it from `JobClient`.

    It never passes to a later job of the same name.
    """

    def __init__(self, config: Config, job: ClusterJob) -> None:
        self._config, self._job = config, job
        self.kind, self.namespace, self.name = job.resource.kind, job.namespace, job.name

    def __repr__(self) -> str:
        return f"<JobHandle {self.kind} {self.namespace}/{self.name}>"

    def status(self) -> JobSummary:
        """The fields of `training-operator status JOB -o json`, in snake case."""
        return self._call(lambda client, job: full_summary(client, job, log.warning))

    def wait(self, timeout: float | str | timedelta | None = None) -> JobSummary:
        """Returns the status once the job has succeeded. Raises JobFailed or JobTimeout."""
        display, seconds = _Logged(), _seconds(timeout)

        async def follow(client: Client, job: ClusterJob) -> bool:
            try:
                async with asyncio.timeout(seconds):
                    return await Follower(client, display, [job]).follow()
            except TimeoutError:
                raise JobTimeout(f"{job.title} has not ended after {seconds} s") from None

        succeeded, status = self._call(follow), self.status()
        if not succeeded:
            raise JobFailed(display.last, status)
        return status

    @overload
    def logs(
        self,
        *,
        follow: Literal[False] = ...,
        replica: str | None = ...,
        tail: int | None = ...,
        previous: bool = ...,
    ) -> str: ...

    @overload
    def logs(
        self, *, follow: Literal[True], replica: str | None = ..., tail: int | None = ...
    ) -> Iterator[str]: ...

    def logs(
        self,
        *,
        follow: bool = False,
        replica: str | None = None,
        tail: int | None = None,
        previous: bool = False,
    ) -> str | Iterator[str]:
        """The output of all replicas so far. With `follow`, its lines as they come, to the end."""
        replicas = _one(replica)

        def to(show: Callable[[str], None]) -> Callable[[Client, ClusterJob], Awaitable[bool]]:
            return lambda client, job: show_logs(
                client,
                job,
                _Logged(show),
                replicas=replicas,
                tail=tail,
                follow=follow,
                previous=previous,
            )

        if follow:
            return self._stream(to)
        lines: list[str] = []
        self._call(to(lines.append))
        return "".join(f"{line}\n" for line in lines)

    def download(
        self, path: str = ".", destination: str | Path = ".", *, replica: str | None = None
    ) -> Path:
        """Copies a file or a directory as `training-operator cp` does, and returns the copy."""
        local, replicas = Path(destination).expanduser(), _one(replica)
        return self._call(
            lambda client, job: download(
                client, job, str(path), local, log.warning, lambda *progress: None, replicas
            )
        )

    def exec(
        self, command: str | Sequence[str], *, replica: str | None = None
    ) -> CompletedProcess[str]:
        """Runs a command in a pod of the job, and captures its text. A string is for `sh -c`."""
        words = ["sh", "-c", command] if isinstance(command, str) else [*map(str, command)]
        return self._call(lambda client, job: capture(client, job, words, _one(replica)))

    def stacks(self) -> str:
        """Where each rank stands now, as `training-operator stacks` prints it."""
        stacks = self._call(stacks_of)
        return "\n".join([*(line for line, _ in stack_lines(stacks)), *stack_problems(stacks)])

    def cancel(self) -> None:
        """Asks the job to stop, and keeps its record. `wait` raises once the job has saved."""
        self._call(verbs.cancel)

    def delete(self) -> None:
        """Removes the job. Its files stay."""
        self._call(verbs.delete)

    def rerun(
        self,
        arguments: Word | Sequence[Word] | None = None,
        *,
        name: str | None = None,
        same_directory: bool = False,
    ) -> "JobHandle":
        """A new job from this one. Any `arguments` replace those of its program."""
        words = None if arguments is None else words_of(arguments)
        new = self._call(
            lambda client, job: rerun(
                client, job, log.warning, name=name, arguments=words, same_directory=same_directory
            )
        )
        return JobHandle(self._config, new)

    def _stream(
        self, to: Callable[[Callable[[str], None]], Callable[[Client, ClusterJob], Awaitable[bool]]]
    ) -> Iterator[str]:
        lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        with in_thread(connected(self._config, self._on_current(to(lines.put)))) as result:
            result.add_done_callback(lambda _: lines.put(None))
            while (line := lines.get()) is not None:
                yield line
            result.result()

    def _call(self, work: Callable[[Client, ClusterJob], Awaitable[T]]) -> T:
        return wait_for(connected(self._config, self._on_current(work)))

    def _on_current(
        self, work: Callable[[Client, ClusterJob], Awaitable[T]]
    ) -> Callable[[Client], Awaitable[T]]:
        async def run(client: Client) -> T:
            job = self._job
            try:
                stored: Json = await client.get(job.resource, job.namespace, job.name)
            except NotFound:
                raise JobNotFound(f"{job.title} was deleted") from None
            if stored["metadata"]["uid"] != job.uid:
                raise JobNotFound(f"{job.title} was deleted, and another job has its name")
            return await work(client, replace(job, object=stored))

        return run


def _one(replica: str | None) -> list[str]:
    return [] if replica is None else [str(replica)]


def words_of(command: Word | Sequence[Word]) -> list[str]:
    if isinstance(command, str):
        return split_line(command)
    words = command if isinstance(command, Sequence) else [command]
    if wrong := [type(word).__name__ for word in words if not isinstance(word, _WORD_TYPES)]:
        raise JobRefused(f"a command is a string or a list of words, and cannot hold a {wrong[0]}")
    return [str(word) for word in words]


def _seconds(timeout: float | str | timedelta | None) -> float | None:
    try:
        if isinstance(timeout, str):
            return values.seconds(timeout)
    except ArgumentTypeError as error:
        raise JobError(f"timeout: {error}") from None
    return timeout.total_seconds() if isinstance(timeout, timedelta) else timeout

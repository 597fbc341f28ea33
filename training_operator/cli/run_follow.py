"""Follows submitted jobs to their end, and says what changes on the way."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from functools import partial
from typing import Any

from training_operator.cli.run_screen import Screen
from training_operator.cli.run_submit import Located
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.runtime.informer import Change, Informers, Source
from training_operator.sandbox.node import Manifest

# A job can end with one replica, while the others still have their last lines to print.
LINGER_SECONDS = 3
# An operator answers within a second. A longer silence is worth a word.
SILENCE_SECONDS = 15
_VERDICTS = {"Succeeded": True, "Complete": True, "Failed": False}


def job_label(job: Json) -> str:
    """The label that holds the job's name on its pods."""
    if job["apiVersion"].startswith("trainer.kubeflow.org/"):
        return "jobset.sigs.k8s.io/jobset-name"
    return "training.kubeflow.org/job-name"


def belongs(pod: Json, job: Json) -> bool:
    meta, owner = pod["metadata"], job["metadata"]
    return bool(
        meta["namespace"] == owner["namespace"]
        and meta["labels"].get(job_label(job)) == owner["name"]
        # An earlier job of the same name may have left pods.
        and meta["creationTimestamp"] >= owner["creationTimestamp"]
    )


@contextlib.asynccontextmanager
async def alongside(*services: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs tasks for as long as the block does. A task's error ends the block, as itself."""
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
    def __init__(self, client: Client, screen: Screen, jobs: Sequence[Located]) -> None:
        self._client, self._screen, self._jobs = client, screen, jobs
        self._verdicts: dict[str, tuple[bool, list[str]]] = {}
        self._said: dict[str, list[str]] = {}
        self._all_ended = asyncio.Event()

    async def follow(self, pods_idle: Callable[[], Awaitable[None]]) -> bool:
        """Whether every job succeeded."""
        async with contextlib.AsyncExitStack() as stack:
            for resource, job in self._jobs:
                meta = job["metadata"]
                informers = Informers(self._client, [meta["namespace"]])
                stack.push_async_callback(informers.stop)
                source = Source(resource, Manifest, field_selector=f"metadata.name={meta['name']}")
                informers.get(source).subscribe(partial(self._changed, job))
                await informers.sync()
                if not informers.get(source).count():
                    self.end(job, False, "was deleted before it could be followed")
            silence = asyncio.get_running_loop().call_later(SILENCE_SECONDS, self._note_silence)
            stack.callback(silence.cancel)
            await self._all_ended.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(pods_idle(), LINGER_SECONDS)
        for succeeded, lines in self._verdicts.values():
            self._screen.say("\n".join(lines), "bold green" if succeeded else "bold red")
        return all(succeeded for succeeded, _ in self._verdicts.values())

    def end(self, job: Json, succeeded: bool, verdict: str, *details: str) -> None:
        """Records how a job ended. The first word on it stands, and is shown last of all."""
        lines = [f"{_title(job)} {verdict}", *(f"  {detail}" for detail in details)]
        if job["metadata"]["uid"] not in self._verdicts:
            self._verdicts[job["metadata"]["uid"]] = succeeded, lines
            if len(self._verdicts) == len(self._jobs):
                self._all_ended.set()
            else:
                self._screen.say(lines[0])

    def _changed(self, job: Json, change: Change[Manifest]) -> None:
        seen, uid = change.new or change.old, job["metadata"]["uid"]
        assert seen
        if uid in self._verdicts:
            return
        if seen.metadata.uid != uid:
            self.end(job, False, "was replaced by another job of the same name")
        elif final := next((c for c in _holding(seen.status) if c["type"] in _VERDICTS), None):
            succeeded = _VERDICTS[final["type"]]
            details = [] if succeeded else [_words(final), *_last_failure(seen.status)]
            self.end(job, succeeded, final["type"], *details)
        elif change.new is None:
            self.end(job, False, "was deleted before it ended")
        elif seen.status:
            lines = [_progress(seen.status), *_waiting(seen.status), *_last_failure(seen.status)]
            for line in lines:
                if line not in self._said.get(uid, ()):
                    self._screen.say(f"{_title(job)}: {line}")
            self._said[uid] = lines

    def _note_silence(self) -> None:
        for _, job in self._jobs:
            if job["metadata"]["uid"] not in (*self._said, *self._verdicts):
                self._screen.say(f"{_title(job)} has no status yet. Is an operator watching it?")


def _title(job: Json) -> str:
    return f"{job['kind']} {job['metadata']['name']}"


def _holding(status: Json) -> list[Json]:
    return [each for each in status.get("conditions") or () if each["status"] == "True"]


def _words(cause: Json) -> str:
    return ": ".join(filter(None, (cause.get("reason"), cause.get("message", "").strip())))


def _progress(status: Json) -> str:
    states = ["Created", *(condition["type"] for condition in _holding(status))]
    groups = [*(status.get("replicaStatuses") or {}).values(), *status.get("jobsStatus", ())]
    counts = {
        word: sum(group.get(field, 0) for group in groups)
        for field, word in (("active", "running"), ("succeeded", "succeeded"), ("failed", "failed"))
    }
    counts["restarts"] = status.get("restarts", 0) + status.get("freeRestarts", 0)
    numbers = ", ".join(f"{word} {count}" for word, count in counts.items() if count)
    return f"{status.get('state') or states[-1]}{f' ({numbers})' if numbers else ''}"


def _waiting(status: Json) -> Iterator[str]:
    if waiting := status.get("waiting"):
        yield f"waiting: {_words(waiting)}"


def _last_failure(status: Json) -> Iterator[str]:
    if failure := status.get("lastFailure"):
        code = f", exit code {failure['exitCode']}" if "exitCode" in failure else ""
        yield f"last failure: pod {failure['pod']}{code}: {_words(failure)}"

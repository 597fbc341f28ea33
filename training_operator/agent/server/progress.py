"""Stores progress reports in `status.trainerStatus`, merged for each job.

Guarantees:
- A job has at most one write in flight, and INTERVAL_SECONDS pass before its next. Of the reports
  that arrive meanwhile, the last is written.
- A report goes to the job that it was checked against, never to a later job of the same name.
- Training code never waits for its turn, and waits at most ANSWER_SECONDS for the API server.

Not guaranteed: that a merged report outlives a crash, or a long outage of the API server.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, KubeError, NotFound
from training_operator.kube.objects import Json, Meta, Object
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import Cache, StoredJob
from training_operator.model.status import Attempt, TrainerStatus
from training_operator.runtime.logs import without_text
from training_operator.schema.model import Model, decode_leniently

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 1.0
ANSWER_SECONDS = 1.0
MAX_TRIES = 5
FLUSH_SECONDS = 0.5
"""How long a manager that stops may take to write the reports that wait."""

# Each report replaces the last one whole, so what it leaves out is cleared.
_CLEARED = dict.fromkeys(each.encode_name for each in msgspec.structs.fields(TrainerStatus))


class ProgressReport(Model):
    """The body of a request, and the same part of a job's status."""

    trainer_status: TrainerStatus | None = None


class _Restarted(ProgressReport):
    attempts: tuple[Attempt, ...] = ()


def report_patch(report: TrainerStatus) -> Json:
    """The merge patch that stores a report in a job's status."""
    return {"status": {"trainerStatus": _CLEARED | msgspec.to_builtins(report)}}


@dataclass
class _Pending:
    """Kept from a job's first report until an interval has passed without one."""

    report: TrainerStatus | None
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    error: KubeError | None = None
    """Why the latest write failed."""
    written: datetime | None = None
    """The time of the latest report that this replica stored."""


class ReportWriter:
    """Writes the reports of one kind of job."""

    def __init__(self, client: Client, resource: Resource, jobs: Cache[StoredJob]) -> None:
        self._client, self._resource, self._jobs = client, resource, jobs
        self._pending: dict[str, _Pending] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    async def submit(self, job: Meta, report: TrainerStatus) -> None:
        """Raises the KubeError of the job's latest write, if that failed."""
        if pending := self._pending.get(job.uid):
            pending.report = report
        else:
            pending = self._pending[job.uid] = _Pending(report)
            task = asyncio.create_task(self._keep_writing(job, pending))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            with suppress(TimeoutError):
                await asyncio.wait_for(pending.tried.wait(), ANSWER_SECONDS)
        # Invalid is about one report, which a later one should not answer for.
        if pending.error and not (isinstance(pending.error, Invalid) and pending.report):
            raise pending.error.with_traceback(None)

    async def close(self) -> None:
        """Writes what waits, without the pause."""
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._tasks), FLUSH_SECONDS)

    async def _keep_writing(self, job: Meta, pending: _Pending) -> None:
        failures = 0
        try:
            while (report := pending.report) and failures < MAX_TRIES:
                pending.report = None
                try:
                    outdated = self._is_outdated(job, report, pending.written)
                    if not (outdated or self._hides_progress(job, report)):
                        await self._write(job, report)
                        pending.written = report.last_updated_time
                    pending.error, failures = None, 0
                except (NotFound, Conflict, Invalid) as error:  # Another try would end alike.
                    pending.error = error
                except KubeError as error:
                    log.warning("cannot store the progress of %s: %s", job.key, without_text(error))
                    pending.error, failures = error, failures + 1
                    pending.report = pending.report or report
                pending.tried.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), INTERVAL_SECONDS)
        finally:
            del self._pending[job.uid]

    def _is_outdated(self, job: Meta, report: TrainerStatus, written: datetime | None) -> bool:
        """Whether another replica has stored a later report while this one waited."""
        cached = self._jobs.get(job.key)
        if written is None or cached is None:
            return False
        status = cached.status_as(ProgressReport)
        stored = status and status.trainer_status
        return bool(stored and stored.last_updated_time > max(written, report.last_updated_time))

    def _hides_progress(self, job: Meta, report: TrainerStatus) -> bool:
        """Whether a job that has restarted would seem to have lost all its progress."""
        if not report.only_begins or (cached := self._jobs.get(job.key)) is None:
            return False
        stored = decode_leniently(cached.status, _Restarted)
        return stored.trainer_status is not None and len(stored.attempts) > 1

    async def _write(self, job: Meta, report: TrainerStatus) -> None:
        patch = {"metadata": {"uid": job.uid}} | report_patch(report)
        await self._client.patch(
            self._resource,
            job.namespace,
            job.name,
            patch,
            subresource="status",
            manager="trainer-status",
            into=Object,
            metadata_only=True,
        )

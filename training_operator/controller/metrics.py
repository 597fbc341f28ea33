"""The metrics of one kind of job. No label holds a job's name, so their number stays bounded."""

from collections import Counter as Tally
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from prometheus_client import Counter, Gauge, Histogram

from training_operator.controller.job_kind import JobKind
from training_operator.controller.job_shape import STATES
from training_operator.model.plan import Milestone, Plan
from training_operator.model.snapshot import StoredJob
from training_operator.model.state import FailureCause
from training_operator.model.waiting import WaitingReason
from training_operator.runtime.informer import Change, Informer
from training_operator.runtime.manager import Manager

# The series of a namespace outlive its last job, so that their final values are scraped.
MAX_EMPTY_NAMESPACES = 50

_START_BUCKETS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600)
_WAITING = "waiting"
# These reasons need whoever runs the cluster, and have alerts.
_ON_CALL = (
    WaitingReason.NODE_NOT_READY,
    WaitingReason.POD_STUCK_TERMINATING,
    WaitingReason.AGENT_NOT_HEARD,
)


class JobMetrics:
    def __init__(self, manager: Manager, kind: JobKind, jobs: Informer[StoredJob]) -> None:
        self._manager, self._kind, self._jobs = manager, kind, jobs
        self._tally: Tally[str] = Tally()
        self._counted: dict[str, tuple[str, ...]] = {}  # By UID, the job's keys in the tally.
        self._emptied: dict[str, None] = {}  # Namespaces whose jobs are gone, oldest first.
        jobs.subscribe(self._job_changed)
        framework = kind.framework

        def counter(name: str, text: str) -> Counter:
            labels = ("job_namespace", "framework")
            return manager.metric(Counter, f"training_operator_jobs_{name}_total", text, labels)

        self._milestones = {
            Milestone.CREATED: counter("created", "Jobs created."),
            Milestone.SUCCEEDED: counter("successful", "Jobs that succeeded."),
            Milestone.FAILED: counter("failed", "Jobs that failed."),
            Milestone.CANCELLED: counter("cancelled", "Jobs that were cancelled."),
        }
        self._deleted = counter("deleted", "Jobs deleted when their TTL had passed.")
        self._restarted = counter("restarted", "Retries.")
        by_cause = manager.metric(
            Counter,
            "training_operator_job_restarts_total",
            "Retries by cause.",
            ("framework", "cause"),
        )
        self._causes = {c: by_cause.labels(framework, c) for c in ("failure", "disruption")}
        self._start = manager.metric(
            Histogram,
            "training_operator_job_start_seconds",
            "Time from submission to running.",
            ("framework",),
            buckets=_START_BUCKETS,
        ).labels(framework)
        states = manager.metric(
            Gauge, "training_operator_jobs", "Jobs by state.", ("framework", "state")
        )
        for state in (*STATES, FailureCause.CANCELLED.value):
            states.labels(framework, state).set_function(partial(self._jobs_in, state))
        manager.metric(
            Gauge,
            "training_operator_jobs_waiting",
            "Jobs that have status.waiting.",
            ("framework",),
        ).labels(framework).set_function(partial(self._jobs_in, _WAITING))
        by_reason = manager.metric(
            Gauge,
            "training_operator_jobs_waiting_by_reason",
            "Of those, the ones that wait for a node, a terminating pod or their agents.",
            ("framework", "reason"),
        )
        for reason in _ON_CALL:
            by_reason.labels(framework, reason).set_function(partial(self._jobs_in, reason))

    def count(self, job: StoredJob, plan: Plan) -> None:
        """Counts the transitions of a plan whose status is stored."""
        meta, framework = job.metadata, self._kind.framework
        for milestone in plan.milestones:
            if milestone is not Milestone.RUNNING:
                self._milestones[milestone].labels(meta.namespace, framework).inc()
            elif meta.creation_timestamp:
                waited = datetime.now(UTC) - meta.creation_timestamp
                self._start.observe(max(waited.total_seconds(), 0))
        for cause in plan.restarts:
            self._restarted.labels(meta.namespace, framework).inc()
            self._causes[cause].inc()

    def count_expiry(self, job: StoredJob) -> None:
        self._deleted.labels(job.metadata.namespace, self._kind.framework).inc()

    def _job_changed(self, change: Change[StoredJob]) -> None:
        """Updates the tally, since reading every job at a scrape would block the event loop."""
        if job := change.new or change.old:
            self._tally.subtract(self._counted.pop(job.metadata.uid, ()))
        if change.new:
            keys: tuple[str, ...] = (self._kind.state(change.new),)
            if waiting := change.new.waiting():
                keys += (_WAITING, waiting.reason) if waiting.reason in _ON_CALL else (_WAITING,)
            self._counted[change.new.metadata.uid] = keys
            self._tally.update(keys)
            self._emptied.pop(change.new.metadata.namespace, None)
        elif change.old and not self._jobs.count(change.old.metadata.namespace):
            self._emptied[change.old.metadata.namespace] = None
            if len(self._emptied) > MAX_EMPTY_NAMESPACES:
                self._drop_series(next(iter(self._emptied)))

    def _drop_series(self, namespace: str) -> None:
        del self._emptied[namespace]
        for counter in (*self._milestones.values(), self._deleted, self._restarted):
            with suppress(KeyError):
                counter.remove(namespace, self._kind.framework)

    def _jobs_in(self, state: str) -> int:
        """A standby reports 0, so that a sum over all managers counts each job once."""
        return self._tally[state] if self._manager.leading.is_set() else 0

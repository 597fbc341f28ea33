"""The metrics of goodput and of failures. The number of their series is bounded."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import product

from prometheus_client import Counter, Histogram, Metric

from training_operator.history.phases import SHARES
from training_operator.history.records import History, Usage
from training_operator.kube.objects import Meta
from training_operator.model.plan import Milestone
from training_operator.model.snapshot import StoredJob
from training_operator.runtime.informer import Change, Informer
from training_operator.runtime.manager import Manager

MAX_NODES = 100
# The series of a namespace outlive its last job, so that their final values are scraped.
MAX_IDLE_NAMESPACES = 50

_QUEUE_BUCKETS = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 24 * 3600)


class GoodputMetrics:
    def __init__(self, manager: Manager, framework: str, jobs: Informer[StoredJob]) -> None:
        self._framework = framework
        self._accelerators = manager.metric(
            AcceleratorSeconds,
            "training_operator_accelerator_seconds_total",
            "Seconds that jobs spent in each phase, times the accelerators that they ask for.",
            ("job_namespace", "phase"),
        )
        self._accelerators.retracted = manager.metric(
            Counter,
            "training_operator_accelerator_seconds_retracted_total",
            "Of those, the ones that later turned out to belong to another phase.",
            ("job_namespace", "phase"),
        )
        self._queue = manager.metric(
            Histogram,
            "training_operator_job_queue_seconds",
            "Time that a job was queued before it first ran.",
            ("framework",),
            buckets=_QUEUE_BUCKETS,
        ).labels(framework)
        self._failures = manager.metric(
            Counter,
            "training_operator_job_failures_total",
            "Attempts that a pod's failure ended, by its reason.",
            ("framework", "reason"),
        )
        self._nodes = manager.metric(
            NodeFailureCounter,
            "training_operator_node_failures_total",
            f"Those failures by node, for the {MAX_NODES} nodes that had one most recently.",
            ("node",),
        )
        jobs.subscribe(self._job_changed)

    def count(self, job: Meta, history: History, milestones: Collection[Milestone]) -> None:
        """Counts a plan whose status is stored."""
        for record in history.records:
            if record.event == "failure":
                self._failures.labels(self._framework, record.reason).inc()
            if record.node:
                self._nodes.count(record.node)
        if usage := history.usage:
            now = datetime.now(UTC)
            self._accelerators.follow(job, usage, now, new=Milestone.CREATED in milestones)
            if Milestone.RUNNING in milestones:
                self._queue.observe(usage.seconds(now)["queued"])

    def _job_changed(self, change: Change[StoredJob]) -> None:
        if change.old and not change.new:
            self._accelerators.forget(change.old.metadata, datetime.now(UTC))


class NodeFailureCounter(Counter):
    @cached_property
    def _recent(self) -> dict[str, None]:
        return {}

    def count(self, node: str) -> None:
        self._recent.pop(node, None)
        self._recent[node] = None
        self.labels(node).inc()
        if len(self._recent) > MAX_NODES:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            self.remove(oldest)


@dataclass
class _Followed:
    usage: Usage
    counted: Mapping[str, float]


class AcceleratorSeconds(Counter):
    """A counter that is updated at each scrape, since a running job's status does not change.

    A hang or a resume shows only afterwards that seconds belong to another phase. They are added
    to that phase at once. A counter cannot go down, so `retracted` counts them for the old one.
    """

    retracted: Counter

    @cached_property
    def _jobs(self) -> dict[str, dict[str, _Followed]]:
        """The jobs by namespace and UID. Idle namespaces are in order, oldest first."""
        return {}

    def follow(self, job: Meta, usage: Usage, now: datetime, *, new: bool) -> None:
        """Tracks a job's usage. Unless the job is `new`, an earlier leader has counted its past."""
        followed = self._jobs.get(job.namespace, {}).get(job.uid)
        if followed is None:
            if not usage.accelerators:
                return
            followed = _Followed(usage, {} if new else usage.seconds(now))
            if job.namespace not in self._jobs:
                # Every series exists from the start, or rate() would miss its first rise.
                for counter, phase in product((self, self.retracted), SHARES):
                    counter.labels(job.namespace, phase)
            self._jobs.setdefault(job.namespace, {})[job.uid] = followed
        # The time until now was spent at the old size.
        followed.usage = Usage(followed.usage.accelerators, usage.seconds)
        self._accrue(job.namespace, followed, now)
        followed.usage = usage

    def forget(self, job: Meta, now: datetime) -> None:
        jobs = self._jobs.get(job.namespace, {})
        if (followed := jobs.pop(job.uid, None)) is None:
            return
        self._accrue(job.namespace, followed, now)
        if jobs:
            return
        self._jobs[job.namespace] = self._jobs.pop(job.namespace)
        idle = [namespace for namespace, left in self._jobs.items() if not left]
        for namespace in idle[:-MAX_IDLE_NAMESPACES]:
            del self._jobs[namespace]
            for counter, phase in product((self, self.retracted), SHARES):
                counter.remove(namespace, phase)

    def collect(self) -> Iterable[Metric]:
        self.bring_up_to(datetime.now(UTC))
        return super().collect()

    def bring_up_to(self, now: datetime) -> None:
        for namespace, jobs in self._jobs.items():
            for followed in jobs.values():
                self._accrue(namespace, followed, now)

    def _accrue(self, namespace: str, followed: _Followed, now: datetime) -> None:
        usage, seconds = followed.usage, followed.usage.seconds(now)
        for phase, total in seconds.items():
            if more := total - followed.counted.get(phase, 0):
                counter = self if more > 0 else self.retracted
                counter.labels(namespace, phase).inc(abs(more) * usage.accelerators)
        followed.counted = seconds

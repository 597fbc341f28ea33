"""What a JobController remembers of a job between syncs. All of it may be lost in a restart."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from training_operator.agent.server.mailbox import Mailbox
from training_operator.controller.repairs.interference import Interference
from training_operator.history.series import MAX_UNWRITTEN_REPORTS, reported_metrics
from training_operator.kube.objects import Object
from training_operator.kube.resources import Resource
from training_operator.model.pods import Pod
from training_operator.model.series import ReportedMetrics
from training_operator.model.status import TrainerStatus
from training_operator.model.waiting import Waiting
from training_operator.runtime.clock import now

# A refused write is tried again after 1, 2, 4... seconds. Nothing tells us that a quota was raised.
MAX_REFUSAL_DELAY = 15.0

# Changes to children come in bursts. Waiting for the rest saves syncs and status writes.
MIN_PAUSE, MAX_PAUSE = 0.1, 5.0
# The pause grows with the cost of a plan, so a huge job that keeps changing takes 2% of a core.
PAUSE_PER_PLAN = 50


@dataclass(slots=True)
class JobSyncState:
    written: str = ""
    """The resourceVersion of the latest status write. A sync waits until the cache has it."""
    ignores_own_write: bool = False
    """The job's next change is a status write that needs no sync."""
    blocked_since: float | None = None
    """When a sync began to wait for the caches to show the job's own writes."""
    pause: float = MIN_PAUSE
    planned: bool = False
    tombstones: dict[tuple[Resource, str], Any] = field(default_factory=dict)
    unowned: set[tuple[Resource, str]] = field(default_factory=set)
    """Shared children that exist, but that no cache shows as this job's own."""
    kept_log: tuple[int, str] | None = None
    """The attempt and the pod whose log was asked for last."""
    follows_logs: bool = False
    """The logs of the pods that a cancel stops have been asked for."""
    masked_messages: dict[str, dict[str, str]] = field(default_factory=dict)
    """See `Snapshot.masked_messages`."""
    interference: Interference = field(default_factory=Interference)
    last_write_error: Waiting | None = None
    retry_at: float = 0.0
    retry_delay: float = 0.0
    mailbox: Mailbox | None = None
    """Only for a job that has agents."""
    reports: tuple[ReportedMetrics, ...] = ()
    """The metrics of the latest progress reports. `status.series` takes them once a minute."""
    created: datetime = field(default_factory=partial(datetime.now, UTC))

    def open_mailbox(self) -> Mailbox:
        self.mailbox = self.mailbox or Mailbox()
        return self.mailbox

    def keep_metrics(self, report: TrainerStatus, now: datetime) -> None:
        if metrics := reported_metrics(report, now):
            self.reports = (*self.reports, metrics)[-MAX_UNWRITTEN_REPORTS:]

    def keep_tombstone(self, resource: Resource, child: Object) -> None:
        """Keeps the first state seen of a deleted child, unless that is of a pod still running."""
        key = resource, child.metadata.name
        known = self.tombstones.get(key)
        if known is None or (isinstance(known, Pod) and not known.finished):
            self.tombstones[key] = child

    @property
    def is_cheap(self) -> bool:
        """Whether the last plan took at most 2 ms, so that children are quick to build too."""
        return self.pause == MIN_PAUSE

    def can_ignore(self, version: str) -> bool:
        # The watch event can beat the response. If the event is another's write, ours conflicts and
        # is retried.
        return self.ignores_own_write and self.written in ("", version)

    def planned_in(self, seconds: float) -> None:
        self.planned = True
        self.pause = min(max(seconds * PAUSE_PER_PLAN, MIN_PAUSE), MAX_PAUSE)

    def refused(self, last_write_error: Waiting) -> None:
        self.last_write_error = last_write_error
        self.retry_delay = min(2 * self.retry_delay or 1.0, MAX_REFUSAL_DELAY)
        self.retry_at = now() + self.retry_delay

    def forget_refusal(self) -> None:
        self.last_write_error, self.retry_at, self.retry_delay = None, 0.0, 0.0

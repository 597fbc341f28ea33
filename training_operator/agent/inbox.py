"""What a planner knows of a job's agents, and what it tells them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from training_operator.agent.protocol import HOLD_SECONDS, Directive, Profile, Report
from training_operator.model.state import JobState
from training_operator.model.steps import SeenSteps

# An agent that is in touch reports at least every HOLD_SECONDS, plus the time-out of one request.
CONTACT_LOST_AFTER = timedelta(seconds=2 * HOLD_SECONDS + 5)


@dataclass(frozen=True)
class Received:
    """A report, with its ages turned into times on the operator's clock."""

    report: Report
    time: datetime
    failed_at: datetime | None = None
    acknowledged: Directive | None = None
    """The latest directive that the agent had acted on when it made the report."""
    heard_since: datetime | None = None
    """The agent has been in touch with this process, without a gap, since then."""
    profiles: Mapping[int, Profile] = field(default_factory=dict)
    """The latest of each rank in this attempt."""

    @property
    def last_progress(self) -> datetime:
        return self.time - timedelta(seconds=self.report.silent_seconds)

    def is_fresh(self, now: datetime) -> bool:
        return now < self.time + CONTACT_LOST_AFTER


@dataclass(frozen=True)
class Inbox:
    reports: Mapping[str, Received] = field(default_factory=dict)
    """The latest of each pod's agent, by the pod's UID."""
    listening_since: datetime | None = None
    """No agent can have reported to this process before this time."""
    progress_reported_at: datetime | None = None
    """When this process learnt of the training code's latest progress report."""
    last_refusal: tuple[datetime, str] | None = None
    """When the server last refused an agent that spoke for this job, and why."""
    steps: SeenSteps | None = None
    longest_report_gap: float = 0
    """The longest time between two progress reports of the latest attempt."""

    def has_progress_report(self, state: JobState) -> bool:
        """Whether one has come in the job's latest attempt."""
        reported = self.progress_reported_at
        return bool(reported and state.attempts and reported >= state.attempts[-1].start_time)


EMPTY_INBOX = Inbox()


@dataclass(frozen=True)
class Directives:
    default: Directive
    leaving: Collection[str] = ()
    """The UIDs of pods that are being replaced. They must not start a command."""
    lost: Collection[str] = ()
    """The UIDs of pods that are force-deleted. They must stop as soon as they are heard again."""
    members: Mapping[str, Directive] | None = None
    """By UID, if the attempt has fewer pods than the job. No other pod may run a command."""

    def of(self, uid: str) -> Directive:
        if self.members is not None:
            return self.members.get(uid) or Directive("Stop", self.default.attempt)
        if uid in self.leaving and self.default.action in ("Run", "Exit"):
            return Directive("Wait", self.default.attempt)
        return self.default

"""Keeps the reports of one job's agents, and answers them with the planner's directives.

Reports live in the leader's memory only. An agent sends its whole state each time, so a new leader
knows everything again after one round.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from training_operator.agent.inbox import Directives, Inbox, Received
from training_operator.agent.protocol import HOLD_SECONDS, MAX_STACKS, Directive, Report, snake_case
from training_operator.agent.server.steps import StepLog
from training_operator.model.status import TrainerStatus

# A restart takes a handful of reports from each pod. These are a pod's burst, and its steady rate.
MAX_REPORTS, REPORTS_PER_SECOND = 30, 3
# A sequence number further behind than this comes from a node that has been rebooted.
_MAX_OVERTAKEN = 1000
_MAX_LOST = 1000
# A job's agents report at nearly the same moment, and one sync should see them all.
PAUSE_PER_AGENT, MAX_PAUSE = 0.001, 0.05
STOPPING_PAUSES = 20


class TooManyReports(Exception):
    """A pod has used up its share."""


def decode_report(body: bytes) -> Report:
    """Raises msgspec.DecodeError."""
    return msgspec.convert(snake_case(msgspec.json.decode(body)), Report)


@dataclass
class _Sender:
    received: Received
    allowance: float
    """How many more reports the pod may send at once."""
    answered: tuple[int, Directive] | None = None
    """The sequence number of the latest report that got an answer, and that answer."""
    request: asyncio.Event | None = None


class Mailbox:
    """The times are given by the caller, so that a simulation can use it too."""

    def __init__(self) -> None:
        self._progress_reported_at: datetime | None = None
        self._steps = StepLog()
        self.last_refusal: tuple[datetime, str] | None = None
        self._senders: dict[str, _Sender] = {}
        self._directives: Directives | None = None
        self._running: set[str] = set()
        self._has_new_cause = False
        self._lost: dict[str, None] = {}

    @property
    def pause(self) -> float:
        """For so many seconds, reports are gathered before a sync."""
        usual = min(PAUSE_PER_AGENT * len(self._senders), MAX_PAUSE)
        if self._directives and self._directives.default.action == "Stop":
            # Nothing can start before the last agent has stopped, and syncs would only delay that.
            return STOPPING_PAUSES * usual if self._running else 0
        return 0 if self._has_new_cause else usual

    def inbox(self, listening_since: datetime) -> Inbox:
        reports = {uid: sender.received for uid, sender in self._senders.items()}
        return Inbox(
            reports,
            listening_since,
            self._progress_reported_at,
            self.last_refusal,
            self._steps.latest,
            self._steps.longest_report_gap,
        )

    def note_progress(self, report: TrainerStatus | None, now: datetime) -> None:
        """The time in the report is not used, as its node's clock may be ahead or behind."""
        self._progress_reported_at = now
        if report and self._directives and self._directives.default.action in ("Run", "Exit"):
            self._steps.add_report(self._directives.default.attempt, report, now)

    def receive(self, uid: str, report: Report, now: datetime) -> bool:
        """Keeps the report, and says whether it can change the plan. Raises TooManyReports."""
        if report.version == 1:
            report = replace(report, advanced=report.progressed)
        failed_at = now - timedelta(seconds=report.failure.age_seconds) if report.failure else None
        profiles = {each.rank: each for each in report.profiles}
        new = Received(report, now, failed_at, report.directive, now, profiles)
        if (sender := self._senders.get(uid)) is None:
            self._add_steps(report, now)
            if not report.final:
                self._senders[uid] = _Sender(new, MAX_REPORTS)
                self._note_state(uid, report)
            return True
        old = sender.received
        earned = max((now - old.time).total_seconds(), 0) * REPORTS_PER_SECOND
        if (allowance := min(sender.allowance + earned, MAX_REPORTS) - 1) < 0:
            raise TooManyReports
        sender.allowance = allowance
        if 0 < old.report.sequence - report.sequence < _MAX_OVERTAKEN:
            return False
        has_new_steps = self._add_steps(report, now)
        if report.final:
            return True
        self._note_state(uid, report)
        failure = None if old.report.failure else report.failure
        self._has_new_cause = failure is not None and failure.certainty == "Cause"
        sender.received = new = _continued(sender, new)
        probing = self._directives is not None and self._directives.default.probe != 0
        return probing or has_new_steps or _outline(old) != _outline(new)

    def has_news(self, uid: str) -> bool:
        """Whether the pod's open request should be answered now."""
        directive = self._directive_for(uid)
        return directive is not None and directive != self._senders[uid].received.acknowledged

    def answer(self, uid: str, sequence: int) -> Directive | None:
        """The answer to one of the pod's reports. None if the job has not been planned yet."""
        directive = self._directive_for(uid)
        if directive and sequence == self._senders[uid].received.report.sequence:
            self._senders[uid].answered = sequence, directive
        return directive

    async def next_answer(self, uid: str, sequence: int) -> Directive | None:
        """Waits for a directive that the agent lacks, at most HOLD_SECONDS."""
        sender = self._senders[uid]
        if sequence == sender.received.report.sequence and not self.has_news(uid):
            if sender.request:
                sender.request.set()  # A pod has one open request.
            sender.request = asyncio.Event()
            with suppress(TimeoutError):
                async with asyncio.timeout(HOLD_SECONDS):
                    await sender.request.wait()
        return self.answer(uid, sequence)

    def publish(self, directives: Directives) -> None:
        before, self._directives = self._directives, directives
        if directives.lost:
            self._lost = dict.fromkeys([*self._lost, *directives.lost][-_MAX_LOST:])
        for uid, sender in self._senders.items() if before != directives else ():
            if sender.request and self.has_news(uid):
                sender.request.set()

    def fence(self, uid: str) -> Directive | None:
        """The answer to a pod that was lost with its node, and that may no longer be cached."""
        if self._directives is None or uid not in self._lost:
            return None
        return Directive("Stop", self._directives.default.attempt + 1, replaced=True)

    def forget(self, uid: str) -> None:
        self._senders.pop(uid, None)
        self._running.discard(uid)

    def _note_state(self, uid: str, report: Report) -> None:
        (self._running.add if report.state == "Running" else self._running.discard)(uid)

    def _add_steps(self, report: Report, now: datetime) -> bool:
        return report.steps is not None and self._steps.add(report.attempt, report.steps, now)

    def _directive_for(self, uid: str) -> Directive | None:
        if self._directives is None or uid not in self._senders:
            return None
        directive, report = self._directives.of(uid), self._senders[uid].received.report
        return _for_version_1(directive, report) if report.version == 1 else directive


def _continued(sender: _Sender, new: Received) -> Received:
    """Adds to a report what the pod's earlier reports and answers tell."""
    old, report = sender.received, new.report
    if old.is_fresh(new.time):
        new = replace(new, heard_since=old.heard_since)
    if report.version > 1 and sender.answered and sender.answered[0] == report.answered:
        new = replace(new, acknowledged=sender.answered[1])
    if old.report.attempt != report.attempt:
        return new
    if _failure_outline(old.report) == _failure_outline(report):
        new = replace(new, failed_at=old.failed_at)
    if old.profiles and len(old.profiles) < MAX_STACKS:
        new = replace(
            new, profiles={**old.profiles, **new.profiles} if new.profiles else old.profiles
        )
    still_silent = report.silent_seconds >= old.report.silent_seconds
    if report.stacks is None and still_silent and not old.report.stands_still:
        new = replace(new, report=replace(report, stacks=old.report.stacks))
    return new


def _outline(received: Received) -> object:
    """The parts of a report that a plan depends on, apart from the time of the last progress."""
    report = received.report
    return (
        (report.attempt, report.state, report.progressed, _failure_outline(report)),
        (report.interrupted, report.in_grace_period, report.terminating, report.container_restarts),
        (
            report.start,
            received.heard_since,
            report.findings,
            report.stands_still and report.stacks,
        ),
        report.state != "Running" and received.acknowledged,
    )


def _failure_outline(report: Report) -> object:
    failure = report.failure
    return failure and (failure.certainty, failure.rank, failure.exit_code, failure.category)


def _for_version_1(directive: Directive, report: Report) -> Directive:
    """Only what such an agent repeats, or each of its reports would seem to lack a directive."""
    action = directive.action
    if action in ("Wait", "End"):
        action = "Stop" if report.state == "Waiting" else "Exit"
    return Directive(
        action,
        directive.attempt,
        probe=directive.probe,
        stacks_after_seconds=directive.stacks_after_seconds,
    )

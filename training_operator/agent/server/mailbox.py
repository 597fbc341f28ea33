"""What the agents in a job's pods tell the operator, and what it tells them.

Reports live in the leader's memory only. An agent sends its whole state each time, so a new leader
knows everything again after one round.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from training_operator.agent.inbox import (
    AgentFailure,
    AgentReport,
    Directive,
    Directives,
    Received,
)

# A request is answered after this long even if there is nothing new to say.
HOLD_SECONDS = 10
# A restart takes a handful of reports from each pod. These are a pod's burst, and its steady rate.
MAX_REPORTS, REPORTS_PER_SECOND = 30, 3


class TooManyReports(Exception):
    """A pod has used up its share."""


class Mailbox:
    """The reports of one job's agents, and their open requests for the next directive."""

    def __init__(self) -> None:
        self.reports: dict[str, Received] = {}
        """By pod UID."""
        self._directives: Directives | None = None
        self._requests: dict[str, asyncio.Event] = {}

    def receive(self, uid: str, report: AgentReport) -> bool:
        """Keeps the report, and says whether it can change the plan. Raises TooManyReports."""
        time, known = datetime.now(UTC), self.reports.get(uid)
        allowance: float = MAX_REPORTS
        if known:
            earned = max((time - known.time).total_seconds(), 0) * REPORTS_PER_SECOND
            if (allowance := min(known.allowance + earned, MAX_REPORTS) - 1) < 0:
                raise TooManyReports
        old = known.report if known and known.report.attempt == report.attempt else None
        failed_at = time - timedelta(seconds=report.failure.age_seconds) if report.failure else None
        same_failure = old is not None and _outline(old.failure) == _outline(report.failure)
        if known and same_failure:
            failed_at = known.failed_at
        if old and report.stacks is None and report.silent_seconds >= old.silent_seconds:
            report.stacks = old.stacks
        self.reports[uid] = Received(report, time, failed_at, allowance)
        probing = self._directives is not None and self._directives.default.probe != 0
        # The first progress ends the allowance for starting, which brings a hang's time-out nearer.
        moved = old is None or (old.state, old.progressed) != (report.state, report.progressed)
        return moved or probing or not same_failure

    async def next_directive(self, uid: str, known: Directive | None) -> Directive | None:
        """Waits for one that differs from `known`. None if the job has not been planned yet."""
        if earlier := self._requests.get(uid):
            earlier.set()  # A pod has one open request.
        changed = self._requests[uid] = asyncio.Event()
        try:
            if self._directives is None or self._directives.of(uid) == known:
                with suppress(TimeoutError):
                    async with asyncio.timeout(HOLD_SECONDS):
                        await changed.wait()
        finally:
            if self._requests.get(uid) is changed:
                del self._requests[uid]
        return self._directives.of(uid) if self._directives else None

    def publish(self, directives: Directives) -> None:
        before, self._directives = self._directives, directives
        if before != directives:
            for uid, request in self._requests.items():
                if before is None or before.of(uid) != directives.of(uid):
                    request.set()

    def forget(self, uid: str) -> None:
        self.reports.pop(uid, None)


def _outline(failure: AgentFailure | None) -> object:
    return failure and (failure.certainty, failure.rank, failure.exit_code)

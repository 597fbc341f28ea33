"""Decides when the agent posts a report, and keeps the latest answer. It does no I/O."""

from __future__ import annotations

from ..protocol import Directive

# A standby manager refuses, and the next connection may reach the leader.
IMMEDIATE_RETRIES = 3
MAX_RETRY_SECONDS = 2.0
# A server that holds no request back is asked no more often than this.
MIN_PAUSE_SECONDS = 1.0


class Conversation:
    """At most one request is open. A new one takes its place, and the old answer is ignored."""

    def __init__(self, now: float) -> None:
        self.directive: Directive | None = None
        self.answered = 0
        self.answered_at = now
        self.error = "no answer"
        self.expects_leader = False
        """A manager is there, but it is busy or has yet to lead."""
        # The numbers begin at the clock, so that they go on growing after a container's restart.
        self._sequence = int(now * 1000)
        self._sent_at: float | None = None
        self._next_at = now
        self._errors = 0
        self._told: object = None

    def receive(self, now: float, sequence: int, directive: Directive) -> None:
        if sequence == self._sequence and self._sent_at is not None:
            repeated = directive == self.directive
            self._next_at = self._sent_at + MIN_PAUSE_SECONDS if repeated else now
            self.directive, self.answered, self.answered_at = directive, sequence, now
            self._sent_at, self._errors = None, 0

    def fail(self, now: float, sequence: int, error: str, jitter: float) -> None:
        """`jitter` is a random number from 0 to 1, which keeps a job's agents apart."""
        if sequence == self._sequence and self._sent_at is not None:
            self.error, self._sent_at = error, None
            self._errors += 1
            if (doublings := self._errors - IMMEDIATE_RETRIES) > 0:
                longest = min(MAX_RETRY_SECONDS, 0.1 * 2 ** min(doublings, 8))
                self._next_at = now + longest * (1 + jitter) / 2

    def due(self, now: float, news: object) -> float | None:
        """When to post. None while a request is open that has told `news` already."""
        if news != self._told:
            return now
        return self._next_at if self._sent_at is None else None

    def post(self, now: float, news: object) -> int:
        """Notes that a report goes out, and returns its sequence number."""
        if news != self._told:
            # An abandoned request gets no answer, so the refusals before it would add up.
            self._errors = 0
        self._told, self._sent_at = news, now
        self._sequence += 1
        return self._sequence

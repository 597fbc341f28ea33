"""What a planner knows of a job's agents, and what it tells them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Literal

import msgspec

from training_operator.model.failures import Certainty
from training_operator.schema.model import Count, Model, at_most

_Age = Annotated[float, msgspec.Meta(ge=0, le=2**31)]


class AgentFailure(Model):
    certainty: Certainty = "Unknown"
    rank: Count | None = None
    exit_code: Annotated[int, msgspec.Meta(ge=0, le=255)] = 1
    message: str = ""
    age_seconds: _Age = 0
    log_tail: str = ""


class Stack(Model):
    rank: Count | None = None
    frames: Annotated[tuple[str, ...], at_most(100)] = ()
    """`file:line in function`, innermost last."""


class Directive(Model, omit_defaults=False):
    """Run starts `attempt`, Stop ends all before it, and Exit says that no restart will come."""

    action: Literal["Run", "Stop", "Exit"]
    attempt: int = 0
    probe: int = 0
    """A new value asks for a report at once, with stacks after so many seconds of silence."""
    stacks_after_seconds: float = 0


class AgentReport(Model):
    attempt: Count
    state: Literal["Waiting", "Running", "Stopped"]
    silent_seconds: _Age = 0
    progressed: bool = False
    failure: AgentFailure | None = None
    stacks: Annotated[tuple[Stack, ...], at_most(256)] | None = None
    directive: Directive | None = None
    """The latest that the agent has had."""


@dataclass(frozen=True)
class Received:
    """A report, with its ages turned into times on the operator's clock."""

    report: AgentReport
    time: datetime
    failed_at: datetime | None = None
    allowance: float = 30
    """How many more reports the pod may send at once."""

    @property
    def last_progress(self) -> datetime:
        return self.time - timedelta(seconds=self.report.silent_seconds)


@dataclass(frozen=True)
class Directives:
    default: Directive
    leaving: Collection[str] = ()
    """The UIDs of pods that are being replaced. They must not start another attempt."""

    def of(self, uid: str) -> Directive:
        return Directive("Exit", self.default.attempt) if uid in self.leaving else self.default


@dataclass(frozen=True)
class Inbox:
    reports: Mapping[str, Received] = field(default_factory=dict)
    """The latest of each pod's agent, by the pod's UID."""
    listening_since: datetime | None = None
    """No agent can have reported to this process before this time."""


EMPTY_INBOX = Inbox()

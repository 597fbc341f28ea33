"""What is known of a job's steps. The agents see them, and the history keeps them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from training_operator.schema.model import Model

StepSource = Literal["Optimizer", "ProgressPattern", "ProgressReport"]


class Slowdown(Model):
    """A rank that its peers wait for in every step."""

    rank: int
    """The rank."""
    pod: str
    """Its pod."""
    node: str
    """Its node."""
    percent: int
    """How much longer its own part of a step takes than its peers' part."""
    phase: str = ""
    """Where most of that time goes: loading, forward, backward or optimizer. Empty if elsewhere."""
    place: str = ""
    """The line of the job's own code where most of that time goes."""


def describe_slowdown(slow: Slowdown) -> str:
    node = f" on node {slow.node}" if slow.node else ""
    slower = f"rank {slow.rank} in pod {slow.pod}{node} is {slow.percent}% slower than its peers"
    parts = (slow.phase and f"in {slow.phase}", slow.place and f"at {slow.place}")
    return f"{slower}, {' '.join(filter(None, parts))}" if any(parts) else slower


class Finding(StrEnum):
    """What can be wrong with a job that trains. Each is the reason of an event."""

    SLOW_RANK = "SlowRank"
    NOT_RESUMING = "NotResuming"
    LOSS_NOT_FINITE = "LossNotFinite"


class Steps(Model):
    """The job's latest step. While the job trains, it is written once a minute."""

    step: int
    """Its number."""
    last_step_time: Annotated[datetime, Meta(tz=True)]
    """When it ended."""
    seconds_per_step: float | None = None
    """The median of the latest steps."""
    source: str = ""
    """How steps are seen: Optimizer, ProgressPattern or ProgressReport."""
    slow_ranks: tuple[int, ...] = ()
    """The ranks that their peers wait for, slowest first."""
    slowdowns: tuple[Slowdown, ...] = ()
    """More about the slowest of them."""


class StepMark(NamedTuple):
    """Where an attempt stood at one of its agent's reports."""

    time: datetime
    step: int
    seconds_per_step: float | None


class SeenSteps(Struct, frozen=True):
    """The steps of one attempt. The times are on the manager's clock, and are those of their ends.

    Agents report every 10 s, and at once at the first step, at a failure, a stop or a hang, at the
    command's end, and when a finding or the numbering changes.
    """

    attempt: int
    """The value of TRAINING_ATTEMPT in the pods that made them."""
    source: StepSource
    first_step: int
    first_time: datetime
    last_step: int
    last_time: datetime
    numbered: bool = False
    """Whether the numbers are those of the whole run. Otherwise they count from 1 in each attempt.

    The numbers can be corrected within an attempt's first steps, when the script prints its own.
    A run that starts afresh begins at 0 or 1.
    """
    seconds_per_step: float | None = None
    """The median of the latest steps. None until there are two."""
    slowdowns: tuple[Slowdown, ...] | None = None
    """The slowest first. None if this manager has yet to compare the ranks of this attempt."""
    ended: datetime | None = None
    """When the latest script ended that has made them."""
    marks: tuple[StepMark, ...] = ()
    """Those of the last minutes, oldest first, in the present numbering."""

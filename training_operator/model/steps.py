"""What is known of a job's steps. The agents see them, and the history keeps them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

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

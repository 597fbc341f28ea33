"""The parts of a status that every kind of job stores. Every later release must read them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from msgspec.structs import replace

from training_operator.model.series import Series, Timeline, TimePhase, TimeShare
from training_operator.model.spec import JobDefaults
from training_operator.model.steps import Steps
from training_operator.model.waiting import Waiting
from training_operator.schema.model import Count, Model, schema
from training_operator.schema.openapi import PRESERVE_UNKNOWN

# The CRDs leave such an object's fields out. MPIJob's would grow too large for a client-side apply.
_NO_SCHEMA = schema(properties=None, required=None, **{PRESERVE_UNKNOWN: True})
StoredDefaults = Annotated[JobDefaults, _NO_SCHEMA]

STEP_METRICS = ("step", "global_step", "current_step")
"""The names under which training code reports its step. Hugging Face's Trainer uses the last."""
_MAX_STEP = 2**31 - 1


class Failure(Model):
    """How a pod failed. It outlives the pod."""

    pod: str
    """The pod's name. Empty if nothing shows in which pod the failure began."""
    reason: str
    """The cause, such as Error, OOMKilled, Evicted or Deleted."""
    time: datetime
    """When it failed."""
    node: str = ""
    """Where it ran."""
    container: str = ""
    """The container that failed."""
    exit_code: int | None = None
    """That container's exit code."""
    message: str = ""
    """The termination message, or the words of whatever stopped the pod."""
    disrupted: bool = False
    """True if the pod was preempted, evicted, deleted or lost with its node."""
    rank: int | None = None
    """The rank that failed first, if the agent could tell. The exit code is then that rank's."""
    category: str = ""
    """The kind of fault: Program, OutOfMemory, Device, Network, Node or Unknown."""


_Word = Annotated[str, msgspec.Meta(min_length=1, max_length=64)]


class Metric(Model):
    """A figure that the training code reported."""

    name: _Word
    """Such as `loss`."""
    value: _Word
    """Its latest value."""


class TrainerStatus(Model):
    """The latest report of the training code."""

    last_updated_time: Annotated[datetime, msgspec.Meta(tz=True)]
    """When the report was made."""
    progress_percentage: Annotated[int, msgspec.Meta(ge=0, le=100)] | None = None
    """How much of the training is done."""
    estimated_remaining_seconds: Count | None = None
    """How long the rest will take."""
    metrics: Annotated[list[Metric], msgspec.Meta(max_length=256)] = []
    """Figures such as the loss."""

    @property
    def step(self) -> int | None:
        values = {each.name: each.value.removesuffix(".0") for each in self.metrics}
        numbers = (values[name] for name in STEP_METRICS if values.get(name, "").isdecimal())
        return next((min(int(number), _MAX_STEP) for number in numbers), None)

    @property
    def only_begins(self) -> bool:
        """Hugging Face's Trainer reports 0% before its first step, even from a checkpoint."""
        names = {each.name for each in self.metrics}
        return self.progress_percentage == 0 and names <= {"total_steps"}


class Attempt(Model):
    """One run of the job. A retry, a suspend or the end of the job ends it."""

    number: int
    """Counts from 0, as TRAINING_ATTEMPT does."""
    start_time: datetime
    """When the operator began it."""
    end_time: datetime | None = None
    """When it ended. For a hang, the time of the last progress. Unset while it goes on."""
    cause: str = ""
    """The failure's reason, or else Restarted, Suspended, Succeeded or why the job failed."""
    failure: Failure | None = None
    """The first pod to fail in it, with a shortened message."""
    first_step_time: datetime | None = None
    """When its first step ended."""
    first_step: int | None = None
    """That step's number."""
    last_step_time: datetime | None = None
    """When its last step ended."""
    last_step: int | None = None
    """That step's number."""
    numbered: bool = False
    """If false, its steps count from 1, wherever it resumed."""
    redone_steps: int | None = None
    """How many earlier steps it does again, if known."""
    start: str = ""
    """Warm or Cold, for a retry under the agent."""
    cold_reason: str = ""
    """Why it was cold."""
    starts_over: bool = False
    """Whether it began at the job's first step again."""
    pods: int | None = None
    """How many pods trained, if fewer than all."""

    def describe_starting_over(self) -> str:
        began = f"attempt {self.number} began at step {self.first_step} again"
        return f"{began}, so {self.redone_steps} steps are redone"


class TimeSpent(Model):
    """Where the job's time went, in seconds. To the current phase, add the time from `since`."""

    queued: Count = 0
    """Suspended, or waiting for quota, a gang scheduler or a node."""
    starting: Count = 0
    """From the queue until the first step, or else until all pods run."""
    running: Count = 0
    """Training. Where no steps are seen, it includes lost work."""
    recovering: Count = 0
    """From a failure or a hang until the next step, or else until all pods run."""
    redone: Count = 0
    """Steps that a later attempt did again."""
    phase: TimePhase | None = None
    """The current phase. Unset once the job has ended."""
    since: datetime | None = None
    """When the figures were last brought up to date."""
    accelerators: Count = 0
    """The GPUs and other accelerators that the job's pods ask for, in all."""

    def seconds(self, now: datetime) -> dict[TimeShare, int]:
        """The seconds of each phase, with the current one counted up to `now`."""
        seconds: dict[TimeShare, int] = {each: getattr(self, each) for each in get_args(TimeShare)}
        if self.phase and self.since:
            seconds[self.phase] += max(0, int((now - self.since).total_seconds()))
        return seconds


class FailedNode(Model):
    """A node on which failures of the job began."""

    name: str
    """The node's name."""
    failures: Count
    """How many began there."""
    avoidance: Literal["Required", "Preferred"] | None = None
    """Required keeps new pods off it. Preferred lets them use it if they fit nowhere else."""


class CommonStatus(Model, kw_only=True):
    """The fields that `JobState` and every API's status share. A new one is declared here alone."""

    restarts: int = 0
    """Retries that count against backoffLimit."""
    free_restarts: int = 0
    """Retries that do not."""
    waiting: Waiting | None = None
    """Why the job is not running in full."""
    last_failure: Failure | None = None
    """The first pod to fail in the latest attempt that had a failure."""
    handled_exception: str = ""
    """An exception that stopped a rank's work, in a job that succeeded all the same."""
    skipped_agent: str = ""
    """Why it runs without its default agent."""
    attempts: tuple[Attempt, ...] = ()
    """The last ten attempts, oldest first."""
    time_spent: TimeSpent | None = None
    """Where the job's time went."""
    timeline: Annotated[Timeline, _NO_SCHEMA] | None = None
    """When its phase changed."""
    steps: Annotated[Steps, _NO_SCHEMA] | None = None
    """Has step, secondsPerStep, lastStepTime, slowRanks and slowdowns."""
    series: Annotated[Series, _NO_SCHEMA] | None = None
    """The step time and the reported metrics, for plots."""
    failed_nodes: tuple[FailedNode, ...] = ()
    """Where failures began. Only for a job with recovery.avoidNodeAfter."""
    pods_stop_by: datetime | None = None
    """Until when the pods that outlive the job may be saving, before they are stopped."""


def common_fields(source: CommonStatus) -> dict[str, Any]:
    """For copying them from a status to a state, or back."""
    return {name: getattr(source, name) for name in CommonStatus.__struct_fields__}


class StoredStatus(CommonStatus, kw_only=True):
    """The base of each API's status."""

    defaults: StoredDefaults | None = None
    """The cluster's defaults that the job started with. It keeps them if the cluster's change."""
    observed_generation: int = 0
    """The metadata.generation that this status is about. Unset if an older operator wrote it."""

    def if_changed(self, stored: Self, generation: int) -> Self | None:
        """The status to write, if any. A missing generation alone is not worth a write."""
        if self == stored and stored.observed_generation in (0, generation):
            return None
        return replace(self, observed_generation=generation)

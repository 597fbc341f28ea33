"""The parts of a status that every kind of job stores. Every later release must read them."""

from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec

from training_operator.model.spec import JobDefaults
from training_operator.schema.model import Count, Model, schema
from training_operator.schema.openapi import PRESERVE_UNKNOWN

# The CRDs leave its fields out, since MPIJob's would grow too large for a client-side apply.
StoredDefaults = Annotated[JobDefaults, schema(properties=None, **{PRESERVE_UNKNOWN: True})]


class Failure(Model):
    """How a pod failed. It outlives the pod."""

    pod: str
    """The pod's name."""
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


class StoredLedger(Model):
    """The operator's own records. Sets of replicas are index ranges by role, such as `0-3,7`."""

    succeeded: dict[str, str] = {}
    """Replicas that succeeded, and are not run again."""
    retired: dict[str, str] = {}
    """Replicas whose present pod is accounted for and has to go."""
    seen: dict[str, str] = {}
    """Replicas that have run in this attempt. Kept under restartScope Job, or with rules."""
    container_restarts: dict[str, dict[str, str]] = {}
    """By number of restarts already counted, the replicas whose present pod has that many."""
    attempt: int = 0
    """How many times the whole job was restarted. Pods of an earlier attempt have to go."""
    streak: int = 0
    """Quick failures in a row. Each doubles the wait before a replacement."""
    starting_since: datetime | None = None
    """When the start time-out begins to run. Unset once all pods have started."""
    backoff_until: datetime | None = None
    """When replacements may be created."""
    accounted: str = ""
    """The beginnings of the UIDs of failed pods that are counted and have to go."""
    suspensions: int = 0
    """How many times the job was suspended after it had started."""
    in_place: int = 0
    """How many of the latest attempts began in the pods of the one before."""
    stalled: int = 0
    """How many attempts in a row have ended with no progress."""
    job_restarts: int = 0
    """Restarts by a JobSet failurePolicy that count against its maxRestarts."""
    free_job_restarts: int = 0
    """Restarts by a JobSet's controller that do not."""
    failure_attempt: int = 0
    """The attempt that lastFailure belongs to."""
    try_began: datetime | None = None
    """A failure before this time cannot be the cause of lastFailure."""
    sizes: dict[str, int] = {}
    """The replica counts that the job's pods were made for."""
    resized: dict[str, str] = {}
    """Replicas whose pod was made before those counts changed."""
    group_restarts: dict[str, int] = {}
    """How many times each restart group was restarted. Its older pods have to go."""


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


TimePhase = Literal["queued", "starting", "running", "recovering"]


class TimeSpent(Model):
    """Where the job's time went, in seconds. To the current phase, add the time from `since`."""

    queued: Count = 0
    """Suspended, or waiting for quota, a gang scheduler or a node."""
    starting: Count = 0
    """From the end of the queue until all pods run."""
    running: Count = 0
    """Training. It includes work that a failure lost because no checkpoint held it."""
    recovering: Count = 0
    """From a failure, or the last progress before a hang, until all pods run again."""
    phase: TimePhase | None = None
    """The current phase. Unset once the job has ended."""
    since: datetime | None = None
    """When the figures were last brought up to date."""
    accelerators: Count = 0
    """The GPUs and other accelerators that the job's pods ask for, in all."""

    def seconds(self, now: datetime) -> dict[TimePhase, int]:
        """The seconds of each phase, with the current one counted up to `now`."""
        seconds: dict[TimePhase, int] = {each: getattr(self, each) for each in get_args(TimePhase)}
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


def is_current(observed_generation: int, generation: int) -> bool:
    """A status that names no generation gets one with its next change, and no write for it."""
    return observed_generation in (0, generation)

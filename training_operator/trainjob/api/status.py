"""The status of a TrainJob. Every later release must be able to read it, and so must Trainer."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from training_operator.model.ledger import StoredLedger
from training_operator.model.status import (
    StoredStatus,
    TrainerStatus,
)
from training_operator.schema.model import Count, Model, at_most, keyed_by

Execution = Literal["JobSet", "BuiltIn"]


class Condition(Model):
    """A state other than running. The SDK reports Running only for a job that has none."""

    type: str
    """Suspended, Complete or Failed."""
    status: str
    """True or False."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, in a sentence."""
    last_transition_time: datetime
    """When the job entered the state."""
    observed_generation: int | None = None
    """The generation that the condition was set for."""


class JobsStatus(Model):
    """The batch Jobs of one replicated job, counted."""

    name: str
    """The replicated job."""
    ready: Count
    """Unfinished Jobs whose pods are all ready or have succeeded."""
    succeeded: Count
    """Jobs that completed."""
    failed: Count
    """Jobs that failed."""
    active: Count
    """Unfinished Jobs that have a pending or running pod."""
    suspended: Count
    """Unfinished Jobs that are suspended."""


class TrainJobLedger(StoredLedger, frozen=True):
    """The operator's own records. A replica is a batch Job, and its role a replicated job."""

    has_run: bool = False
    """Whether the job has ever been running."""
    version: int = 1
    """In version 1, restarts and freeRestarts are those of the failurePolicy and nothing else."""


class TrainJobStatus(StoredStatus):
    """What the job is doing, and why."""

    state: str = ""
    """Created, Running, Restarting, Suspended, Complete or Failed."""
    conditions: Annotated[list[Condition], at_most(8), keyed_by("type")] = []
    """Empty while the job starts or runs."""
    jobs_status: Annotated[list[JobsStatus], at_most(100), keyed_by("name")] = []
    """Counts by replicated job."""
    trainer_status: TrainerStatus | None = None
    """Progress, as the training code reported it."""
    execution: Execution | None = None
    """Who runs the batch Jobs: the JobSet controller, or the operator. It never changes."""
    start_time: datetime | None = None
    """When the job was created or last resumed. The deadline counts from here."""
    completion_time: datetime | None = None
    """When the job ended."""
    restarts: int = 0
    """Retries that count against backoffLimit, or else against the runtime's own limits."""
    backoff_limit: int | None = None
    """The limit in force: the job's own, its annotation's, its runtime's or the cluster's."""
    ledger: TrainJobLedger = msgspec.field(default_factory=TrainJobLedger)
    """The operator's own records."""

    def condition(self, type: str, status: str = "True") -> Condition | None:
        return next((c for c in self.conditions if (c.type, c.status) == (type, status)), None)

    @property
    def terminal_condition(self) -> Condition | None:
        return self.condition("Failed") or self.condition("Complete")

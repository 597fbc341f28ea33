"""What the operator stores about a job. Every later release must be able to read it."""

from datetime import datetime

from training_operator.model.ledger import StoredLedger
from training_operator.model.status import (
    StoredStatus,
    TrainerStatus,
)
from training_operator.schema.model import Model


class Condition(Model):
    """One aspect of the job's state. The last in the list is its current state."""

    type: str
    """Created, Running, Restarting, Suspended, Succeeded or Failed."""
    status: str
    """True or False."""
    reason: str = ""
    """Why, in one word."""
    message: str = ""
    """Why, in a sentence."""
    last_update_time: datetime | None = None
    """When the status or the reason last changed."""
    last_transition_time: datetime | None = None
    """When the status last changed."""


class ReplicaStatus(Model):
    """The replicas of one role, counted."""

    pending: int = 0
    """Pods that have not started yet."""
    active: int = 0
    """Pods that are running."""
    succeeded: int = 0
    """Replicas that succeeded, whether or not their pods still exist."""
    failed: int = 0
    """Pods that failed and are not being replaced."""
    selector: str = ""
    """Selects the role's pods, for the scale subresource."""


class JobStatus(StoredStatus):
    """What the job is doing, and why."""

    conditions: tuple[Condition, ...] = ()
    """The job's states."""
    current_condition: tuple[Condition, ...] = ()
    """While the last condition is false: the true one, for `kubectl get` to show."""
    replica_statuses: dict[str, ReplicaStatus] = {}
    """Counts by role."""
    start_time: datetime | None = None
    """When the job started or was last resumed."""
    completion_time: datetime | None = None
    """When the job ended."""
    last_reconcile_time: datetime | None = None
    """When the job began to wait for its gang to be admitted."""
    failure_cause: str = ""
    """ReplicaFailed, BackoffLimitExceeded, DeadlineExceeded, StartTimeout, InvalidSpec or
    Cancelled."""
    services: str = ""
    """PerJob if the job started with one Service for all its replicas."""
    trainer_status: TrainerStatus | None = None
    """Progress, as reported by a job with runPolicy.recovery, or by a role that always reports."""
    ledger: StoredLedger | None = None
    """The operator's own records."""

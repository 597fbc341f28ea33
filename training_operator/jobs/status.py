"""What the operator stores about a job. Every later release must be able to read it."""

from datetime import datetime

from training_operator.jobs.model import Model

# Keeps a status small whatever a container or an admission webhook has to say.
MAX_MESSAGE = 1024


def shorten(message: str) -> str:
    """Cuts the middle out of a long message: a cause tends to stand first or last."""
    if len(message) <= MAX_MESSAGE:
        return message
    half = (MAX_MESSAGE - 5) // 2
    return f"{message[:half]} ... {message[-half:]}"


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


class Waiting(Model):
    """Why the job is not running in full. It clears by itself."""

    reason: str
    """The cause, in one word."""
    message: str = ""
    """The object concerned, and the words of whatever holds it up."""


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


class Ledger(Model):
    """The operator's own records. Sets of replicas are index ranges by role, such as `0-3,7`."""

    succeeded: dict[str, str] = {}
    """Replicas that succeeded, and are not run again."""
    retired: dict[str, str] = {}
    """Replicas whose present pod is accounted for and has to go."""
    seen: dict[str, str] = {}
    """Replicas that have run in this attempt. Kept under restartScope Job only."""
    container_restarts: dict[str, dict[str, str]] = {}
    """By number of restarts already counted, the replicas whose present pod has that many."""
    attempt: int = 0
    """How many times the whole job was restarted. Pods of an earlier attempt have to go."""
    streak: int = 0
    """Quick failures in a row. Each doubles the wait before a replacement."""
    starting_since: datetime | None = None
    """When pods may be created after a start, resume or retry. Unset once all have started."""


class JobStatus(Model):
    """What the job is doing, and why."""

    conditions: tuple[Condition, ...] = ()
    """The job's states."""
    replica_statuses: dict[str, ReplicaStatus] = {}
    """Counts by role."""
    start_time: datetime | None = None
    """When the job started or was last resumed."""
    completion_time: datetime | None = None
    """When the job ended."""
    last_reconcile_time: datetime | None = None
    """When the job began to wait for its gang to be admitted."""
    restarts: int = 0
    """Retries that count against backoffLimit."""
    free_restarts: int = 0
    """Retries that do not."""
    waiting: Waiting | None = None
    """Why the job is not running in full."""
    last_failure: Failure | None = None
    """The first pod to fail in the latest attempt that had a failure."""
    failure_cause: str = ""
    """ReplicaFailed, BackoffLimitExceeded, DeadlineExceeded, StartTimeout or InvalidSpec."""
    ledger: Ledger | None = None
    """The operator's own records."""

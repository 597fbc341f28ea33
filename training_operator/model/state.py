"""A job's state: what its status says, in the same terms for every API."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from training_operator.model.ledger import Ledger
from training_operator.model.status import Attempt, FailedNode, Failure, TimeSpent
from training_operator.model.waiting import Waiting


class Phase(StrEnum):
    NEW = "New"
    """The job has no status yet."""
    CREATED = "Created"
    RUNNING = "Running"
    RESTARTING = "Restarting"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class FailureCause(StrEnum):
    """Why the operator fails a job. A JobSet that fails gives a reason of its own."""

    REPLICA_FAILED = "ReplicaFailed"
    BACKOFF_LIMIT_EXCEEDED = "BackoffLimitExceeded"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    START_TIMEOUT = "StartTimeout"
    INVALID_SPEC = "InvalidSpec"
    RUNTIME_NOT_SUPPORTED = "TrainingRuntimeNotSupported"
    # JobSet's words for the outcomes of its failurePolicy.
    FAILED_JOBS = "FailedJobs"
    REACHED_MAX_RESTARTS = "ReachedMaxRestarts"
    FAIL_JOB_SET_ACTION = "FailJobSetFailurePolicyAction"


class TerminalCondition(Struct, frozen=True):
    """How a job ends."""

    phase: Phase
    cause: str = ""
    message: str = ""
    """For a failure, it completes the sentence "the job has failed because"."""
    failure: Failure | None = None
    time: datetime | None = None
    """When another controller ended the job, if one did."""


class JobState(Struct, frozen=True, kw_only=True):
    phase: Phase = Phase.NEW
    has_run: bool = False
    start_time: datetime | None = None
    """When the deadline began to run."""
    completion_time: datetime | None = None
    restarts: int = 0
    free_restarts: int = 0
    last_failure: Failure | None = None
    failure_cause: str = ""
    attempts: tuple[Attempt, ...] = ()
    time_spent: TimeSpent | None = None
    failed_nodes: tuple[FailedNode, ...] = ()
    waiting: Waiting | None = None
    ledger: Ledger = field(default_factory=Ledger)

    def attempt_number(self, *, whole_job: bool) -> int:
        """The value of TRAINING_ATTEMPT. It grows with each restart and with each suspend."""
        retries = self.ledger.attempt if whole_job else self.restarts + self.free_restarts
        return retries + self.ledger.suspensions

    @property
    def ended(self) -> bool:
        return self.phase in (Phase.SUCCEEDED, Phase.FAILED)


_COMMON_FIELDS = (
    "restarts",
    "free_restarts",
    "waiting",
    "last_failure",
    "attempts",
    "time_spent",
    "failed_nodes",
)


def common_fields(source: Struct) -> dict[str, Any]:
    """What every API's status stores just as the state has it. `source` is either of the two."""
    return {name: getattr(source, name) for name in _COMMON_FIELDS}

"""A job's state: what its status says, in the same terms for every API."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from training_operator.kube.objects import Meta
from training_operator.model.ledger import Ledger
from training_operator.model.status import CommonStatus, Failure

CANCEL = "training.kubeflow.org/cancel"
"""An annotation. With the value "true" it asks the operator to stop the job for good."""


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
    CANCELLED = "Cancelled"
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


class JobState(CommonStatus, frozen=True, kw_only=True):  # type: ignore[misc]  # Model is not frozen.
    phase: Phase = Phase.NEW
    has_run: bool = False
    start_time: datetime | None = None
    """When the deadline began to run."""
    completion_time: datetime | None = None
    failure_cause: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    restarts_whole_job: bool = False
    """Whether restartScope is Job. It is not stored: `plan_job` copies it from the job model."""

    @property
    def attempt_number(self) -> int:
        """The value of TRAINING_ATTEMPT. It grows with each restart and with each suspend.

        Under restartScope Job all pods have to agree on it. So a retry that leaves the peers
        running, such as that of an init container, does not count there.
        """
        retries = self.restarts + self.free_restarts
        restarts = self.ledger.attempt if self.restarts_whole_job else retries
        return restarts + self.ledger.suspensions

    @property
    def at_barrier(self) -> bool:
        """Whether the job is restarting in place, and no agent may start the new attempt yet."""
        ledger = self.ledger
        return self.phase is Phase.RESTARTING and ledger.in_place > 0 and not ledger.released

    @property
    def ended(self) -> bool:
        return self.phase in (Phase.SUCCEEDED, Phase.FAILED)

    @property
    def cancelled(self) -> bool:
        return self.failure_cause == FailureCause.CANCELLED

    @property
    def failed_by_pod(self) -> bool:
        """Whether a pod may be to blame for the end. A deadline or a cancel stops healthy pods."""
        healthy = (FailureCause.DEADLINE_EXCEEDED, FailureCause.CANCELLED)
        return self.phase is Phase.FAILED and self.failure_cause not in healthy

    def ended_before(self, child: Meta) -> bool:
        """Whether the child was created after the job's end.

        That happens when a backup tool restores the job first, and its status only later.
        """
        created, ended = child.creation_timestamp, self.completion_time
        return ended is not None and created is not None and created > ended

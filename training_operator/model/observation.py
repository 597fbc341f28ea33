"""What a backend reports of a job's replicas. It states facts, and decides nothing."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import Enum, auto

from msgspec import Struct, field

from training_operator.model.failures import Certainty
from training_operator.model.job import Replica
from training_operator.model.pods import Pod
from training_operator.model.spec import Action
from training_operator.model.state import FailureCause, TerminalCondition
from training_operator.model.status import Failure
from training_operator.model.waiting import Waiting


class PodFailure(Struct, frozen=True):
    """A failure, with what else is known of its pod."""

    failure: Failure
    pod: Pod | None = None
    """None if the pod is gone."""
    attempt: int = 0
    gave_up: FailureCause | None = None
    """Set if a batch Job did the replica's retries, and has used them up."""
    certainty: Certainty | None = None
    """How sure the pod's agent is that the failure began here. None if there is no agent."""
    reported_at: datetime | None = None
    """When it happened, if it comes from an agent whose pod runs on."""
    log: str = ""
    """Text from the agent to keep in place of the pod's log: its last lines, or a hang's stacks."""

    @property
    def created(self) -> datetime | None:
        return self.pod.metadata.creation_timestamp if self.pod else None


class Restarts(Struct, frozen=True):
    """The retries that the kubelet or the Job controller has made without asking."""

    count: int
    latest: PodFailure | None = None
    only_init_containers: bool = False


class Scope(Enum):
    """What a retry replaces."""

    NOTHING = auto()
    """The kubelet or the Job controller has made the retry already."""
    POD = auto()
    """One pod of a batch Job, which creates its successor."""
    REPLICA = auto()
    GROUP = auto()
    """Every replica of a restart group."""
    JOB = auto()


class UncountedFailure(Struct, frozen=True, kw_only=True):
    """A failure that the ledger has not accounted for, and what the job's policy makes of it."""

    action: Action
    scope: Scope
    message: str
    evidence: PodFailure | None = None
    """None if no pod is to blame, as for a resize or a batch Job's own deadline."""
    replica: Replica | None = None
    count: int = 1
    """How many retries it stands for."""
    cause: FailureCause = FailureCause.REPLICA_FAILED
    """Why the job fails, if the action is FailJob."""
    max_restarts: int | None = None
    """The limit of the JobSet failurePolicy that asks for this retry."""
    uid: str = ""
    """An object that the retry deletes, and that must not be counted again until it is gone."""
    restart_group: str = ""
    """The group that restarts, if the scope is GROUP."""

    @property
    def failure(self) -> Failure | None:
        return self.evidence.failure if self.evidence else None


class ObservedReplica(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    phase: str
    """Pending, Running, Succeeded or Failed."""
    ready: bool = False
    terminating: bool = False
    outdated: bool = False
    """It has to be replaced at no cost, for instance because it belongs to an earlier attempt."""
    pods: Sequence[Pod] = ()
    started_pods: int = 0
    failure: PodFailure | None = None
    """The replica as a whole has failed."""
    failed_pods: Sequence[PodFailure] = ()
    """Pods of a batch Job that can be replaced one by one."""
    restarts: Restarts | None = None


class Observation(Struct, frozen=True, kw_only=True):
    replicas: Mapping[Replica, ObservedReplica] = field(default_factory=dict)
    """Each replica that exists, also beyond its role's count."""
    other_pods: Sequence[Pod] = ()
    """Pods that belong to no replica, such as those of a role that was removed."""
    retried_by_others: Sequence[PodFailure] = ()
    """Failed pods that another controller answers. They can only become `lastFailure`."""
    job_failures: Sequence[UncountedFailure] = ()
    """Failures that the backend's own policy has judged."""
    waiting: Waiting | None = None
    """What keeps another controller from creating the job's pods."""
    recheck_at: datetime | None = None
    delegate: "Delegate | None" = None

    def pods(self) -> Iterator[Pod]:
        for replica in self.replicas.values():
            yield from replica.pods
        yield from self.other_pods


class Delegate(Struct, frozen=True):
    """A controller that keeps the replicas in the operator's place, as JobSet's does."""

    uid: str = ""
    restarts: int = 0
    """How often it has restarted the whole job, against its limit."""
    free_restarts: int = 0
    terminal_condition: TerminalCondition | None = None
    replica_uids: Sequence[str] = ()
    """Its batch Jobs. It makes them again when the operator deletes them."""
    misses_success: bool = False
    """It cannot see that a replica has succeeded, so the operator has to end the job."""

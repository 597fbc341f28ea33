"""What a backend reports of a job's replicas. It states facts, and decides nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct, field

from training_operator.model.failures import ObservedFailure, Verdict
from training_operator.model.job import Replica
from training_operator.model.ledger import Ledger
from training_operator.model.pods import Pod
from training_operator.model.state import TerminalCondition
from training_operator.model.waiting import Waiting


class ObservedReplica(Struct, frozen=True, kw_only=True, gc=False):
    phase: str
    """Pending, Running, Succeeded or Failed."""
    ready: bool = False
    terminating: bool = False
    gone: bool = False
    """It has been deleted, and this is its last state. Only the pods backend tells."""
    outdated: bool = False
    """The replica is replaced without a retry, for instance as it is from an earlier attempt."""
    pods: Sequence[Pod] = ()
    started_pods: int = 0
    completed_indexes: Collection[int] = ()
    """Those of a batch Job's pods that have succeeded. Only set in an attempt with fewer pods."""
    failure: ObservedFailure | None = None
    """The replica as a whole has failed."""
    failed_pods: Sequence[ObservedFailure] = ()
    """Pods of a batch Job that can be replaced one by one."""
    attempt: int = 0
    """The number of whole-job restarts before it was made."""
    container_restarts: int = 0
    """How often the kubelet has restarted its containers."""
    replaced_pods: int = 0
    """How many failed pods its batch Job has replaced without asking."""

    @property
    def restarts(self) -> int:
        """The retries that others have made, and that the operator only counts."""
        return self.container_restarts + self.replaced_pods


class Observation(Struct, frozen=True, kw_only=True):
    replicas: Mapping[Replica, ObservedReplica] = field(default_factory=dict)
    """Each replica that exists, also beyond its role's count."""
    other_pods: Sequence[Pod] = ()
    """Pods that belong to no replica, such as those of a role that was removed."""
    retried_by_others: Sequence[ObservedFailure] = ()
    """Failed pods that a batch Job or its owner retries. They only go into `lastFailure`."""
    job_failures: Sequence[Verdict] = ()
    """Verdicts on failures of no single replica, such as those of a runtime's failurePolicy."""
    waiting: Waiting | None = None
    """What keeps another controller from creating the job's pods."""
    recheck_at: datetime | None = None
    delegate: "Delegate | None" = None
    can_pause: bool = False
    """A suspend pauses these replicas. Others are deleted, and all run again after the resume."""

    def pods(self) -> Iterator[Pod]:
        for replica in self.replicas.values():
            yield from replica.pods
        yield from self.other_pods

    def replica_pods(self) -> Iterator[tuple[Replica, Pod]]:
        """Each pod that belongs to a replica, with that replica."""
        return ((replica, pod) for replica, found in self.replicas.items() for pod in found.pods)

    def new_failures(self, ledger: Ledger) -> Iterator[ObservedFailure]:
        """The failures of replicas and their pods that the ledger has not counted."""
        for replica, found in self.replicas.items():
            if not (found.outdated or replica in ledger.pending_deletion):
                for each in filter(None, (found.failure, *found.failed_pods)):
                    if not (each.pod and ledger.has_counted(each.pod.metadata.uid)):
                        yield each


class Delegate(Struct, frozen=True):
    """A controller that keeps the replicas in the operator's place, as JobSet's does."""

    kind: str
    uid: str = ""
    restarts: int = 0
    """How many of the delegate's restarts of the whole job count against its limit."""
    free_restarts: int = 0
    terminal_condition: TerminalCondition | None = None
    replica_uids: Sequence[str] = ()
    """The delegate's batch Jobs. It creates them again when the operator deletes them."""
    lost: bool = False
    """The delegate's object has vanished while the job ran, so it is created anew."""
    misses_success: bool = False
    """Injected containers hide a replica's success, so the operator has to end the job."""
    overlooked: tuple[Replica, ObservedFailure] | None = None
    """A failure that the delegate takes for a success. A retry replaces the delegate's object."""

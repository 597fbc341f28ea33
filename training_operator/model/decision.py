"""What the life cycle has decided in one sync. Backends carry it out, and APIs report it."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import Struct, field

from training_operator.model.children import Child
from training_operator.model.failures import ObservedFailure, Verdict
from training_operator.model.job import Progress
from training_operator.model.ledger import Ledger
from training_operator.model.pods import Pod
from training_operator.model.state import JobState, Phase, TerminalCondition
from training_operator.model.status import Failure
from training_operator.model.steps import SeenSteps
from training_operator.model.waiting import Waiting


class ReplicaStates(Struct, frozen=True):
    ledger: Ledger
    """The ledger, with all that needs no decision brought up to date."""
    progress: Progress = field(default_factory=Progress)
    pending: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    """By role, the replicas that have failed and are not being replaced."""
    started_pods: Counter[str] = field(default_factory=Counter)
    failures: list[Verdict] = field(default_factory=list)
    tolerated: list[ObservedFailure] = field(default_factory=list)


class GangState(Struct, frozen=True):
    pod_group: Child | None = None
    """The PodGroup that the job should have."""
    waiting: Waiting | None = None
    """Why the scheduler will not place the job's pods yet."""
    holds_pods: bool = False
    """Whether no pod may be created until the scheduler admits the gang."""


class Decision(Struct, frozen=True):
    previous: JobState
    state: JobState
    replicas: ReplicaStates
    terminal_condition: TerminalCondition | None = None
    """Set in the one sync that ends the job."""
    new_failure: Failure | None = None
    retries: Sequence[str] = ()
    restarting_because: str = ""
    released: Sequence[str] = ()
    """The roles that the start order lets start."""
    on_hold: bool = True
    """No pod may start now, whatever the start order says."""
    awaits_gang: bool = False
    """Replicas are missing, and the gang scheduler holds them back."""
    gang: GangState = field(default_factory=GangState)
    recheck_at: datetime | None = None
    new_evidence: ObservedFailure | None = None
    """What came with `new_failure`."""
    follows_disruption: bool = False
    """`new_failure` is put down to a peer's disruption."""
    hang: Failure | None = None
    """Set while the job stands still. Its time is that of the last progress."""
    starts: frozenset[tuple[int, str, str]] = frozenset()
    """What the agents say of their starts: the attempt, Warm or Cold, and why it was cold."""
    steps: SeenSteps | None = None
    """Those of the latest attempt that has made any, even if that attempt or the job has ended."""
    agent_waiting: Waiting | None = None
    """Set if an agent is out of touch."""
    node_waiting: Waiting | None = None
    """Set if a pod's node is not ready."""
    lost_pods: Sequence[Pod] = ()
    """Pods that are force-deleted, since their kubelet will not confirm their end."""
    stops_all_pods: bool = False
    """The job has ended, and a cancel asks that no pod runs on, whatever cleanPodPolicy says."""
    stop_pods: Collection[str] = ()
    """The pods of the ended job that the kubelet is now to stop. They stay, with their logs."""
    unstoppable_pods: Collection[str] = ()
    """Those that have to be deleted instead, since admission keeps refusing to change them."""
    saving: bool = False
    """Pods of the ended job may be saving, so their Services and the job itself have to stay."""

    @property
    def resumed(self) -> bool:
        left = self.previous.phase is Phase.SUSPENDED and self.state.phase is not Phase.SUSPENDED
        return left and not self.state.cancelled

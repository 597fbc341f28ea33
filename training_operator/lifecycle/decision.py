"""What the life cycle has decided in one sync. Backends carry it out, and APIs report it."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from training_operator.lifecycle.agents.hang import Silence
from training_operator.lifecycle.fields.status import Failure
from training_operator.lifecycle.gangs import GangState
from training_operator.lifecycle.replicas.classify import ReplicaStates
from training_operator.lifecycle.state import JobState, Phase, TerminalCondition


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
    new_failure_log: str = ""
    """The `PodFailure.log` that came with `new_failure`."""
    silence: Silence = field(default_factory=Silence)

    @property
    def resumed(self) -> bool:
        return self.previous.phase is Phase.SUSPENDED and self.state.phase is not Phase.SUSPENDED

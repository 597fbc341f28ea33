"""The pods that still run when a job fails or is cancelled. They stop as for a disruption.

The end is stored before any pod gets SIGTERM, so it does not matter how the pods exit.
"""

from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import (
    CANCEL,
    DELETION_SECONDS,
    FailureCause,
    Phase,
    TerminalCondition,
)
from training_operator.model.timers import due, earliest, reached

CANCELLED = TerminalCondition(Phase.FAILED, FailureCause.CANCELLED, "it was cancelled")


def cancel_requested(snapshot: Snapshot) -> bool:
    return snapshot.job.metadata.annotations.get(CANCEL) == "true"


def with_stopping_pods(
    model: JobModel, decision: Decision, observation: Observation, snapshot: Snapshot
) -> Decision:
    """A cancel also stops the pods of a job that has ended in another way, and keeps its result."""
    state, now = decision.state, snapshot.now
    cancelled = state.cancelled or (state.ended and cancel_requested(snapshot))
    if not (cancelled or (state.phase is Phase.FAILED and not model.leaves_pods_running)):
        return decision
    # A pod's deletionTimestamp is the end of its grace period.
    undeleted = None if cancelled else due(state.completion_time, DELETION_SECONDS)
    running = (pod.metadata for pod in observation.pods() if pod.status.phase == "Running")
    ends = (pod.deletion_timestamp or undeleted for pod in running)
    grace_ends = [end for end in ends if not reached(end, now)]
    return replace(
        decision,
        stops_all_pods=cancelled,
        saving=bool(grace_ends),
        recheck_at=earliest([decision.recheck_at, *grace_ends], now),
    )

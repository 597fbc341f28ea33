"""Cancelling: the job fails at once, and its pods then stop as they would for a disruption.

The end is stored before any pod gets SIGTERM, so it does not matter how the pods exit.
"""

from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import CANCEL, FailureCause, Phase, TerminalCondition
from training_operator.model.timers import earliest, reached

CANCELLED = TerminalCondition(Phase.FAILED, FailureCause.CANCELLED, "it was cancelled")


def cancel_requested(snapshot: Snapshot) -> bool:
    return snapshot.job.metadata.annotations.get(CANCEL) == "true"


def stop_if_cancelled(decision: Decision, observation: Observation, snapshot: Snapshot) -> Decision:
    """A job that has ended in another way keeps its result, and its pods are stopped too."""
    state, now = decision.state, snapshot.now
    if not (state.cancelled or (state.ended and cancel_requested(snapshot))):
        return decision
    # A pod's deletionTimestamp is the end of its grace period.
    grace_ends = [
        pod.metadata.deletion_timestamp
        for pod in observation.pods()
        if pod.status.phase == "Running" and not reached(pod.metadata.deletion_timestamp, now)
    ]
    return replace(
        decision, stops_all_pods=True, saving=bool(grace_ends), recheck_at=earliest(grace_ends, now)
    )

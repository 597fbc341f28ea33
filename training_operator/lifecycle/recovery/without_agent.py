"""What becomes of a job whose agent cannot run: it goes on without, unless it has asked for one."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from training_operator.agent.assess.obstacles import Obstacle
from training_operator.lifecycle.replicas.classify import classify_replicas
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.runtime.events import Event


def skip_agent(
    model: JobModel,
    decision: Decision,
    observation: Observation,
    obstacle: Obstacle,
    now: datetime,
) -> Decision:
    """Stores the reason, so that later syncs see no agent, and replaces all that was made with one.

    The attempt stays the same, and nothing counts as a failure, since the job is not at fault.
    """
    ledger, phase = decision.state.ledger.started_over(observation.replicas), decision.state.phase
    if (delegate := observation.delegate) and delegate.uid:
        # The delegate's pod templates cannot change, so the delegate itself is replaced.
        ledger = ledger.replacing(uids=[delegate.uid])
        # A Running job whose delegate is gone would count that as a restart.
        phase = Phase.CREATED if phase is Phase.RUNNING else phase
    ledger = replace(ledger, starting_since=ledger.starting_since and now)
    state = replace(decision.state, phase=phase, ledger=ledger, skipped_agent=obstacle.message)
    return replace(
        decision, state=state, replicas=classify_replicas(model, observation, ledger, now)
    )


def fails_without_agent(obstacle: Obstacle | None) -> TerminalCondition | None:
    """For a job that has asked for the agent. Its retries would all end in the same way."""
    if not (obstacle and obstacle.in_image):
        return None
    message = f"it sets recovery.agent, which cannot start in {obstacle.message}"
    return TerminalCondition(Phase.FAILED, FailureCause.REPLICA_FAILED, message)


def skip_events(previous: JobState, state: JobState) -> Iterator[Event]:
    if state.skipped_agent != previous.skipped_agent:
        message = f"the job runs without the agent, which it did not ask for: {state.skipped_agent}"
        yield Event("AgentSkipped", message)

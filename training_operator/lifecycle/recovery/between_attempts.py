"""Carries a job with agents from the end of one attempt to the release of the next."""

from datetime import datetime

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.agent.assess.barrier import Barrier
from training_operator.lifecycle.recovery.job_restart import replace_all, replace_failed
from training_operator.lifecycle.replicas.classify import classify_replicas
from training_operator.model.decision import Decision
from training_operator.model.failures import Scope, Verdict
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.state import JobState


def between_attempts(
    model: JobModel,
    decision: Decision,
    barrier: Barrier | None,
    observation: Observation,
    now: datetime,
) -> Decision:
    """At a barrier or in a suspend, replaces pods for free, since their attempt is over already."""
    state, failures = decision.state, decision.replicas.failures
    answered: list[Verdict] = []
    new: list[Verdict] = []
    for each in failures:
        over = from_earlier_attempt(state, each) if barrier else each.observed is not None
        (answered if over else new).append(each)
    because = barrier.needs_new_pods if barrier else ""
    if because:
        ledger, new = replace_all(observation, state.ledger), []
    elif answered:
        ledger = replace_failed(observation, answered, state.ledger)
    else:
        return decision
    replicas = classify_replicas(model, observation, ledger, now)
    return replace(
        decision,
        state=replace(state, ledger=ledger),
        replicas=replace(replicas, failures=new),
        restarting_because=because,
    )


def held_or_released(decision: Decision, agents: Assessment) -> Decision:
    """Holds new pods while an old attempt may run, and stores the release once none can."""
    state = decision.state
    if not state.at_barrier:
        # These are noted in the write which says that all pods have started.
        starting = decision.previous.ledger.starting_since and not state.ledger.starting_since
        if starting and agents.agents:
            # Only a job that holds its own pod templates can have them edited.
            editable = agents.model.restarts_in_place and agents.model.resizable
            generation = state.ledger.generation or (agents.generation if editable else 0)
            newest = agents.newest_pod(state) or state.ledger.newest_pod
            ledger = replace(state.ledger, newest_pod=newest, generation=generation)
            return replace(decision, state=replace(state, ledger=ledger))
        return decision
    # A retry that has only just begun is held, as the agents have yet to hear of it.
    if agents.barrier is None or agents.barrier.holds_pods or decision.retries:
        return replace(decision, on_hold=True)
    if (released := agents.released(decision)) is None:
        return decision
    ledger = replace(released, stalled=agents.barrier.stalled)
    return replace(decision, state=replace(state, ledger=ledger))


def from_earlier_attempt(state: JobState, verdict: Verdict) -> bool:
    """At the barrier, whether a failure is one that the restart answers already.

    No pod has run the new attempt. A pod that was made for it can still fail to start, and that
    is a failure of its own, unless it only gave up waiting.
    """
    observed, cause = verdict.observed, state.last_failure
    if observed is None or verdict.scope is Scope.NOTHING:
        return False
    made_since = bool(cause and observed.created and observed.created > cause.time)
    return not made_since or observed.certainty == "Echo"


def outlasted_suspend(observation: Observation) -> bool:
    """Whether some pods have yet to go, or have succeeded while their peers must run again."""
    replicas = observation.replicas.values()
    return any(each.started_pods and each.phase != "Succeeded" for each in replicas) or any(
        pod.metadata.deletion_timestamp or not pod.finished for pod in observation.pods()
    )

"""A restart in place: every agent stops its processes, and only then do all start again.

The ledger stores the new attempt, and nothing else is stored: how far the restart has come is read
from the agents' reports in each sync, so a new leader carries on where the old one stopped.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.agent.assess.hang import Silence
from training_operator.agent.assess.reports import AgentPod
from training_operator.agent.inbox import Directive, Directives, Inbox
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase

# An agent that has not come to the barrier by then has all pods replaced.
BARRIER_TIMEOUT = timedelta(seconds=30)
# So many attempts in a row with no progress suggest that the pods themselves are at fault.
MAX_STALLED = 2


def stalled_attempts(state: JobState, agents: Sequence[AgentPod]) -> int:
    """How many attempts in a row have made no progress, the one that ends now included."""
    attempt = state.attempt_number
    begun = [each.received for each in agents if each.received and each.has_begun(attempt)]
    if any(each.report.progressed for each in begun):
        return 0
    return state.ledger.stalled + bool(begun)


def can_restart_in_place(model: JobModel, state: JobState, agents: Sequence[AgentPod]) -> bool:
    """A pod that has succeeded has no agent left, and a batch Job would not run it again."""
    return (
        model.restarts_in_place
        and any(each.received and not each.leaving for each in agents)
        and not any(each.pod.status.phase == "Succeeded" for each in agents)
        and not any(replica.role in model.agent_roles for replica in state.ledger.succeeded)
        and stalled_attempts(state, agents) < MAX_STALLED
    )


def is_restarting_in_place(state: JobState) -> bool:
    return state.phase is Phase.RESTARTING and state.ledger.in_place > 0


def while_restarting(
    model: JobModel, state: JobState, observation: Observation, agents: Sequence[AgentPod]
) -> Observation:
    """Shows the agents' pods as pending until all run again, so that the status changes once."""
    attempt = state.attempt_number
    staying = [each for each in agents if not (each.leaving or each.pod.finished)]
    if not is_restarting_in_place(state) or all(each.has_begun(attempt) for each in staying):
        return observation
    replicas = {
        replica: replace(observed, phase="Pending", ready=False, started_pods=0)
        if replica.role in model.agent_roles and observed.phase == "Running"
        else observed
        for replica, observed in observation.replicas.items()
    }
    return replace(observation, replicas=replicas)


def holdouts(state: JobState, agents: Sequence[AgentPod]) -> list[AgentPod]:
    """The running pods whose agents have yet to say that the old attempt has stopped."""
    attempt = state.attempt_number
    return [
        each
        for each in (agents if is_restarting_in_place(state) else ())
        if each.pod.status.phase == "Running"
        and not (each.leaving or each.is_idle or each.has_begun(attempt))
    ]


def barrier_deadline(
    state: JobState, late: Sequence[AgentPod], inbox: Inbox, snapshot: Snapshot
) -> datetime | None:
    """An agent's time runs from the latest of the restart, this leader's start and its pod's."""

    def since(agent: AgentPod) -> datetime:
        changes = [each.last_transition_time for each in agent.pod.status.conditions]
        times = (state.ledger.starting_since, inbox.listening_since, *changes)
        return max(filter(None, times), default=snapshot.now)

    return min(map(since, late)) + BARRIER_TIMEOUT if late else None


def directives(
    model: JobModel,
    state: JobState,
    observation: Observation,
    agents: Sequence[AgentPod],
    released: Sequence[str],
    silence: Silence,
) -> Directives:
    attempt = state.attempt_number
    if state.ended or state.phase is Phase.SUSPENDED or not model.restarts_in_place:
        directive = Directive("Exit", attempt)
    elif state.phase is Phase.RESTARTING and not _may_run(
        model, state, observation, agents, released
    ):
        directive = Directive("Stop", attempt)
    else:
        directive = Directive("Run", attempt)
    if silence.probe and state.phase is not Phase.RESTARTING and not state.ended:
        directive.probe, directive.stacks_after_seconds = silence.probe, silence.allowance
    return Directives(directive, frozenset(e.pod.metadata.uid for e in agents if e.leaving))


def _may_run(
    model: JobModel,
    state: JobState,
    observation: Observation,
    agents: Sequence[AgentPod],
    released: Sequence[str],
) -> bool:
    attempt, ledger = state.attempt_number, state.ledger
    staying = [each for each in agents if not each.leaving]
    if any(each.has_begun(attempt) for each in staying):
        return True  # They were released before, perhaps by another leader.
    leaving = [each for each in agents if each.leaving and each.pod.spec.node_name]
    if ledger.backoff_until or not all(each.is_idle for each in leaving):
        return False
    if not ledger.in_place:
        return True
    expected = sum(model.groups[role].pods for role in released if role in model.agent_roles)
    # Roles with no agent, such as MPI's workers, have to be there before the command starts.
    others = {role: model.groups[role].count for role in released if role not in model.agent_roles}
    there = {
        replica
        for replica, observed in observation.replicas.items()
        if replica.role in others
        and observed.phase in ("Running", "Succeeded")
        and not (observed.terminating or replica in ledger.pending_deletion)
    }
    there |= {replica for replica in ledger.succeeded if replica.role in others}
    all_there = len(staying) >= expected and len(there) >= sum(others.values())
    return all_there and all(each.is_idle for each in staying)

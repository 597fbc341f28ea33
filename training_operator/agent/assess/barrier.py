"""A restart in place: every agent stops its processes, and only then do all start again.

The ledger stores the new attempt, and later that it was released. Until then no pod can have run
it. How far the agents have come is read from their reports in each sync, so a new leader carries
on where the old one stopped.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.inbox import Inbox
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase

# An agent that has neither stopped by then nor says that it is stopping has all pods replaced.
BARRIER_TIMEOUT = timedelta(seconds=30)
# So many attempts in a row that get no further suggest that the pods themselves are at fault.
MAX_STALLED = 2


class Barrier(Struct, frozen=True):
    """How far a restart in place has come."""

    holds_pods: bool = False
    """The old attempt may still run, so no pod may be made."""
    recheck_at: datetime | None = None
    needs_new_pods: str = ""
    """Why all pods have to be replaced after all. That is still the same retry."""
    stalled: int = 0
    """How many attempts in a row got no further, the one that has just stopped included."""


def check_barrier(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], inbox: Inbox, snapshot: Snapshot
) -> Barrier:
    now = snapshot.now
    if model.blocked_reason and not model.suspend:
        return Barrier(holds_pods=True)  # An invalid edit may be taken back.
    if model.suspend or not model.restarts_in_place:
        return Barrier(needs_new_pods="it no longer restarts in place")
    if state.ledger.absent and not model.min_pods:
        return Barrier(needs_new_pods="it may no longer train with fewer pods")
    if _released_by_0_2(agents):
        return Barrier(stalled=state.ledger.stalled)
    attempt = state.attempt_number
    if busy := [each for each in agents if each.is_live and not each.is_idle(attempt, now)]:
        limit, name = min((_deadline(state, each), each.pod.metadata.name) for each in busy)
        if now < limit:
            return Barrier(holds_pods=True, recheck_at=limit)
        return Barrier(needs_new_pods=f"the agent in pod {name} did not stop its command")

    if _has_finished_pod(model, state, agents):
        return Barrier(needs_new_pods="a pod has finished, and all must take part in a restart")
    if state.ledger.generation not in (0, snapshot.job.metadata.generation):
        return Barrier(needs_new_pods="its spec has been edited")
    stalled = 0 if _got_further(state, agents, inbox) else state.ledger.stalled + 1
    last_retry = model.backoff_limit is not None and state.restarts >= model.backoff_limit
    if stalled >= (1 if last_retry else MAX_STALLED):
        return Barrier(needs_new_pods="it has got no further in the pods that it has")
    return Barrier(stalled=stalled)


def is_complete(
    model: JobModel,
    decision: Decision,
    observation: Observation,
    agents: Sequence[AgentPod],
    ready: int,
    now: datetime,
) -> bool:
    """Whether every pod that the new attempt needs is there and idle, and every other is idle.

    `ready` is the number of pods that could take part, spares included.
    """
    ledger, attempt = decision.state.ledger, decision.state.attempt_number
    if _released_by_0_2(agents):
        return True
    # An elastic job goes on without the pods that have yet to start.
    needed = [each for each in agents if each.is_live or each.leaving or not model.elastic]
    if model.min_pods:
        # Such a job's agents start nothing by themselves, so one that is unheard runs no command.
        needed = [each for each in agents if each.is_live or each.leaving or each.received]
    if ledger.backoff_until or not all(each.is_idle(attempt, now) for each in needed):
        return False
    roles = decision.released
    expected = sum(model.groups[role].pods for role in roles if role in model.agent_roles)
    # Roles with no agent, such as MPI's workers, have to be there before the command starts.
    others = {role: model.groups[role].count for role in roles if role not in model.agent_roles}
    there = {
        replica
        for replica, observed in observation.replicas.items()
        if replica.role in others
        and observed.phase in ("Running", "Succeeded")
        and not (observed.terminating or replica in ledger.pending_deletion)
    }
    there |= {replica for replica in ledger.succeeded if replica.role in others}
    live = sum(each.is_live for each in agents)
    enough = ready >= model.min_pods if model.min_pods else model.elastic or live >= expected
    return enough and len(there) >= sum(others.values())


def while_restarting(
    model: JobModel, state: JobState, observation: Observation, agents: Sequence[AgentPod]
) -> Observation:
    """Shows the agents' pods as pending until all run again, so that the status changes once.

    Before the release, a success belongs to the attempt that failed, and so it does not count.
    """
    if not (state.phase is Phase.RESTARTING and state.ledger.in_place):
        return observation
    if not state.at_barrier and all(each.has_begun for each in agents if each.is_live):
        return observation
    hidden = ("Running", "Succeeded") if state.at_barrier else ("Running",)
    replicas = {
        replica: replace(observed, phase="Pending", ready=False, started_pods=0)
        if replica.role in model.agent_roles and observed.phase in hidden
        else observed
        for replica, observed in observation.replicas.items()
    }
    return replace(observation, replicas=replicas)


def _has_finished_pod(model: JobModel, state: JobState, agents: Sequence[AgentPod]) -> bool:
    """A pod that has succeeded has no agent left, and a batch Job would not run it again."""
    finished = any(each.pod.status.phase == "Succeeded" and not each.leaving for each in agents)
    return finished or any(each.role in model.agent_roles for each in state.ledger.succeeded)


def _deadline(state: JobState, agent: AgentPod) -> datetime:
    """An agent's time runs from the latest of the restart, this leader's start and its pod's."""
    times = [agent.expected_since, state.ledger.starting_since]
    if agent.received and agent.report.in_grace_period:
        times.append(agent.received.time)
    return max(filter(None, times)) + BARRIER_TIMEOUT


def _got_further(state: JobState, agents: Sequence[AgentPod], inbox: Inbox) -> bool:
    """A disruption or a resize says nothing against the pods, so it counts as further."""
    disrupted = bool(state.last_failure and state.last_failure.disrupted)
    return disrupted or state.ledger.resizing or has_advanced(state, agents, inbox)


def has_advanced(state: JobState, agents: Sequence[AgentPod], inbox: Inbox) -> bool:
    """Whether the attempt has made steps, and has ended on another than the one before."""
    return any(each.report.advanced for each in agents) or inbox.has_progress_report(state)


def _released_by_0_2(agents: Sequence[AgentPod]) -> bool:
    """That release did not store a release, so only its agents can tell of one."""
    return any(each.report.version == 1 and each.is_live and each.has_begun for each in agents)

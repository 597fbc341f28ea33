"""The one question that the life cycle asks: what do this job's agents say?"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import Struct, structs

from training_operator.agent.assess import barrier, members
from training_operator.agent.assess.barrier import Barrier
from training_operator.agent.assess.causes import with_agents_evidence
from training_operator.agent.assess.directives import directives, terminating
from training_operator.agent.assess.echoes import inquire
from training_operator.agent.assess.hang import HangCheck, check_for_hang
from training_operator.agent.assess.obstacles import Obstacle, find_obstacle
from training_operator.agent.assess.pods import AgentPod, agent_pods
from training_operator.agent.assess.slow_ranks import find_slowdowns
from training_operator.agent.inbox import CONTACT_LOST_AFTER, Directives, Inbox
from training_operator.model.decision import Decision
from training_operator.model.failures import Scope, Verdict
from training_operator.model.job import JobModel
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase
from training_operator.model.steps import SeenSteps
from training_operator.model.timers import earliest
from training_operator.model.waiting import Waiting, WaitingReason, shorten, some

_NO_HANG = HangCheck()
_STRANDED = Verdict(
    action="RetryForFree", scope=Scope.JOB, message="its ranks stopped with a pod that got SIGTERM"
)


class Assessment(Struct, frozen=True):
    model: JobModel
    inbox: Inbox
    now: datetime
    observation: Observation
    """The backend's, with the failures of ranks, and without commands that have yet to start."""
    agents: Sequence[AgentPod] = ()
    hang: HangCheck = _NO_HANG
    barrier: Barrier | None = None
    """Set while a restart in place has not been released."""
    failures: Sequence[Verdict] = ()
    """Reasons to restart that are no pod's failure."""
    waiting: Waiting | None = None
    recheck_at: datetime | None = None
    generation: int = 0
    causes_due: datetime | None = None
    """Until then, an agent or a kubelet that has yet to be heard may bring the cause of an echo."""
    obstacle: Obstacle | None = None
    """Why the agent cannot run."""
    spares: Sequence[AgentPod] = ()
    """The pods that the attempt goes on without. They are not among `agents`."""

    def newest_pod(self, state: JobState) -> datetime | None:
        """When the last pod was made, if all are there and any later one must mean a loss."""
        model, live = self.model, [each.pod for each in self.agents if each.is_live]
        expected = model.agent_pods - len(state.ledger.absent)
        if not model.restarts_whole_job or model.elastic or len(live) < expected:
            return None
        return max(filter(None, (pod.metadata.creation_timestamp for pod in live)), default=None)

    def steps(self, state: JobState) -> SeenSteps | None:
        steps, known = self.inbox.steps, state.steps.slow_ranks if state.steps else ()
        return steps and structs.replace(steps, slowdowns=find_slowdowns(self.agents, known))

    def can_keep_pods(self, cause: Verdict) -> bool:
        """A resize, or a Job that has given up, has no pod to blame and needs new pods."""
        versions = {each.report.version for each in self.agents if each.received and each.is_live}
        if not (self.model.restarts_in_place and versions and (cause.failure or cause.resizes)):
            return False
        # An agent of version 1 would leave its ranks no time to save.
        return not (1 in versions and (cause.failure is None or cause.failure.disrupted))

    @property
    def starts(self) -> frozenset[tuple[int, str, str]]:
        reports = (each.report for each in self.agents if each.report.start)
        return frozenset((each.attempt, each.start, each.cold_reason) for each in reports)

    def got_further(self, state: JobState) -> bool:
        return barrier.has_advanced(state, self.agents, self.inbox)

    def observation_in(self, state: JobState) -> Observation:
        """The observation once a retry has brought the job to this state."""
        return barrier.while_restarting(self.model, state, self.observation, self.agents)

    def released(self, decision: Decision) -> Ledger | None:
        """The ledger with which the new attempt may start. None while it has to wait."""
        model, ledger, now = self.model, decision.state.ledger, self.now
        agents, spares = self._agents_after(decision)
        ready = members.ready_pods([*spares, *agents], now) if model.min_pods else {}
        attempt = decision.state.attempt_number
        ready = {place: each for place, each in ready.items() if each.is_idle(attempt, now)}
        if members.spares_due(decision.state, spares, now):
            return None
        if not barrier.is_complete(model, decision, self.observation, agents, len(ready), now):
            return None
        if model.min_pods:
            ledger = members.with_members(model, ledger, ready, now)
        else:
            ledger = structs.replace(ledger, newest_pod=self.newest_pod(decision.state))
        return structs.replace(ledger, released=True, resizing=False)

    def directives(self, decision: Decision) -> Directives | None:
        """None if the spec cannot be read, or if the job neither has agents nor has had any."""
        had_agents = self.agents or self.inbox.listening_since
        if not (self.model.agent_roles or (had_agents and self.model.groups)):
            return None
        agents, _ = self._agents_after(decision)
        told = directives(self.model, decision.state, agents, self.hang, self.inbox.steps, self.now)
        return replace(told, lost=frozenset(pod.metadata.uid for pod in decision.lost_pods))

    def _agents_after(self, decision: Decision) -> tuple[Sequence[AgentPod], Sequence[AgentPod]]:
        if decision.state == decision.previous:
            return self.agents, self.spares
        return agent_pods(self.model, decision.state, self.observation, self.inbox, self.now)


def assess(
    model: JobModel, state: JobState, observation: Observation, inbox: Inbox, snapshot: Snapshot
) -> Assessment:
    now, generation = snapshot.now, snapshot.job.metadata.generation
    if not (model.agent or inbox.reports or state.at_barrier or state.ledger.absent):
        return Assessment(model, inbox, now, observation)
    agents, spares = agent_pods(model, state, observation, inbox, now)
    if state.ended:
        return Assessment(model, inbox, now, observation, agents)
    obstacle = find_obstacle(model, observation, inbox, snapshot)
    observation = with_agents_evidence(model, state, observation, agents, now)
    inquiry = inquire(model, state, observation, agents, now)
    observation = barrier.while_restarting(model, state, inquiry.observation, agents)
    held = (
        barrier.check_barrier(model, state, agents, inbox, snapshot) if state.at_barrier else None
    )
    if inquiry.probe:
        hang = HangCheck(probe=inquiry.probe, after_echo=True)
    else:
        hang = _NO_HANG if held else check_for_hang(model, state, agents, inbox, now)

    live = [each for each in agents if each.is_live]
    ending = terminating(agents, now)
    paused = held or model.suspend or state.phase is Phase.SUSPENDED
    stopped = not paused and any(each.has_begun and each.report.interrupted for each in live)
    # The kubelet's word on the pod that got SIGTERM is the better cause, and it may be on its way.
    silent = (each.report_due for each in live if each.status_is_late or not each.received)
    awaited = max((due for due in silent if now < due), default=None)
    # A healthy job's reports cause no sync, so only those that something depends on are timed.
    depends = ending or stopped or hang.probe or state.phase is Phase.RESTARTING
    timed = [each for each in (*live, *ending) if depends or not each.received]
    resize = members.check_size(model, state, agents, spares, now)
    times = [hang.due, resize.due, held.recheck_at if held else None]
    times.append(members.spares_due(state, spares, now) if held else None)
    if inbox.listening_since:
        times += [each.report_due for each in timed]
    stranded = _STRANDED if stopped and not (ending or awaited) else None
    return Assessment(
        model,
        inbox,
        now,
        observation,
        agents,
        hang,
        held,
        failures=[verdict] if (verdict := stranded or resize.verdict) else (),
        waiting=_unheard(live, inbox, now) if model.agent else None,
        recheck_at=earliest(times, now),
        causes_due=max(filter(None, (awaited, inquiry.due)), default=None),
        generation=generation,
        obstacle=obstacle,
        spares=spares,
    )


def _unheard(live: Sequence[AgentPod], inbox: Inbox, now: datetime) -> Waiting | None:
    names = sorted(each.pod.metadata.name for each in live if now >= each.report_due)
    if not (names and inbox.listening_since):
        return None
    why = "nothing arrives"
    if inbox.last_refusal and now < inbox.last_refusal[0] + CONTACT_LOST_AFTER:
        why = f"an agent was refused: {inbox.last_refusal[1]}"
    message = f"pod {some(names, 1)}: no hang can be noticed without the agent's reports, and {why}"
    return Waiting(WaitingReason.AGENT_NOT_HEARD, shorten(message))

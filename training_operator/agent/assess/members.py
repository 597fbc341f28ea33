"""Chooses the pods that train under `recovery.minReplicas`, and when the job changes its size.

The size changes only at a barrier. A loss raises one anyway, so the job shrinks at once. Growing
takes a restart of its own, which is free, and which waits until it is likely to be worth it.

A pod that waits to join runs nothing. A TrainJob's batch Job replaces a lost pod after 10 s, and
doubles that for each further loss of the same index.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from msgspec import Struct, structs

from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.program.membership import ALL_PODS
from training_operator.agent.protocol import Directive
from training_operator.model.failures import Scope, Verdict
from training_operator.model.fewer_pods import places
from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import Ledger
from training_operator.model.state import JobState, Phase

# After the latest arrival, the pods that are still missing have this long to come too.
LAST_CALL = timedelta(seconds=30)
# When none is missing, the latest spare only has to show that it stays.
SETTLE = timedelta(seconds=5)
# A restart after a failure waits this long for a spare that does not answer.
ANSWER_WAIT = timedelta(seconds=1)
# An attempt with fewer pods trains at least this long. Each setback in a row doubles that.
SHORTEST_ATTEMPT = timedelta(seconds=30)
MAX_SETBACKS = 6
# A loss within this time of growing is a setback.
STABLE_AFTER = timedelta(minutes=10)


class Resize(Struct, frozen=True):
    verdict: Verdict | None = None
    due: datetime | None = None
    """When there will be a verdict, if nothing changes."""


def check_size(
    model: JobModel,
    state: JobState,
    agents: Sequence[AgentPod],
    spares: Sequence[AgentPod],
    now: datetime,
) -> Resize:
    absent, least = state.ledger.absent, model.min_pods
    idle = state.at_barrier or model.suspend or state.phase is Phase.SUSPENDED
    if idle or model.blocked_reason or not (absent or least):
        return Resize()
    if least is None or model.agent_pods - len(absent) < least:
        return Resize(_restart("its minReplicas has changed", in_place=least is not None))
    if state.ledger.succeeded & {e.replica for e in agents} or any(map(_is_finishing, agents)):
        return Resize()
    ready = list(ready_pods([*spares, *agents], now).values())
    size = model.agent_pods - len(absent)
    if sum(each.has_begun and each.report.state == "Running" for each in ready) < least:
        return Resize()
    if absent:
        if len(ready) <= size or not all(each in ready for each in agents if each.is_live):
            return Resize()
        began = state.attempts[-1].start_time if state.attempts else now
        held = began + SHORTEST_ATTEMPT * 2 ** min(max(state.ledger.setbacks, 0), MAX_SETBACKS)
        wait = SETTLE if len(ready) == model.agent_pods else LAST_CALL
        due = max(held, _last_arrival(ready, now) + wait)
        message = f"it grows from {size} to {len(ready)} pods"
    else:
        came = {each.place for each in agents if each.is_live or each.received}
        stepped = any(each.report.steps for each in agents)
        if len(came) >= size or stepped or not state.ledger.starting_since:
            return Resize()
        due = _last_arrival(ready, now) + LAST_CALL
        message = f"only {len(came)} of its {size} pods have started, and it goes on with those"
    return Resize(due=due) if now < due else Resize(_restart(message, in_place=True))


def ready_pods(agents: Sequence[AgentPod], now: datetime) -> dict[Replica, AgentPod]:
    """By place, the pods that could take part in the next attempt."""
    taken = {each.place for each in agents if each.leaving and not each.has_left}
    return {
        each.place: each
        for each in agents
        if not (each.leaving or each.pod.finished or each.status_is_late or each.place in taken)
        and each.received
        and each.received.is_fresh(now)
        and each.report.version > 1
    }


def spares_due(state: JobState, spares: Sequence[AgentPod], now: datetime) -> datetime | None:
    """At a barrier, until when a spare may still show that it is alive, by taking the Stop."""
    ready, since = ready_pods(spares, now).values(), state.ledger.starting_since
    if since is None or all(each.is_idle(state.attempt_number, now) for each in ready):
        return None
    due = since + (SETTLE if state.ledger.resizing else ANSWER_WAIT)
    return due if now < due else None


def with_members(
    model: JobModel, ledger: Ledger, members: Mapping[Replica, AgentPod], now: datetime
) -> Ledger:
    """The ledger of the attempt that these pods are about to start."""
    absent = frozenset(places(model)) - members.keys()
    grown_at, setbacks = ledger.grown_at, ledger.setbacks
    if len(absent) < len(ledger.absent):
        grown_at = now.replace(microsecond=0)
    elif len(absent) > len(ledger.absent):
        soon = grown_at is not None and now < grown_at + STABLE_AFTER
        grown_at, setbacks = None, setbacks + 1 if soon else 0
    elif absent and ledger.resizing:
        setbacks += 1  # The spare has gone again during the restart.
    created = (each.pod.metadata.creation_timestamp for each in members.values())
    return structs.replace(
        ledger,
        absent=absent,
        grown_at=grown_at,
        setbacks=min(setbacks, MAX_SETBACKS),
        newest_pod=max(filter(None, created), default=None),
    )


def members_directives(
    model: JobModel, ledger: Ledger, agents: Sequence[AgentPod], run: Directive
) -> dict[str, Directive]:
    """By UID. While the job's spec cannot be read, no member can be told its variables."""
    order = [place for place in places(model) if place not in ledger.absent]
    indices, told = {place: index for index, place in enumerate(order)}, {}
    size = ALL_PODS, str(model.agent_pods)
    for each in agents:
        if (index := indices.get(each.place)) is not None and not each.leaving:
            new = None if model.blocked_reason else model.rules.rewrite(order, index)
            told[each.pod.metadata.uid] = (
                replace(run, variables=(*new.variables, size), words=new.words)
                if new
                else Directive("Wait", run.attempt)
            )
    return told


def _restart(message: str, *, in_place: bool) -> Verdict:
    return Verdict(action="RetryForFree", scope=Scope.JOB, message=message, resizes=in_place)


def _is_finishing(agent: AgentPod) -> bool:
    """Whether its attempt is ending by itself, or for another reason."""
    report = agent.report
    if agent.leaving or not agent.has_begun:
        return False
    done = report.state == "Stopped" or bool(report.steps and report.steps.ended_age is not None)
    return done or agent.pod.finished or report.interrupted or report.terminating


def _last_arrival(agents: Sequence[AgentPod], now: datetime) -> datetime:
    times = (each.received.heard_since for each in agents if each.received)
    return max(filter(None, times), default=now)

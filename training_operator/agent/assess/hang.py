"""Decides whether a job hangs, and which ranks are to blame.

Often only rank 0 prints, so a job hangs when no pod has made progress. Reports can be old, so at
the time-out every agent is asked again, and only a silence that all of them confirm is a hang. An
agent that cannot be reached may be busy, and so is never taken for a silent one.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from training_operator.agent.assess.reports import AgentPod, agent_failure
from training_operator.agent.inbox import Stack
from training_operator.kube.objects import Projection
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import format_ranges
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState

# Ages are measured in the pod and times here, so the two differ by the way between them.
_LATENCY = timedelta(milliseconds=500)
# Where a rank stands when it waits for its peers.
_COLLECTIVE = re.compile(
    r"torch/distributed/(?!elastic|run|launch)|/multihost_utils\.py|/mpi4py/|/horovod/|/deepspeed/comm/"
)
_MAX_STACKS_TEXT = 32_768


class Silence(Struct, frozen=True):
    due: datetime | None = None
    """When to ask the agents, unless one has made progress by then."""
    allowance: float = 0
    probe: int = 0
    """Not 0 from then on. It changes with the time of the last progress."""
    suspect: Replica | None = None
    hang: ObservedFailure | None = None


class _Reported(Projection, frozen=True):
    last_updated_time: datetime | None = None


class _Status(Projection, frozen=True):
    trainer_status: _Reported = _Reported()


def find_hang(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], snapshot: Snapshot
) -> Silence:
    settings, now = model.agent, snapshot.now
    # While pods are still starting, their peers wait in silence. The start time-out covers that.
    if not (settings and settings.hang_timeout_seconds) or state.ledger.starting_since:
        return Silence()
    attempt = state.attempt_number if model.restarts_whole_job else 0
    live = [each for each in agents if not (each.leaving or each.pod.finished)]
    received = [each.received for each in live if each.received and each.has_begun(attempt)]
    if not live or len(received) < len(live) or any(each.report.failure for each in received):
        return Silence()

    heard = [each.last_progress for each in received]
    others = [time for time in _other_progress(agents, snapshot) if min(heard) < time <= now]
    progressed = bool(others) or any(each.report.progressed for each in received)
    allowance = settings.hang_timeout_seconds
    if not progressed:
        allowance = settings.first_progress_seconds or allowance
    last = max(heard + others)
    timeout = last + timedelta(seconds=allowance)
    if now < timeout + _LATENCY:
        return Silence(timeout + _LATENCY, allowance)
    probe = int(timeout.timestamp())
    if not all(each.time >= timeout and each.report.stacks is not None for each in received):
        return Silence(None, allowance, probe)
    suspect, hang = _blame(model, state, live, last, allowance)
    return Silence(None, allowance, probe, suspect, hang)


def _other_progress(agents: Sequence[AgentPod], snapshot: Snapshot) -> list[datetime]:
    """A progress report is progress, and so is a pod that finishes."""
    times = [
        container.state.terminated.finished_at
        for each in agents
        if each.pod.status.phase == "Succeeded"
        for container in each.pod.status.container_statuses
        if container.state.terminated
    ]
    try:
        status = msgspec.json.decode(snapshot.job.status, type=_Status)
    except msgspec.DecodeError:
        status = _Status()
    times.append(status.trainer_status.last_updated_time)
    return [time for time in times if time and time.tzinfo]


def _blame(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], since: datetime, allowance: float
) -> tuple[Replica, ObservedFailure]:
    """The suspects are the ranks outside a collective, or else those with the rarest stack."""
    groups: dict[tuple[str, ...], list[tuple[AgentPod, Stack]]] = defaultdict(list)
    for agent in sorted(agents, key=lambda each: each.pod.metadata.name):
        for stack in (agent.received.report.stacks or ()) if agent.received else ():
            if stack.frames:
                groups[stack.frames].append((agent, stack))
    message = f"no progress for {allowance:g} s"
    agent, rank = min(agents, key=lambda each: each.pod.metadata.name), None
    order = sorted(groups, key=lambda frames: (_in_collective(frames), len(groups[frames])))
    if order:
        suspects = groups[order[0]]
        agent, stack = min(suspects, key=lambda each: each[1].rank or 0)
        # If every rank stands at the same line, none of them stands out.
        rank = stack.rank if len(groups) > 1 or len(suspects) == 1 else None
        message += "".join(f"; {_ranks(groups[each])} at {_place(each)}" for each in order[:3])
    failure = agent_failure(model, agent, FailureReason.HANG, since, message)
    failure.rank = rank
    stacks = "\n\n".join("\n  ".join([f"{_ranks(groups[each])}:", *each]) for each in order)
    evidence = ObservedFailure(
        failure,
        agent.pod,
        state.ledger.attempt,
        certainty="Cause",
        reported_at=since,
        log=stacks[:_MAX_STACKS_TEXT],
    )
    return agent.replica, evidence


def _in_collective(frames: Sequence[str]) -> bool:
    return any(_COLLECTIVE.search(frame) for frame in frames[-3:])


def _place(frames: Sequence[str]) -> str:
    """The innermost frame, with the innermost one of the user's own code if that is another."""
    own = next((each for each in reversed(frames) if "/lib/python" not in each), frames[-1])
    return own if own == frames[-1] else f"{own} ({frames[-1].rpartition('/')[2]})"


def _ranks(members: Sequence[tuple[AgentPod, Stack]]) -> str:
    ranks = {stack.rank for _, stack in members if stack.rank is not None}
    if not ranks:
        more = f" and {len(members) - 1} more" if members[1:] else ""
        return f"pod {members[0][0].pod.metadata.name}{more}"
    return f"rank{'s' if len(ranks) > 1 else ''} {format_ranges(ranks)}"

"""Decides whether a job hangs, and which ranks are to blame.

Often only rank 0 prints, so a job hangs when no pod has made progress. Reports can be old, so at
the time-out every agent is asked again, and only a silence that all of them confirm is a hang. An
agent that cannot be reached may be busy, and so is never taken for a silent one.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from training_operator.agent.assess.causes import failure_in
from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.inbox import Inbox
from training_operator.agent.protocol import Stack
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import format_ranges
from training_operator.model.state import JobState

# This allows for network delay.
_LATENCY = timedelta(milliseconds=500)
# Where a rank stands when it waits for its peers.
_COLLECTIVE = re.compile(
    r"torch/distributed/(?!elastic|run|launch)|/multihost_utils\.py|/mpi4py/|/horovod/|/deepspeed/comm/"
)
_MAX_STACKS_TEXT = 32_768


class HangCheck(Struct, frozen=True):
    due: datetime | None = None
    """When to ask the agents, unless one has made progress by then."""
    allowance: float = 0
    """How long the job may be silent."""
    probe: int = 0
    """Nonzero after the time-out; asks the agents for stacks. Each time-out has its own value."""
    suspect: Replica | None = None
    failure: ObservedFailure | None = None


def check_for_hang(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], inbox: Inbox, now: datetime
) -> HangCheck:
    settings, live = model.agent, [each for each in agents if each.is_live]
    if not (settings and settings.hang_timeout_seconds and live):
        return HangCheck()
    received = [
        each.received
        for each in live
        if each.received and each.has_begun and each.report.state == "Running"
    ]
    if len(received) < len(live) or any(e.report.interrupted or e.report.terminating for e in live):
        return HangCheck()

    heard = [each.last_progress for each in received]
    others = [time for time in _other_progress(agents, inbox) if min(heard) < time <= now]
    progressed = bool(others) or any(each.report.progressed for each in received)
    # Peers wait in silence for a pod that is still starting, unless the job can train without it.
    if state.ledger.starting_since and not (model.elastic and progressed):
        return HangCheck()
    allowance = settings.hang_timeout_seconds
    if not progressed and (first := settings.first_progress_seconds):
        # An earlier manager may have had progress reports that this one knows nothing of.
        unknown = inbox.listening_since is not None and inbox.listening_since > min(heard)
        allowance = max(first, allowance) if unknown else first
    last = max(heard + others)
    # Progress reports are lost while the manager is away, so the allowance then begins anew.
    in_touch = max((each.heard_since for each in received if each.heard_since), default=last)
    timeout = max(last, in_touch) + timedelta(seconds=allowance)
    if now < timeout + _LATENCY:
        return HangCheck(timeout + _LATENCY, allowance)
    probe = int(timeout.timestamp())
    if not all(
        each.time >= timeout and each.is_fresh(now) and each.report.stacks is not None
        for each in received
    ):
        return HangCheck(None, allowance, probe)
    return HangCheck(None, allowance, probe, *_blame(state, live, last, allowance))


def _other_progress(agents: Sequence[AgentPod], inbox: Inbox) -> list[datetime]:
    """A progress report is progress, and so is a pod that finishes."""
    times = [
        container.state.terminated.finished_at
        for each in agents
        if each.pod.status.phase == "Succeeded"
        for container in each.pod.status.container_statuses
        if container.state.terminated
    ]
    return [time for time in (*times, inbox.progress_reported_at) if time and time.tzinfo]


def _blame(
    state: JobState, agents: Sequence[AgentPod], since: datetime, allowance: float
) -> tuple[Replica, ObservedFailure]:
    """The suspects are the ranks outside a collective, or else those with the rarest stack."""
    groups: dict[tuple[str, ...], list[tuple[AgentPod, Stack]]] = defaultdict(list)
    for agent in sorted(agents, key=lambda each: each.pod.metadata.name):
        for stack in agent.report.stacks or ():
            if stack.frames:
                groups[stack.frames].append((agent, stack))
    message = f"no progress for {allowance:g} s"
    agent, rank = min(agents, key=lambda each: each.pod.metadata.name), None
    alone = False
    innocence = {frames: (_in_collective(frames), len(groups[frames])) for frames in groups}
    order = sorted(groups, key=innocence.__getitem__)
    if order:
        suspects = groups[order[0]]
        agent, stack = min(suspects, key=lambda each: each[1].rank or 0)
        # No rank stands out if all are at the same line, or if two lines are equally suspect.
        alone = innocence[order[0]] < innocence[order[1]] if order[1:] else len(suspects) == 1
        rank = stack.rank if alone else None
        message += "".join(f"; {_ranks(groups[each])} at {_place(each)}" for each in order[:3])
    failure = failure_in(agent, FailureReason.HANG, since, message)
    failure.rank = rank
    if agents[1:] and not alone:
        failure.node = ""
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
    # DistributedDataParallel waits for its all-reduce at the end of backward().
    in_backward = frames[-1].endswith(" in _engine_run_backward")
    return in_backward or any(_COLLECTIVE.search(frame) for frame in frames[-3:])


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

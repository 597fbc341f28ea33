"""Decides whether a job hangs.

Often only rank 0 prints, so a job hangs when no pod has made progress. Reports can be old, so at
the time-out every agent is asked again, and only a silence that all of them confirm is a hang. An
agent that cannot be reached may be busy, and so is never taken for a silent one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.assess.suspects import blame_hang
from training_operator.agent.inbox import Inbox
from training_operator.model.failures import ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.state import JobState

# This allows for network delay.
_LATENCY = timedelta(milliseconds=500)


class HangCheck(Struct, frozen=True):
    due: datetime | None = None
    """When to ask the agents, unless one has made progress by then."""
    allowance: float = 0
    """How long the job may be silent."""
    probe: int = 0
    """Nonzero after the time-out; asks the agents for stacks. Each time-out has its own value."""
    suspect: Replica | None = None
    failure: ObservedFailure | None = None
    after_echo: bool = False
    """The probe is for the cause of an echo, and no hang is looked for meanwhile."""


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
    blamed = blame_hang(state, live, last, f"no progress for {allowance:g} s")
    return HangCheck(None, allowance, probe, *blamed)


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

"""Decides whether a job hangs. Saying so is early, and restarting is late.

With no setting, a hang is said once the next step is overdue and all ranks stand still.

The time-out is about progress of any kind. Often only rank 0 prints, so it needs all pods to be
without. Reports can be old, so at the time-out every agent is asked again, and only a silence that
all of them confirm is a hang. An agent that cannot be reached is never taken for a silent one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.assess.suspects import blame_hang
from training_operator.agent.inbox import Inbox, Received
from training_operator.agent.program.pace import overdue_after
from training_operator.agent.program.standstill import LEAD_SECONDS
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.spec import Agent
from training_operator.model.state import JobState
from training_operator.model.timers import earliest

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
    """Set only after the time-out. Before it, a `failure` is said and restarts nothing."""
    failure: ObservedFailure | None = None
    after_echo: bool = False
    """The probe is for the cause of an echo, and no hang is looked for meanwhile."""
    step_overdue: bool = False


def check_for_hang(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], inbox: Inbox, now: datetime
) -> HangCheck:
    settings, live = model.agent, [each for each in agents if each.is_live]
    if not (settings and live):
        return HangCheck()
    received = [
        each.received
        for each in live
        if each.received and each.has_begun and each.report.state == "Running"
    ]
    if len(received) < len(live) or any(e.report.interrupted or e.report.terminating for e in live):
        return HangCheck()
    timed = _check_time_out(model, settings, state, agents, received, inbox, now)
    if timed.failure or any(each.report.failure for each in received):
        return timed
    return _with_standstill(timed, state, live, inbox, now)


def _with_standstill(
    check: HangCheck, state: JobState, live: Sequence[AgentPod], inbox: Inbox, now: datetime
) -> HangCheck:
    if (steps := inbox.steps) is None:
        return check
    # A pod that makes no steps, such as a parameter server's, has no say.
    training = [each for each in live if each.report.steps or each.report.stands_still]
    if steps.source == "ProgressReport":
        if not inbox.longest_report_gap:
            return check
        seconds = overdue_after(inbox.longest_report_gap) - LEAD_SECONDS
        due = steps.last_time + timedelta(seconds=seconds)
        if steps.attempt != state.attempt_number or now < due:
            return replace(check, due=earliest([check.due, due], now))
        check, training = replace(check, step_overdue=True), list(live)
    elif steps.source == "ProgressPattern":
        # Often only rank 0 prints, so the other pods know of no step.
        printing = [each.report for each in live if each.report.steps]
        if not (printing and all(each.stands_still for each in printing)):
            return check
        check, training = replace(check, step_overdue=True), list(live)
    fresh = all(now < each.report_due for each in training)
    if not (training and fresh and all(each.report.stands_still for each in training)):
        return check
    if all(stack.state == "X" for each in training for stack in each.report.stacks or ()):
        return check  # The training is over.
    _, hang = blame_hang(state, training, steps.last_time, f"no step after step {steps.last_step}")
    return replace(check, failure=hang)


def _check_time_out(
    model: JobModel,
    settings: Agent,
    state: JobState,
    agents: Sequence[AgentPod],
    received: Sequence[Received],
    inbox: Inbox,
    now: datetime,
) -> HangCheck:
    if not settings.hang_timeout_seconds:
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
    up_to_date = all(each.time >= timeout for each in received)
    if (
        model.agent_is_optional
        and up_to_date
        and not _shows_steps(settings, state, received, inbox)
    ):
        return HangCheck(now + timedelta(seconds=allowance), allowance)
    if not all(
        each.time >= timeout and each.is_fresh(now) and each.report.stacks is not None
        for each in received
    ):
        return HangCheck(None, allowance, probe)
    live = [each for each in agents if each.is_live]
    blamed = blame_hang(state, live, last, f"no progress for {allowance:g} s")
    return HangCheck(None, allowance, probe, *blamed)


def _shows_steps(
    settings: Agent, state: JobState, received: Sequence[Received], inbox: Inbox
) -> bool:
    """Without that, silence proves nothing: the job may log to a file after a few first lines."""
    # An attempt that stops on the same step as the one before has not advanced.
    hung_before = state.last_failure and state.last_failure.reason == FailureReason.HANG
    reports = [each.report for each in received]
    matched = settings.progress_pattern and any(each.progressed for each in reports)
    stepped = any(each.steps or each.advanced for each in reports)
    return bool(stepped or matched or hung_before or inbox.has_progress_report(state))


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

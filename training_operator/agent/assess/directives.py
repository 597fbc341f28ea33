"""Decides what the agents are told. They hear it only after the state is stored."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from training_operator.agent.assess.hang import HangCheck
from training_operator.agent.assess.members import members_directives
from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.inbox import Directives
from training_operator.agent.protocol import Directive
from training_operator.model.failures import FailureReason
from training_operator.model.job import JobModel
from training_operator.model.state import FailureCause, JobState, Phase
from training_operator.model.steps import SeenSteps

_ENDED_BY_A_POD = (FailureCause.REPLICA_FAILED, FailureCause.BACKOFF_LIMIT_EXCEEDED)


def directives(
    model: JobModel,
    state: JobState,
    agents: Sequence[AgentPod],
    hang: HangCheck,
    steps: SeenSteps | None,
    now: datetime,
) -> Directives:
    directive = _directive(model, state, agents, now)
    if (hang.probe or hang.step_overdue or hang.failure) and directive.action in ("Run", "Exit"):
        directive = replace(
            directive,
            probe=hang.probe,
            stacks_after_seconds=hang.allowance if hang.probe else 0,
            step_overdue=hang.step_overdue,
            hang_said=hang.failure is not None,
            peer_failed=hang.after_echo,
        )
    if directive.action == "Run" and steps and steps.attempt == directive.attempt:
        directive = replace(directive, has_stepped=steps.source != "Optimizer")
    if state.ledger.absent and directive.action in ("Run", "Exit"):
        members = members_directives(model, state.ledger, agents, directive)
        return Directives(directive, members=members)
    return Directives(directive, frozenset(e.pod.metadata.uid for e in agents if e.leaving))


def terminating(agents: Sequence[AgentPod], now: datetime) -> list[AgentPod]:
    """The agents whose commands have got SIGTERM, or are about to."""
    return [
        each
        for each in agents
        if each.report.terminating and not each.has_left and now < each.report_due
    ]


def _directive(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], now: datetime
) -> Directive:
    attempt = state.attempt_number
    failure = None if state.ledger.resizing else state.last_failure
    # The peers of a lost pod cannot save together, so they are stopped as after a crash.
    lost = failure is not None and failure.reason == FailureReason.NODE_LOST
    crashed = failure is not None and (lost or not failure.disrupted)
    hung = failure is not None and failure.reason == FailureReason.HANG
    suspects = (failure.rank,) if failure and hung and failure.rank is not None else ()
    # If no rank of a hang stands out, all are treated as when their pods are deleted.
    crashed &= bool(suspects) or not hung
    # A large job's pods are not all deleted at once, and a collective save needs all ranks to know.
    # An agent of version 1 would answer with SIGKILL, and one that is unheard may be of version 1.
    if state.cancelled and agents and all(each.report.version > 1 for each in agents):
        return Directive("Stop", 1 + max(each.report.attempt for each in agents), sigterm=True)
    if state.ended:
        after_crash = crashed and state.failure_cause in _ENDED_BY_A_POD
        return Directive("End", attempt, suspects=suspects, after_crash=after_crash)
    ending = [each.report for each in terminating(agents, now) if each.report.state != "Waiting"]
    if state.at_barrier:
        return Directive("Stop", attempt, sigterm=bool(ending) or not crashed, suspects=suspects)

    # An agent of version 1 answers a Stop with SIGKILL, so its pod's delete has to stop it.
    can_stop = model.restarts_in_place and not any(each.report.version == 1 for each in agents)
    if ending and can_stop:
        # The attempt is lost, whatever the kubelet will give as the reason. A collective save needs
        # all ranks to know now.
        return Directive("Stop", max(attempt, 1 + max(e.attempt for e in ending)), sigterm=True)
    if model.restarts_whole_job and any(e.leaving and not e.is_idle(attempt, now) for e in agents):
        if can_stop:
            return Directive("Stop", attempt, sigterm=True)
        after_crash = crashed and state.ledger.backoff_until is not None
        return Directive("Wait", attempt, suspects=suspects, after_crash=after_crash)
    if state.phase is Phase.SUSPENDED:
        return Directive("Wait", attempt)
    return Directive("Run" if model.restarts_in_place else "Exit", attempt)

"""Decides what the agents are told. They hear it only after the state is stored."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from training_operator.agent.assess.hang import HangCheck
from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.inbox import Directives
from training_operator.agent.protocol import Directive
from training_operator.model.failures import FailureReason
from training_operator.model.job import JobModel
from training_operator.model.state import JobState, Phase


def directives(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], hang: HangCheck, now: datetime
) -> Directives:
    directive = _directive(model, state, agents, now)
    if hang.probe and directive.action in ("Run", "Exit"):
        directive = replace(directive, probe=hang.probe, stacks_after_seconds=hang.allowance)
    return Directives(directive, frozenset(e.pod.metadata.uid for e in agents if e.leaving))


def terminating(agents: Sequence[AgentPod], now: datetime) -> list[AgentPod]:
    """The agents whose commands have got SIGTERM, or are about to."""
    return [
        each
        for each in agents
        if each.report.terminating and not each.pod.finished and now < each.report_due
    ]


def _directive(
    model: JobModel, state: JobState, agents: Sequence[AgentPod], now: datetime
) -> Directive:
    attempt = state.attempt_number
    if state.ended:
        return Directive("End", attempt)
    ending = [each.report for each in terminating(agents, now) if each.report.state != "Waiting"]
    if state.at_barrier:
        failure = state.last_failure
        if ending or failure is None or failure.disrupted:
            return Directive("Stop", attempt, sigterm=True)
        if failure.reason != FailureReason.HANG:
            return Directive("Stop", attempt)
        # If no rank stands out, all are treated as when their pods are deleted.
        suspects = () if failure.rank is None else (failure.rank,)
        return Directive("Stop", attempt, sigterm=not suspects, suspects=suspects)

    # An agent of version 1 answers a Stop with SIGKILL, so its pod's delete has to stop it.
    can_stop = model.restarts_in_place and not any(each.report.version == 1 for each in agents)
    if ending and can_stop:
        # The attempt is lost, whatever the kubelet will give as the reason. A collective save needs
        # all ranks to know now.
        return Directive("Stop", max(attempt, 1 + max(e.attempt for e in ending)), sigterm=True)
    if model.restarts_whole_job and any(e.leaving and not e.is_idle(attempt, now) for e in agents):
        return Directive("Stop", attempt, sigterm=True) if can_stop else Directive("Wait", attempt)
    if state.phase is Phase.SUSPENDED:
        return Directive("Wait", attempt)
    return Directive("Run" if model.restarts_in_place else "Exit", attempt)

"""Gives a retry back when the disruption behind it shows only after the peers' crashes.

A node that dies is not ready only 40 to 50 s later. Its pod cannot go until then, so the restart is
still under way, and the evidence is still there.

It comes too late for a job that had no retry left, and for the metric of node failures.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.lifecycle.failures import LOST_WITH_NODE, pod_failure
from training_operator.lifecycle.nodes.check import NodeCheck
from training_operator.lifecycle.nodes.loss import node_lost
from training_operator.model.decision import Decision
from training_operator.model.failures import DELETED, describe
from training_operator.model.pods import Pod
from training_operator.model.state import JobState, Phase
from training_operator.model.status import Failure
from training_operator.runtime.events import Event

# A failure's time is cut to whole seconds, and may come from another node's clock.
_MARGIN = timedelta(seconds=2)


def with_late_cause(state: JobState, agents: Assessment, nodes: NodeCheck) -> JobState:
    spent, crash = state.ledger.refundable, state.last_failure
    if spent is None or crash is None:
        return state
    settled = replace(state, ledger=replace(state.ledger, refundable=None))
    if state.phase is not Phase.RESTARTING:
        return settled
    if (cause := next(_disruptions(crash.time, agents, nodes), None)) is None:
        return state
    spent = max(0, min(spent, state.restarts))
    return replace(
        settled,
        last_failure=replace(cause, time=crash.time),
        restarts=state.restarts - spent,
        free_restarts=state.free_restarts + spent,
    )


def refund_events(decision: Decision) -> Iterator[Event]:
    cause = decision.state.last_failure
    if cause and decision.state.restarts < decision.previous.restarts:
        yield Event("RetryGivenBack", f"the crash followed a disruption: {describe(cause)}")


def _disruptions(crashed_at: datetime, agents: Assessment, nodes: NodeCheck) -> Iterator[Failure]:
    def took_part(pod: Pod) -> bool:
        return (pod.metadata.creation_timestamp or crashed_at) <= crashed_at

    def outlived_it(pod: Pod) -> bool:
        received = agents.inbox.reports.get(pod.metadata.uid)
        return received is not None and received.time > crashed_at + _MARGIN

    for each in nodes.pods:
        silent = each.is_silent(agents.now) and not each.spare
        if silent and took_part(each.pod) and not outlived_it(each.pod):
            yield node_lost(each, crashed_at)
    spares = {each.pod.metadata.uid for each in agents.spares}
    for pod in filter(took_part, agents.observation.pods()):
        found = pod_failure(pod, agents.now)
        # The restart's own deletes have the reason Deleted.
        if found and found.disrupted and found.reason != DELETED and pod.metadata.uid not in spares:
            with_node = found.reason in LOST_WITH_NODE and not outlived_it(pod)
            if with_node or found.time <= crashed_at:
                yield found

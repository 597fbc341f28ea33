"""The one question that the life cycle asks of a job's nodes: what is wrong with them?"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.lifecycle.nodes.loss import Losses, node_lost
from training_operator.lifecycle.nodes.pods import PodOnNode, pods_on_nodes
from training_operator.lifecycle.nodes.warnings import is_warned, node_warning, with_warnings
from training_operator.lifecycle.recovery.policy import judge_failure
from training_operator.model.failures import ObservedFailure, Scope
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase
from training_operator.model.timers import earliest, reached
from training_operator.model.waiting import Waiting


class NodeCheck(Struct, frozen=True):
    state: JobState
    """With the nodes' warnings noted in its ledger."""
    observation: Observation
    """With a disruption for each pod whose node is lost, or has a warning."""
    pods: Sequence[PodOnNode] = ()
    lost_pods: Sequence[Pod] = ()
    """Pods that are being deleted, and whose kubelet is no longer waited for."""
    waiting: Waiting | None = None
    recheck_at: datetime | None = None


def check_nodes(state: JobState, agents: Assessment, snapshot: Snapshot) -> NodeCheck:
    model, observation, now = agents.model, agents.observation, snapshot.now
    pods = pods_on_nodes(agents, state.ledger, snapshot.nodes)
    if not state.ended and (pods or state.ledger.warned_nodes):
        ledger = with_warnings(state.ledger, pods, snapshot.nodes, snapshot.timestamp)
        state = replace(state, ledger=ledger)
    if not pods:
        return NodeCheck(state, observation)
    losses = Losses(pods, agents, state.ledger, snapshot)
    forced = [(each.pod, losses.force_at(each)) for each in pods]
    times = [time for _, time in forced]
    idle = state.ended or model.suspend or state.phase is Phase.SUSPENDED
    if model.restarts_whole_job and not (idle or model.restarted_by_delegate):
        staying = [each for each in pods if not each.leaving and each.replica in model]
        times += map(losses.lost_at, staying)
        failures = _failures(model, state, observation, staying, losses, snapshot)
        observation = _with_failures(model, observation, failures)
    return NodeCheck(
        state,
        observation,
        pods,
        lost_pods=[pod for pod, time in forced if reached(time, now)],
        waiting=losses.waiting(),
        recheck_at=earliest(times, now),
    )


def _failures(
    model: JobModel,
    state: JobState,
    observation: Observation,
    pods: Sequence[PodOnNode],
    losses: Losses,
    snapshot: Snapshot,
) -> Iterator[tuple[PodOnNode, ObservedFailure]]:
    crashes = [] if state.at_barrier else list(observation.new_failures(state.ledger))
    first_crash = min((each.failure.time for each in crashes), default=None)
    for each in pods:
        since, attempt = each.not_ready_since, state.ledger.attempt
        # A crash ends the attempt anyway, and a silent node is its likelier cause.
        if since and (losses.is_lost(each) or (first_crash and each.is_silent(snapshot.now))):
            failure = node_lost(each, min(since, first_crash or since))
            yield each, ObservedFailure(failure, each.pod, attempt)
        elif is_warned(each, state.ledger) and not since:
            warning = ObservedFailure(node_warning(each, snapshot.timestamp), each.pod, attempt)
            verdict = judge_failure(model, each.replica, warning, Scope.JOB)
            # A job that may not be retried is better off where it is.
            if verdict and verdict.action != "FailJob":
                yield each, warning


def _with_failures(
    model: JobModel, observation: Observation, found: Iterator[tuple[PodOnNode, ObservedFailure]]
) -> Observation:
    replicas = dict(observation.replicas)
    for each, failure in found:
        seen = replicas[each.replica]
        if model.groups[each.replica.role].pods_per_replica > 1:
            replicas[each.replica] = replace(seen, failed_pods=[*seen.failed_pods, failure])
        else:
            replicas[each.replica] = replace(seen, failure=seen.failure or failure)
    return replace(observation, replicas=replicas)

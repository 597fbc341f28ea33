"""Keeps the pods that have no part in an attempt from deciding anything about it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.model.decision import ReplicaStates
from training_operator.model.fewer_pods import place_of, places
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.state import JobState

# A spare that has failed is replaced at this age. A back-off would hold up the members too.
REPLACE_AT_AGE = timedelta(seconds=10)


def set_spares_aside(
    model: JobModel, state: JobState, observation: Observation, now: datetime
) -> tuple[JobState, Observation]:
    """A spare that fails is replaced for free, and restarts nothing."""
    ledger = state.ledger
    if not ledger.absent:
        return state, observation
    replicas, restarts = dict(observation.replicas), dict(ledger.container_restarts)
    failed, uids, recheck_at = set(), set(), observation.recheck_at
    for replica, observed in observation.replicas.items():
        if (group := model.groups.get(replica.role)) and group.pods_per_replica > 1:
            pods = (each.pod for each in observed.failed_pods if each.pod)
            spares = (pod for pod in pods if place_of(model, replica, pod) in ledger.absent)
            uids |= {pod.metadata.uid for pod in spares}
        elif replica in ledger.absent:
            replicas[replica] = replace(observed, failure=None, failed_pods=())
            restarts[replica] = observed.restarts
            if observed.failure:
                due = (observed.failure.created or now) + REPLACE_AT_AGE
                if now < due:
                    recheck_at = min(due, recheck_at or due)
                else:
                    failed.add(replica)
    ledger = replace(
        ledger.replacing(failed, uids),
        seen=ledger.seen - ledger.absent,
        container_restarts=restarts,
    )
    observation = replace(observation, replicas=replicas, recheck_at=recheck_at)
    return replace(state, ledger=ledger), observation


def members_have_succeeded(
    model: JobModel, state: JobState, observation: Observation, replicas: ReplicaStates
) -> bool:
    """Whether the job's success rule is met once the members' success counts for their roles."""
    absent, done = state.ledger.absent, replicas.progress.succeeded
    if not absent or state.at_barrier or replicas.failures:
        return False
    members = set(places(model)) - absent
    finished = replicas.ledger.succeeded | {
        Replica(replica.role, index)
        for replica, observed in observation.replicas.items()
        for index in observed.completed_indexes
    }
    progress = model.rules.no_progress()
    for role, group in model.groups.items():
        progress.succeeded[role].update(
            range(group.count) if role in model.agent_roles else done[role]
        )
    return bool(members) and members <= finished and model.rules.succeeded(progress)

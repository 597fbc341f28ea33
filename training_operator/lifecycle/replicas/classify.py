"""Compares a job's replicas with its ledger: how far each one is, and what has gone wrong."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from training_operator.lifecycle.recovery.policy import (
    judge_failure,
    judge_restarts,
)
from training_operator.model.decision import ReplicaStates
from training_operator.model.failures import ObservedFailure, Scope, Verdict, lost
from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import Ledger, short_uid
from training_operator.model.observation import Delegate, Observation, ObservedReplica
from training_operator.model.spec import Action


def classify_replicas(
    model: JobModel, observation: Observation, ledger: Ledger, now: datetime
) -> ReplicaStates:
    if not model.groups:
        return ReplicaStates(ledger)
    ledger = _without_leftovers(model, observation, ledger)
    states = ReplicaStates(ledger, model.rules.no_progress())
    progress = states.progress
    succeeded, seen = set(ledger.succeeded), set(ledger.seen)
    restarts = {}
    for replica, observed in observation.replicas.items():
        if replica in ledger.pending_deletion or replica not in model:
            continue
        role, index = replica
        if observed.failure and replica not in succeeded:
            states.failed[role] += 1
        elif observed.phase == "Succeeded":
            succeeded.add(replica)
        elif observed.phase == "Running":
            progress.running[role].add(index)
            if observed.ready:
                progress.ready[role].add(index)
        elif observed.phase == "Failed":
            states.failed[role] += 1
        else:
            states.pending[role] += 1
        if not observed.terminating:
            progress.created[role].add(index)
        # A pending pod counts, since it may run to its end and be deleted while no manager runs.
        if observed.gone and _never_started(observation, replica):
            seen.discard(replica)
        elif observed.phase == "Running" or (observed.pods and not observation.can_pause):
            seen.add(replica)
        if observed.restarts:
            restarts[replica] = observed.restarts
        if replica not in succeeded:
            states.started_pods[role] += observed.started_pods
        if observed.failure or observed.failed_pods or observed.restarts:
            for found in _judge(model, replica, observed, ledger, now):
                if isinstance(found, ObservedFailure):
                    states.tolerated.append(found)
                else:
                    states.failures.append(found)
    for role, index in filter(model.__contains__, succeeded):
        progress.succeeded[role].add(index)
        states.started_pods[role] += model.groups[role].pods_per_replica

    states.failures.extend(observation.job_failures)
    ledger = replace(ledger, container_restarts=restarts)
    if delegate := observation.delegate:
        # The delegate creates and deletes the replicas, so the ledger tracks only its restarts.
        states.failures.extend(_judge_delegate(model, delegate, ledger))
        ledger = replace(
            ledger,
            pending_deletion=frozenset(),
            job_restarts=delegate.restarts,
            free_job_restarts=delegate.free_restarts,
        )
        return replace(states, ledger=ledger)
    for replica in _lost(model, observation, ledger, seen - succeeded):
        gone = ObservedFailure(lost(model.rules.name_of(replica), now), attempt=ledger.attempt)
        ran = not _never_started(observation, replica)
        if ran and (verdict := judge_failure(model, replica, gone, Scope.REPLICA)):
            states.failures.append(verdict)
        else:
            seen.discard(replica)
    ledger = replace(ledger, succeeded=frozenset(succeeded), seen=frozenset(seen))
    return replace(states, ledger=ledger)


def _without_leftovers(model: JobModel, observation: Observation, ledger: Ledger) -> Ledger:
    """Forgets what is gone, and marks for deletion the replicas that the job no longer wants."""
    present = observation.replicas
    succeeded, seen = ledger.succeeded, ledger.seen
    # An invalid edit may be taken back, so it must not shrink the job.
    resize = model.blocked_reason is None
    if resize and (succeeded or seen):
        succeeded, seen = (frozenset(filter(model.__contains__, s)) for s in (succeeded, seen))
    # The mark of a replica that is gone is dropped, or its successor would be deleted too.
    pending_deletion = frozenset(
        replica
        for replica, observed in present.items()
        if replica in ledger.pending_deletion
        or observed.outdated
        or (resize and replica not in model)
        or (observed.phase != "Succeeded" and replica in succeeded)
        or (observed.terminating and not observed.failure and observed.phase != "Succeeded")
    )
    counted_uids = ledger.counted_uids
    if counted_uids:
        uids = [pod.metadata.uid for pod in observation.pods()]
        if delegate := observation.delegate:
            uids += [delegate.uid, *delegate.replica_uids]
        counted_uids &= set(map(short_uid, uids))
    return replace(
        ledger,
        succeeded=succeeded,
        seen=seen,
        pending_deletion=pending_deletion,
        counted_uids=counted_uids,
    )


def _judge(
    model: JobModel, replica: Replica, observed: ObservedReplica, ledger: Ledger, now: datetime
) -> Iterator[Verdict | ObservedFailure]:
    """A verdict on each new failure of the replica, or the failure itself if it is tolerated."""
    if observed.failure and replica not in ledger.succeeded:
        yield judge_failure(model, replica, observed.failure, Scope.REPLICA) or observed.failure
    for each in observed.failed_pods:
        if not (each.pod and ledger.has_counted(each.pod.metadata.uid)):
            yield judge_failure(model, replica, each, Scope.POD) or each
    counted = ledger.container_restarts.get(replica, 0)
    if observed.restarts > counted and model.groups[replica.role].restart_policy != "Never":
        yield judge_restarts(model, replica, observed, counted, now)


def _lost(
    model: JobModel, observation: Observation, ledger: Ledger, ran: set[Replica]
) -> list[Replica]:
    """Replicas that ran and vanished without a trace, as after a forced delete."""
    return sorted(
        replica
        for replica in ran
        if replica in model
        and (replica in ledger.pending_deletion or replica not in observation.replicas)
    )


def _never_started(observation: Observation, replica: Replica) -> bool:
    """Whether the replica's pods are seen to go while they are still pending."""
    observed = observation.replicas.get(replica)
    pods = observed.pods if observed else ()
    return bool(pods) and all(pod.status.phase == "Pending" for pod in pods)


def _judge_delegate(model: JobModel, delegate: Delegate, ledger: Ledger) -> Iterator[Verdict]:
    """A failure that the delegate overlooks, and its restarts that are not counted yet."""
    if delegate.overlooked and (verdict := judge_failure(model, *delegate.overlooked, Scope.JOB)):
        yield replace(verdict, uid=delegate.uid)
    if delegate.lost:
        message = f"its {delegate.kind} is gone, and how it ended is not known"
        yield Verdict(action="RetryForFree", scope=Scope.REPLICA, message=message)
    new: Mapping[Action, int] = {
        "Retry": delegate.restarts - ledger.job_restarts,
        "RetryForFree": delegate.free_restarts - ledger.free_job_restarts,
    }
    for action, count in new.items():
        if count > 0:
            message = f"its {delegate.kind} restarts all Jobs"
            yield Verdict(action=action, scope=Scope.JOB, message=message, count=count)

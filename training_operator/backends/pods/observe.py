"""Sorts a job's children into replicas by their names, and reports how each replica is doing."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from training_operator.backends.pods.batch_replica import observe_batch_replica
from training_operator.backends.pods.manifests import Manifests
from training_operator.kube.resources import BATCH_JOBS, PODS, SERVICES, Resource
from training_operator.lifecycle.failures import pod_failure
from training_operator.lifecycle.replicas.containers import (
    container_restarts,
    without_injected_containers,
)
from training_operator.model.children import ChildObject, observe_children
from training_operator.model.failures import ObservedFailure
from training_operator.model.job import JobModel, Replica, ReplicaGroup
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation, ObservedReplica
from training_operator.model.pods import POD_SOURCE, BatchJob, Pod
from training_operator.model.reported_events import POD_REFUSALS, explain_refusal
from training_operator.model.snapshot import Snapshot
from training_operator.runtime.informer import Source


class ChildrenByReplica(Struct, frozen=True):
    pods: dict[Replica, Pod] = field(default_factory=dict)
    """Includes pods whose index is beyond their role's count."""
    batch_jobs: dict[Replica, BatchJob] = field(default_factory=dict)
    strays: list[Pod] = field(default_factory=list)
    """Pods of roles that the job no longer has. They run until it is suspended or cleaned up."""
    services: dict[str, ChildObject] = field(default_factory=dict)
    """The Services of replicas and strays, by name."""
    others: dict[tuple[Resource, str], ChildObject] = field(default_factory=dict)


def children_by_replica(
    snapshot: Snapshot, sources: Sequence[Source[Any]], manifests: Manifests
) -> ChildrenByReplica:
    children, replica_named = ChildrenByReplica(), manifests.replica_named
    pods = snapshot.owned(POD_SOURCE)
    for name, pod in pods.items():
        if replica := replica_named(name):
            children.pods[replica] = pod
        else:
            children.strays.append(pod)
    others = observe_children(snapshot, (source for source in sources if source != POD_SOURCE))
    has_services = manifests.replica_services
    for (resource, name), child in others.items():
        if has_services and resource == SERVICES and (name in pods or replica_named(name)):
            children.services[name] = child
        elif isinstance(child, BatchJob) and (replica := replica_named(name)):
            children.batch_jobs[replica] = child
        else:
            children.others[resource, name] = child
    return children


def observe_replicas(
    snapshot: Snapshot, model: JobModel, children: ChildrenByReplica, ledger: Ledger
) -> Observation:
    now = snapshot.timestamp
    replicas = {
        replica: _observe_pod(model, model.groups[replica.role], pod, ledger, now)
        for replica, pod in children.pods.items()
    }
    without_pods = {}
    for replica, job in children.batch_jobs.items():
        group, pods = model.groups[replica.role], snapshot.children_of(job, POD_SOURCE)
        found = observe_batch_replica(group, job, pods, ledger.attempt, now)
        replicas[replica] = replace(
            found, outdated=found.outdated or _from_earlier_attempt(job, group, ledger)
        )
        if found.phase == "Pending" and all(pod.finished for pod in pods):
            without_pods[job.metadata.uid] = f"Job {job.metadata.name}"
    for replica in replicas if snapshot.tombstones else ():
        name = model.rules.name_of(replica)
        if (PODS, name) in snapshot.tombstones or (BATCH_JOBS, name) in snapshot.tombstones:
            replicas[replica] = replace(replicas[replica], gone=True)
    refusal = explain_refusal(snapshot, POD_REFUSALS, without_pods) if without_pods else None
    return Observation(replicas=replicas, other_pods=children.strays, waiting=refusal)


def _observe_pod(
    model: JobModel, group: ReplicaGroup, pod: Pod, ledger: Ledger, now: datetime
) -> ObservedReplica:
    own = without_injected_containers(pod, group, now)
    # Under OnFailure a crash is retried at once. It must not wait for sidecars that never end.
    eager = group.restart_policy == "OnFailure" and group.operator_retries
    failure = pod_failure(own, now, main=group.main_container, any_container=eager)
    phase = own.status.phase
    return ObservedReplica(
        phase=phase,
        ready=phase == "Running" and own.status.holds("Ready") is not None,
        terminating=pod.metadata.deletion_timestamp is not None,
        outdated=_from_earlier_attempt(pod, group, ledger),
        pods=(pod,),
        started_pods=int(phase != "Pending"),
        failure=ObservedFailure(failure, pod, ledger.attempt) if failure else None,
        attempt=ledger.attempt,
        container_restarts=container_restarts(pod, model.waiters),
    )


def _from_earlier_attempt(child: ChildObject, group: ReplicaGroup, ledger: Ledger) -> bool:
    """Whether the child was made for an earlier attempt, by a create that arrived late."""
    if not (ledger.attempt or ledger.suspensions or ledger.group_restarts):
        return False
    marks = child.metadata.annotations
    if marks is None or not marks.attempt.isdecimal() or len(marks.attempt) > 9:
        return False
    return int(marks.attempt) < ledger.oldest_pod_attempt(group.restart_group)

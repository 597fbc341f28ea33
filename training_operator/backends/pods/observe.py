"""Reports the pods and batch Jobs of a job as its replicas."""

from datetime import datetime

from msgspec.structs import replace

from training_operator.backends.pods.batch_replica import observe_batch_replica
from training_operator.backends.pods.children import ChildrenByReplica
from training_operator.lifecycle.failures import pod_failure
from training_operator.lifecycle.replicas.containers import (
    container_restarts,
    without_injected_containers,
)
from training_operator.model.children import ChildObject
from training_operator.model.failures import ObservedFailure
from training_operator.model.job import JobModel, ReplicaGroup
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation, ObservedReplica
from training_operator.model.pods import POD_SOURCE, Pod
from training_operator.model.reported_events import POD_REFUSALS, explain_refusal
from training_operator.model.snapshot import Snapshot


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
        name=pod.metadata.name,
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
    """Whether it comes of a create from an earlier attempt that the API server answered late."""
    if not (ledger.attempt or ledger.suspensions or ledger.group_restarts):
        return False
    marks = child.metadata.annotations
    if marks is None or not marks.attempt.isdecimal() or len(marks.attempt) > 9:
        return False
    return int(marks.attempt) < ledger.oldest_pod_attempt(group.restart_group)

"""A replica that runs through a batch Job of one pod, as an MPI launcher does."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from training_operator.kube.objects import Json
from training_operator.lifecycle.failures import container_failure, pod_failure
from training_operator.lifecycle.replicas.containers import (
    container_restarts,
    without_injected_containers,
)
from training_operator.model.failures import DELETED, ObservedFailure, lost
from training_operator.model.job import JobModel, ReplicaGroup
from training_operator.model.observation import ObservedReplica
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure


def batch_job(name: str, model: JobModel, group: ReplicaGroup, pod: Json) -> Json:
    """The body of the batch Job that runs `pod` for the job called `name`."""
    marks = {key: pod["metadata"].get(key) or {} for key in ("labels", "annotations")}
    restart = "Never" if pod["spec"]["restartPolicy"] == "Never" else "OnFailure"
    spec = {
        "template": {"metadata": marks, "spec": pod["spec"] | {"restartPolicy": restart}},
        "backoffLimit": 0 if group.operator_retries else model.backoff_limit,
        "activeDeadlineSeconds": model.active_deadline_seconds,
        "podReplacementPolicy": "Failed",
    }
    return {
        "metadata": {"labels": {"app": name}, "annotations": marks["annotations"]},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def observe_batch_replica(
    group: ReplicaGroup, job: BatchJob, pods: Sequence[Pod], attempt: int, now: datetime
) -> ObservedReplica:
    newest = max(pods, key=_age, default=None)
    own = newest and without_injected_containers(newest, group, now)
    live = own.status if own and not own.finished else None
    if job.status.holds("Complete") or (own and own is not newest and not _failed(own)):
        phase = "Succeeded"
    elif job.status.holds("Failed"):
        phase = "Failed"
    elif own and own.status.phase == "Succeeded":
        phase = "Running"  # The Job is about to report Complete.
    else:
        phase = live.phase if live else "Pending"

    failure, gave_up = None, None
    if job.metadata.deletion_timestamp:
        pass
    elif group.operator_retries:
        failure = own and pod_failure(own, now, main=group.main_container)
        failure = failure or (lost(job.metadata.name, now) if phase == "Failed" else None)
    elif not (failure := own and _disruption(group, job, own, now)) and phase == "Failed":
        failure = _last_failure(group, job, own, now)
        late = failure.reason == FailureCause.DEADLINE_EXCEEDED
        gave_up = FailureCause.DEADLINE_EXCEEDED if late else FailureCause.BACKOFF_LIMIT_EXCEEDED
    return ObservedReplica(
        phase=phase,
        ready=bool(live and live.holds("Ready")),
        terminating=job.metadata.deletion_timestamp is not None,
        outdated=job.spec.suspend,  # mpi-operator leaves a launcher suspended.
        pods=pods,
        attempt=attempt,
        started_pods=int(phase != "Pending"),
        failure=ObservedFailure(failure, own, attempt, gave_up) if failure else None,
    )


def _age(pod: Pod) -> tuple[Any, ...]:
    return not pod.finished, pod.metadata.creation_timestamp, pod.metadata.name


def _failed(pod: Pod) -> bool:
    return pod.status.phase == "Failed"


def _disruption(group: ReplicaGroup, job: BatchJob, pod: Pod, now: datetime) -> Failure | None:
    """A disruption that the Job would charge to its backoffLimit, or even take for a success."""
    failure = pod_failure(pod, now, main=group.main_container)
    if failure is None or not failure.disrupted:
        return None
    if group.restart_policy == "Never" and pod.status.phase != "Succeeded":
        return None  # As under mpi-operator, the Job retries such a pod whatever ended it.
    # A Job that gives up deletes its running pod, which is no disruption.
    restarts, failed = container_restarts(pod), job.status.holds("Failed")
    used_up = restarts > 0 and restarts >= job.spec.backoff_limit
    late = failed is not None and failed.reason == FailureCause.DEADLINE_EXCEEDED
    return None if failure.reason == DELETED and (used_up or late) else failure


def _last_failure(group: ReplicaGroup, job: BatchJob, pod: Pod | None, now: datetime) -> Failure:
    """Why a Job has given up: its last pod's failure, or else its Failed condition."""
    failure = pod and pod_failure(pod, now, main=group.main_container)
    if failure and failure.reason != DELETED:
        return failure
    condition = job.status.holds("Failed")
    assert condition
    failure = container_failure(pod or Pod(job.metadata), condition.last_transition_time or now)
    if failure.exit_code is not None:
        return failure
    return replace(failure, reason=condition.reason, message=condition.message)

"""The rows of a job's tables of roles and of pods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from training_operator.client.job import natural_order
from training_operator.controller.job_shape import JobShape
from training_operator.frameworks.api.status import ReplicaStatus
from training_operator.kube.objects import Json, value_at
from training_operator.model.pods import BatchJob, Pod


class RoleRow(msgspec.Struct):
    role: str
    replicas: int
    pending: int
    active: int
    succeeded: int
    failed: int


class PodRow(msgspec.Struct):
    name: str
    status: str
    restarts: int
    node: str


def declared_roles(
    kind: JobShape, job: Json, statuses: Mapping[str, ReplicaStatus | None]
) -> Iterator[RoleRow]:
    counted = {role.lower(): n for role, n in statuses.items()}
    for role, replicas in kind.roles(job).items():
        n = counted.get(role.lower()) or ReplicaStatus()
        if replicas is None:  # The status shows how many the operator has started by default.
            replicas = n.pending + n.active + n.succeeded + n.failed or 1
        yield RoleRow(role, replicas, n.pending, n.active, n.succeeded, n.failed)


def batch_roles(kind: JobShape, job: Json, batches: Sequence[BatchJob]) -> Iterator[RoleRow]:
    """Counts pods from the status of the batch Jobs, since a TrainJob's own counts only Jobs."""
    roles: dict[str, Counter[str]] = defaultdict(Counter)
    for batch in batches:
        role = kind.role_of(job["metadata"]["name"], batch.metadata.name)
        if role is None:
            continue
        status = batch.status
        roles[role].update(
            replicas=batch.spec.parallelism,
            pending=max(0, status.active - status.ready),
            active=status.ready,
            succeeded=status.succeeded,
            failed=status.failed,
        )
    return (RoleRow(role, **counts) for role, counts in roles.items())


def was_stopped(pod: Pod, job: Json) -> bool:
    """Whether the operator stopped the pod after the job's end. The kubelet calls that failed."""
    failed = value_at(job, "status", "lastFailure", "pod")
    return _has_our_deadline(pod, job) and pod.metadata.name != failed


def _has_our_deadline(pod: Pod, job: Json) -> bool:
    """Whether the pod has run past a deadline, other than one of its own that failed the job."""
    failure = [value_at(job, "status", "lastFailure", key) for key in ("pod", "reason")]
    return (
        pod.status.reason == "DeadlineExceeded"
        and bool(value_at(job, "status", "podsStopBy"))
        and failure != [pod.metadata.name, "DeadlineExceeded"]
    )


def pod_row(pod: Pod, job: Json) -> PodRow:
    status = pod.status
    containers = status.containers
    reasons = [
        "Terminating" if pod.metadata.deletion_timestamp else "",
        "Stopped" if was_stopped(pod, job) else "",
        "" if _has_our_deadline(pod, job) else status.reason,
        *(c.state.waiting.reason for c in containers if c.state.waiting and not pod.finished),
        *(
            f"{end.reason or 'Error'} (exit code {end.exit_code})"
            for c in containers
            if (end := c.state.terminated) and end.exit_code and status.phase != "Succeeded"
        ),
        *(c.reason for c in status.conditions if (c.type, c.status) == ("PodScheduled", "False")),
    ]
    restarts = sum(container.restart_count for container in containers)
    shown = next(filter(None, reasons), status.phase)
    return PodRow(pod.metadata.name, shown, restarts, pod.spec.node_name)


def pod_rows(pods: Sequence[Pod], job: Json) -> list[PodRow]:
    return sorted((pod_row(pod, job) for pod in pods), key=_pod_order)


def _pod_order(pod: PodRow) -> tuple[bool, str]:
    healthy = pod.status in ("Running", "Succeeded", "Stopped") and not pod.restarts
    return healthy, natural_order(pod.name)

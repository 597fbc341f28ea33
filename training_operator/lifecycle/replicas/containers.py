"""Reads a pod's containers: their restarts, and those that outlive the main one."""

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec.structs import replace

from training_operator.model.job import ReplicaGroup
from training_operator.model.pods import Pod
from training_operator.model.timers import due, reached

# A sidecar gets this long to follow the main container. It also covers a node's shutdown, where
# the main container may exit with 0 some seconds before the kubelet says why.
SIDECAR_WAIT_SECONDS = 10
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


def container_restarts(pod: Pod, waiters: Collection[str] = ()) -> int:
    """How often the kubelet has restarted the pod's containers, other than the `waiters`."""
    count = 0
    for container in pod.status.container_statuses:
        count += container.restart_count
    for container in pod.status.init_container_statuses:
        count += 0 if container.name in waiters else container.restart_count
    return count


def sidecars_due(pod: Pod, group: ReplicaGroup) -> datetime | None:
    """When to stop waiting for the other containers of a pod whose main one has ended for good."""
    if len(pod.status.container_statuses) < 2 or pod.status.phase != "Running":
        return None
    end, policy = pod.end_of(group.main_container), pod.spec.restart_policy
    if end is None or policy == "Always" or (end.exit_code and policy == "OnFailure"):
        return None
    if pod.metadata.deletion_timestamp:
        return None
    return due(end.finished_at or _LONG_AGO, SIDECAR_WAIT_SECONDS)


def lingering_sidecars(pod: Pod, group: ReplicaGroup, now: datetime) -> list[str] | None:
    """The job's own containers that keep the pod running although its main one has ended.

    None if the pod is not in that state. Empty if only injected containers are left.
    """
    if group.containers is None or not reached(sidecars_due(pod, group), now):
        return None
    own = group.containers()
    statuses = pod.status.container_statuses
    return [each.name for each in statuses if each.name in own and not each.state.terminated]


def without_injected_containers(pod: Pod, group: ReplicaGroup, now: datetime) -> Pod:
    """The pod as it would be without containers that admission added, such as a mesh's proxy."""
    if lingering_sidecars(pod, group, now) != []:
        return pod
    ended = tuple(each for each in pod.status.container_statuses if each.state.terminated)
    failed = any(each.state.terminated and each.state.terminated.exit_code for each in ended)
    if failed and pod.spec.restart_policy != "Never":
        return pod
    phase = "Failed" if failed else "Succeeded"
    return replace(pod, status=replace(pod.status, phase=phase, container_statuses=ended))

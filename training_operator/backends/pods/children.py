"""Sorts a job's children by the replica that they stand for, which their names tell."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from training_operator.backends.pods.manifests import Manifests
from training_operator.kube.resources import SERVICES, Resource
from training_operator.model.children import ChildObject, observe_children
from training_operator.model.job import Replica
from training_operator.model.pods import POD_SOURCE, BatchJob, Pod
from training_operator.model.snapshot import Snapshot
from training_operator.runtime.informer import Source


class ChildrenByReplica(Struct, frozen=True):
    pods: dict[Replica, Pod] = field(default_factory=dict)
    """Also those beyond their role's count."""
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

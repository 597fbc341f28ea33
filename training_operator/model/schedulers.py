"""The gang schedulers: the PodGroup that each one reads, and how a pod joins it."""

from collections.abc import Mapping

from msgspec import Struct

from training_operator.kube import templates
from training_operator.kube.objects import Json, Projection
from training_operator.kube.resources import Resource
from training_operator.model.children import Child, ChildObject
from training_operator.model.snapshot import Snapshot
from training_operator.model.waiting import Waiting, WaitingReason
from training_operator.runtime.informer import Source

VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"


class _GroupSpec(Projection, frozen=True):
    queue: str = ""
    priority_class_name: str | None = None


class _GroupStatus(Projection, frozen=True):
    phase: str = ""


class PodGroup(ChildObject, frozen=True):
    spec: _GroupSpec = _GroupSpec()
    status: _GroupStatus = _GroupStatus()


class PodGroupOptions(Struct, frozen=True):
    """Each scheduler takes the options that it knows."""

    queue: str | None = None
    priority_class: str | None = None
    timeout_seconds: int | None = None
    network_topology: Json | None = None
    annotations: Mapping[str, str] | None = None
    moves_queue: bool = False
    """Whether `queue` also replaces the queue of a group that exists."""
    derives_priority: bool = False
    """Whether `priority_class` is that of the pods. A group that exists then keeps its own, which
    an earlier release may have chosen: with a lower one, its running pods could be preempted."""


class GangScheduler:
    """The coscheduling plugin of scheduler-plugins."""

    resource = Resource("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups")

    def __init__(self, name: str) -> None:
        self.name = name
        # There is no label selector, because the Go operators' PodGroups have no label. One that
        # went unseen would hold its share of a queue for ever.
        self.source = Source(self.resource, PodGroup, optional=True)

    def join(self, pod: Json, group: str, task: str = "") -> None:
        """Marks a pod or pod template as a member of `group`."""
        templates.mark(pod, "labels", {"scheduling.x-k8s.io/pod-group": group})

    def enqueue(self, pod: Json, options: PodGroupOptions) -> None:
        """Puts a pod that is no member of the group in the group's queue."""

    def admitted(self, group: PodGroup | None) -> bool:
        """Whether the group's pods may be created."""
        return True

    def group(
        self,
        name: str,
        min_member: int,
        min_resources: Mapping[str, object],
        options: PodGroupOptions,
        existing: PodGroup | None,
    ) -> Child:
        spec = {
            "minMember": min_member,
            "minResources": dict(min_resources) or None,
            **self._fields(options, existing),
        }
        body = {
            "metadata": {"annotations": dict(options.annotations or {})},
            "spec": {key: value for key, value in spec.items() if value is not None},
        }
        return Child(self.resource, name, body)

    def missing(self, snapshot: Snapshot) -> Waiting | None:
        """A waiting reason if the cluster does not serve the scheduler's PodGroups."""
        if snapshot.caches.get(self.source).available:
            return None
        message = f"the CRD {self.resource.name} is not installed; gang scheduling needs it"
        return Waiting(WaitingReason.POD_GROUP_CRD_MISSING, message)

    def _fields(self, options: PodGroupOptions, existing: PodGroup | None) -> Json:
        return {"scheduleTimeoutSeconds": options.timeout_seconds}


class Volcano(GangScheduler):
    resource = Resource("scheduling.volcano.sh", "v1beta1", "PodGroup", "podgroups")

    def join(self, pod: Json, group: str, task: str = "") -> None:
        marks = {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": task}
        templates.mark(pod, "annotations", {key: value for key, value in marks.items() if value})

    def enqueue(self, pod: Json, options: PodGroupOptions) -> None:
        if options.queue:
            templates.mark(pod, "annotations", {VOLCANO_QUEUE: options.queue})

    def admitted(self, group: PodGroup | None) -> bool:
        return group is not None and group.status.phase not in ("", "Pending")

    def _fields(self, options: PodGroupOptions, existing: PodGroup | None) -> Json:
        # Volcano's own webhook may have chosen the queue.
        kept = None if options.moves_queue and options.queue else existing and existing.spec.queue
        priority = options.priority_class
        if existing and options.derives_priority:
            priority = existing.spec.priority_class_name
        return {
            "queue": kept or options.queue or "default",
            "priorityClassName": priority,
            "networkTopology": options.network_topology,
        }


def gang_scheduler(name: str) -> GangScheduler:
    """Volcano for `volcano`. Any other name is that of a scheduler-plugins scheduler."""
    return Volcano(name) if name.lower() == "volcano" else GangScheduler(name)

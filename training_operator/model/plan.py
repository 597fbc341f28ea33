"""What a planner returns: the status to store, and the children to write."""

from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto

from msgspec import Struct

from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.runtime.events import Event
from training_operator.schema.model import Model

# One sync creates, and deletes, at most this many objects, so a huge job soon sees a new suspend
# or failure, and gives its worker back to the others.
MAX_BATCH = 500


class Create(Struct, frozen=True):
    resource: Resource
    name: str
    build: Callable[[], Json]
    """Makes the manifest. Most planned creates of a stalled job are never sent."""
    shared: bool = False
    """An existing object of that name will do, whoever owns it. It is never changed."""


class Update(Struct, frozen=True):
    resource: Resource
    name: str
    patch: list[Json]
    """A JSON patch, which must name the resourceVersion that it was computed from."""


class Delete(Struct, frozen=True):
    resource: Resource
    name: str
    uid: str
    force: bool = False
    propagation: str = "Background"


class Milestone(Enum):
    """A step in a job's life that metrics count."""

    CREATED = auto()
    RUNNING = auto()
    SUCCEEDED = auto()
    FAILED = auto()


class Plan(Struct):
    """What to do, in the order of the fields. Nothing else happens unless the status is stored."""

    status: Model | None = None
    """The new status, if it differs from the stored one."""
    events: list[Event] = []
    milestones: list[Milestone] = []
    restarts: list[str] = []
    """The cause of each retry that the new status counts: `failure` or `disruption`."""
    missing: list[tuple[Resource, str]] = []
    """Children that the status takes for lost. If one has only lost its label, the plan is void."""
    missing_pods: dict[str, set[str]] = {}
    """Each batch Job that the status takes to have lost a pod, with the pods that are left, by UID.

    If the Job has another, the cache of pods is only late, and the plan is void.
    """
    operator_name: str = ""
    """The value of the label that a child gets back if it has lost it."""
    deletes: list[Delete] = []
    updates: list[Update] = []
    adoptions: list[Create] = []
    """Never created. If the job owns one that lacks its labels, it gets them, and so is seen."""
    relabel_pods_of: list[str] = []
    """The UIDs of batch Jobs that have more pods than the cache shows. These get their label."""
    creates: list[Create] = []
    """Sent one by one: each may rely on those before it being the job's own."""
    parallel_creates: list[Create] = []
    """Sent side by side, with a slow start."""
    delete_job: bool = False
    wake_at: datetime | None = None
    defer_status_write: bool = False
    """The status records nothing yet: if all creates succeed, the sync they cause will write it."""
    skip_resync: bool = False
    """A plan that is made from the new status would be empty, so storing it needs no sync."""

    @property
    def builds(self) -> bool:
        """Whether the plan creates or updates anything."""
        return bool(self.updates or self.relabel_pods_of or self.creates or self.parallel_creates)

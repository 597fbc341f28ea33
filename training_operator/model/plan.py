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
    """Builds the manifest. It is lazy, since most creates of a stalled job are never sent."""
    shared: bool = False
    """An existing object of that name is used as it is, whoever owns it."""


class Update(Struct, frozen=True):
    resource: Resource
    name: str
    patch: list[Json]
    """A JSON patch, which must name the resourceVersion or the UID that it was computed from."""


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
    CANCELLED = auto()


class Plan(Struct):
    """What to do, in the order of the fields. Nothing else happens unless the status is stored."""

    status: Model | None = None
    """The new status, if it differs from the stored one."""
    events: list[Event] = []
    milestones: list[Milestone] = []
    restarts: list[str] = []
    """The cause of each retry that the new status counts: `failure` or `disruption`."""
    missing: list[tuple[Resource, str]] = []
    """Children that the status counts as lost. If one only lacks its label, the plan is dropped."""
    missing_pods: dict[str, set[str]] = {}
    """The UID of each batch Job that seems to have lost a pod, with the UIDs of its cached pods.

    If the API server lists another pod, the cache is only late, and the plan is dropped.
    """
    operator_name: str = ""
    """The value of the label that a child gets back if it has lost it."""
    deletes: list[Delete] = []
    updates: list[Update] = []
    stops: list[Update] = []
    """Patches that have the kubelet stop pods. They are sent concurrently, as deletes are."""
    adoptions: list[Create] = []
    """Children to look for, and never to create. One that the job owns gets its labels back."""
    relabel_pods_of: list[str] = []
    """The UIDs of batch Jobs with more pods than the cache shows. Those pods are labelled again."""
    creates: list[Create] = []
    """Sent in order, so each can rely on the earlier ones existing and belonging to the job."""
    parallel_creates: list[Create] = []
    """Sent concurrently, in batches of 1, 2, 4 and so on."""
    delete_job: bool = False
    wake_at: datetime | None = None
    defer_status_write: bool = False
    """A new job's status holds nothing to lose, so it is written by the sync after the creates."""
    skip_resync: bool = False
    """The next plan would be empty, so the watch event of the status write needs no sync."""

    @property
    def builds(self) -> bool:
        """Whether the plan creates or updates anything."""
        patches = self.updates or self.stops or self.relabel_pods_of
        return bool(patches or self.creates or self.parallel_creates)

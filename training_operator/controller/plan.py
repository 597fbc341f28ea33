"""The two ends of a planner: the snapshot it reads, and the plan it returns."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from training_operator.controller.agents import Directives, Received
from training_operator.controller.history.records import History
from training_operator.controller.waiting import Waiting
from training_operator.kube.http.decoding import check_depth
from training_operator.kube.objects import FullMeta, Json, Key, Meta, Object, Projection
from training_operator.kube.resources import Resource
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source
from training_operator.schema.model import Model

T = TypeVar("T", bound=Object)
T_co = TypeVar("T_co", bound=Object, covariant=True)

# One sync creates, and deletes, at most this many objects, so a huge job soon sees a new suspend
# or failure, and gives its worker back to the others.
MAX_BATCH = 500

_EMPTY = msgspec.Raw(b"{}")


class _Status(Projection, frozen=True):
    waiting: Waiting | None = None


class StoredJob(Object, frozen=True):
    """A job in the cache. Its planner decodes the rest, so a malformed job troubles no other."""

    metadata: FullMeta
    spec: msgspec.Raw = _EMPTY
    status: msgspec.Raw = _EMPTY

    def __post_init__(self) -> None:
        # Whoever reads these later can then recurse through them. An informer sets the job aside.
        check_depth(self.spec)
        check_depth(self.status)
        # A Raw is a view that would keep the whole response alive.
        msgspec.structs.force_setattr(self, "spec", self.spec.copy())
        msgspec.structs.force_setattr(self, "status", self.status.copy())

    def waiting(self) -> Waiting | None:
        """`status.waiting`, which every kind has, if it can be read."""
        try:
            return msgspec.json.decode(self.status, type=_Status).waiting
        except msgspec.DecodeError:
            return None

    @classmethod
    def from_json(cls, job: Json) -> "StoredJob":
        return msgspec.json.decode(msgspec.json.encode(job), type=cls)


class Cache(Protocol[T_co]):
    """The reading side of an informer."""

    @property
    def available(self) -> bool: ...
    def get(self, key: Key) -> T_co | None: ...
    def owned_by(self, uid: str) -> Iterable[T_co]: ...
    def in_namespace(self, namespace: str) -> Iterable[T_co]: ...


class Caches(Protocol):
    def get(self, source: Source[T]) -> Cache[T]: ...


def owned(caches: Caches, source: Source[T], owner: Meta) -> dict[str, T]:
    """What `owner` controls now, by name. An owner reference counts only within its namespace."""
    children = caches.get(source).owned_by(owner.uid)
    return {c.metadata.name: c for c in children if c.metadata.namespace == owner.namespace}


@dataclass(frozen=True)
class Snapshot:
    """All that a planner may know. The caches hold still until it returns."""

    job: StoredJob
    now: datetime
    caches: Caches
    refusal: Waiting | None = None
    """Why the latest attempt to write a child of this job was refused."""
    tombstones: Mapping[tuple[Resource, str], Any] = field(default_factory=dict)
    """Descendants as they were when someone else deleted them, until a plan has seen them."""
    agent_reports: Mapping[str, Received] = field(default_factory=dict)
    """The latest of each pod's agent, by the pod's UID."""
    listening_since: datetime | None = None
    """No agent can have reported to this process before this time."""
    edited: Collection[tuple[Resource, str]] = ()
    """Children whose content others may have changed. The caches do not hold it."""

    @property
    def timestamp(self) -> datetime:
        """The time as a status stores it."""
        return self.now.replace(microsecond=0)

    def owned(self, source: Source[T]) -> dict[str, T]:
        """The job's children of one source, by name, tombstones included."""
        return self._owned_by(self.job.metadata, source)

    def children_of(self, owner: Object, source: Source[T]) -> list[T]:
        return list(self._owned_by(owner.metadata, source).values())

    def _owned_by(self, owner: Meta, source: Source[T]) -> dict[str, T]:
        found = owned(self.caches, source, owner)
        if self.tombstones:
            found |= self._tombstones_by_owner.get((source.resource, owner.uid), {})
        return found

    @cached_property
    def _tombstones_by_owner(self) -> dict[tuple[Resource, str], dict[str, Any]]:
        by_owner: dict[tuple[Resource, str], dict[str, Any]] = {}
        for (resource, name), child in self.tombstones.items():
            if owner := child.metadata.controller:
                by_owner.setdefault((resource, owner.uid), {})[name] = child
        return by_owner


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
    subresource: str = ""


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
    directives: Directives | None = None
    """What the job's agents are told."""
    history: History = History()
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
    searches: list[str] = []
    """The UIDs of batch Jobs that have more pods than the cache shows. These get their label."""
    creates: list[Create] = []
    """Sent one by one: each may rely on those before it being the job's own."""
    parallel_creates: list[Create] = []
    """Sent side by side, with a slow start."""
    delete_job: bool = False
    wake_at: datetime | None = None
    status_can_wait: bool = False
    """The status records nothing yet: if all creates succeed, the sync they cause will write it."""
    status_is_all: bool = False
    """A plan that is made from the new status would be empty, so storing it needs no sync."""

    @property
    def builds(self) -> bool:
        """Whether the plan creates or updates anything."""
        return bool(self.updates or self.searches or self.creates or self.parallel_creates)

"""What a planner reads: a job, and the caches as they are during one sync."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import msgspec

from training_operator.kube.http.decoding import check_depth
from training_operator.kube.objects import FullMeta, Json, Key, Meta, Object, Projection
from training_operator.kube.resources import PODS, Resource
from training_operator.model.nodes import Nodes
from training_operator.model.series import ReportedMetrics
from training_operator.model.waiting import Waiting
from training_operator.runtime.informer import Source

if TYPE_CHECKING:
    from training_operator.model.pods import Pod

T = TypeVar("T", bound=Object)
P = TypeVar("P", bound=msgspec.Struct)
T_co = TypeVar("T_co", bound=Object, covariant=True)

_EMPTY = msgspec.Raw(b"{}")


class _Status(Projection, frozen=True):
    waiting: Waiting | None = None


class StoredJob(Object, frozen=True):
    """A job in the cache. Its planner decodes the rest, so a malformed job troubles no other."""

    metadata: FullMeta
    spec: msgspec.Raw = _EMPTY
    status: msgspec.Raw = _EMPTY

    def __post_init__(self) -> None:
        # Later readers recurse through these. If they are too deep, the informer skips the job.
        check_depth(self.spec)
        check_depth(self.status)
        # A Raw is a view that would keep the whole response alive.
        msgspec.structs.force_setattr(self, "spec", self.spec.copy())
        msgspec.structs.force_setattr(self, "status", self.status.copy())

    def status_as(self, projection: type[P]) -> P | None:
        """A few fields of the status, or None if they cannot be read."""
        try:
            return msgspec.json.decode(self.status, type=projection)
        except msgspec.DecodeError:
            return None

    def waiting(self) -> Waiting | None:
        """`status.waiting`, which every kind has."""
        return status.waiting if (status := self.status_as(_Status)) else None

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
    last_write_error: Waiting | None = None
    """Why the latest attempt to write a child of this job was refused."""
    tombstones: Mapping[tuple[Resource, str], Any] = field(default_factory=dict)
    """Descendants as they were when someone else deleted them, until a plan has seen them."""
    edited: Collection[tuple[Resource, str]] = ()
    """Children whose content others may have changed. The caches hold only their metadata."""
    first_backoff_seconds: float = 1
    """The wait before a first retry, which doubles from then on. Tests shorten it."""
    nodes: Nodes = field(default_factory=Nodes)
    reports: Sequence[ReportedMetrics] = ()
    """The metrics of the latest progress reports, oldest first."""
    masked_messages: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By a pod's UID, what the planner is shown in the place of its termination messages."""
    pods_with_secrets: dict[str, "Pod"] = field(default_factory=dict)
    """Those that the planner has read, unmasked and by UID. It is filled for the controller."""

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
        if source.resource == PODS:
            for name, pod in cast("dict[str, Pod]", found).items():
                if pod.spec.secrets:
                    self.pods_with_secrets[pod.metadata.uid] = pod
                    found[name] = cast(T, self._masked(pod))
        return found

    def _masked(self, pod: "Pod") -> "Pod":
        masked = self.masked_messages.get(pod.metadata.uid)
        return pod.with_messages(lambda text: masked.get(text, text)) if masked else pod

    @cached_property
    def _tombstones_by_owner(self) -> dict[tuple[Resource, str], dict[str, Any]]:
        by_owner: dict[tuple[Resource, str], dict[str, Any]] = {}
        for (resource, name), child in self.tombstones.items():
            if owner := child.metadata.controller:
                by_owner.setdefault((resource, owner.uid), {})[name] = child
        return by_owner


@dataclass(frozen=True)
class Reference:
    """Objects that a planner looks up but that no job owns."""

    source: Source[Any]
    concerns: Callable[[StoredJob, Meta], bool] = lambda job, changed: True
    """Which jobs a change wakes, among those in the changed object's namespace."""
    job_names: Callable[[Meta], Iterable[str]] | None = None
    """The names that those jobs can have, if the object shows them. It saves a scan of all jobs."""

"""The ledger: what the operator must remember of a job even after its pods are gone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from training_operator.model.job import Replica
from training_operator.model.spec import MAX_REPLICAS

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_NUMBER = re.compile(r"[0-9]{1,9}")
# Limits what is read from a status, which others can write too. It is twice the maximum because a
# resized job has both its old replicas and its new ones.
_MAX_READ = 2 * MAX_REPLICAS


class _Records(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """The ledger's fields that are stored as they are. A new field is declared here alone."""

    attempt: int = 0
    """How many times the whole job was restarted. Pods of an earlier attempt have to go."""
    streak: int = 0
    """Quick failures in a row. Each doubles the wait before a replacement."""
    starting_since: datetime | None = None
    """When the start time-out begins to run. Unset once all pods have started."""
    backoff_until: datetime | None = None
    """When replacements may be created."""
    suspensions: int = 0
    """How many times the job was suspended after it had started."""
    in_place: int = 0
    """How many of the latest attempts began in the pods of the one before."""
    released: bool = False
    """The agents may start the latest of those attempts."""
    stalled: int = 0
    """How many attempts in a row got no further than the one before."""
    failed_early: bool = False
    """lastFailure came before its attempt's first step. Kept with failFast."""
    newest_pod: datetime | None = None
    """When the last of this attempt's pods was made. Kept with the agent, once all have started."""
    generation: int = 0
    """The job's generation when its pods had started. Kept if it restarts in place."""
    job_restarts: int = 0
    """Restarts by a JobSet failurePolicy that count against its maxRestarts."""
    free_job_restarts: int = 0
    """Restarts by a JobSet's controller that do not."""
    failure_attempt: int = 0
    """The attempt that lastFailure belongs to."""
    try_began: datetime | None = None
    """A failure before this time cannot be the cause of lastFailure."""
    sizes: dict[str, int] = {}
    """The replica counts that the job's pods were made for."""
    group_restarts: dict[str, int] = {}
    """How many times each restart group was restarted. Its older pods have to go."""
    warned_nodes: dict[str, datetime] = {}
    """For each node with a warning, when the newest pod that has to leave it was made."""
    refundable: int | None = None
    """The retries that this restart spent, while a disruption may still show."""
    disrupted_at: datetime | None = None
    """The latest disruption that left the pod's peers running."""
    replaced_at: datetime | None = None
    """When all pods had started again after it."""
    resizing: bool = False
    """The restart in place answers no failure, and only changes how many pods train."""
    grown_at: datetime | None = None
    """When pods that the job had gone on without last joined it."""
    setbacks: int = 0
    """How many times in a row it then lost pods soon again. Each doubles the wait to grow."""


class StoredLedger(_Records, frozen=True):
    """The operator's own records. Sets of replicas are index ranges by role, such as `0-3,7`."""

    succeeded: dict[str, str] = {}
    """Replicas that succeeded, and are not run again."""
    retired: dict[str, str] = {}
    """Replicas whose present pod is accounted for and has to go."""
    seen: dict[str, str] = {}
    """Replicas that may have run in this attempt, so that one which vanishes is noticed."""
    container_restarts: dict[str, dict[str, str]] = {}
    """By number of restarts already counted, the replicas whose present pod has that many."""
    accounted: str = ""
    """The beginnings of the UIDs of failed pods that are counted and have to go."""
    resized: dict[str, str] = {}
    """Replicas whose pod was made before those counts changed."""
    absent: dict[str, str] = {}
    """By their indices among their role's pods, those that the attempt goes on without."""


class Ledger(_Records, frozen=True):
    """A `StoredLedger` with its sets unpacked. The fields are described there."""

    succeeded: frozenset[Replica] = frozenset()
    pending_deletion: frozenset[Replica] = frozenset()
    """Stored as `retired`."""
    seen: frozenset[Replica] = frozenset()
    container_restarts: Mapping[Replica, int] = field(default_factory=dict)
    counted_uids: frozenset[str] = frozenset()
    """Stored as `accounted`."""
    resized: frozenset[Replica] = frozenset()
    absent: frozenset[Replica] = frozenset()

    @classmethod
    def read(cls, stored: StoredLedger | None) -> "Ledger":
        if stored is None:
            return cls()
        restarts = (
            (replica, int(count))
            for count, replicas in stored.container_restarts.items()
            if _NUMBER.fullmatch(count)
            for replica in _unpack(replicas)
        )
        return cls(
            succeeded=_unpack(stored.succeeded),
            pending_deletion=_unpack(stored.retired),
            seen=_unpack(stored.seen),
            container_restarts=dict(islice(restarts, _MAX_READ)),
            counted_uids=frozenset(stored.accounted.split()),
            resized=_unpack(stored.resized),
            absent=_unpack(stored.absent),
            **{name: getattr(stored, name) for name in _Records.__struct_fields__},
        )

    def write(self) -> StoredLedger:
        by_count = defaultdict(list)
        for replica, count in self.container_restarts.items():
            by_count[str(count)].append(replica)
        return StoredLedger(
            succeeded=_pack(self.succeeded),
            retired=_pack(self.pending_deletion),
            seen=_pack(self.seen),
            container_restarts={count: _pack(replicas) for count, replicas in by_count.items()},
            accounted=" ".join(sorted(self.counted_uids)),
            resized=_pack(self.resized),
            absent=_pack(self.absent),
            **{name: getattr(self, name) for name in _Records.__struct_fields__},
        )

    def started_over(self, present: Iterable[Replica]) -> "Ledger":
        """Marks every present replica for deletion. Even those that succeeded will run again."""
        return replace(
            self,
            pending_deletion=frozenset(present),
            succeeded=frozenset(),
            seen=frozenset(),
            container_restarts={},
            resized=frozenset(),
            absent=frozenset(),
            resizing=False,
            in_place=0,
            released=False,
            generation=0,
            newest_pod=None,
            stalled=0,
        )

    def replacing(self, replicas: Iterable[Replica] = (), uids: Iterable[str] = ()) -> "Ledger":
        """Marks these replicas for deletion, so that their absence is not taken for a loss.

        The objects with these UIDs are deleted too, and their failures are not counted again.
        """
        gone = frozenset(replicas)
        return replace(
            self,
            pending_deletion=self.pending_deletion | gone,
            seen=self.seen - gone,
            counted_uids=self.counted_uids.union(map(short_uid, uids)),
        )

    @property
    def oldest_attempt(self) -> int:
        """Pods and batch Jobs that were made for an earlier attempt than this have to go."""
        return self.attempt - self.in_place

    def oldest_pod_attempt(self, restart_group: str) -> int:
        """Pods with a lower TRAINING_ATTEMPT are deleted. A restart group's new pods get this."""
        return self.oldest_attempt + self.suspensions + self.group_restarts.get(restart_group, 0)

    def has_counted(self, uid: str) -> bool:
        return short_uid(uid) in self.counted_uids


def short_uid(uid: str) -> str:
    """A prefix of the UID that is long enough to tell one job's pods apart."""
    return uid[:13]


def format_ranges(indices: Iterable[int]) -> str:
    """Such as `0-3,7`."""
    runs: list[list[int]] = []
    for index in sorted(indices):
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_ranges(text: str) -> set[int]:
    """Skips malformed parts, and bounds time and memory, since others can write a status too."""
    indices: set[int] = set()
    unread = 0
    for part in text.split(","):
        if found := _RANGE.fullmatch(part):
            end = min(int(found[2] or found[1]) + 1, MAX_REPLICAS)
            indices.update(range(max(int(found[1]), unread), end))
            unread = max(unread, end)
    return indices


def _pack(replicas: Iterable[Replica]) -> dict[str, str]:
    by_role = defaultdict(list)
    for role, index in replicas:
        by_role[role].append(index)
    return {role: format_ranges(indices) for role, indices in by_role.items()}


def _unpack(ranges: Mapping[str, str]) -> frozenset[Replica]:
    found = (Replica(role, index) for role, text in ranges.items() for index in parse_ranges(text))
    return frozenset(islice(found, _MAX_READ))

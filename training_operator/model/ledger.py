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
from training_operator.model.status import StoredLedger

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_NUMBER = re.compile(r"[0-9]{1,9}")
# Others may write a status too. After a resize, a job has its old replicas and its new ones.
_MAX_READ = 2 * MAX_REPLICAS
_STORED_AS_IS = (
    *("attempt", "streak", "starting_since", "backoff_until", "suspensions", "sizes"),
    *("job_restarts", "free_job_restarts", "failure_attempt", "try_began", "in_place", "stalled"),
    "group_restarts",
)


class Ledger(Struct, frozen=True):
    """What `StoredLedger` stores. Its fields are described there."""

    succeeded: frozenset[Replica] = frozenset()
    pending_deletion: frozenset[Replica] = frozenset()
    """Stored as `retired`."""
    seen: frozenset[Replica] = frozenset()
    container_restarts: Mapping[Replica, int] = field(default_factory=dict)
    attempt: int = 0
    streak: int = 0
    starting_since: datetime | None = None
    backoff_until: datetime | None = None
    counted_uids: frozenset[str] = frozenset()
    """Stored as `accounted`."""
    suspensions: int = 0
    in_place: int = 0
    stalled: int = 0
    job_restarts: int = 0
    free_job_restarts: int = 0
    failure_attempt: int = 0
    try_began: datetime | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    resized: frozenset[Replica] = frozenset()
    group_restarts: Mapping[str, int] = field(default_factory=dict)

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
            **{name: getattr(stored, name) for name in _STORED_AS_IS},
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
            **{name: getattr(self, name) for name in _STORED_AS_IS},
        )

    def started_over(self, present: Iterable[Replica]) -> "Ledger":
        """Every present replica has to go, and all will run again, since peers need each other."""
        return replace(
            self,
            pending_deletion=frozenset(present),
            succeeded=frozenset(),
            seen=frozenset(),
            container_restarts={},
            resized=frozenset(),
            in_place=0,
            stalled=0,
        )

    @property
    def oldest_attempt(self) -> int:
        """Pods and batch Jobs that were made for an earlier attempt than this have to go."""
        return self.attempt - self.in_place

    def oldest_pod_attempt(self, restart_group: str) -> int:
        """A pod whose TRAINING_ATTEMPT is below this has to go. A group's pods are given it."""
        return self.oldest_attempt + self.suspensions + self.group_restarts.get(restart_group, 0)

    def has_counted(self, uid: str) -> bool:
        return short_uid(uid) in self.counted_uids


def short_uid(uid: str) -> str:
    """Enough to tell one job's pods apart."""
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
    """Reads what it can, in bounded time and memory: others may write a status too."""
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

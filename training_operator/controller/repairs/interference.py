"""What others have done to one job's children, and how often the operator has had to repair it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from training_operator.kube.resources import CONFIG_MAPS, ROLES, SERVICES, Resource
from training_operator.model.waiting import Refused, WaitingReason
from training_operator.runtime.clock import now
from training_operator.runtime.workqueue.backoff import doubled

ChildName = tuple[Resource, str]

# The content of these resources is not cached, and they have no changing status. So any change may
# be an edit, and is answered by writing the content again.
KEPT_AS_WRITTEN = (CONFIG_MAPS, SERVICES, ROLES)

# A person may undo a write a few times. After more in a row, the operator backs off.
FREE_REPEATS = 4
MAX_DELAY = 15.0
# A write that has held for this long starts a new count.
FORGET_AFTER = 60.0


class WriteUndone(Refused):
    """Others keep undoing a write. The job's other writes need not wait for it."""

    def __init__(self, child: ChildName) -> None:
        message = f"{child[0].kind} {child[1]}: something keeps undoing what the operator writes"
        super().__init__(WaitingReason.WRITE_UNDONE, message)


@dataclass(slots=True)
class _Repeats:
    write: Hashable = None
    count: int = 0
    latest: float = field(default_factory=now)


@dataclass(slots=True)
class Interference:
    edited: dict[ChildName, str] = field(default_factory=dict)
    """Children whose content may have been changed, each with its latest resourceVersion."""
    vanished: dict[ChildName, str] = field(default_factory=dict)
    """The UIDs of children that left the cache with no sign of a delete. They may still exist."""
    repeats: dict[ChildName, _Repeats] = field(default_factory=dict)

    def removed(self, child: ChildName) -> None:
        """From now on the child's creates are counted. Most children are only created once."""
        self.repeats.setdefault(child, _Repeats())

    def before_write(self, child: ChildName, write: Hashable) -> None:
        """Raises WriteUndone if the same write has been made too often to be made again yet."""
        repeats = self.repeats.get(child)
        if repeats and repeats.write == write and repeats.count > FREE_REPEATS:
            delay = doubled(1, repeats.count - FREE_REPEATS - 1, MAX_DELAY)
            if now() < repeats.latest + delay:
                raise WriteUndone(child)

    def after_write(self, child: ChildName, write: Hashable) -> None:
        """Raises WriteUndone if this write is unlikely to hold."""
        old = self.repeats.get(child)
        count = old.count + 1 if old and old.write == write else 1
        self.repeats[child] = _Repeats(write, count)
        if count > FREE_REPEATS:
            raise WriteUndone(child)

    def forget_old_writes(self) -> None:
        if self.repeats:
            since = now() - FORGET_AFTER
            self.repeats = {child: r for child, r in self.repeats.items() if r.latest > since}

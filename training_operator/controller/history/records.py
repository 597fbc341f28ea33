"""What a plan asks to have recorded, once its status is stored."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct


class KeepLog(Struct, frozen=True):
    """Keep the end of a container's log as that of an attempt."""

    attempt: int
    pod: str
    container: str
    attempts: Collection[int]
    """The attempts that the status lists. The logs of others are dropped."""
    previous: bool = False
    """The kubelet has restarted the container since."""
    text: str = ""
    """If set, it is kept, and the kubelet is not asked."""


class Record(Struct, frozen=True):
    """One line of the manager's log. It outlives the job."""

    event: Literal["failure", "verdict"]
    fields: Mapping[str, str | int | bool]
    reason: str = ""
    """The `reason` label of a failure. It is one of a fixed set."""
    node: str = ""
    """The node that a failure counts against, if any."""


class Usage(Struct, frozen=True):
    """What a job has used so far."""

    accelerators: int
    seconds: Callable[[datetime], Mapping[Any, int]]
    """The seconds of each phase, up to a given time."""


class History(Struct, frozen=True):
    log: KeepLog | None = None
    records: Sequence[Record] = ()
    usage: Usage | None = None

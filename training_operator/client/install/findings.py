"""What a check is given, and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client

MAX_LISTED = 5


@dataclass(frozen=True)
class Target:
    """A cluster, and the manager that is to run in it."""

    client: Client
    kinds: Sequence[JobKind]
    namespace: str
    service_account: str
    job_namespaces: Sequence[str]
    """Empty means all."""


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    """An error does harm if the manager starts now, or hides whether it would."""
    problem: str
    remedy: str


def some(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    listed = list(names)
    more = f" and {len(listed) - MAX_LISTED} more" if len(listed) > MAX_LISTED else ""
    return ", ".join(listed[:MAX_LISTED]) + more

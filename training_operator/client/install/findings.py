"""What a check is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client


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

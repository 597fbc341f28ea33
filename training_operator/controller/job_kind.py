"""What JobController, the webhooks and a dry run need to know about a kind of job."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client.registry import Collector

from training_operator.agent.inbox import EMPTY_INBOX, Inbox
from training_operator.controller.job_shape import STATES, JobShape
from training_operator.kube.objects import Json, Projection
from training_operator.kube.rbac import allow
from training_operator.kube.resources import PODS, SECRETS, Resource
from training_operator.lifecycle.planner import JobPlan
from training_operator.model.snapshot import Caches, Reference, Snapshot, StoredJob
from training_operator.model.state import FailureCause
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.runtime.informer import Source
from training_operator.runtime.manager import Manager
from training_operator.schema.model import FieldError

CHILD_VERBS = ("get", "list", "watch", "create", "patch", "delete")
DESCENDANT_VERBS = ("get", "list", "watch", "patch", "delete")


@dataclass(frozen=True)
class Admission:
    """What the webhooks do with one resource. Each function gets the object and its old state."""

    resource: Resource
    validate: Callable[[Json, Json | None], list[FieldError]]
    warnings: Callable[[Json, Json | None], list[str]] = lambda new, old: []
    mutate: Callable[[Json, Json | None], Json] | None = None
    """Returns the object as it should be stored."""
    corrects_others: bool = False
    """`mutate` only undoes side effects of other webhooks and clients, so it runs after them."""


class _Condition(Projection, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class _Conditions(Projection, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class JobKind(JobShape, ABC):
    """A resource, the objects its planner reads, and the planner."""

    framework: str
    """The `framework` label of its metrics."""
    children: Sequence[Source[Any]] = ()
    """Everything that plans create, update or delete: one source for each resource."""
    descendants: Sequence[Source[Any]] = ()
    """Objects that belong to children, such as the pods of a batch Job. Plans only delete them."""
    references: Sequence[Reference] = ()

    @property
    def controller_name(self) -> str:
        return f"{self.resource.kind.lower()}-controller"

    @abstractmethod
    def plan(self, snapshot: Snapshot, inbox: Inbox = EMPTY_INBOX) -> JobPlan:
        """Decides what to do about one job. It is pure: no I/O, no clock and no memory."""

    @abstractmethod
    def crds(self) -> list[Json]: ...

    @abstractmethod
    def admissions(self, caches: Caches) -> list[Admission]:
        """The webhooks' checks. They may read the kind's references from `caches`."""

    def waiting_for(self, error: Exception) -> Waiting:
        """What a job's status says of an exception from its plan, or from building a child."""
        return Waiting(WaitingReason.INTERNAL_ERROR, shorten(f"{type(error).__name__}: {error}"))

    def state(self, job: StoredJob) -> str:
        """The `state` label under which metrics count a job."""
        if (status := job.status_as(_Conditions)) is None:
            return "Unknown"
        held = [c for c in status.conditions if c.status == "True" and c.type in STATES]
        if held and held[-1].reason == FailureCause.CANCELLED:
            return held[-1].reason  # An alert on failed jobs must not count it.
        return held[-1].type if held else "Created"

    def event_source(self, job: StoredJob) -> tuple[Resource, str]:
        """The resource by which events refer to the job, and the component that they come from."""
        return self.resource, self.controller_name

    def retries_for_ever(self, snapshot: Snapshot) -> bool:
        """Whether nothing would end the job if its pods kept failing."""
        return False

    def hears_reports(self, job: Json) -> bool:
        """Whether a valid job's success may depend on its metrics, or on a child's status."""
        return False

    def shipped_runtimes(self) -> list[Json]:
        """The runtimes that are installed with the operator."""
        return []

    def collectors(self, manager: Manager) -> list[Collector]:
        """Metrics that only this kind has. It is called once the kind's controller exists."""
        return []

    def rules(self) -> list[Json]:
        """The RBAC rules that the manager needs for this kind."""
        return [
            allow(self.resource, "list", "watch", "patch", "delete"),
            allow(self.resource, "update", "patch", subresource="status"),
            # Needed to set blockOwnerDeletion where owner references are enforced.
            allow(self.resource, "update", subresource="finalizers"),
            # For the kept logs of failed pods.
            allow(PODS, "get", subresource="log"),
            allow(SECRETS, "create", "patch"),
            *(allow(source.resource, *CHILD_VERBS) for source in self.children),
            *(allow(source.resource, *DESCENDANT_VERBS) for source in self.descendants),
            *(allow(each.source.resource, "list", "watch") for each in self.references),
        ]

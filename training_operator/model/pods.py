"""What the operator caches of pods and batch Jobs."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from msgspec import field
from msgspec.structs import force_setattr, replace

from training_operator.kube.objects import Projection
from training_operator.kube.requests import accelerators_by_name
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.model.children import OPERATOR_NAME, ChildObject
from training_operator.model.pod_secrets import Environment, SecretUse, Volume, secret_uses
from training_operator.model.timers import due
from training_operator.runtime.informer import Source


def grace_period(seconds: int) -> timedelta:
    """The grace period as the API server computes it: in 64 bits, which wrap at 292 years."""
    nanoseconds = (seconds * 10**9 + 2**63) % 2**64 - 2**63
    return timedelta(seconds=nanoseconds // 10**9)


class ObjectCondition(Projection, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Terminated(Projection, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerWaiting(Projection, frozen=True):
    reason: str = ""
    message: str = ""


class ContainerState(Projection, frozen=True):
    waiting: ContainerWaiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Projection, frozen=True):
    name: str = ""
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class _WithConditions(Projection, frozen=True):
    conditions: tuple[ObjectCondition, ...] = ()

    def holds(self, type: str) -> ObjectCondition | None:
        """The condition of that type, if it is True."""
        for condition in self.conditions:
            if condition.type == type and condition.status == "True":
                return condition
        return None


class ClaimName(Projection, frozen=True):
    resource_claim_name: str | None = None


class PodStatus(_WithConditions, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    start_time: datetime | None = None
    resource_claim_statuses: tuple[ClaimName, ...] = ()
    """The claims that were made for the pod from templates."""

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        """All containers, the init containers first."""
        return self.init_container_statuses + self.container_statuses


class NodeSelector(Projection, frozen=True):
    hostname: str = field(default="", name="kubernetes.io/hostname")


class _Resources(Projection, frozen=True):
    limits: dict[str, str | int | float | None] = {}


class _Container(Environment, frozen=True):
    resources: _Resources = _Resources()


@lru_cache(1024)
def _devices(limits: tuple[tuple[str, object], ...]) -> tuple[tuple[str, int], ...]:
    """Cached, so that all pods with the same limits share one tuple."""
    return tuple(accelerators_by_name(limits).items())


class PodSpec(Projection, frozen=True):
    node_name: str = ""
    node_selector: NodeSelector | None = None
    restart_policy: Literal["Always", "OnFailure", "Never"] = "Never"
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30
    resource_claims: tuple[ClaimName, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[Environment, ...] | None = None
    volumes: tuple[Volume, ...] | None = None
    """These three are emptied once the next two have been taken from them, for a small cache."""
    secrets: tuple[SecretUse, ...] = ()
    devices: tuple[tuple[str, int], ...] = ()
    """How many of each accelerator the containers ask for."""

    def __post_init__(self) -> None:
        if self.containers:
            limits = (pair for each in self.containers for pair in each.resources.limits.items())
            force_setattr(self, "devices", _devices(tuple(limits)))
            containers = (*(self.init_containers or ()), *self.containers)
            force_setattr(self, "secrets", secret_uses(containers, self.volumes or ()))
            force_setattr(self, "containers", ())
            force_setattr(self, "init_containers", None)
            force_setattr(self, "volumes", None)


class Pod(ChildObject, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_placed(self) -> bool:
        """Whether the pod has a node, and so holds its share of that node until it has finished."""
        return bool(self.spec.node_name) or self.status.phase != "Pending"

    @property
    def active_since(self) -> datetime | None:
        return self.status.start_time or self.metadata.creation_timestamp

    @property
    def deadline(self) -> datetime | None:
        """When the kubelet stops the pod for its activeDeadlineSeconds."""
        return due(self.active_since, self.spec.active_deadline_seconds)

    @property
    def troubled(self) -> bool:
        """Whether it is being deleted or has failed, or one of its containers ever has."""
        status = self.status
        return bool(self.metadata.deletion_timestamp or status.phase == "Failed") or any(
            each.restart_count or (each.state.terminated and each.state.terminated.exit_code)
            for each in status.containers
        )

    @property
    def is_of_job(self) -> bool:
        """Whether a batch Job has made the pod."""
        return self.metadata.controller is not None and self.metadata.controller.kind == "Job"

    @property
    def completion_index(self) -> int:
        """An Indexed Job names a pod after itself, the pod's index and a random suffix."""
        index = self.metadata.name.rpartition("-")[0].rpartition("-")[2]
        return int(index) if index.isdecimal() else 0

    def end_of(self, container: str) -> Terminated | None:
        """How that container has ended, if it has."""
        statuses = self.status.container_statuses
        return next((each.state.terminated for each in statuses if each.name == container), None)

    def ends(self) -> list[Terminated]:
        """The present and the previous end of each container."""
        states = (
            state for each in self.status.containers for state in (each.state, each.last_state)
        )
        return [state.terminated for state in states if state.terminated]

    def with_messages(self, new: Callable[[str], str]) -> "Pod":
        """The pod with each termination message put through `new`."""

        def state(old: ContainerState) -> ContainerState:
            end = old.terminated
            return replace(old, terminated=replace(end, message=new(end.message))) if end else old

        def statuses(old: tuple[ContainerStatus, ...]) -> tuple[ContainerStatus, ...]:
            return tuple(
                replace(each, state=state(each.state), last_state=state(each.last_state))
                for each in old
            )

        status = replace(
            self.status,
            init_container_statuses=statuses(self.status.init_container_statuses),
            container_statuses=statuses(self.status.container_statuses),
        )
        return replace(self, status=status)


class BatchJobSpec(Projection, frozen=True):
    suspend: bool = False
    parallelism: int = 1
    completions: int | None = None
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    pod_replacement_policy: str = ""

    @property
    def replaces_pods(self) -> bool:
        return self.backoff_limit != 0 and self.backoff_limit_per_index != 0


class BatchJobStatus(_WithConditions, frozen=True):
    active: int = 0
    ready: int = 0
    succeeded: int = 0
    completed_indexes: str = ""
    failed: int = 0
    start_time: datetime | None = None


class BatchJob(ChildObject, frozen=True):
    spec: BatchJobSpec = BatchJobSpec()
    status: BatchJobStatus = BatchJobStatus()

    @property
    def finished(self) -> bool:
        return bool(self.status.holds("Complete") or self.status.holds("Failed"))

    @property
    def size(self) -> int:
        """How many pods it runs at once."""
        completions = self.spec.completions
        return min(
            self.spec.parallelism, self.spec.parallelism if completions is None else completions
        )


POD_SOURCE = Source(PODS, Pod, label_selector=OPERATOR_NAME)
BATCH_JOB_SOURCE = Source(BATCH_JOBS, BatchJob, label_selector=OPERATOR_NAME)

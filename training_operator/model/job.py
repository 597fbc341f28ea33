"""The job model: what the life cycle needs to know of a job, whichever API it came from."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from msgspec import Struct

from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.model.schedulers import GangScheduler, PodGroupOptions
from training_operator.model.spec import Agent, CleanPodPolicy, Recovery, RestartPolicy
from training_operator.model.status import Failure, Metric
from training_operator.model.waiting import Waiting

Exits = Literal["WithJob", "Later", "Never"]
"""When a role's pods exit by themselves, relative to the job's success."""


class Replica(NamedTuple):
    """One member of a job."""

    role: str
    index: int  # type: ignore[assignment]  # hides tuple.index, which nobody needs here


def _by_role() -> dict[str, set[int]]:
    return defaultdict(set)


class Reports(NamedTuple):
    """What the training code and the job's other children say of themselves."""

    metrics: Sequence[Metric] = ()
    child_status: Callable[[Resource, str], Json | None] = lambda resource, name: {}
    """Returns None for a resource whose status is not watched."""


NO_REPORTS = Reports()


@dataclass(frozen=True)
class Progress:
    """How far a job's replicas are. Each field maps a role to a set of indices."""

    created: dict[str, set[int]] = field(default_factory=_by_role)
    """Replicas that have a pod, in any phase, that is not being deleted."""
    running: dict[str, set[int]] = field(default_factory=_by_role)
    ready: dict[str, set[int]] = field(default_factory=_by_role)
    succeeded: dict[str, set[int]] = field(default_factory=_by_role)
    """Replicas that succeeded, whether or not their pods still exist."""
    _reports: Reports = field(default=NO_REPORTS, repr=False, compare=False)

    @property
    def metrics(self) -> dict[str, str]:
        """The metrics in the latest report of the training code, as text.

        A report that arrives after the job has ended changes none of the kind's status fields.
        """
        return {each.name: each.value for each in self._reports.metrics}

    def metric(self, name: str) -> float | None:
        """One of `metrics`. None if it is missing, or is not a finite number."""
        try:
            number = float(self.metrics.get(name, ""))
        except ValueError:
            return None
        return number if math.isfinite(number) else None

    def child_status(self, resource: Resource, name: str) -> Json:
        """The status of one of the job's `objects`. Empty until it exists and has one."""
        if (status := self._reports.child_status(resource, name)) is None:
            raise ValueError(f"to read a {resource.kind}'s status, put WithStatus(...) in `owns`")
        return status


class RetriedBy(Enum):
    """Who answers the failure of a pod. The operator only counts the retries that others make."""

    OPERATOR = auto()
    KUBELET = auto()
    JOB = auto()
    """The replica's batch Job, within its own backoffLimit."""
    JOBSET = auto()
    """The job's JobSet, which restarts all its Jobs."""


def needs_every_failure(recovery: Recovery | None, restart_group: str = "") -> bool:
    """Whether these settings act on each failure of a role."""
    if restart_group:
        return True
    return recovery is not None and (
        recovery.restart_scope == "Job" or bool(recovery.failure_rules or recovery.avoid_node_after)
    )


def retried_by(
    recovery: Recovery | None, policy: RestartPolicy, restart_group: str, *, batch: bool
) -> RetriedBy:
    """For a role that has a restartPolicy. With `batch`, its pod runs through a batch Job."""
    if policy == "ExitCode" or needs_every_failure(recovery, restart_group):
        return RetriedBy.OPERATOR
    return RetriedBy.JOB if batch else RetriedBy.KUBELET


class ReplicaGroup(Struct, frozen=True):
    """The replicas of one role. A replica is a pod, or a batch Job with its pods."""

    count: int
    restart_policy: RestartPolicy = "OnFailure"
    main_container: str = ""
    containers: Callable[[], Collection[str]] | None = None
    """Names the containers that the job asked for. Any other was injected on admission."""
    pods_per_replica: int = 1
    accelerators: int = 0
    """How many GPUs and other accelerators each pod asks for."""
    restart_group: str = ""
    """Roles with the same restart group restart together. Unset under restartScope Job."""
    probed: bool = False
    """The kubelet kills the main container if a probe of it fails."""
    agent_obstacle: str = ""
    """What in the main container's spec speaks against an agent that the job did not ask for."""
    retried_by: RetriedBy = RetriedBy.KUBELET
    exits: Exits = "WithJob"

    @property
    def operator_retries(self) -> bool:
        return self.retried_by is RetriedBy.OPERATOR

    @property
    def pods(self) -> int:
        return self.count * self.pods_per_replica


class Rewrite(NamedTuple):
    """How a pod's command differs in an attempt with fewer pods. `$(NAME)` is not expanded yet."""

    variables: tuple[tuple[str, str], ...]
    words: tuple[tuple[int, str], ...]
    """By their positions in the container's command and arguments."""


class Rules:
    """The questions that each API answers in its own way.

    These defaults are for a job whose spec cannot be read: it neither runs nor succeeds.
    """

    def no_progress(self) -> Progress:
        return Progress()

    def name_of(self, replica: Replica) -> str:
        return f"{replica.role}-{replica.index}"

    def may_start(self, role: str, progress: Progress) -> bool:
        return True

    def running(self, progress: Progress) -> bool:
        return False

    def succeeded(self, progress: Progress) -> bool:
        return False

    def tolerates(self, replica: Replica, failure: Failure) -> bool:
        """Whether the job goes on without a replica that may not be retried."""
        return False

    def follows_resize(self, old_counts: Mapping[str, int], roles: Collection[str]) -> bool:
        """Whether these roles' pods, made for the old replica counts, work with the new ones."""
        return True

    def size_problem(self) -> str:
        """A message if the job has replicas that its framework will not use, or else empty."""
        return ""

    def rewrite(self, members: Sequence[Replica], index: int) -> Rewrite | None:
        """For one of the only pods that train, which are given by their places."""
        return None


class Gang(Struct, frozen=True):
    """What a job asks of a gang scheduler."""

    scheduler: GangScheduler
    pod_spec: Callable[[str], Json]
    """The spec of a role's pods, from which their requests are summed."""
    options: PodGroupOptions
    roles: Sequence[str] = ()
    """The roles that count towards minMember. If empty, those that may start now."""
    joined: Collection[str] | None = None
    """The roles whose pods join the group. None means all."""
    min_member: int | None = None
    """The user's minAvailable, which replaces the number of pods."""
    min_resources: Mapping[str, object] | None = None
    """The user's minResources, which replace the sum of the pods' requests."""
    holds_pods: bool = True
    """No pod is created until the group is admitted."""
    assigns_scheduler: bool = True
    """Pods that name no scheduler get this one. Any other would place them one by one."""
    names_tasks: bool = True
    """Pods get their role as their task, which Trainer does not give them."""


class JobModel(Struct, frozen=True, kw_only=True):
    groups: Mapping[str, ReplicaGroup]
    """By role. Empty if the spec cannot be read; such a job can still be suspended, and end."""
    rules: Rules
    suspend: bool = False
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None
    clean_pod_policy: CleanPodPolicy | None = "Running"
    """Which pods are deleted at its end. With no policy, pods are stopped and none is deleted."""
    backoff_limit: int | None = None
    recovery: Recovery | None = None
    has_defaults: bool = False
    """The job uses cluster defaults, so its status must be stored before any child exists."""
    gang: Gang | None = None
    reporting_roles: Collection[str] = ()
    """The roles whose pods are told where to report their progress."""
    agent_roles: Collection[str] = ()
    """The roles whose command the agent wraps. Empty if it is off."""
    agent_is_optional: bool = False
    """The agent comes from a runtime or the cluster's defaults, so it must never fail the job."""
    leaves_agent_out: bool = False
    """Its settings have an agent, which it has turned off or skipped."""
    mpi_workers: Mapping[str, str] = {}
    """The container in which Open MPI starts ranks from another pod, by role."""
    waiters: Collection[str] = ()
    """Init containers that only wait for peers, so that their restarts are free."""
    blocked_reason: Waiting | None = None
    """Why no child may be created or resized for now, such as an invalid edit."""
    validation_error: str = ""
    """The validation error that fails a job which never started."""
    resizable: bool = False
    """The user can change the replica counts of a running job."""
    elastic: bool = False
    """The job trains even while some of its pods are missing."""
    blocking_restart: bool = False
    """No replica is created while an old one is still being deleted."""

    def __contains__(self, replica: Replica) -> bool:
        group = self.groups.get(replica.role)
        return group is not None and replica.index < group.count

    @property
    def replica_count(self) -> int:
        return sum(group.count for group in self.groups.values())

    @property
    def restarts_whole_job(self) -> bool:
        return self.recovery is not None and self.recovery.restart_scope == "Job"

    @property
    def restarted_by_delegate(self) -> bool:
        return any(group.retried_by is RetriedBy.JOBSET for group in self.groups.values())

    @property
    def agent(self) -> Agent | None:
        return self.recovery.agent if self.recovery else None

    @property
    def agents_act_together(self) -> bool:
        """Whether agents keep all pods in one attempt. No such pod outlasts a suspend."""
        return self.restarts_whole_job and bool(self.agent_roles)

    @property
    def restarts_in_place(self) -> bool:
        """A probe would fail between two attempts, and a startup probe never runs again."""
        return (
            self.restarts_whole_job
            and self.agent is not None
            and self.agent.restart_in_place
            and not any(self.groups[role].probed for role in self.agent_roles)
        )

    @property
    def agent_pods(self) -> int:
        return sum(self.groups[role].pods for role in self.agent_roles)

    @property
    def min_pods(self) -> int | None:
        """The fewest pods that may train, if that is fewer than all."""
        least = self.recovery and self.recovery.min_replicas
        return least if least and self.restarts_in_place and least < self.agent_pods else None

    @property
    def recreates_all_pods(self) -> bool:
        """Whether one failed pod ends all the others. With the agent, its successor joins them."""
        return self.restarts_whole_job and self.agent is None

    def may_start(self, progress: Progress) -> list[str]:
        """The roles whose replicas may be created at this point of the start order."""
        return [role for role in self.groups if self.rules.may_start(role, progress)]

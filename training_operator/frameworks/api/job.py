"""A job as plugins see it: decoded, defaulted, and with the names of its replicas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.kube.templates import find_container
from training_operator.model.job import NO_REPORTS, Exits, Progress, Replica, Reports
from training_operator.model.spec import RestartPolicy

SpecT = TypeVar("SpecT", bound=JobSpec)


class Port(NamedTuple):
    """A port that is added to the main container, unless it has one of that name.

    So a job changes the number by giving its container a port of the same name.
    """

    name: str
    number: int


@dataclass(frozen=True)
class Role:
    """A type of replica, such as `Worker`, and the rules for it."""

    name: str
    """Letters and digits. A name that a job gives to a role with `any_name` may also hold `-`."""
    required: bool = False
    """Whether every job must have this role."""
    min_replicas: int = 0
    max_replicas: int | None = None
    default_replicas: int = 1
    """The number if the job gives none."""
    restart_policy: RestartPolicy | None = None
    """The default for this role, if not the framework's."""
    indexed: bool = True
    """False for a lone replica whose name has no index, as in `job-launcher`."""
    batch: bool = False
    """Runs the replica through a batch Job, which then does its retries."""
    ports: Sequence[Port] = ()
    """Ports of this role's main container and Services, beside the kind's `port`."""
    any_name: bool = False
    """Each role of a job that the kind does not declare is one of these, under its own name.

    Such roles share this one's bounds, restart policy, ports and restart group, and `required` asks
    for at least one. A kind can have one role with `any_name`, and a job 16 roles in all.

    Hooks see the job's names, which `job.roles(name)` lists. `job.count(name)` and the like raise,
    unless the job has a role of that very name. To remove a role from a running job, set its
    `replicas` to 0: the pods of a role that has left the spec run on.
    """
    restart_group: str = ""
    """The roles that have the same name here restart together, and the others run on.

    A retry deletes all the group's pods, and makes none until all are gone. Replicas that had
    succeeded run again, and TRAINING_ATTEMPT grows by one in all. It counts as one retry, however
    many peers fail, and as none after a disruption or a change of the group's replica counts. The
    pods are never restarted in place.

    The restart policy and the failure rules still decide whether to retry. A job's own
    `restartScope: Job`, or a hang that its agent finds, restarts every role. A `restartScope` in
    the cluster's defaults does not apply.
    """
    reports: bool = False
    """Its pods are told where to report metrics, even if the job has no `recovery` block."""
    exits: Exits = "WithJob"
    """When its pods exit by themselves after a success.

    Never is for servers, which are stopped once the other pods have ended. Later is for an
    evaluator, which may finish.
    """


@dataclass(frozen=True)
class WithStatus:
    """An entry of `owns` whose objects' status the hooks read with `progress.child_status`.

    Each change of a status leads to a sync. `Conformance` gives such a child no status, so test a
    kind that needs one with `SampleJob` and the `operator` fixture. This kind starts its workers
    once its own Deployment is available:

    ```python
    # cached_job.py
    from training_operator import Child, Framework, Resource, Role, WithStatus

    DEPLOYMENTS = Resource("apps", "v1", "Deployment", "deployments")


    class Cached(Framework):
        group = "example.com"
        kind = "CachedJob"
        roles = (Role("Worker"),)
        owns = (WithStatus(DEPLOYMENTS),)

        def objects(self, job, progress):
            if job.active:
                labels = {"cache": job.name}
                pod = {"containers": [{"name": "redis", "image": "redis:8"}]}
                template = {"metadata": {"labels": labels}, "spec": pod}
                spec = {"selector": {"matchLabels": labels}, "template": template}
                yield Child(DEPLOYMENTS, f"{job.name}-cache", {"spec": spec})

        def may_start(self, job, role, progress):
            status = progress.child_status(DEPLOYMENTS, f"{job.name}-cache")
            return status.get("availableReplicas", 0) > 0
    ```
    """

    resource: Resource


@dataclass(frozen=True)
class Group:
    """The replicas of one role in one job, with every default applied."""

    role: Role
    key: str
    """The role as the manifest spells it."""
    count: int
    restart_policy: RestartPolicy
    template: Json
    container: str
    """The name of the main container."""
    port: int
    declared: str = ""
    """For a role that the job's author named, the name of the role that has `any_name`."""


@dataclass(frozen=True)
class Job(Generic[SpecT]):
    """One job, to be read and never changed.

    A role that the job lacks counts as empty. One that neither the kind nor the job has raises an
    error, which `render` reports.
    """

    name: str
    namespace: str
    annotations: Mapping[str, str]
    spec: SpecT
    groups: Mapping[str, Group]
    """By role, in the order in which the framework declares them."""
    active: bool = True
    """False in `objects` and `status` while the job is suspended, and once it has ended."""
    _roles: Sequence[str] = ()
    """The only roles that one may ask about. Empty if any name can be a role."""
    _any_name: str = ""
    """The role that has `any_name`, if the kind declares one."""

    def __contains__(self, replica: Replica) -> bool:
        """Whether the job has this replica, as it is sized now."""
        group = self.groups.get(replica.role)
        return group is not None and replica.index < group.count

    def count(self, role: str) -> int:
        """How many replicas the role has: 0 if the job lacks it."""
        group = self.groups.get(role) or self._group(role)
        return group.count if group else 0

    @property
    def total(self) -> int:
        """How many replicas the job has."""
        return sum(group.count for group in self.groups.values())

    def replicas(self) -> Iterator[Replica]:
        """Every replica, role by role."""
        for role, group in self.groups.items():
            for index in range(group.count):
                yield Replica(role, index)

    def rank(self, replica: Replica) -> int:
        """The replica's position in `replicas()`."""
        roles = list(self.groups)
        return sum(map(self.count, roles[: roles.index(replica.role)])) + replica.index

    def host(self, role: str, index: int = 0) -> str:
        """The name of a replica's pod, which resolves in all the job's pods."""
        group = self.groups.get(role) or self._group(role)
        if group is None or group.role.indexed:
            return f"{self.name}-{role.lower()}-{index}"
        return f"{self.name}-{role.lower()}"

    def address(self, role: str, index: int = 0) -> str:
        """A name for the replica that resolves in the whole cluster. It ends in `.svc`."""
        subdomain = f".{self.name}" if self.spec.run_policy.services == "PerJob" else ""
        return f"{self.host(role, index)}{subdomain}.{self.namespace}.svc"

    def hosts(self, role: str) -> list[str]:
        """The host names of all the role's replicas."""
        return [self.host(role, index) for index in range(self.count(role))]

    def port(self, role: str, name: str = "") -> int:
        """The kind's port in that role's pods, or the role's own port of that name.

        0 if the job lacks the role. A role that has only ports of its own needs the name.
        """
        group = self.groups.get(role) or self._group(role)
        if group is None:
            return 0
        defaults = dict(group.role.ports)
        if not name:
            if defaults and not group.port:
                calls = " or ".join(f"job.port({role!r}, {each!r})" for each in defaults)
                raise ValueError(f"the kind has no `port`, so name one of the role's: {calls}")
            return group.port
        if name not in defaults:
            raise ValueError(f"{role} has no port {name!r} among its `ports`")
        main = find_container(group.template, group.container) or {}
        given = {port.get("name"): port["containerPort"] for port in main.get("ports") or ()}
        return int(given.get(name, defaults[name]))

    def roles(self, declared: str) -> list[str]:
        """The names that the job gives to a role with `any_name`, in alphabetical order."""
        if declared != self._any_name:
            self._group(declared)
        return [role for role, group in self.groups.items() if declared in (role, group.declared)]

    def _group(self, role: str) -> Group | None:
        group = self.groups.get(role)
        # A job with no replicas has "" for its lead role.
        if group or not role:
            return group
        if role == self._any_name:
            raise ValueError(
                f"{role!r} stands for roles that the job names: use each of job.roles({role!r})"
            )
        if self._roles and role not in self._roles:
            raise ValueError(f"{role!r} is not a role; the roles are {', '.join(self._roles)}")
        return None


class _Indices(dict[str, set[int]]):
    """A misspelt role must raise: read as empty, it would keep a job from ever succeeding."""

    def __init__(self, job: Job[Any]) -> None:
        self._job = job

    def __missing__(self, role: str) -> set[int]:
        if role not in self._job.groups:
            self._job.count(role)
        return self.setdefault(role, set())


def no_progress(job: Job[Any], reports: Reports = NO_REPORTS) -> Progress:
    return Progress(_Indices(job), _Indices(job), _Indices(job), _Indices(job), reports)

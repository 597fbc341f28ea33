"""The plugin base: a job kind declares what is particular to it, and inherits the rest."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol

from training_operator.frameworks.api.job import Job, Port, Role, SpecT, WithStatus
from training_operator.frameworks.api.spec import JobSpec, SchedulingPolicy
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.kube.templates import Env
from training_operator.model.children import Child
from training_operator.model.fewer_pods import Peers
from training_operator.model.job import Progress, Replica
from training_operator.model.spec import RestartPolicy
from training_operator.model.status import Failure
from training_operator.schema.crd import Version
from training_operator.schema.model import FieldError, Model, type_argument

if TYPE_CHECKING:
    from training_operator.frameworks.pytorch_init import InitContainer

Cause = Literal["ReplicaFailed", "BackoffLimitExceeded", "DeadlineExceeded", "StartTimeout"]


class ManagerSettings(Protocol):
    """The fields of the operator's `Settings` that shape a kind's pods."""

    @property
    def cluster_domain(self) -> str: ...

    @property
    def pytorch_init(self) -> "InitContainer": ...

    @property
    def mpi_kubectl_delivery_image(self) -> str: ...


class Framework(Generic[SpecT]):
    """A kind of job. Subclass `Framework[YourSpec]`, and set at least `group`, `kind` and `roles`.

    Its methods, the hooks, are synchronous and have no client. They may be called at any time, any
    number of times, and must give the same answer to the same arguments.

    Start the names of your own members with `_`, so that none clashes with a later release's hook.
    A member that has a hook's name and not its parameters is refused as the plugin loads. A new
    kind rarely needs the hooks after `status`: most let the built-in kinds behave as they do under
    the Go operators.
    """

    # A plugin may have members of its own, so give a new member a name that none would choose.

    group: ClassVar[str]
    """The API group, such as `example.com`."""
    kind: ClassVar[str]
    """The kind, such as `DaskJob`."""
    roles: ClassVar[Sequence[Role]]
    """The types of replica. The first that a job has leads it."""
    version: ClassVar[str] = "v1"
    """The API version."""
    replicas_field: ClassVar[str] = "replicaSpecs"
    """The spec field that maps roles to their replicas."""
    container: ClassVar[str | None] = None
    """The name that the main container must have. If None, the first container is the main one."""
    port: ClassVar[Port | None] = None
    """The port on which replicas reach each other. It is added to every role."""
    restart_policy: ClassVar[RestartPolicy] = "Never"
    """The default for every role. In a job with `recovery`, Never here becomes OnFailure."""
    scale_role: ClassVar[str | None] = None
    """The role that `kubectl scale` and autoscalers resize."""
    loose_roles: ClassVar[bool] = False
    """Accepts roles in any case, and undeclared roles. Prefer a role with `any_name`."""
    replica_services: ClassVar[bool] = True
    """Makes `job.host(...)` resolve, with the Services that `runPolicy.services` asks for."""
    env_for_sidecars: ClassVar[bool] = True
    """Sets `env` in every container and init container. If False, a container other than the main
    one gets only the variables that it refers to."""
    waiters: ClassVar[Sequence[str]] = ()
    """Init containers that only wait for peers. When they give up and start over, it is free."""
    wait_for_gang: ClassVar[bool] = True
    """Creates no pod until Volcano has admitted the job's group."""
    owns: ClassVar[Sequence[Resource | WithStatus]] = ()
    """The resources of everything that `objects` may return, in any variant."""
    grants: ClassVar[Sequence[Json]] = ()
    """RBAC rules that `objects` hands out, and that the manager must therefore hold."""
    managers: ClassVar[Sequence[str]] = ("kubeflow.org/training-operator",)
    """The values of `runPolicy.managedBy` that mean this operator."""
    spec_type: ClassVar[type[JobSpec]] = JobSpec
    """Taken from the class's type argument."""
    records_start_events: ClassVar[bool] = False
    """Records an event when a job is created, and each time it starts to run."""
    moves_gang_between_queues: ClassVar[bool] = False
    """Moves the job's Volcano group when its queue is edited."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if argument := type_argument(cls):
            cls.spec_type = argument

    @property
    def name(self) -> str:
        """The `framework` label of the kind's metrics. By default: the kind without "Job"."""
        return self.kind.lower().removesuffix("job")

    @property
    def plural(self) -> str:
        """The resource's name in URLs and RBAC rules. By default: the kind with an "s"."""
        return f"{self.kind.lower()}s"

    @property
    def operator_name(self) -> str:
        """The value of the `training.kubeflow.org/operator-name` label on the job's objects.

        By default: the kind in lower case, with "-controller".
        """
        return f"{self.kind.lower()}-controller"

    # What most plugins define.

    def env(self, job: Job[SpecT], replica: Replica) -> Env:
        """The variables through which a replica finds its peers."""
        return {}

    def validate(self, job: Job[SpecT]) -> Iterable[FieldError]:
        """What is wrong with the job, beyond its types and roles. An invalid job gets no pods."""
        return ()

    def succeeded(self, job: Job[SpecT], progress: Progress) -> bool:
        """Whether the job has succeeded. By default: when all replicas of the lead role have."""
        lead = self.lead_role(job)
        return 0 < job.count(lead) == len(progress.succeeded[lead])

    def customize(self, job: Job[SpecT], replica: Replica, pod: Json) -> None:
        """Changes the replica's finished pod manifest in place."""

    def objects(self, job: Job[SpecT], progress: Progress) -> Iterable[Child]:
        """Other objects that the job should have now. They are created in order, before any pod.

        An object that is no longer returned is deleted.
        """
        return ()

    def status(self, job: Job[SpecT], progress: Progress) -> Model | None:
        """The kind's own status fields. An override names their `Model` as its return type.

        They are computed in each sync of a valid job, and for the last time as it ends. A field
        that is None is left out, and all may take 32 kB. Their names must differ from those that
        every job's status has. A `Column` may not be headed Name, State, Age, Restarts, Waiting,
        Progress or Remaining. If this raises, or returns a value of the wrong type, the job waits
        with the reason PluginError.
        """
        return None

    # What few plugins need.

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        """The operator calls this once, before it asks about any job.

        `settings` has the `cluster_domain`, `pytorch_init` and `mpi_kubectl_delivery_image` of
        `Settings`.
        """

    def reserves(self, job: Job[SpecT], variable: str) -> bool:
        """Whether the value from `env` replaces the user's own, as a rank or a peer's address must.

        By default: every variable but PYTHONUNBUFFERED.
        """
        return variable != "PYTHONUNBUFFERED"

    def lead_role(self, job: Job[SpecT]) -> str:
        """The role that stands for the job. By default: the first that has replicas."""
        return next((role for role, group in job.groups.items() if group.count), "")

    def is_lead(self, job: Job[SpecT], replica: Replica) -> bool:
        """Whether the pod gets the label by which SDKs find the job's main log.

        By default: replica 0 of the lead role.
        """
        return replica == (self.lead_role(job), 0)

    def running(self, job: Job[SpecT], progress: Progress) -> bool:
        """Whether the job is running. By default: when a replica of the lead role is."""
        return bool(progress.running[self.lead_role(job)])

    def may_start(self, job: Job[SpecT], role: str, progress: Progress) -> bool:
        """Whether the role's pods may be created yet. By default they may.

        `render` and `Conformance` have no metrics and no child's status at this point. `render`
        leaves out the pods that wait for one, and `Conformance` cannot test such a kind.
        """
        return True

    def tolerates(self, job: Job[SpecT], replica: Replica, failure: Failure) -> bool:
        """Whether the job goes on without a replica that failed for good. By default it fails."""
        return False

    def failure_reason(self, job: Job[SpecT], cause: Cause, failure: Failure | None) -> str:
        """The reason of the Failed condition. By default: the kind, with "Failed".

        `cause` is ReplicaFailed, BackoffLimitExceeded, DeadlineExceeded or StartTimeout. A
        cancelled job has the reason Cancelled, and the plugin is not asked.
        """
        return f"{self.kind}Failed"

    def warnings(self, job: Job[SpecT]) -> Iterable[str]:
        """What to tell the user who submits a valid job, such as that a field is deprecated."""
        return ()

    def scheduling_policy(self, job: Job[SpecT]) -> SchedulingPolicy:
        """What the job asks of the gang scheduler. By default: `runPolicy.schedulingPolicy`."""
        return job.spec.run_policy.scheduling_policy or SchedulingPolicy()

    def defaults(self, spec: SpecT) -> SpecT:
        """The spec that the job runs by. The stored spec is never rewritten."""
        return spec

    def variant(self, spec: SpecT) -> "Framework[SpecT]":
        """The plugin that runs this job, for a kind whose jobs run in more than one way."""
        return self

    def roles_under_agent(self, job: Job[SpecT]) -> Sequence[str]:
        """The roles whose command the agent wraps. By default: all."""
        return list(job.groups)

    def mpi_workers(self, job: Job[SpecT]) -> dict[str, str]:
        """By role, the container in which Open MPI starts ranks from another pod, for `stacks`."""
        return {}

    def learns_of_resize(self, job: Job[SpecT]) -> bool:
        """Whether running replicas learn of a resize, although their variables cannot change.

        By default they do not.
        """
        return False

    def trains_through_resize(self, job: Job[SpecT]) -> bool:
        """Whether it trains on as replicas come and go. It then takes no default restartScope.

        By default: as `learns_of_resize` says.
        """
        return self.learns_of_resize(job)

    def env_with_fewer_pods(self, job: Job[SpecT], peers: Peers) -> Env | None:
        """The variables that change when only some pods train. None refuses minReplicas."""
        return None

    def waiter_container_names(self, job: Job[SpecT]) -> Sequence[str]:
        """The names that `waiters` have in this job's pods."""
        return self.waiters

    def size_mismatch_message(self, job: Job[SpecT]) -> str:
        """Why the framework will not use all of the job's replicas, or "" if it will.

        The job shows it with the reason SizeMismatch.
        """
        return ""

    def versions(self, version: Version) -> Sequence[Version]:
        """The versions that the CRD serves, given the one generated for `self.version`."""
        return [version]

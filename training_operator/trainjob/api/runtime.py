"""TrainingRuntime and ClusterTrainingRuntime: the blueprint that a TrainJob fills in."""

from typing import Annotated, Literal

import msgspec

from training_operator.backends.jobset_spec import JobSetSpec
from training_operator.kube.objects import Json
from training_operator.model.spec import Recovery
from training_operator.schema.model import Count, Model, Seconds, at_most, keyed_by, rule, schema
from training_operator.trainjob.api.common import Int32, Metadata

POLICY_NAMES = ("torch", "mpi", "jax", "xgboost", "flux", "plugin")
_ONE_POLICY = rule(
    f"[{', '.join(f'has(self.{name})' for name in POLICY_NAMES)}].filter(x, x).size() <= 1",
    "only one of the policies can be set",
)


class EnvTarget(Model):
    """Containers besides the trainer that get the PET_* variables."""

    job_name: str
    """Their replicated job."""
    container_names: Annotated[
        list[Annotated[str, at_most(63)]], msgspec.Meta(min_length=1, max_length=8)
    ]
    """Names of containers or init containers."""


class EnvInjection(Model):
    """Where else the PET_* variables go."""

    targets: Annotated[list[EnvTarget], at_most(16), keyed_by("jobName")] = []
    """The containers, by replicated job."""


class ElasticPolicy(Model):
    """Accepted for runtimes written for Trainer 2.0 and 2.1. As there, it has no effect."""

    min_nodes: Int32 | None = None
    """No effect."""
    max_nodes: Int32 | None = None
    """No effect."""
    max_restarts: Int32 | None = None
    """No effect."""
    metrics: list[Json] = []
    """No effect."""


class TorchPolicy(Model):
    """Configures torchrun through the PET_* variables."""

    env_injection: EnvInjection | None = None
    """Other containers that get the variables."""
    num_proc_per_node: int | str | None = None
    """From Trainer 2.0 and 2.1: the default for the TrainJob's `numProcPerNode`."""
    elastic_policy: ElasticPolicy | None = None
    """From Trainer 2.0 and 2.1. No effect."""


class MpiPolicy(Model):
    """Gives the replicated jobs `launcher` and `node` ssh keys and a host file."""

    num_proc_per_node: Annotated[Int32, schema(default=1)] = 1
    """Slots per node. 1 means one for each GPU, if there are any."""
    mpi_implementation: Annotated[Literal["OpenMPI", ""], schema(default="OpenMPI")] = "OpenMPI"
    """The MPI library of the image."""
    ssh_auth_mount_path: Annotated[str, schema(default="/root/.ssh")] = "/root/.ssh"
    """Where the keys are mounted."""
    run_launcher_as_node: Annotated[bool, schema(default=False)] = False
    """Whether the launcher trains too, and so counts as one of the nodes."""


class JaxPolicy(Model):
    """Sets the JAX_* variables."""


class XGBoostPolicy(Model):
    """Sets the DMLC_* variables."""


class FluxPolicy(Model):
    """Not supported: a job that uses it is refused."""

    num_proc_per_node: Int32 = 1
    """Processes per node."""


class PluginPolicy(Model):
    """An ML policy that the manager has loaded as a plugin."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=63)]
    """The policy's name."""
    settings: Json = {}
    """The fields that the policy declares."""


class MlPolicy(Model):
    """How the nodes of a job find each other. At most one framework can be set."""

    num_nodes: Int32 | None = None
    """The default number of nodes. 1 unless set."""
    torch: TorchPolicy | None = None
    """PyTorch and torchtune."""
    mpi: MpiPolicy | None = None
    """Open MPI."""
    jax: JaxPolicy | None = None
    """JAX."""
    xgboost: XGBoostPolicy | None = None
    """XGBoost."""
    flux: FluxPolicy | None = None
    """Flux, which is not supported."""
    plugin: PluginPolicy | None = None
    """Any other framework."""


class Coscheduling(Model):
    """Gang scheduling by the coscheduling plugin of scheduler-plugins."""

    schedule_timeout_seconds: Annotated[Seconds, schema(default=60)] = 60
    """How long the scheduler holds nodes for an incomplete gang."""


class NetworkTopology(Model):
    """How close to each other Volcano places the pods."""

    mode: Annotated[Literal["hard", "soft"], schema(default="hard")] = "hard"
    """Whether the limit is a requirement or a preference."""
    highest_tier_allowed: Annotated[Int32, schema(default=1)] = 1
    """The highest tier of the network that the job may span."""


class Volcano(Model):
    """Gang scheduling by Volcano."""

    network_topology: NetworkTopology | None = None
    """How close to each other the pods must be."""


class PodGroupPolicy(Model):
    """Which gang scheduler gets a PodGroup. At most one can be set."""

    coscheduling: Coscheduling | None = None
    """The coscheduling plugin."""
    volcano: Volcano | None = None
    """Volcano."""


class JobSetTemplate(Model):
    """The JobSet that a TrainJob starts from."""

    metadata: Metadata = msgspec.field(default_factory=Metadata)
    """Its labels and annotations."""
    spec: JobSetSpec = msgspec.field(default_factory=JobSetSpec)
    """Its spec."""


class RuntimeSpec(Model):
    """A blueprint for TrainJobs. A job keeps the version that it started with."""

    ml_policy: Annotated[MlPolicy, schema(rules=[_ONE_POLICY])] | None = None
    """The framework, and the default number of nodes."""
    pod_group_policy: PodGroupPolicy | None = None
    """Gang scheduling."""
    backoff_limit: Count | None = None
    """The default for a TrainJob's backoffLimit."""
    recovery: Recovery | None = None
    """The defaults for the fields of a TrainJob's recovery."""
    template: JobSetTemplate = msgspec.field(default_factory=JobSetTemplate)
    """The Jobs to run."""

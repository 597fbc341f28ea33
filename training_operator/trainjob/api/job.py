"""The spec of a TrainJob."""

from typing import Annotated

from training_operator.kube.objects import FullMeta, Json
from training_operator.model.spec import MULTIKUEUE, Recovery
from training_operator.schema.model import (
    Count,
    Model,
    Seconds,
    at_most,
    core,
    keyed_by,
    rule,
    schema,
)
from training_operator.trainjob.api.common import (
    CLUSTER_RUNTIMES,
    GROUP,
    IMMUTABLE,
    Env,
    Int32,
    Name,
)
from training_operator.trainjob.api.patches import (
    PodSpecOverride,
    PodTemplateOverride,
    RuntimePatch,
)

CONTROLLER = f"{GROUP}/trainjob-controller"

Words = Annotated[list[Annotated[str, at_most(2**20)]], at_most(128)]
_URI = schema(pattern="^([A-Za-z][A-Za-z0-9+.-]*://.+)?$")


class RuntimeRef(Model):
    """Names the runtime that a job fills in."""

    name: Name
    """The runtime's name."""
    api_group: Annotated[str, at_most(253), schema(default=GROUP)] = GROUP
    """The runtime's API group."""
    kind: Annotated[str, at_most(253), schema(default=CLUSTER_RUNTIMES.kind)] = (
        CLUSTER_RUNTIMES.kind
    )
    """ClusterTrainingRuntime, or TrainingRuntime for one in the job's namespace."""


class ResourceClaim(Model):
    """Devices for each training node, through Dynamic Resource Allocation."""

    name: Name
    """The claim's name within the pod."""
    resource_claim_template_name: Name
    """A ResourceClaimTemplate in the job's namespace. Each pod gets a claim of its own."""


class Trainer(Model):
    """Settings of the training nodes. Each one that is set beats the runtime's."""

    image: Annotated[str, at_most(500)] | None = None
    """The image of the container `node`."""
    command: Words | None = None
    """Its command. The runtime's `args` still apply."""
    args: Words | None = None
    """Its arguments."""
    env: Env = []
    """Merged into its environment by name."""
    num_nodes: Int32 | None = None
    """How many pods train."""
    num_proc_per_node: Int32 | str | None = None
    """Processes in each pod. For PyTorch also `auto`, `cpu` or `gpu`, as in Trainer 2.1."""
    resources_per_node: Annotated[Json, core("ResourceRequirements")] | None = None
    """Merged into the container's resources, name by name."""
    resource_claims_per_node: Annotated[list[ResourceClaim], at_most(32), keyed_by("name")] = []
    """Merged by name into the pod's claims, and given to the container."""


class SecretRef(Model):
    """Names a Secret in the job's namespace."""

    name: str = ""
    """The Secret's name."""


class Download(Model):
    """Settings of one initializer container."""

    storage_uri: Annotated[str, at_most(2048), _URI] = ""
    """What to download, passed as STORAGE_URI."""
    env: Env = []
    """Merged into the container's environment by name."""
    secret_ref: SecretRef | None = None
    """A Secret whose keys all become environment variables."""


class Initializer(Model):
    """What to download before training."""

    dataset: Download | None = None
    """For the runtime's `dataset-initializer` step."""
    model: Download | None = None
    """For the runtime's `model-initializer` step."""


class TrainJobSpec(Model):
    """One training run: a runtime, and what differs from it."""

    runtime_ref: Annotated[RuntimeRef, IMMUTABLE]
    """The runtime. The job keeps a copy, so later edits to the runtime do not reach it."""
    trainer: Annotated[Trainer, IMMUTABLE] | None = None
    """The training nodes."""
    initializer: Annotated[Initializer, IMMUTABLE] | None = None
    """Downloads."""
    runtime_patches: Annotated[list[RuntimePatch], at_most(16), keyed_by("manager")] = []
    """Changes to the runtime, applied in order. They can be edited while the job is suspended."""
    suspend: Annotated[bool, schema(default=False)] = False
    """Stops the pods, or keeps them from starting."""
    active_deadline_seconds: Annotated[int, schema(minimum=1), IMMUTABLE] | None = None
    """Fails the job this long after its creation or its latest resume."""
    ttl_seconds_after_finished: Seconds | None = None
    """Deletes the TrainJob, and all it owns, this long after it ends."""
    backoff_limit: Count | None = None
    """How many retries the job may spend. Defaults to the runtime's."""
    recovery: Recovery | None = None
    """Whole-job restarts, failure rules and time-outs. Each field defaults to the runtime's."""
    managed_by: Annotated[
        str,
        at_most(253),
        schema(
            default=CONTROLLER,
            rules=[
                rule(
                    f"self in ['{CONTROLLER}', '{MULTIKUEUE}']",
                    f"must be {CONTROLLER} or {MULTIKUEUE}",
                ),
                rule("self == oldSelf", "field is immutable"),
            ],
        ),
    ] = CONTROLLER
    """The controller that runs the job. The operator leaves a job of MultiKueue alone."""
    labels: dict[str, str] = {}
    """From Trainer 2.0 and 2.1: labels for the JobSet."""
    annotations: dict[str, str] = {}
    """From Trainer 2.0 and 2.1: annotations for the JobSet."""
    pod_spec_overrides: list[PodSpecOverride] = []
    """From Trainer 2.0: what `runtimePatches` does now."""
    pod_template_overrides: list[PodTemplateOverride] = []
    """From Trainer 2.1: what `runtimePatches` does now."""


class TrainJob(Model):
    """What a user asked for."""

    metadata: FullMeta
    spec: TrainJobSpec
    recovery: Json | None = None
    """The fields that `spec.recovery` sets, or else its annotation."""
    backoff_limit: int | None = None
    """`spec.backoffLimit`, or else its annotation."""

    @property
    def asks_for_agent(self) -> bool:
        return bool(self.recovery and self.recovery.get("agent") is not None)

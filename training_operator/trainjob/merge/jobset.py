"""TrainJob + runtime -> JobSet, as pure functions that change neither input."""

import msgspec
from msgspec.structs import replace

from training_operator.backends.jobset_spec import JobSetSpec, pod_count, pod_spec
from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity
from training_operator.kube.templates import copy, upsert
from training_operator.trainjob.api.common import (
    DATASET_INITIALIZER,
    MODEL_INITIALIZER,
    NODE,
    STEP_CONTAINERS,
    Metadata,
)
from training_operator.trainjob.api.job import Download, Initializer, TrainJob, TrainJobSpec
from training_operator.trainjob.api.patches import JobSetPatch
from training_operator.trainjob.api.runtime import MlPolicy, RuntimeSpec
from training_operator.trainjob.merge.builder import (
    JobSetBuilder,
    container,
    set_env,
    set_pod_count,
    step_of,
)
from training_operator.trainjob.merge.legacy import all_patches
from training_operator.trainjob.merge.strategic import overlay
from training_operator.trainjob.policies import torchtune
from training_operator.trainjob.policies.base import Policy
from training_operator.trainjob.policies.jax import Jax
from training_operator.trainjob.policies.mpi import Mpi
from training_operator.trainjob.policies.torch import Torch
from training_operator.trainjob.policies.xgboost import XGBoost


def policy_of(job: TrainJob, runtime: RuntimeSpec) -> Policy:
    settings = runtime.ml_policy or MlPolicy()
    if settings.torch:
        tunes = job.spec.trainer and job.spec.trainer.command == torchtune.COMMAND
        return (torchtune.Torchtune if tunes else Torch)(settings.torch)
    if settings.mpi:
        return Mpi(settings.mpi)
    if settings.jax:
        return Jax()
    return XGBoost() if settings.xgboost else Policy()


def complete(builder: JobSetBuilder) -> JobSetBuilder:
    """Adds the variables and the policy's wiring to an outline that has passed validation."""
    policy = policy_of(builder.job, builder.runtime)
    if builder.trainer.env:
        for node in policy.containers(builder, "env"):
            overlay(node, {"env": builder.trainer.env})
    policy.wire(builder)
    return builder


def outline(job: TrainJob, runtime: RuntimeSpec) -> JobSetBuilder:
    """Everything but the policy's wiring. Its cost does not depend on the number of nodes."""
    builder, policy = _patched(job, runtime), policy_of(job, runtime)
    trainer = builder.trainer
    for each in builder.spec.replicated_jobs:
        set_pod_count(each, max(1, pod_count(each)))
    policy.size(builder, trainer.num_nodes or builder.ml_policy.num_nodes)

    if trainer.resources_per_node:
        for node in policy.containers(builder, "resourcesPerNode"):
            _set_resources(node, trainer.resources_per_node)
    if claims := msgspec.to_builtins(trainer.resource_claims_per_node):
        for each in policy.targets(builder, "resourceClaimsPerNode"):
            if main := container(each, NODE):
                _claim_devices(pod_spec(each), main, claims)
    fields = {"image": trainer.image, "command": trainer.command, "args": trainer.args}
    for name, value in fields.items():
        for node in policy.containers(builder, name) if value is not None else ():
            overlay(node, {name: value})
    for step, download in downloads(job.spec).items():
        for each in builder.steps(step):
            if initializer := container(each, step):
                _configure_download(initializer, download)
    return builder


def jobset_patches(spec: TrainJobSpec) -> dict[str, JobSetPatch]:
    """What each manager changes, in the order of application."""
    return {
        patch.manager: patch.training_runtime_spec.template
        for patch in all_patches(spec)
        if patch.training_runtime_spec and patch.training_runtime_spec.template
    }


def downloads(spec: TrainJobSpec) -> dict[str, Download]:
    """The job's settings for initializers, by step."""
    initializer = spec.initializer or Initializer()
    steps = {DATASET_INITIALIZER: initializer.dataset, MODEL_INITIALIZER: initializer.model}
    return {step: download for step, download in steps.items() if download}


def _patched(job: TrainJob, runtime: RuntimeSpec) -> JobSetBuilder:
    metadata = runtime.template.metadata
    jobs = {
        each.name: replace(each, template=copy(each.template))
        for each in runtime.template.spec.replicated_jobs
    }
    for patch in jobset_patches(job.spec).values():
        if patch.metadata:
            metadata = Metadata(
                labels=metadata.labels | patch.metadata.labels,
                annotations=metadata.annotations | patch.metadata.annotations,
            )
        for each in patch.spec.replicated_jobs if patch.spec else ():
            if each.template:
                overlay(jobs[each.name].template, msgspec.to_builtins(each.template), reorder=True)
    spec = replace(
        runtime.template.spec, suspend=job.spec.suspend, replicated_jobs=[*jobs.values()]
    )
    return JobSetBuilder(job, runtime, metadata, with_single_steps(spec))


def with_single_steps(spec: JobSetSpec) -> JobSetSpec:
    """The trainer and the initializers are one Job each, whatever the runtime says."""
    jobs = [
        replace(each, replicas=1) if step_of(each) in STEP_CONTAINERS else each
        for each in spec.replicated_jobs
    ]
    return replace(spec, replicated_jobs=jobs)


def _set_resources(node: Json, wanted: Json) -> None:
    """Sets resources. If the job's request or limit conflicts with the runtime's, the job wins."""
    overlay(node, {"resources": wanted})
    requests, limits = (node["resources"].get(side, {}) for side in ("requests", "limits"))
    for name in requests.keys() & limits.keys():
        request, limit = parse_quantity(requests[name]), parse_quantity(limits[name])
        # Kubernetes wants the two equal for devices and huge pages.
        exact = "/" in name or name.startswith("hugepages-")
        if request > limit or (exact and request != limit):
            sets_request, sets_limit = (name in wanted.get(s, {}) for s in ("requests", "limits"))
            if sets_request and not sets_limit:
                limits[name] = requests[name]
            elif sets_limit and not sets_request:
                requests[name] = limits[name]


def _claim_devices(pod: Json, node: Json, claims: list[Json]) -> None:
    """The job's claim replaces the runtime's of that name, and the container gets all of it."""
    for claim in claims:
        upsert(pod, "resourceClaims", dict(claim))
        upsert(node.setdefault("resources", {}), "claims", {"name": claim["name"]})


def _configure_download(initializer: Json, download: Download) -> None:
    if download.storage_uri:
        set_env(initializer, {"STORAGE_URI": download.storage_uri})
    if download.env:
        overlay(initializer, {"env": download.env})
    if download.secret_ref:
        source = {"secretRef": {"name": download.secret_ref.name}}
        initializer.setdefault("envFrom", []).append(source)

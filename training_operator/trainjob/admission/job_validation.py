"""Checks a TrainJob against its runtime. The controller, the webhook and `render` all use it."""

import re
from collections.abc import Iterator
from math import ceil
from typing import TypeVar

import msgspec

from training_operator.agent.pod_edit import check_command
from training_operator.backends.jobset_spec import pod_count, pod_template
from training_operator.kube.objects import Json
from training_operator.model.schedulers import VOLCANO_QUEUE
from training_operator.model.settings import (
    BACKOFF_LIMIT,
    TTL,
    annotated_count,
    annotated_recovery,
    check_recovery,
)
from training_operator.model.snapshot import StoredJob
from training_operator.model.spec import MAX_REPLICAS, Recovery
from training_operator.schema.model import DNS_LABEL, MAX_NAME, FieldError, InvalidJob, Model
from training_operator.schema.pods import check_pod
from training_operator.trainjob.admission.runtime_validation import check_resources, check_runtime
from training_operator.trainjob.api.common import (
    GROUP,
    NODE,
    RUNTIME_KINDS,
    STEP_CONTAINERS,
    STEP_LABEL,
    TRAINER,
)
from training_operator.trainjob.api.job import RuntimeRef, Trainer, TrainJob, TrainJobSpec
from training_operator.trainjob.api.patches import PodSpecPatch, ReplicatedJobPatch
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.merge.builder import (
    JobSetBuilder,
    as_count,
    claims_devices,
    container,
    devices,
)
from training_operator.trainjob.merge.jobset import (
    complete,
    downloads,
    jobset_patches,
    outline,
    policy_of,
)
from training_operator.trainjob.policies.base import PROCESSES_PATH

T = TypeVar("T")

_MANAGER = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[A-Za-z0-9/\-._~%!$&'()*+,;=:]+")
# What Kubernetes adds to a pod's host name to make its name.
_POD_SUFFIX = "-abcde"


class _Given(Model):
    """Reads `recovery` as plain JSON. In a model, a field set to its default looks unset."""

    recovery: Json | None = None


def decode_spec(stored: StoredJob, model: type[T]) -> T:
    try:
        return msgspec.json.decode(stored.spec, type=model)
    except msgspec.DecodeError as error:
        raise InvalidJob(FieldError.from_decoding("spec", error)) from None


def decode_job(stored: StoredJob) -> TrainJob:
    """Raises InvalidJob, also for an annotation that stands for a field and is malformed."""
    spec, annotations = decode_spec(stored, TrainJobSpec), stored.metadata.annotations
    if spec.ttl_seconds_after_finished is None:
        annotated_count(annotations, TTL)
    limit = spec.backoff_limit
    return TrainJob(
        metadata=stored.metadata,
        spec=spec,
        recovery=decode_spec(stored, _Given).recovery
        if spec.recovery
        else annotated_recovery(annotations),
        backoff_limit=annotated_count(annotations, BACKOFF_LIMIT) if limit is None else limit,
    )


def checked_jobset(job: TrainJob, runtime: RuntimeSpec) -> JobSetBuilder:
    """The merge of a job and its runtime. Raises InvalidJob with all that is wrong."""
    roles = [each.name for each in runtime.template.spec.replicated_jobs]
    errors = [
        *check_job(job),
        *(runtime_error(job, error) for error in check_runtime(runtime)),
        *_check_patch_targets(job.spec, runtime),
        *check_recovery(msgspec.convert(job.recovery, Recovery | None), roles, "spec.recovery"),
    ]
    # Each stage relies on those before it. Sizes are known before anything grows with them.
    if errors:
        raise InvalidJob(*errors)
    builder = outline(job, runtime)
    if errors := list(_check_outline(builder)):
        raise InvalidJob(*errors)
    return complete(builder)


def job_warnings(builder: JobSetBuilder) -> Iterator[str]:
    """What a valid job asks for and will not get."""
    if replaced := ", ".join(sorted(builder.replaced_env)):
        yield f"the operator replaces {replaced} in the env of {NODE}"


def check_pods(builder: JobSetBuilder) -> Iterator[FieldError]:
    """Checks the pods when a job is submitted. The controller leaves that to the API server."""
    policies = builder.spec.volume_claim_policies
    claims = [each["metadata"]["name"] for policy in policies for each in policy.templates]
    for job in builder.spec.replicated_jobs:
        for error in check_pod(pod_template(job), job.name, claims) if pod_count(job) else ():
            yield FieldError("spec", f"merged with its runtime, {error}")
    yield from _check_ignored_fields(builder)
    yield from _check_claimed_devices(builder)


def _check_ignored_fields(builder: JobSetBuilder) -> Iterator[FieldError]:
    """The job would run the runtime's own program or data, and be called a success."""
    policy = policy_of(builder.job, builder.runtime)
    message = f"would have no effect: the runtime has no Job labelled {STEP_LABEL}:"
    for field in msgspec.to_builtins(builder.trainer):
        if not policy.targets(builder, field):
            yield FieldError(f"spec.trainer.{field}", f"{message} {TRAINER}")
    for step in downloads(builder.job.spec):
        if not builder.steps(step):
            yield FieldError(_download_path(step), f"{message} {step}")


def _check_claimed_devices(builder: JobSetBuilder) -> Iterator[FieldError]:
    """One process on a node would leave all but one of its claimed devices idle."""
    mpi, policy = builder.ml_policy.mpi, policy_of(builder.job, builder.runtime)
    nodes = policy.containers(builder, "resourceClaimsPerNode")
    counts_devices = builder.ml_policy.xgboost or (mpi and mpi.num_proc_per_node == 1)
    if (
        counts_devices
        and builder.processes is None
        and any(claims_devices(node) and not devices(node) for node in nodes)
    ):
        message = "must be set to the number of devices in a node's claim, which cannot be counted"
        yield FieldError(PROCESSES_PATH, message)


def runtime_error(job: TrainJob, error: FieldError) -> FieldError:
    """A fault of the runtime, as the author of a job sees it."""
    reference = job.spec.runtime_ref
    return FieldError("spec.runtimeRef", f"in {reference.kind} {reference.name}, {error}")


def check_reference(reference: RuntimeRef) -> Iterator[FieldError]:
    if reference.api_group != GROUP or reference.kind not in RUNTIME_KINDS:
        yield FieldError(
            "spec.runtimeRef",
            f"{reference.kind}.{reference.api_group} is no kind of runtime; "
            f"the kinds are {' and '.join(RUNTIME_KINDS)}, in {GROUP}",
        )


def check_job(job: TrainJob) -> Iterator[FieldError]:
    """What is wrong whatever the runtime."""
    yield from check_reference(job.spec.runtime_ref)
    if not re.fullmatch(DNS_LABEL, job.metadata.name):
        yield FieldError("metadata.name", "must start with a letter and hold only a-z, 0-9 and '-'")
    trainer = job.spec.trainer or Trainer()
    if trainer.num_nodes is not None and not 1 <= trainer.num_nodes <= MAX_REPLICAS:
        yield FieldError("spec.trainer.numNodes", f"must be from 1 to {MAX_REPLICAS}")
    processes = 1 if trainer.num_proc_per_node is None else as_count(trainer.num_proc_per_node)
    if isinstance(processes, int) and processes < 1:
        yield FieldError(PROCESSES_PATH, "must be at least 1")
    yield from check_resources("spec.trainer.resourcesPerNode", trainer.resources_per_node or {})
    for index, patch in enumerate(job.spec.runtime_patches):
        if not _MANAGER.fullmatch(patch.manager):
            path = f"spec.runtimePatches[{index}].manager"
            yield FieldError(path, "must be a path under a domain, such as example.com/team")


def _check_patch_targets(spec: TrainJobSpec, runtime: RuntimeSpec) -> Iterator[FieldError]:
    jobs = {job.name: job for job in runtime.template.spec.replicated_jobs}
    for manager, patch in jobset_patches(spec).items():
        path = f"spec.runtimePatches[{manager}]"
        for each in patch.spec.replicated_jobs if patch.spec else ():
            if each.name not in jobs:
                known = ", ".join(jobs)
                yield FieldError(
                    path, f"the runtime has no replicated job {each.name}, only {known}"
                )
                continue
            pod = pod_patch(each)
            parts = {"containers": pod.containers, "initContainers": pod.init_containers}
            for among, target in ((name, c) for name, found in parts.items() for c in found):
                yield from check_resources(path, target.resources or {})
                if container(jobs[each.name], target.name, among) is None:
                    yield FieldError(path, f"{each.name} has no {target.name} among its {among}")
                elif target.env and target.name in STEP_CONTAINERS.values():
                    yield FieldError(
                        path, f"set the env of {target.name} under spec.trainer or spec.initializer"
                    )


def pod_patch(patch: ReplicatedJobPatch) -> PodSpecPatch:
    pod = patch.template and patch.template.spec and patch.template.spec.template
    return (pod and pod.spec) or PodSpecPatch()


def _check_outline(builder: JobSetBuilder) -> Iterator[FieldError]:
    pods = sum(job.replicas * max(1, pod_count(job)) for job in builder.spec.replicated_jobs)
    if pods > MAX_REPLICAS:
        yield FieldError("spec", f"makes {pods} pods; the limit is {MAX_REPLICAS}")
        return
    yield from _check_names(builder)
    policy = policy_of(builder.job, builder.runtime)
    for variable in builder.trainer.env:
        if variable.get("name") in policy.reserved_env:
            yield FieldError("spec.trainer.env", f"{variable['name']} is set by the operator")
    for step in downloads(builder.job.spec):
        # Trainer admits the job if a Job only has the step's name, so that case is a warning.
        if not (builder.steps(step) or builder.named(step)):
            message = f"the runtime has no Job labelled {STEP_LABEL}: {step}"
            yield FieldError(_download_path(step), message)
    groups = builder.runtime.pod_group_policy
    if groups and groups.volcano and builder.metadata.annotations.get(VOLCANO_QUEUE) == "":
        yield FieldError("spec.runtimeRef", f"the annotation {VOLCANO_QUEUE} must name a queue")
    yield from check_agent(builder)
    yield from policy.check(builder)


def check_agent(builder: JobSetBuilder) -> Iterator[FieldError]:
    """A job that only has its runtime's agent skips that, and is valid."""
    if builder.job.asks_for_agent and (recovery := builder.recovery) and recovery.agent:
        if not builder.trainers():
            yield FieldError(
                "spec.recovery.agent", f"the runtime has no Job labelled {STEP_LABEL}: trainer"
            )
        for _, node in builder.trainers():
            yield from check_command(node, "spec.trainer.command")


def _download_path(step: str) -> str:
    return f"spec.initializer.{step.removesuffix('-initializer')}"


def _check_names(builder: JobSetBuilder) -> Iterator[FieldError]:
    pods = (
        f"{builder.name}-{job.name}-{job.replicas - 1}-{pod_count(job) - 1}{_POD_SUFFIX}"
        for job in builder.spec.replicated_jobs
    )
    if len(longest := max(pods, key=len)) > MAX_NAME:
        room = MAX_NAME - len(longest) + len(builder.name)
        message = f"must be at most {room} characters, so that {longest} fits in {MAX_NAME}"
        yield FieldError("metadata.name", message)
    if lead := builder.spec.coordinator:
        # Every Job and pod has the coordinator's address as a label.
        address = builder.spec.host(
            builder.name, lead.replicated_job, lead.job_index, lead.pod_index
        )
        if (excess := len(address) - MAX_NAME) > 0:
            # The name is in the address twice, unless the runtime names the subdomain.
            times = 1 if builder.spec.network and builder.spec.network.subdomain else 2
            room = len(builder.name) - ceil(excess / times)
            message = (
                f"must be at most {room} characters, so that the coordinator's address "
                f"{address} fits in a label of {MAX_NAME}"
            )
            yield FieldError("metadata.name", message)

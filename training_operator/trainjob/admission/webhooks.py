"""What the webhooks do with TrainJobs and runtimes."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial

from training_operator.backends.jobset.manifests import MOVABLE
from training_operator.backends.jobset_spec import pod_spec, pod_template
from training_operator.backends.workload import VOLCANO
from training_operator.controller.job_kind import Admission
from training_operator.kube.objects import Json, Key
from training_operator.lifecycle.gangs import PRIORITIES
from training_operator.model.settings import BACKOFF_LIMIT, RECOVERY, TTL
from training_operator.model.snapshot import Caches, StoredJob
from training_operator.schema.model import FieldError, InvalidJob, read_leniently
from training_operator.trainjob.admission.defaulting import with_defaults
from training_operator.trainjob.admission.fewer_pods import check_fewer_pods
from training_operator.trainjob.admission.job_validation import (
    check_job,
    check_pods,
    checked_jobset,
    decode_job,
    decode_spec,
    job_warnings,
)
from training_operator.trainjob.admission.queueing import check_quota, kueue_warnings
from training_operator.trainjob.admission.runtime_validation import (
    check_runtime,
    check_step_replicas,
)
from training_operator.trainjob.api.common import GROUP, RUNTIME_KINDS, TRAIN_JOBS
from training_operator.trainjob.api.job import CONTROLLER, TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.api.status import TrainJobStatus
from training_operator.trainjob.merge import legacy
from training_operator.trainjob.merge.builder import JobSetBuilder
from training_operator.trainjob.merge.defaults import applicable, with_cluster_defaults
from training_operator.trainjob.merge.jobset import jobset_patches
from training_operator.trainjob.merge.recovery import backoff_limit_of, recovery_of
from training_operator.trainjob.merge.snapshots import NoRuntime, find_runtime
from training_operator.trainjob.policies.plugin import Policies, PolicyFailed, wire_plugin
from training_operator.trainjob.translation.gang import scheduler_of
from training_operator.trainjob.translation.preparation import execution_for_new_jobs, unsupported

_SUPPORT_LABEL = f"{GROUP}/support"
_PATCHES = "spec.runtimePatches"
_SYSTEM_PRIORITIES = ("system-cluster-critical", "system-node-critical")


def admissions(caches: Caches, policies: Policies) -> list[Admission]:
    validate, warn = partial(_validate_job, caches, policies), partial(_warn_job, caches, policies)
    return [
        Admission(TRAIN_JOBS, validate, warn, _mutate),
        *(Admission(each, _validate_runtime, _warn_runtime) for each in RUNTIME_KINDS.values()),
    ]


def _mutate(new: Json, old: Json | None) -> Json:
    return with_defaults(new, old, datetime.now(UTC))


def _validate_job(
    caches: Caches, policies: Policies, new: Json, old: Json | None
) -> list[FieldError]:
    try:
        if old is None:
            return list(_check_new(caches, policies, _job(new)))
        # Nothing may stand in the way of suspending a job, or of an edit to any other field.
        status = read_leniently(old.get("status"), TrainJobStatus)
        errors: list[FieldError] = []
        if _recovery_fields(new) != _recovery_fields(old):
            errors += _check_recovery_edit(caches, policies, _job(new), old, status)
        if _patch_fields(new) != _patch_fields(old):
            errors += _check_edit(caches, _job(new), _job(old), status)
        return errors
    except InvalidJob as invalid:
        return invalid.errors


def _job(manifest: Json) -> TrainJob:
    return decode_job(StoredJob.from_json(manifest))


def _patch_fields(manifest: Json) -> list[object]:
    return [manifest.get("spec", {}).get(name) for name in ("runtimePatches", *legacy.FIELDS)]


def _recovery_fields(manifest: Json) -> list[object]:
    spec, annotations = manifest.get("spec", {}), manifest["metadata"].get("annotations", {})
    return [
        *map(spec.get, ("recovery", "backoffLimit")),
        *map(annotations.get, (RECOVERY, BACKOFF_LIMIT, TTL)),
    ]


def _check_recovery_edit(
    caches: Caches, policies: Policies, job: TrainJob, old: Json, status: TrainJobStatus
) -> Iterator[FieldError]:
    with suppress(NoRuntime):
        runtime = find_runtime(job, caches).spec
        builder = checked_jobset(job, runtime)
        yield from unsupported(status.execution or execution_for_new_jobs(caches), builder)
        with suppress(PolicyFailed):  # The job's status says so.
            wire_plugin(builder, policies)
            yield from check_fewer_pods(builder)
        with suppress(InvalidJob):  # An edit that repairs the settings has nothing to compare with.
            if status.execution and _retry_setup(job, runtime, status) != _retry_setup(
                _job(old), runtime, status
            ):
                message = (
                    "the job has begun, so recovery, its agent, minReplicas and backoffLimit "
                    "cannot come or go, and restartScope and progressPattern cannot change; with "
                    "restartScope Job under JobSet, neither can failureRules or backoffLimit"
                )
                yield FieldError("spec.recovery", message)


def _retry_setup(job: TrainJob, runtime: RuntimeSpec, status: TrainJobStatus) -> object:
    """The part of the settings that is written into the Jobs, which cannot change."""
    if status.defaults:
        job = with_cluster_defaults(job, applicable(status.defaults, job, runtime))
    recovery, limit = recovery_of(job, runtime), backoff_limit_of(job, runtime)
    if recovery and recovery.agent:
        may_shrink = recovery.min_replicas is not None
        return recovery.restart_scope, "agent", recovery.agent.progress_pattern, may_shrink
    if recovery is None or recovery.restart_scope != "Job":
        return recovery is None and limit is None
    return (recovery.failure_rules, limit) if status.execution == "JobSet" else "Job"


def _check_new(caches: Caches, policies: Policies, job: TrainJob) -> Iterator[FieldError]:
    try:
        builder = checked_jobset(job, find_runtime(job, caches).spec)
    except NoRuntime as missing:
        yield from check_job(job)
        yield FieldError("spec.runtimeRef", str(missing))
        return
    try:
        wire_plugin(builder, policies)
    except PolicyFailed as failed:
        # The cluster that runs a job for MultiKueue has its own plugins.
        if job.spec.managed_by == CONTROLLER:
            yield FieldError("spec.runtimeRef", str(failed))
        return
    yield from check_pods(builder)
    yield from check_fewer_pods(builder)
    yield from check_quota(builder)
    if job.spec.managed_by == CONTROLLER:
        yield from unsupported(execution_for_new_jobs(caches), builder)
    priorities = caches.get(PRIORITIES)
    if scheduler_of(builder.runtime) is VOLCANO and priorities.available:
        for name in {
            pod_spec(each).get("priorityClassName") for each in builder.spec.replicated_jobs
        }:
            if name and name not in _SYSTEM_PRIORITIES and not priorities.get(Key("", name)):
                yield FieldError("spec.runtimeRef", f"there is no PriorityClass {name}")


def _check_edit(
    caches: Caches, job: TrainJob, old: TrainJob, status: TrainJobStatus
) -> Iterator[FieldError]:
    yield from check_job(job)
    if _effect(job) == _effect(old):
        return
    if not (job.spec.suspend or old.spec.suspend):
        yield FieldError(_PATCHES, "can change only while the job is suspended")
    elif active := [each.name for each in status.jobs_status if each.active]:
        yield FieldError(_PATCHES, f"cannot change until the pods of {active[0]} have stopped")
    try:
        runtime = find_runtime(job, caches).spec
    except NoRuntime:
        return
    builder = checked_jobset(job, runtime)
    if status.execution == "BuiltIn":
        yield from unsupported(status.execution, builder)
    elif status.execution:
        with suppress(InvalidJob):  # An edit that repairs the patches has nothing to compare with.
            if _fixed_parts(builder) != _fixed_parts(checked_jobset(old, runtime)):
                movable = ", ".join(("labels", "annotations", *MOVABLE))
                yield FieldError(_PATCHES, f"JobSet lets only these change in a pod: {movable}")


def _effect(job: TrainJob) -> list[object]:
    return list(jobset_patches(job.spec).values())


def _fixed_parts(builder: JobSetBuilder) -> list[Json]:
    """The Job templates without what JobSet lets change."""
    jobs = deepcopy(builder.spec.replicated_jobs)
    for job in jobs:
        pod_template(job).pop("metadata", None)
        for name in MOVABLE:
            pod_spec(job).pop(name, None)
    return [job.template for job in jobs]


def _warn_job(caches: Caches, policies: Policies, new: Json, old: Json | None) -> list[str]:
    with suppress(InvalidJob, NoRuntime, PolicyFailed):
        if old is None:
            job = _job(new)
            runtime = find_runtime(job, caches)
            deprecation = _deprecation(runtime.live) if runtime.live else []
            builder = checked_jobset(job, runtime.spec)
            wire_plugin(builder, policies)
            return [*deprecation, *job_warnings(builder), *kueue_warnings(builder)]
    return []


def _validate_runtime(new: Json, old: Json | None) -> list[FieldError]:
    stored = StoredJob.from_json(new)
    unchanged = old is not None and old.get("spec") == new.get("spec")
    if unchanged or stored.metadata.labels.get(f"{GROUP}/webhook-validation") == "disabled":
        return []
    try:
        runtime = decode_spec(stored, RuntimeSpec)
    except InvalidJob as invalid:
        return invalid.errors
    return [*check_runtime(runtime), *check_step_replicas(runtime)]


def _warn_runtime(new: Json, old: Json | None) -> list[str]:
    return _deprecation(StoredJob.from_json(new)) if old is None else []


def _deprecation(runtime: StoredJob) -> list[str]:
    if runtime.metadata.labels.get(_SUPPORT_LABEL) != "deprecated":
        return []
    return [f"the runtime {runtime.metadata.name} is deprecated, and may be removed"]

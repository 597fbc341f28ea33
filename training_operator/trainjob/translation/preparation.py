"""What comes before a TrainJob's Jobs: its runtime, the merge, and the objects that pods need."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from training_operator.backends.batch_jobs import manifests
from training_operator.backends.jobset import recovery
from training_operator.backends.jobset.sources import JOBSET_SOURCE
from training_operator.backends.jobset_spec import JobSetSpec
from training_operator.backends.workload import JobSetTemplate
from training_operator.frameworks import openmpi
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS, SECRETS
from training_operator.model.children import Child, digest
from training_operator.model.defaults import or_none, skipped, usable, with_retry_limit
from training_operator.model.snapshot import Caches, Snapshot, owned
from training_operator.model.spec import JobDefaults
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.runtime.events import Event
from training_operator.runtime.logs import without_text
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.admission.fewer_pods import check_fewer_pods
from training_operator.trainjob.admission.job_validation import (
    check_agent,
    decode_job,
)
from training_operator.trainjob.admission.runtime_validation import check_runtime
from training_operator.trainjob.api.job import TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.api.status import Execution
from training_operator.trainjob.merge.builder import JobSetBuilder
from training_operator.trainjob.merge.defaults import (
    applicable,
    keeps_own_retries,
    with_cluster_defaults,
)
from training_operator.trainjob.merge.jobset import jobset_patches, with_single_steps
from training_operator.trainjob.merge.recovery import backoff_limit_of
from training_operator.trainjob.merge.snapshots import (
    NoRuntime,
    find_runtime,
    snapshot_name,
    snapshot_of,
)
from training_operator.trainjob.policies.plugin import Policies, PolicyFailed, wire_plugin
from training_operator.trainjob.sources import CONFIG_MAP_SOURCE
from training_operator.trainjob.translation.merge_cache import MergeCache

log = logging.getLogger(__name__)

_merges = MergeCache()


class Preparation(Struct, frozen=True):
    """What is known of the job. A job that has begun is followed even if parts are missing."""

    execution: Execution | None
    job: TrainJob | None = None
    runtime: RuntimeSpec | None = None
    """Set if the runtime is valid."""
    builder: JobSetBuilder | None = None
    """Set once Jobs may be created, which needs the job's snapshot of its runtime."""
    objects: tuple[Child, ...] = ()
    blocked_reason: Waiting | None = None
    validation_error: str = ""
    defaults: JobDefaults | None = None
    """The cluster's defaults that the job has taken."""
    skips: Sequence[Event] = ()
    """An event for each default that it cannot take."""
    asks_for_agent: bool = False
    """The job itself sets recovery.agent."""

    @property
    def spec(self) -> JobSetSpec | None:
        if self.builder:
            return self.builder.spec
        return with_single_steps(self.runtime.template.spec) if self.runtime else None


def prepare(
    snapshot: Snapshot, execution: Execution | None, offered: JobDefaults | None, policies: Policies
) -> Preparation:
    """Merges the job with its runtime and the defaults, and picks its execution if it has none."""
    found = _prepare_alone(snapshot, execution, policies)
    if offered is None:
        return found
    if found.job is None:
        return replace(found, defaults=or_none(_only_ttl(offered)))
    taken = applicable(offered, found.job, found.runtime)
    skips: list[Event] = []
    if found.builder:
        assert found.execution
        taken, skips = usable_defaults(taken, found.builder, found.execution)
        if offered.recovery and keeps_own_retries(found.job, found.builder.runtime):
            skips.append(skipped("recovery", "its runtime sets its own retries"))
    elif execution is None:
        # The rest can be chosen only once the job is known to be valid with its runtime.
        taken = _only_ttl(taken)
    job = with_cluster_defaults(found.job, taken)
    return replace(found, job=job, defaults=or_none(taken), skips=skips)


def _only_ttl(defaults: JobDefaults) -> JobDefaults:
    return JobDefaults(ttl_seconds_after_finished=defaults.ttl_seconds_after_finished)


def usable_defaults(
    offered: JobDefaults, builder: JobSetBuilder, execution: Execution
) -> tuple[JobDefaults, list[Event]]:
    """The defaults that a valid job can run with. The merge itself depends on none of them."""

    def objection(candidate: JobDefaults) -> str:
        trial = dataclasses.replace(builder, job=with_cluster_defaults(builder.job, candidate))
        return str(next(chain(check_agent(trial), unsupported(execution, trial)), ""))

    taken, skips = usable(offered, [job.name for job in builder.spec.replicated_jobs], objection)
    if builder.runtime.recovery:
        return taken, skips
    return with_retry_limit(taken, backoff_limit_of(builder.job, builder.runtime)), skips


def _prepare_alone(
    snapshot: Snapshot, execution: Execution | None, policies: Policies
) -> Preparation:
    found, caches = Preparation(execution), snapshot.caches
    try:
        job = decode_job(snapshot.job)
        found = replace(found, job=job, asks_for_agent=job.asks_for_agent)
        runtime = find_runtime(job, caches)
        try:
            builder = _merges.merged(job, runtime.spec)
        except InvalidJob:
            # If only the job's patches are invalid, its Jobs are still judged by the runtime.
            if not any(check_runtime(runtime.spec)):
                found = replace(found, runtime=runtime.spec)
            raise
        found = replace(found, runtime=runtime.spec)
        wire_plugin(builder, policies)
        execution = execution or execution_for_new_jobs(caches)
        if errors := [*unsupported(execution, builder), *check_fewer_pods(builder)]:
            raise InvalidJob(*errors)
    except NoRuntime as missing:
        return _without_jobs(snapshot, replace(found, blocked_reason=missing.waiting))
    except PolicyFailed as failed:
        cause = failed.__cause__ and without_text(failed.__cause__)
        log.warning("the job's ML policy is missing or has failed", exc_info=cause)
        blocked_reason = Waiting(WaitingReason.PLUGIN_ERROR, shorten(str(failed)))
        return _without_jobs(snapshot, replace(found, blocked_reason=blocked_reason))
    except InvalidJob as invalid:
        # An edit can be taken back, and work that has begun is not thrown away for it.
        blocked_reason = Waiting(WaitingReason.INVALID_SPEC, shorten(str(invalid)))
        validation_error = "" if found.execution else str(invalid)
        return _without_jobs(
            snapshot,
            replace(found, blocked_reason=blocked_reason, validation_error=validation_error),
        )
    if runtime.live:
        return replace(found, objects=(snapshot_of(job, runtime.live),))
    return replace(found, execution=execution, builder=builder, objects=tuple(_mounted(builder)))


def unsupported(execution: Execution, builder: JobSetBuilder) -> Iterator[FieldError]:
    """Names each setting that this execution's backend cannot carry out."""
    if execution == "JobSet":
        return recovery.unsupported(builder.recovery)
    return manifests.unsupported(jobset_template(builder), builder.recovery)


def jobset_template(builder: JobSetBuilder) -> JobSetTemplate:
    patches = digest(msgspec.to_builtins(jobset_patches(builder.job.spec)))
    return JobSetTemplate(
        builder.spec, builder.metadata.labels, builder.metadata.annotations, patches
    )


def _without_jobs(snapshot: Snapshot, found: Preparation) -> Preparation:
    """For a job whose Jobs cannot be built. It may only lack the label on its runtime's snapshot.

    Trainer's snapshot has no label, so the cache does not show it. The job therefore plans to
    create an empty one. If Trainer's exists, that create labels it. If not, the empty ConfigMap is
    filled in once the runtime is back.
    """
    job = found.job
    if job is None or found.execution != "JobSet":
        return found
    if snapshot_name(job) in owned(snapshot.caches, CONFIG_MAP_SOURCE, job.metadata):
        return found
    return replace(found, objects=(snapshot_of(job, None),), blocked_reason=None)


def execution_for_new_jobs(caches: Caches) -> Execution:
    return "JobSet" if caches.get(JOBSET_SOURCE).available else "BuiltIn"


def _mounted(builder: JobSetBuilder) -> Iterator[Child]:
    """The ConfigMaps and the Secret that pods mount. They are never rewritten."""
    for name, data in builder.config_maps.items():
        yield Child(CONFIG_MAPS, name, {"data": data}.copy)
    if builder.ssh_secret:
        yield Child(SECRETS, builder.ssh_secret, _ssh_secret)


def _ssh_secret() -> Json:
    return {"type": openmpi.SSH_SECRET_TYPE, "immutable": True, "data": openmpi.new_ssh_keys()}

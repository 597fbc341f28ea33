"""Finds settings that Kueue cannot see.

Kueue decodes a TrainJob into Trainer's types, sizes it with Trainer's merge, and writes all of it
back when it admits it.
"""

from collections.abc import Iterator

from training_operator.schema.model import FieldError
from training_operator.trainjob.admission.job_validation import pod_patch
from training_operator.trainjob.api.common import NODE, TRAINER
from training_operator.trainjob.api.job import TrainJobSpec
from training_operator.trainjob.kueue import QUEUE_LABEL
from training_operator.trainjob.merge.builder import JobSetBuilder
from training_operator.trainjob.merge.jobset import jobset_patches


def kueue_warnings(builder: JobSetBuilder) -> Iterator[str]:
    """They are warnings and not errors, since a later Kueue may support these fields."""
    if QUEUE_LABEL not in builder.job.metadata.labels:
        return
    for field in sorted(set(_unknown_fields(builder.job.spec))):
        yield (
            f"Kueue v0.19 does not know {field}, and cannot start this job as it is written: "
            "set it in the runtime instead"
        )


def check_quota(builder: JobSetBuilder) -> Iterator[FieldError]:
    """Refuses a job that Kueue would admit to devices that other queues count on."""
    mpi = builder.ml_policy.mpi
    workers_are_counted = any(job.name == NODE for job in builder.steps(TRAINER))
    if (
        mpi
        and QUEUE_LABEL in builder.job.metadata.labels
        and builder.trainer.resources_per_node
        and builder.named(NODE)
        and not (mpi.run_launcher_as_node or workers_are_counted)
    ):
        yield FieldError(
            "spec.trainer.resourcesPerNode",
            "goes to the workers, but Kueue reserves no quota for that: "
            "set their resources in the runtime, or use runLauncherAsNode",
        )


def _unknown_fields(spec: TrainJobSpec) -> Iterator[str]:
    if spec.trainer and spec.trainer.resource_claims_per_node:
        yield "spec.trainer.resourceClaimsPerNode"
    patches = [patch.spec for patch in jobset_patches(spec).values() if patch.spec]
    for pod in (pod_patch(job) for patch in patches for job in patch.replicated_jobs):
        if pod.resource_claims:
            yield "resourceClaims in a patch"
        if any(each.resources for each in (*pod.containers, *pod.init_containers)):
            yield "a container's resources in a patch"

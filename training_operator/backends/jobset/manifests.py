"""The JobSet that a job gets, and the patch that brings a suspended one up to date."""

import msgspec

from training_operator.backends.jobset.sources import JobSet
from training_operator.backends.jobset_spec import JOBSETS, ReplicatedJob, pod_spec, pod_template
from training_operator.backends.workload import JobSetTemplate
from training_operator.kube.objects import Json
from training_operator.model.children import CONTENT_HASH, Owner, metadata_values

MOVABLE = ("nodeSelector", "tolerations", "schedulingGates")
"""With a pod's labels and annotations, all that JobSet lets change in a Job template."""


def jobset_manifest(owner: Owner, template: JobSetTemplate, *, suspend: bool) -> Json:
    """A suspended JobSet records the patches that it has had, since more can come."""
    marks = {CONTENT_HASH: template.patches_hash} if suspend else {}
    body = {
        "metadata": {"annotations": template.annotations | marks},
        "spec": msgspec.to_builtins(template.spec) | {"suspend": suspend},
    }
    manifest = owner.manifest(JOBSETS, owner.meta.name, body)
    # JobSets are watched without a label selector, so they need only the user's labels.
    manifest["metadata"]["labels"] = template.labels
    return manifest


def template_changes(jobset: JobSet, template: JobSetTemplate) -> Json:
    """The values to patch into a suspended JobSet, by JSON pointer.

    Only fields that runtime patches can change are written. The others may come from Trainer's
    merge or an earlier release's, and JobSet would refuse the resume if they changed.
    """
    meta = jobset.metadata
    if meta.annotations and meta.annotations.content_hash == template.patches_hash:
        return {}
    marks = {
        "labels": template.labels,
        "annotations": template.annotations | {CONTENT_HASH: template.patches_hash},
    }
    values = metadata_values(meta, marks)
    jobs = {job.name: job for job in template.spec.replicated_jobs}
    for index, stored in enumerate(jobset.spec.replicated_jobs):
        if job := jobs.get(stored.name):
            for path, value in _patchable(job).items():
                values[f"/spec/replicatedJobs/{index}/template/{path}"] = value
    return values


def _patchable(job: ReplicatedJob) -> Json:
    """The fields to patch; null clears one. JobSet may refuse new Job metadata or affinity."""
    return {
        "metadata": job.template.get("metadata"),
        "spec/template/metadata": pod_template(job).get("metadata"),
        **{f"spec/template/spec/{key}": pod_spec(job).get(key) for key in (*MOVABLE, "affinity")},
    }

"""The batch Jobs, Service and claims that the JobSet controller would make of a JobSet."""

import hashlib
from collections.abc import Iterator

from training_operator.backends.jobset_spec import (
    ATTEMPT_LABEL,
    NAME_LABEL,
    PREFIX,
    REPLICATED_JOB_LABEL,
    FailurePolicy,
    JobSetSpec,
    Network,
    ReplicatedJob,
    pod_template,
)
from training_operator.backends.workload import JobSetTemplate
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import BATCH_JOBS, CLAIMS, SERVICES
from training_operator.model.children import CONTENT_HASH, OPERATOR_NAME, Child, Owner, digest
from training_operator.model.spec import Recovery
from training_operator.schema.model import FieldError

_JOBSET_CONTROLLER = PREFIX + "jobset-controller"
_ALPHA_PREFIX = "alpha." + PREFIX


def unsupported(template: JobSetTemplate, recovery: Recovery | None) -> Iterator[FieldError]:
    """Names each setting that plain batch Jobs cannot carry out."""
    if recovery and recovery.avoid_node_after is not None and recovery.restart_scope != "Job":
        message = "needs restartScope Job, since a batch Job cannot change its pods' affinity"
        yield FieldError("spec.recovery.avoidNodeAfter", message)
    policy = template.spec.failure_policy or FailurePolicy()
    features = [f"the action {r.action}" for r in policy.rules if "JobSet" not in r.action]
    if policy.restart_strategy == "InPlaceRestart":
        features.append("the restartStrategy InPlaceRestart")
    if template.spec.managed_by not in (None, _JOBSET_CONTROLLER):
        features.append("the JobSet's managedBy")
    annotations = [*template.annotations]
    for job in template.spec.replicated_jobs:
        for each in (job.template, pod_template(job)):
            annotations += each.get("metadata", {}).get("annotations", ())
    features += [f"the annotation {key}" for key in annotations if key.startswith(_ALPHA_PREFIX)]
    for feature in dict.fromkeys(features):
        yield FieldError("spec.runtimeRef", f"{feature} needs JobSet, which is not installed")


def child_job_name(job_name: str, job: ReplicatedJob, index: int) -> str:
    return f"{job_name}-{job.name}-{index}"


def child_job(
    owner: Owner, jobset: JobSetSpec, job: ReplicatedJob, index: int, attempt: int
) -> Json:
    name = child_job_name(owner.meta.name, job, index)
    body = templates.copy(job.template)
    spec, pod = body["spec"], body["spec"]["template"]
    marks = _marks(owner, jobset, job, index) | {ATTEMPT_LABEL: str(attempt)}
    for target in (body, pod):
        templates.mark(target, "labels", marks)
        templates.mark(target, "annotations", marks)
    templates.mark(body, "annotations", {CONTENT_HASH: digest(job.template)})
    body["metadata"].pop("finalizers", None)
    spec["suspend"] = jobset.suspend
    spec.setdefault("completionMode", "Indexed")
    pod["spec"].setdefault("restartPolicy", "OnFailure")
    if _network(jobset).enable_dns_hostnames is not False:
        pod["spec"]["subdomain"] = jobset.subdomain(owner.meta.name)
    _add_claims(owner, jobset, pod["spec"])
    return owner.manifest(BATCH_JOBS, name, body)


def service(owner: Owner, jobset: JobSetSpec) -> Child | None:
    network = _network(jobset)
    if network.enable_dns_hostnames is False:
        return None
    spec = {
        "clusterIP": "None",
        "selector": {NAME_LABEL: owner.meta.name},
        "publishNotReadyAddresses": network.publish_not_ready_addresses is not False,
    }
    # A runtime that names a subdomain may mean a Service that exists already.
    name = jobset.subdomain(owner.meta.name)
    return Child(SERVICES, name, lambda: {"spec": spec}, shared=name != owner.meta.name)


def claims(owner: Owner, jobset: JobSetSpec, *, retained: bool) -> Iterator[Json]:
    """Manifests without an owner. The operator's label lets the cache see a retained one."""
    labels = {NAME_LABEL: owner.meta.name, OPERATOR_NAME: owner.operator_name}
    for policy in jobset.volume_claim_policies:
        retention = policy.retention_policy
        if retained == (retention is not None and retention.when_deleted == "Retain"):
            for template in policy.templates:
                given = template["metadata"]
                metadata = {
                    "name": f"{given['name']}-{owner.meta.name}",
                    "namespace": owner.meta.namespace,
                    "labels": given.get("labels", {}) | labels,
                    "annotations": given.get("annotations", {}),
                }
                head = {"apiVersion": CLAIMS.api_version, "kind": CLAIMS.kind}
                yield head | {"metadata": metadata, "spec": template.get("spec", {})}


def _network(jobset: JobSetSpec) -> Network:
    return jobset.network or Network()


def _marks(owner: Owner, jobset: JobSetSpec, job: ReplicatedJob, index: int) -> dict[str, str]:
    jobs, meta = jobset.replicated_jobs, owner.meta
    group = [each for each in jobs if each.group_name == job.group_name]

    def position(among: list[ReplicatedJob]) -> int:
        return index + sum(each.replicas for each in among[: among.index(job)])

    key = f"{meta.namespace}/{child_job_name(meta.name, job, index)}"
    values = {
        "jobset-uid": meta.uid,
        "job-index": index,
        "replicatedjob-replicas": job.replicas,
        "job-global-index": position(jobs),
        "global-replicas": sum(each.replicas for each in jobs),
        "group-name": job.group_name,
        "job-group-index": position(group),
        "group-replicas": sum(each.replicas for each in group),
        "job-key": hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest(),
    }
    if lead := jobset.coordinator:
        where = lead.replicated_job, lead.job_index, lead.pod_index
        values["coordinator"] = jobset.host(meta.name, *where)
    marks = {PREFIX + name: str(value) for name, value in values.items()}
    return marks | {NAME_LABEL: meta.name, REPLICATED_JOB_LABEL: job.name}


def _add_claims(owner: Owner, jobset: JobSetSpec, pod: Json) -> None:
    containers = (*pod.get("initContainers", ()), *pod["containers"])
    mounted = {mount.get("name") for each in containers for mount in each.get("volumeMounts", ())}
    mounted -= {volume.get("name") for volume in pod.get("volumes", ())}
    for policy in jobset.volume_claim_policies:
        for name in (template["metadata"]["name"] for template in policy.templates):
            if name in mounted:
                claim = {"claimName": f"{name}-{owner.meta.name}"}
                templates.append(pod, "volumes", {"name": name, "persistentVolumeClaim": claim})

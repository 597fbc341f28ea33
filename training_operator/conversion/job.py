"""Makes the runtime and the TrainJob for one job, and lists what they do differently."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from training_operator.conversion import run_policy
from training_operator.conversion.layout import Layout, Part, role_path
from training_operator.conversion.mpi import mpi_layout
from training_operator.conversion.ranks import POLICIES, ranked_layout
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job
from training_operator.frameworks.api.restart_policies import with_recovering_roles
from training_operator.frameworks.api.validation import load
from training_operator.kube.objects import LAST_APPLIED, Json
from training_operator.kube.resources import Resource
from training_operator.model.children import SERVICES_MODE
from training_operator.model.schedulers import VOLCANO_QUEUE, GangScheduler, Volcano
from training_operator.model.settings import RECOVERY
from training_operator.model.snapshot import StoredJob
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import GROUP, RUNTIMES, STEP_LABEL, TRAIN_JOBS, TRAINER

KINDS = (*POLICIES, "MPIJob")

# Recovery and services become fields, and kubectl's last applied manifest is the old job's.
_DROPPED_ANNOTATIONS = (RECOVERY, SERVICES_MODE, LAST_APPLIED)
_GONE = (
    r"training\.kubeflow\.org/(?:replica-type|replica-index|job-name|job-role|operator-name)",
    r"/etc/mpi/(?:discover_hosts|kubexec)\.sh",
    "/opt/kube/kubectl",
)


@dataclass(frozen=True)
class Conversion:
    runtime: Json
    train_job: Json
    losses: list[FieldError]
    """What does not carry over, by the field of the old job."""


def convert(
    plugin: Framework[Any], stored: Json, metadata: Json, scheduler: GangScheduler | None = None
) -> Conversion:
    """`stored` is a valid job with its schema's defaults, and `metadata` is as its author wrote it.

    Raises InvalidJob if no TrainJob can stand for it.
    """
    loaded = load(plugin, StoredJob.from_json(stored))
    framework, job = loaded.framework, with_recovering_roles(loaded.framework, loaded.job)
    if not job.total:
        raise InvalidJob(FieldError(f"spec.{framework.replicas_field}", "has no replicas"))
    layout = (ranked_layout if framework.kind in POLICIES else mpi_layout)(framework, job)
    name = metadata.get("name") or metadata["generateName"].rstrip("-.")

    # The SDK lists only the runtimes that have this label.
    labels = {f"{GROUP}/framework": each for each in layout.ml_policy}
    runtime_metadata = {"name": name, "namespace": metadata.get("namespace"), "labels": labels}
    runtime_spec = _runtime_spec(framework, job, layout, scheduler)

    annotations = dict(metadata.get("annotations") or {})
    for key in _DROPPED_ANNOTATIONS:
        annotations.pop(key, None)
    kept = {key: metadata.get(key) for key in ("name", "generateName", "namespace", "labels")}
    spec = _present(runtimeRef={"kind": RUNTIMES.kind, "name": name}, trainer=layout.trainer)
    spec |= run_policy.controls(job.spec.run_policy, layout)

    losses = [
        *(FieldError(f"metadata.{key}", "is left out") for key in _lost_metadata(metadata)),
        *layout.losses,
        *_stale_mentions(framework, job, layout),
        *run_policy.run_policy_losses(framework, job, layout, scheduler),
    ]
    return Conversion(
        _manifest(RUNTIMES, runtime_metadata, runtime_spec),
        _manifest(TRAIN_JOBS, kept | {"annotations": annotations}, spec),
        losses,
    )


def _runtime_spec(
    framework: Framework[Any], job: Job[Any], layout: Layout, scheduler: GangScheduler | None
) -> Json:
    scheduling = framework.scheduling_policy(job)
    queue = scheduling.queue if isinstance(scheduler, Volcano) else None
    success = {"operator": "All", "targetReplicatedJobs": [layout.lead]}
    jobset = _present(
        successPolicy=success if layout.lead else None,
        replicatedJobs=[_replicated_job(job, part, scheduler) for part in layout.parts],
    )
    return _present(
        mlPolicy=layout.ml_policy,
        podGroupPolicy=scheduler and run_policy.pod_group_policy(scheduling, scheduler),
        template=_present(metadata=queue and {"annotations": {VOLCANO_QUEUE: queue}}, spec=jobset),
    )


def _replicated_job(job: Job[Any], part: Part, scheduler: GangScheduler | None) -> Json:
    restart_policy, limit = run_policy.job_retries(part, job.spec.run_policy)
    pod = part.pod["spec"] | {"restartPolicy": restart_policy}
    if scheduler and not pod.get("schedulerName"):
        pod["schedulerName"] = scheduler.name
    return _present(
        name=part.name,
        replicas=part.jobs if part.jobs > 1 else None,
        dependsOn=part.after and [{"name": part.after, "status": "Ready"}],
        template=_present(
            metadata=part.trainer and {"labels": {STEP_LABEL: TRAINER}},
            spec={"backoffLimit": limit, "template": part.pod | {"spec": pod}},
        ),
    )


def _lost_metadata(metadata: Json) -> list[str]:
    return [key for key in ("ownerReferences", "finalizers") if metadata.get(key)]


def _stale_mentions(
    framework: Framework[Any], job: Job[Any], layout: Layout
) -> Iterator[FieldError]:
    """The old host names, labels and files that a converted template still spells out."""
    roles = "|".join(role.lower() for role in job.groups)
    pattern = "|".join([rf"(?<![\w-]){re.escape(job.name)}-(?:{roles})(?:-\d+)?\b", *_GONE])
    for part in layout.parts:
        trainer = layout.trainer if part.trainer else {}
        found = re.findall(pattern, "\n".join(_texts([part.pod, trainer])))
        for group in part.groups if found else ():
            message = f"mentions {', '.join(dict.fromkeys(found))}, which a TrainJob does not have"
            yield FieldError(f"{role_path(framework, group)}.template", message)


def _texts(value: object) -> Iterator[str]:
    """The keys and values, less the names of things, which often begin with the job's."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ("name", "image"):
                yield from (key, *_texts(item))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _manifest(resource: Resource, metadata: Json, spec: Json) -> Json:
    identity = {"apiVersion": resource.api_version, "kind": resource.kind}
    return identity | {"metadata": _present(**metadata), "spec": spec}


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}

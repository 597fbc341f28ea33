"""The specs of a job's pods, which tell what volumes it has and where they are mounted."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from training_operator.client.job import ClusterJob
from training_operator.client.pods import JobPod, selected_specs
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.trainjob.api.common import CLUSTER_RUNTIMES, RUNTIME_KINDS
from training_operator.trainjob.runtimes import shipped_runtimes


class PodSpec(NamedTuple):
    spec: Json
    container: Json
    """The main container."""

    def mounts(self, claim: str) -> str | None:
        """The name of the pod's volume for this claim, if it has one."""
        volumes = self.spec.get("volumes", ())
        claims = ((mapping_at(each, "persistentVolumeClaim"), each["name"]) for each in volumes)
        return next((name for source, name in claims if source.get("claimName") == claim), None)


async def pod_specs(
    client: Client, job: ClusterJob, replicas: Sequence[str]
) -> dict[JobPod, PodSpec]:
    """Those of `selected_pods`."""
    specs = await selected_specs(client, job, replicas)
    return {pod: _with_main(job, spec) for pod, spec in specs.items()}


async def former_specs(client: Client, job: ClusterJob) -> list[PodSpec]:
    """Those of the pods that the job had, for a job that has none left."""
    runtime = None
    if reference := mapping_at(job.object, "spec", "runtimeRef"):
        with contextlib.suppress(NotFound):
            runtime = await read_runtime(client, job.namespace, reference)
    return planned_specs(job, runtime)


def planned_specs(job: ClusterJob, runtime: Json | None) -> list[PodSpec]:
    """The pods that the operator would create for the job, if it were new and had this runtime."""
    # These load the whole operator, which `cp` seldom needs.
    from training_operator.client.manifests.checking import Checker, kind_of
    from training_operator.client.manifests.preview import preview
    from training_operator.controller.job_kind import JobKind
    from training_operator.operator import Settings, job_kinds

    # A job that was only looked up has its kind's shape, which cannot plan.
    kinds = [job.kind] if isinstance(job.kind, JobKind) else job_kinds(Settings())
    if not (kind := kind_of(job.object, kinds)):
        return []
    checker = Checker([kind], job.namespace)
    new = checker.stored(job.object)
    new["metadata"].pop("annotations", None)  # One of them may have cancelled it.
    for field in ("suspend", "managedBy"):
        job.kind.run_policy(new).pop(field, None)
    references = [checker.stored(runtime)] if runtime else []
    objects, _ = preview(kind, new, references, checker.absent(references))
    paths = {PODS.kind: ("spec",), BATCH_JOBS.kind: ("spec", "template", "spec")}
    return [
        _with_main(job, mapping_at(o, *paths[o["kind"]])) for o in objects if o["kind"] in paths
    ]


async def read_runtime(client: Client, namespace: str, reference: Mapping[str, str]) -> Json | None:
    """A user may be allowed to use a runtime that they may not read. A shipped one is known."""
    resource = RUNTIME_KINDS[reference.get("kind", CLUSTER_RUNTIMES.kind)]
    try:
        return await client.get(resource, namespace, reference["name"])
    except Forbidden:
        return shipped_runtime(reference)


def shipped_runtime(reference: Mapping[str, str]) -> Json | None:
    wanted = reference.get("kind", CLUSTER_RUNTIMES.kind), reference["name"]
    return next(
        (r for r in shipped_runtimes() if (r["kind"], r["metadata"]["name"]) == wanted), None
    )


def _with_main(job: ClusterJob, spec: Json) -> PodSpec:
    containers = spec["containers"]
    main = next((c for c in containers if c["name"] in job.kind.main_containers), containers[0])
    return PodSpec(spec, main)

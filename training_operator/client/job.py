"""One job in a cluster, and which pods are its own."""

import re
from dataclasses import dataclass

from training_operator.controller.job_shape import JobShape
from training_operator.kube.objects import FullMeta, Json, mapping_at, value_at
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, SECRETS, Resource
from training_operator.model.state import CANCEL

SECRET = "training.kubeflow.org/secret"
OWNED = {SECRET: SECRETS, "training.kubeflow.org/code": CONFIG_MAPS}
"""Annotations that name an object with the job's code or variables, which the job owns."""
DIRECTORY = "training.kubeflow.org/directory"
"""An annotation that says where the job's files are, as CLAIM:PATH."""
RUN_MANAGER = "training.kubeflow.org/run"
"""The manager of the runtime patch in every job that `run` makes of a script or a command."""


@dataclass(frozen=True)
class ClusterJob:
    kind: JobShape
    resource: Resource
    """In the version that the job was read or written in, which may differ from the kind's."""
    object: Json
    """As the API server stored it."""

    @property
    def name(self) -> str:
        return str(self.object["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.object["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.object["metadata"]["uid"])

    @property
    def title(self) -> str:
        return f"{self.resource.kind} {self.name}"

    @property
    def is_cancelled(self) -> bool:
        """Whether a cancel has been asked for."""
        return mapping_at(self.object, "metadata", "annotations").get(CANCEL) == "true"

    @property
    def pod_selector(self) -> str:
        return self.kind.pod_selector(self.name)

    @property
    def owner_reference(self) -> Json:
        """An object with this among its `ownerReferences` is deleted with the job."""
        api_version, kind = self.resource.api_version, self.resource.kind
        return {"apiVersion": api_version, "kind": kind, "name": self.name, "uid": self.uid}

    def has_pod(self, pod: FullMeta) -> bool:
        """Jobs of two kinds may share a name, and so may a job and its deleted predecessor."""
        owner, created = pod.controller, pod.creation_timestamp
        if owner is None or owner.kind != BATCH_JOBS.kind:
            return owner is not None and owner.uid == self.uid
        return (
            pod.namespace == self.namespace
            and pod.labels.get(self.kind.name_label) == self.name
            and created is not None
            and f"{created:%Y-%m-%dT%H:%M:%SZ}" >= self.object["metadata"]["creationTimestamp"]
        )


def owned_by(job: Json) -> list[tuple[Resource, str]]:
    """The resource and name of each object that is to be deleted with the job."""
    annotations = mapping_at(job, "metadata", "annotations")
    return [(resource, annotations[key]) for key, resource in OWNED.items() if annotations.get(key)]


def made_by_run(job: Json) -> bool:
    patches = value_at(job, "spec", "runtimePatches")
    return isinstance(patches, list) and any(value_at(p, "manager") == RUN_MANAGER for p in patches)


def natural_order(name: str) -> str:
    """A sort key that puts `worker-2` before `worker-10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(6), name)

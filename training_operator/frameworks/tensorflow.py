"""TFJob: TensorFlow's distribution strategies, configured through TF_CONFIG."""

from typing import Literal

import msgspec

from training_operator.frameworks.api.framework import Framework, ManagerSettings
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env
from training_operator.model.job import Progress, Replica
from training_operator.model.status import Failure
from training_operator.schema.model import FieldError


class TFJobSpec(JobSpec):
    """A TensorFlow job."""

    success_policy: Literal["", "AllWorkers"] = ""
    """Without a Chief or Master, worker 0's success ends the job. AllWorkers waits for all."""
    enable_dynamic_worker: bool = False
    """Tells no worker of the others, so that workers can come, go and fail."""


TFJob = Job[TFJobSpec]


class TensorFlow(Framework[TFJobSpec]):
    """If the manager has a `cluster_domain`, the addresses in TF_CONFIG end in it."""

    group = "kubeflow.org"
    kind = "TFJob"
    name = "tensorflow"
    replicas_field = "tfReplicaSpecs"
    roles = (
        Role("Chief"),
        Role("Master"),
        Role("Worker"),
        Role("PS", exits="Never"),
        Role("Evaluator", exits="Later"),
    )
    loose_roles = True
    container = "tensorflow"
    port = Port("tfjob-port", 2222)
    env_for_sidecars = False
    _domain = ""

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        self._domain = settings.cluster_domain and f".{settings.cluster_domain}"

    def validate(self, job: TFJob) -> list[FieldError]:
        if "Chief" in job.groups and "Master" in job.groups:
            return [FieldError("spec.tfReplicaSpecs", "may have a Chief or a Master, not both")]
        return []

    def trains_through_resize(self, job: TFJob) -> bool:
        return job.spec.enable_dynamic_worker

    def env(self, job: TFJob, replica: Replica) -> Env:
        if sum(job.count(role.name) for role in self.roles) == 1:
            return {}
        task = {"type": replica.role.lower(), "index": replica.index}
        if job.spec.enable_dynamic_worker:
            config: Json = {"cluster": self._sparse_cluster(job, replica), "task": task}
        else:
            roles = sorted(job.groups, key=str.lower)
            cluster = {role.lower(): self._addresses(job, role) for role in roles}
            config = {"cluster": cluster, "task": task, "environment": "cloud"}
        return {"TF_CONFIG": msgspec.json.encode(config).decode()}

    def is_lead(self, job: TFJob, replica: Replica) -> bool:
        return replica.role in ("Chief", "Master") or super().is_lead(job, replica)

    def succeeded(self, job: TFJob, progress: Progress) -> bool:
        if self.lead_role(job) == "Worker" and job.spec.success_policy != "AllWorkers":
            return 0 in progress.succeeded["Worker"]
        return super().succeeded(job, progress)

    def tolerates(self, job: TFJob, replica: Replica, failure: Failure) -> bool:
        dynamic = job.spec.enable_dynamic_worker and replica.role == "Worker"
        return dynamic and job.groups["Worker"].restart_policy != "ExitCode"

    def _sparse_cluster(self, job: TFJob, replica: Replica) -> Json:
        own = self._address(job, *replica)
        if replica.role == "Worker":
            servers = self._addresses(job, "PS") if "PS" in job.groups else None
            return {"worker": {str(replica.index): own}, "ps": servers}
        return {"worker": {}, "ps": [own] if replica.role == "PS" else []}

    def _addresses(self, job: TFJob, role: str) -> list[str]:
        return [self._address(job, role, index) for index in range(job.count(role))]

    def _address(self, job: TFJob, role: str, index: int) -> str:
        return f"{job.address(role, index)}{self._domain}:{job.port(role)}"

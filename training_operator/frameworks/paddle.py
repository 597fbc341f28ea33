"""PaddleJob: collective training with workers alone, or parameter servers as Master."""

from typing import Annotated

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env, field_ref
from training_operator.model.job import Replica
from training_operator.schema.model import Count, Model, kubernetes


class PaddleElasticPolicy(Model):
    """Accepted so that existing manifests apply. It has no effect."""

    min_replicas: Count | None = None
    """No effect."""
    max_replicas: Count | None = None
    """No effect."""
    max_restarts: Count | None = None
    """No effect."""
    metrics: tuple[Annotated[Json, kubernetes("io.k8s.api.autoscaling.v2.MetricSpec")], ...] = ()
    """No effect."""


class PaddleJobSpec(JobSpec):
    """A PaddlePaddle job."""

    elastic_policy: PaddleElasticPolicy | None = None
    """Accepted so that existing manifests apply. It has no effect."""


PaddleJob = Job[PaddleJobSpec]


class Paddle(Framework[PaddleJobSpec]):
    group = "kubeflow.org"
    kind = "PaddleJob"
    replicas_field = "paddleReplicaSpecs"
    roles = (Role("Master"), Role("Worker"))
    container = "paddle"
    port = Port("master", 36543)
    restart_policy = "OnFailure"
    scale_role = "Worker"

    def env(self, job: PaddleJob, replica: Replica) -> Env:
        env: Json = {"PYTHONUNBUFFERED": 1, "PADDLE_JOB_ID": job.name, "PADDLE_NNODES": job.total}
        lead = self.lead_role(job)
        host = job.host(lead)
        if replica == (lead, 0):
            # Paddle's launcher knows that it is the master by finding its own IP address here.
            env["POD_IP_DUMMY"] = field_ref("status.podIP")
            host = "$(POD_IP_DUMMY)"
        env["PADDLE_MASTER"] = f"{host}:{job.port(lead)}"
        if lead == "Master":
            env["PADDLE_SERVER_NUM" if replica.role == "Master" else "PADDLE_TRAINER_NUM"] = 1
        return env

    def is_lead(self, job: PaddleJob, replica: Replica) -> bool:
        return replica.role == "Master" or super().is_lead(job, replica)

    def warnings(self, job: PaddleJob) -> list[str]:
        return ["spec.elasticPolicy has no effect"] if job.spec.elastic_policy else []

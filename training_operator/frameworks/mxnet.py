"""MXJob: MXNet or BytePS with parameter servers, and TVM tuning."""

from typing import Literal

import msgspec

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env
from training_operator.model.job import Replica


class MXJobSpec(JobSpec, kw_only=True):
    """An MXNet job."""

    job_mode: Literal["MXTrain", "MXTune"]
    """What the job is for. The roles, not this field, decide how it runs."""


MXJob = Job[MXJobSpec]


class MXNet(Framework[MXJobSpec]):
    group = "kubeflow.org"
    kind = "MXJob"
    name = "mxnet"
    replicas_field = "mxReplicaSpecs"
    # The first of these that a job has decides when it is running and when it has succeeded.
    roles = tuple(
        map(Role, ("Scheduler", "Tuner", "Worker", "Server", "TunerTracker", "TunerServer"))
    )
    loose_roles = True
    container = "mxnet"
    port = Port("mxjob-port", 9091)

    def env(self, job: MXJob, replica: Replica) -> Env:
        scheduled = job.count("Scheduler") > 0
        env: dict[str, str | int] = {
            "MX_CONFIG": msgspec.json.encode(_config(job, replica)).decode(),
            "DMLC_PS_ROOT_PORT": job.port("Scheduler") if scheduled else 0,
            "DMLC_PS_ROOT_URI": job.host("Scheduler") if scheduled else "",
            "DMLC_NUM_SERVER": job.count("Server"),
            "DMLC_NUM_WORKER": job.count("Worker"),
            "DMLC_ROLE": replica.role.lower(),
            "DMLC_USE_KUBERNETES": 1,
        }
        if replica.role == "Worker":
            env["DMLC_WORKER_ID"] = replica.index
        return env

    def reserves(self, job: MXJob, variable: str) -> bool:
        return variable != "DMLC_USE_KUBERNETES"

    def is_lead(self, job: MXJob, replica: Replica) -> bool:
        return replica.role == "Server" if job.count("Server") else super().is_lead(job, replica)


def _config(job: MXJob, replica: Replica) -> Json:
    cluster, labels = {}, {}
    for role in sorted(job.groups, key=str.lower):
        cluster[role.lower()] = [{"url": host, "port": job.port(role)} for host in job.hosts(role)]
        metadata = job.groups[role].template.get("metadata") or {}
        labels[role.lower()] = (metadata.get("annotations") or {}).get("tuner-server-key", "")
    task = {"type": replica.role.lower(), "index": replica.index}
    return {"cluster": cluster, "labels": labels, "task": task}

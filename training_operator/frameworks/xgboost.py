"""XGBoostJob: XGBoost or LightGBM workers around a master that runs the tracker."""

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.templates import Env
from training_operator.model.job import Replica


class XGBoost(Framework[JobSpec]):
    group = "kubeflow.org"
    kind = "XGBoostJob"
    replicas_field = "xgbReplicaSpecs"
    roles = (Role("Master", required=True, min_replicas=1, max_replicas=1), Role("Worker"))
    container = "xgboost"
    port = Port("xgboostjob-port", 9999)

    def env(self, job: Job[JobSpec], replica: Replica) -> Env:
        env: dict[str, str | int] = {
            "MASTER_PORT": job.port("Master"),
            "MASTER_ADDR": job.host("Master"),
            "WORLD_SIZE": job.total,
            "RANK": job.rank(replica),
            "PYTHONUNBUFFERED": 1,
        }
        if job.count("Worker"):
            env["WORKER_PORT"] = job.port("Worker")
            env["WORKER_ADDRS"] = ",".join(job.hosts("Worker"))
        return env

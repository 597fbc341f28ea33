"""JAXJob: equal processes, of which the first is the coordinator."""

from training_operator.jobs.framework import Framework
from training_operator.jobs.job import Job, Port, Replica, Role
from training_operator.jobs.spec import JobSpec
from training_operator.jobs.templates import Env


class JAX(Framework[JobSpec]):
    group = "kubeflow.org"
    kind = "JAXJob"
    replicas_field = "jaxReplicaSpecs"
    roles = (Role("Worker"),)
    container = "jax"
    port = Port("jaxjob-port", 6666)
    scale_role = "Worker"

    def env(self, job: Job[JobSpec], replica: Replica) -> Env:
        return {
            "PYTHONUNBUFFERED": 1,
            "COORDINATOR_PORT": job.port("Worker"),
            "COORDINATOR_ADDRESS": job.host("Worker"),
            "NUM_PROCESSES": job.total,
            "PROCESS_ID": replica.index,
        }

"""JAXJob: equal processes, of which the first is the coordinator."""

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.kube.templates import Env
from training_operator.model.fewer_pods import Peers
from training_operator.model.job import Replica


class JAX(Framework[JobSpec]):
    """JAXJob. A kind of your own may extend it, and add roles that are no JAX process.

    If you set `roles`, keep `Worker`. For more fields, set `spec_type` to a subclass of `JobSpec`.
    The main container is `jax` until you set `container`.
    """

    group = "kubeflow.org"
    kind = "JAXJob"
    replicas_field = "jaxReplicaSpecs"
    roles = (Role("Worker"),)
    container = "jax"
    port = Port("jaxjob-port", 6666)
    scale_role = "Worker"

    def env(self, job: Job[JobSpec], replica: Replica) -> Env:
        if replica.role != "Worker":
            return {}
        return {
            "PYTHONUNBUFFERED": 1,
            "COORDINATOR_PORT": job.port("Worker"),
            "COORDINATOR_ADDRESS": job.host("Worker"),
            "NUM_PROCESSES": job.count("Worker"),
            "PROCESS_ID": replica.index,
        }

    def env_with_fewer_pods(self, job: Job[JobSpec], peers: Peers) -> Env | None:
        if job.total != job.count("Worker"):
            return None
        return {
            "COORDINATOR_ADDRESS": peers.lead,
            "NUM_PROCESSES": peers.count,
            "PROCESS_ID": peers.index,
        }

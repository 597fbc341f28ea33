"""JAX: the arguments of `jax.distributed.initialize`, as variables."""

from training_operator.backends.jobset_spec import pod_count
from training_operator.trainjob.merge.builder import JobSetBuilder
from training_operator.trainjob.policies.base import POD_INDEX, PORT, Policy, open_port


class Jax(Policy):
    def wire(self, builder: JobSetBuilder) -> None:
        for job, node in builder.trainers():
            builder.set_identity(
                job,
                node,
                {
                    "JAX_NUM_PROCESSES": str(pod_count(job)),
                    "JAX_PROCESS_ID": POD_INDEX,
                    "JAX_COORDINATOR_ADDRESS": f"{builder.host(job)}:{PORT}",
                },
            )
            open_port(node)
        builder.env_with_fewer_pods = lambda peers: {
            "JAX_NUM_PROCESSES": peers.count,
            "JAX_PROCESS_ID": peers.index,
            "JAX_COORDINATOR_ADDRESS": f"{peers.lead}:{PORT}",
        }

"""PyTorch: the options of torchrun, as PET_* variables."""

from collections.abc import Iterator

from training_operator.backends.jobset_spec import ReplicatedJob, pod_count
from training_operator.kube.objects import Json
from training_operator.schema.model import FieldError
from training_operator.trainjob.api.runtime import TorchPolicy
from training_operator.trainjob.merge.builder import (
    JobSetBuilder,
    as_count,
    claims_devices,
    container,
    cpus,
    devices,
    gpus,
    set_env,
)
from training_operator.trainjob.policies.base import (
    POD_INDEX,
    PORT,
    PROCESSES_PATH,
    Policy,
    open_port,
)

KEYWORDS = ("auto", "cpu", "gpu")


class Torch(Policy):
    reserved_env = (
        "PET_NNODES",
        "PET_NPROC_PER_NODE",
        "PET_NODE_RANK",
        "PET_MASTER_ADDR",
        "PET_MASTER_PORT",
    )

    def __init__(self, settings: TorchPolicy) -> None:
        self.settings = settings

    def check(self, builder: JobSetBuilder) -> Iterator[FieldError]:
        asked = self._asked_processes(builder)
        if asked not in KEYWORDS and not (isinstance(asked, int) and asked >= 1):
            yield FieldError(
                PROCESSES_PATH, f"{asked!r} is not a positive number, auto, cpu or gpu"
            )
        for name, target in self._injection_targets(builder):
            if target is None:
                yield FieldError(
                    "spec.runtimeRef",
                    f"the runtime's envInjection names the container {name}, which it lacks",
                )

    def wire(self, builder: JobSetBuilder) -> None:
        for job, node in builder.trainers():
            variables: dict[str, str | Json] = {
                "PET_NNODES": str(pod_count(job)),
                "PET_NPROC_PER_NODE": str(self.processes(builder, node)),
                "PET_NODE_RANK": POD_INDEX,
                "PET_MASTER_ADDR": builder.host(job),
                "PET_MASTER_PORT": str(PORT),
            }
            self.launch(builder, job, node, variables)
            open_port(node)
            for _, target in self._injection_targets(builder):
                if target is not None:
                    set_env(target, variables)

    def launch(
        self,
        builder: JobSetBuilder,
        job: ReplicatedJob,
        node: Json,
        variables: dict[str, str | Json],
    ) -> None:
        builder.set_identity(job, node, variables)
        builder.env_with_fewer_pods = lambda peers: {
            "PET_NNODES": peers.count,
            "PET_NODE_RANK": peers.index,
            "PET_MASTER_ADDR": peers.lead,
        }

    def processes(self, builder: JobSetBuilder, node: Json) -> int | str:
        """Processes per node. torchrun can count GPUs, and would else count the machine's CPUs."""
        asked = self._asked_processes(builder)
        if asked == "auto" and not (gpus(node) or claims_devices(node)):
            return devices(node) or cpus(node)
        return cpus(node) if asked == "cpu" else asked

    def _asked_processes(self, builder: JobSetBuilder) -> int | str:
        choices = (builder.processes, self.settings.num_proc_per_node)
        return next((as_count(choice) for choice in choices if choice is not None), "auto")

    def _injection_targets(self, builder: JobSetBuilder) -> Iterator[tuple[str, Json | None]]:
        for target in self.settings.env_injection.targets if self.settings.env_injection else ():
            job = builder.named(target.job_name)
            for name in target.container_names:
                found = job and (container(job, name) or container(job, name, "initContainers"))
                yield f"{target.job_name}/{name}", found or None

"""PyTorch: the options of torchrun, as PET_* variables."""

from collections.abc import Iterator

from training_operator.jobs.model import FieldError
from training_operator.kube.objects import Json
from training_operator.trainjob.api.jobset import ReplicatedJob
from training_operator.trainjob.api.runtime import TorchPolicy
from training_operator.trainjob.draft import (
    Draft,
    as_count,
    container,
    cpus,
    gpus,
    pod_count,
    set_env,
)
from training_operator.trainjob.policies.base import (
    POD_INDEX,
    PORT,
    PROCESSES_PATH,
    Policy,
    open_port,
)
from training_operator.trainjob.strategic import overlay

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

    def check(self, draft: Draft) -> Iterator[FieldError]:
        asked = self._asked_processes(draft)
        if asked not in KEYWORDS and not (isinstance(asked, int) and asked >= 1):
            yield FieldError(
                PROCESSES_PATH, f"{asked!r} is not a positive number, auto, cpu or gpu"
            )
        for name, target in self._injection_targets(draft):
            if target is None:
                yield FieldError(
                    "spec.runtimeRef",
                    f"the runtime's envInjection names the container {name}, which it lacks",
                )

    def wire(self, draft: Draft) -> None:
        for job, node in draft.trainers():
            variables: dict[str, str | Json] = {
                "PET_NNODES": str(pod_count(job)),
                "PET_NPROC_PER_NODE": str(self.processes(draft, node)),
                "PET_NODE_RANK": POD_INDEX,
                "PET_MASTER_ADDR": draft.host(job),
                "PET_MASTER_PORT": str(PORT),
            }
            overlay(node, {"env": draft.trainer.env})
            self.launch(draft, job, node, variables)
            open_port(node)
            for _, target in self._injection_targets(draft):
                if target is not None:
                    set_env(target, variables)

    def launch(
        self, draft: Draft, job: ReplicatedJob, node: Json, variables: dict[str, str | Json]
    ) -> None:
        set_env(node, variables)

    def processes(self, draft: Draft, node: Json) -> int | str:
        """Left to itself, torchrun would count the machine's CPUs instead of the container's."""
        asked = self._asked_processes(draft)
        return cpus(node) if asked == "cpu" or (asked == "auto" and not gpus(node)) else asked

    def _asked_processes(self, draft: Draft) -> int | str:
        choices = (draft.processes, self.settings.num_proc_per_node)
        return next((as_count(choice) for choice in choices if choice is not None), "auto")

    def _injection_targets(self, draft: Draft) -> Iterator[tuple[str, Json | None]]:
        for target in self.settings.env_injection.targets if self.settings.env_injection else ():
            job = draft.named(target.job_name)
            for name in target.container_names:
                found = job and (container(job, name) or container(job, name, "initContainers"))
                yield f"{target.job_name}/{name}", found or None

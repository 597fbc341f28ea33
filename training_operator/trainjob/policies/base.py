"""What an ML policy can change. The base class is the plain policy, which wires nothing."""

from collections.abc import Iterator
from typing import ClassVar

from training_operator.backends.jobset_spec import COMPLETION_INDEX, ReplicatedJob
from training_operator.kube.objects import Json
from training_operator.schema.model import FieldError
from training_operator.trainjob.api.common import NODE, TRAINER
from training_operator.trainjob.merge.builder import JobSetBuilder, container, set_pod_count

PORT = 29500
PROCESSES_PATH = "spec.trainer.numProcPerNode"
POD_INDEX = {"fieldRef": {"fieldPath": f"metadata.annotations['{COMPLETION_INDEX}']"}}


class Policy:
    reserved_env: ClassVar[tuple[str, ...]] = ()
    """Variables that a TrainJob may not set, because the policy does."""

    def size(self, builder: JobSetBuilder, nodes: int | None) -> None:
        """Sets pod counts. `nodes` is None if neither the job nor `mlPolicy` gives a number."""
        if nodes is not None or builder.runtime.ml_policy:
            for job in builder.steps(TRAINER):
                set_pod_count(job, 1 if nodes is None else nodes)

    def targets(self, builder: JobSetBuilder, field: str) -> list[ReplicatedJob]:
        """The jobs that get a field of `spec.trainer`, which is named as in a manifest."""
        return builder.steps(TRAINER)

    def containers(self, builder: JobSetBuilder, field: str) -> list[Json]:
        """The container `node` of each of those jobs."""
        return [node for job in self.targets(builder, field) if (node := container(job, NODE))]

    def check(self, builder: JobSetBuilder) -> Iterator[FieldError]:
        """Yields the errors that would break `wire`. Pod counts and resources are final by now."""
        yield from ()

    def wire(self, builder: JobSetBuilder) -> None:
        """Adds what the nodes need to find each other."""


def open_port(container: Json) -> None:
    ports = container.setdefault("ports", [])
    if all(port.get("containerPort") != PORT for port in ports):
        ports.append({"containerPort": PORT})

"""What the backend asks of the API whose replicas it runs."""

from collections.abc import Iterable
from typing import Protocol

from training_operator.kube.objects import Json
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.model.children import Child
from training_operator.model.job import Progress, Replica


class Manifests(Protocol):
    @property
    def replica_services(self) -> bool:
        """Whether each replica has a Service of its own name."""

    def replica_named(self, name: str) -> Replica | None: ...

    def runs_as_batch_job(self, role: str) -> bool: ...

    def pod(self, replica: Replica, edits: PodEdits) -> Json: ...

    def service(self, replica: Replica) -> Json: ...

    def job_service(self) -> Child | None:
        """The Service that all replicas share, if they do."""

    def objects(self, progress: Progress | None) -> Iterable[Child]:
        """The job's other children. `progress` is None while it is suspended, or has ended."""

"""MPIJob as a JobKind: a framework like the others, with its own metrics and webhook."""

from dataclasses import replace

from prometheus_client.registry import Collector

from training_operator.controller.job_kind import Admission
from training_operator.frameworks.mpi.keep_transport import without_ssh_default
from training_operator.frameworks.mpi.metrics import MPIOperatorMetrics
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import Caches, StoredJob
from training_operator.runtime.manager import Manager
from training_operator.schema.model import Model, decode_leniently


class _Transport(Model):
    ssh_auth_mount_path: str | None = None


class MPIKind(FrameworkKind):
    def admissions(self, caches: Caches) -> list[Admission]:
        return [
            replace(each, mutate=without_ssh_default, corrects_others=True)
            for each in super().admissions(caches)
        ]

    def event_source(self, job: StoredJob) -> tuple[Resource, str]:
        """A v2beta1 job's events look like mpi-operator's, for the selectors that expect those."""
        if decode_leniently(job.spec, _Transport).ssh_auth_mount_path is None:
            return super().event_source(job)
        return replace(self.resource, version="v2beta1"), "mpi-job-controller"

    def collectors(self, manager: Manager) -> list[Collector]:
        return [MPIOperatorMetrics(manager, self)]

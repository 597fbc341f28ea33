"""MPIJob: its plugin, and a JobKind that adds its metrics and its webhook."""

from dataclasses import replace

from prometheus_client.registry import Collector

from training_operator.controller.job_kind import Admission
from training_operator.frameworks.api.framework import ManagerSettings
from training_operator.frameworks.mpi.common import Transport
from training_operator.frameworks.mpi.keep_transport import without_ssh_default
from training_operator.frameworks.mpi.metrics import MPIOperatorMetrics
from training_operator.frameworks.mpi.over_exec import EXEC_IN_PODS, READ_PODS, OverExec
from training_operator.frameworks.mpi.over_ssh import OverSSH
from training_operator.frameworks.mpi.spec import MPIJobSpec, served_versions
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import Caches, StoredJob
from training_operator.runtime.manager import Manager
from training_operator.schema.crd import Version
from training_operator.schema.model import Model, decode_leniently


class MPI(OverExec):
    """Hands each job to the transport that its API version implies."""

    grants = (READ_PODS, EXEC_IN_PODS)

    def __init__(self) -> None:
        self._ssh = OverSSH()

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        super().apply_manager_settings(settings)
        self._ssh.apply_manager_settings(settings)

    def variant(self, spec: MPIJobSpec) -> Transport:
        # Only v2beta1's schema defaults this field, so it shows the version the job was created in.
        return self if spec.ssh_auth_mount_path is None else self._ssh

    def versions(self, version: Version) -> list[Version]:
        return served_versions(version)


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

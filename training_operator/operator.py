"""The operator: a manager, and a JobController for each kind of job."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from training_operator.frameworks.jax import JAX
from training_operator.frameworks.mpi import MPI
from training_operator.frameworks.mxnet import MXNet
from training_operator.frameworks.paddle import Paddle
from training_operator.frameworks.pytorch import InitContainer, PyTorch
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.frameworks.xgboost import XGBoost
from training_operator.jobs.controller import JobController
from training_operator.jobs.framework import Framework
from training_operator.jobs.framework_kind import FrameworkKind
from training_operator.jobs.gang import gang_scheduler
from training_operator.jobs.kind import JobKind
from training_operator.kube.client import Client
from training_operator.runtime.controller import WORKERS
from training_operator.runtime.election import ElectionConfig
from training_operator.runtime.manager import Manager
from training_operator.trainjob.kind import TrainJobKind


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What an operator runs, and how."""

    namespaces: Sequence[str] = ()
    """The namespaces to watch. Empty means all."""
    kinds: Sequence[str] = ()
    """The kinds to run, in any case. Empty means all."""
    plugins: Sequence[type[Framework[Any]]] = ()
    """Kinds of your own, run beside the built-in ones."""
    gang_scheduler: str = ""
    """`volcano`, or the name of a scheduler-plugins scheduler. Empty turns gangs off."""
    workers: int = WORKERS
    """How many jobs of each kind are synced at once."""
    election: ElectionConfig | None = None
    probe_address: str | None = None
    metrics_address: str | None = None
    pytorch_init: InitContainer = field(default_factory=InitContainer)
    mpi_kubectl_delivery_image: str = ""
    """The image from which an MPIJob v1 launcher gets kubectl. Empty means Kubeflow's."""
    cluster_domain: str = ""
    """Such as `cluster.local`. If set, host names in TF_CONFIG and MPI host files end in it."""


def job_kinds(settings: Settings) -> list[JobKind]:
    """The kinds that an operator with these settings runs."""
    gang = gang_scheduler(settings.gang_scheduler) if settings.gang_scheduler else None
    frameworks: list[Framework[Any]] = [
        PyTorch(settings.pytorch_init),
        TensorFlow(settings.cluster_domain),
        XGBoost(),
        MXNet(),
        Paddle(),
        JAX(),
        MPI(settings.mpi_kubectl_delivery_image, settings.cluster_domain),
        *(plugin() for plugin in settings.plugins),
    ]
    kinds: list[JobKind] = [FrameworkKind(framework, gang) for framework in frameworks]
    kinds.append(TrainJobKind())
    chosen = {name.lower() for name in settings.kinds}
    return [kind for kind in kinds if not chosen or kind.resource.kind.lower() in chosen]


class Operator:
    """Runs jobs. It keeps no global state, so one process may hold several."""

    def __init__(self, client: Client, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.manager = Manager(
            client,
            namespaces=settings.namespaces,
            election=settings.election,
            probe_address=settings.probe_address,
            metrics_address=settings.metrics_address,
        )
        for kind in job_kinds(settings):
            JobController(self.manager, kind, workers=settings.workers)

    async def run(self, stop: asyncio.Event | None = None) -> None:
        """Runs until `stop` is set. Raises KubeError if it cannot start or loses its lease."""
        await self.manager.run(stop)

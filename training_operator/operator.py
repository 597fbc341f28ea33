"""The operator: a manager, and a JobController for each kind of job."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from training_operator.agent.reporting import StatusEndpoint
from training_operator.controller.job_controller import JobController
from training_operator.controller.job_kind import JobKind
from training_operator.controller.nodes import NodeTracker
from training_operator.controller.own_credentials import OwnCredentials
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.mpi.plugin import MPI, MPIKind
from training_operator.frameworks.mxnet import MXNet
from training_operator.frameworks.paddle import Paddle
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.frameworks.xgboost import XGBoost
from training_operator.kube.client import Client
from training_operator.kube.errors import ConfigError
from training_operator.model.defaults import ClusterDefaults
from training_operator.model.nodes import WARNING_CONDITIONS, WARNING_TAINTS
from training_operator.model.schedulers import gang_scheduler
from training_operator.plugins.loading import check_plugins
from training_operator.plugins.options import instantiate
from training_operator.runtime.controller import WORKERS
from training_operator.runtime.election import ElectionConfig
from training_operator.runtime.manager import Manager
from training_operator.runtime.serving.authorization import require_rbac
from training_operator.runtime.serving.servers import (
    DISABLED,
    METRICS_PATH,
    metrics_app,
    parse_address,
)
from training_operator.trainjob.job_kind import TrainJobKind
from training_operator.trainjob.kueue import warn_about_kueue
from training_operator.trainjob.policies.plugin import MLPolicy
from training_operator.webhooks.admission import webhooks_of
from training_operator.webhooks.mirror_controller import MirrorController
from training_operator.webhooks.settings import WebhookSettings

_BUILT_IN = (PyTorch, TensorFlow, XGBoost, MXNet, Paddle, JAX, MPI)

_AUTHORITY = "training-operator-ca"
"""The Secret in which cert-manager keeps the key that signs the certificate."""
_MONITORING = "training-operator-monitoring"
"""The service account as which Prometheus reads the metrics, and the Secret with its token."""

DISCOVERY_SECONDS = 15.0
"""The time-out of the first requests, so that a server that never answers is reported soon."""
REPORTS_IN_FLIGHT = 4
"""However many jobs report, their writes take only this many of the API server's seats."""
REVIEWS_IN_FLIGHT = 2
"""The same for the reviews of requests for /metrics, which strangers can cause."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What an operator runs, and how."""

    namespaces: Sequence[str] = ()
    """The namespaces to watch. Empty means all."""
    kinds: Sequence[str] = ()
    """The kinds to run, in any case, whose CRDs must be installed. Empty means all."""
    plugins: Sequence[type[Framework[Any]] | type[MLPolicy[Any]]] = ()
    """Kinds and ML policies of your own, run beside the built-in ones."""
    plugin_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Keyword arguments for those classes, by kind or by the policy's name."""
    job_defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings for jobs that have none, as in the file of `--job-defaults`."""
    gang_scheduler: str = ""
    """`volcano`, or the name of a scheduler-plugins scheduler. Empty turns gangs off."""
    node_warning_conditions: Sequence[str] = WARNING_CONDITIONS
    """The types of the Node conditions that tell of a fault or a termination, when True."""
    node_warning_taints: Sequence[str] = WARNING_TAINTS
    """The keys of the taints that do."""
    workers: int = WORKERS
    """How many jobs of each kind are synced at once."""
    workers_by_kind: Mapping[str, int] = field(default_factory=dict)
    """The same for single kinds, such as `{"TrainJob": 5}`."""
    election: ElectionConfig | None = None
    """Without it, the operator must be the only one for its kinds and namespaces."""
    probe_address: str | None = None
    """Where /healthz and /readyz are served, such as `:8081`."""
    metrics_address: str | None = None
    """Where /metrics is served."""
    metrics_secure: bool = False
    """Serves /metrics over TLS. Needs `webhooks`, for the certificate."""
    metrics_require_rbac: bool = False
    """Serves /metrics only to those whom RBAC allows to get it. Needs `metrics_secure`."""
    webhooks: WebhookSettings | None = None
    """Without webhooks an invalid job is stored, and its status says what is wrong."""
    own_namespace: str = ""
    """Where the manager runs. Empty means the namespace of `webhooks`."""
    service_account: str = "training-operator"
    """The manager's own, as which no job in its namespace may run."""
    status_address: str | None = None
    """Where jobs report their progress. Needs `webhooks`, for the certificate."""
    status_url: str = ""
    """How their pods reach that address. Empty means the same port of the webhooks' Service."""
    status_qps: float = 0.0
    """A separate rate limit for the requests that progress reports cause. 0 means no limit."""
    status_burst: int = 10
    pytorch_init: InitContainer = field(default_factory=InitContainer)
    mpi_kubectl_delivery_image: str = ""
    """The image from which an MPIJob v1 launcher gets kubectl. Empty means Kubeflow's."""
    cluster_domain: str = ""
    """Such as `cluster.local`. Host names in TF_CONFIG, host files and DNS searches end in it."""


def job_kinds(settings: Settings, status_endpoint: StatusEndpoint | None = None) -> list[JobKind]:
    """The kinds that an operator with these settings runs."""
    check_plugins(settings.plugins)
    gang = gang_scheduler(settings.gang_scheduler) if settings.gang_scheduler else None
    plugins = instantiate(settings.plugins, settings.plugin_options)
    frameworks: list[Framework[Any]] = [framework() for framework in _BUILT_IN]
    frameworks += [each for each in plugins if isinstance(each, Framework)]
    for framework in frameworks:
        framework.apply_manager_settings(settings)
    policies = [each for each in plugins if isinstance(each, MLPolicy)]
    defaults = ClusterDefaults(settings.job_defaults)
    common = gang, status_endpoint, settings.cluster_domain, defaults
    kinds: list[JobKind] = [
        (MPIKind if isinstance(each, MPI) else FrameworkKind)(each, *common) for each in frameworks
    ]
    kinds.append(TrainJobKind(status_endpoint, defaults, policies))
    return _chosen(kinds, settings.kinds) or kinds


def _chosen(kinds: Sequence[JobKind], names: Sequence[str]) -> list[JobKind]:
    for name in names:
        if not any(kind.resource.kind.lower() == name.lower() for kind in kinds):
            known = ", ".join(kind.resource.kind for kind in kinds)
            raise ConfigError(
                f"there is no kind {name!r}; choose from {known}. Add a kind of your own "
                "with --plugin or Settings(plugins=[...]): only the command line reads entry points"
            )
    return [kind for kind in kinds if kind.resource.kind.lower() in map(str.lower, names)]


class Operator:
    """Runs jobs. It keeps no global state, so one process may hold several."""

    def __init__(self, client: Client, settings: Settings | None = None) -> None:
        """Sends no request. Raises ConfigError or PluginError if the settings cannot work."""
        self._settings = settings = settings or Settings()
        self.manager = Manager(
            client,
            namespaces=settings.namespaces,
            election=settings.election,
            probe_address=settings.probe_address,
            metrics_address=None if settings.metrics_secure else settings.metrics_address,
        )
        """Add controllers of your own to it, before `run`."""
        self._status_client = Client(
            client.config,
            qps=settings.status_qps,
            burst=settings.status_burst,
            max_in_flight=REPORTS_IN_FLIGHT,
        )
        self._review_client = Client(client.config, max_in_flight=REVIEWS_IN_FLIGHT)
        _check_servers(settings)
        endpoint = _status_endpoint(settings, lambda: self._https.certificate.authority)
        self._kinds = job_kinds(settings, endpoint)
        self._credentials = _own_credentials(settings)
        self._controllers: list[JobController] = []
        nodes = NodeTracker(settings.node_warning_conditions, settings.node_warning_taints)
        nodes.follow(self.manager.informers)
        for kind in self._kinds:
            workers = settings.workers_by_kind.get(kind.resource.kind, settings.workers)
            self._controllers.append(
                JobController(
                    self.manager, kind, workers=workers, nodes=nodes, credentials=self._credentials
                )
            )
            MirrorController(self.manager, kind)
            for collector in kind.collectors(self.manager):
                self.manager.registry.register(collector)
        self.manager.add(lambda: warn_about_kueue(client), leader_only=False)
        if settings.webhooks:
            self._serve(settings.webhooks)

    async def run(self, stop: asyncio.Event | None = None) -> None:
        """Runs until `stop` is set. Raises KubeError if it cannot start or loses its lease."""
        stop = stop or asyncio.Event()
        await _run_unless_stopped(stop, self._check_crds())
        if not stop.is_set():
            async with self._status_client, self._review_client:
                await self.manager.run(stop)

    def _serve(self, serving: WebhookSettings) -> None:
        # Imported late: cryptography costs a manager without webhooks time and memory.
        from training_operator.runtime.admission.server import WebhookServer

        settings, caches = self._settings, self.manager.informers
        webhooks = webhooks_of(self._kinds, caches, serving.configuration_prefix, self._credentials)
        self._https: WebhookServer = WebhookServer(self.manager, serving, webhooks)
        https = self._https
        # Jobs that report progress hold a copy of it, which their next sync brings up to date.
        https.certificate.on_new_authority.append(caches.replay)
        if settings.metrics_secure and (address := settings.metrics_address) not in DISABLED:
            guards = (
                [require_rbac(self._review_client, METRICS_PATH)]
                if settings.metrics_require_rbac
                else []
            )
            https.serve("metrics", metrics_app(self.manager.registry, *guards), str(address))
        if settings.status_address:
            from training_operator.agent.server.app import status_app
            from training_operator.agent.server.connections import serve_untrusted

            app = status_app(self._status_client, self._controllers)
            https.serve("progress reports", app, settings.status_address, serve_untrusted)

    async def _check_crds(self) -> None:
        """Each kind that was asked for must be served. If none was asked for, any one will do."""
        missing = []
        for kind in self._kinds:
            if not await self.manager.client.serves(kind.resource, timeout=DISCOVERY_SECONDS):
                missing.append(kind.resource.name)
            elif not self._settings.kinds:
                return
        if missing:
            named = f"does not serve {', '.join(missing)}"
            flag = " --plugin ..." if self._settings.plugins else ""
            raise ConfigError(
                f"the cluster {named if self._settings.kinds else 'serves no kind of job'}; "
                f"install the CRDs with `training-operator crds{flag} | kubectl apply -f -`"
            )


def _own_credentials(settings: Settings) -> OwnCredentials:
    webhooks = settings.webhooks
    namespace = settings.own_namespace or (webhooks.namespace if webhooks else "")
    certificate = webhooks.secret if webhooks else WebhookSettings.secret
    return OwnCredentials(
        namespace, {settings.service_account, _MONITORING}, {certificate, _AUTHORITY, _MONITORING}
    )


def _check_servers(settings: Settings) -> None:
    if settings.metrics_require_rbac and not settings.metrics_secure:
        raise ConfigError(
            "--metrics-require-rbac needs --metrics-secure, or tokens would travel in plain text"
        )
    if not settings.webhooks and (settings.status_address or settings.metrics_secure):
        raise ConfigError(
            "progress reports and secure metrics use the webhooks' certificate; "
            "pass --webhook-service-name, or turn them off"
        )


def _status_endpoint(settings: Settings, authority: Callable[[], str]) -> StatusEndpoint | None:
    if not (settings.webhooks and settings.status_address):
        return None
    _, port = parse_address(settings.status_address)
    url = settings.status_url or f"https://{settings.webhooks.service_host}:{port}"
    return StatusEndpoint(url, authority)


async def _run_unless_stopped(stop: asyncio.Event, work: Coroutine[Any, Any, None]) -> None:
    """Does the work, but gives it up as soon as `stop` is set."""
    working, stopping = asyncio.create_task(work), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        stopping.cancel()
        await asyncio.wait([working, stopping])
    if not working.cancelled():
        working.result()

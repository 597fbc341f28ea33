"""PyTorchJob: static and elastic `torch.distributed`."""

from collections.abc import Callable, Iterator
from typing import Annotated

from training_operator.frameworks.api.framework import Framework, ManagerSettings
from training_operator.frameworks.api.job import Job, Port, Role
from training_operator.frameworks.api.spec import JobSpec
from training_operator.frameworks.pytorch_init import INIT_CONTAINER, InitContainer
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import AUTOSCALERS
from training_operator.kube.templates import Env
from training_operator.lifecycle.pod_edits.helper_containers import add_helper, free_name
from training_operator.model.children import Child
from training_operator.model.fewer_pods import Peers
from training_operator.model.job import Progress, Replica
from training_operator.schema.model import Count, FieldError, Model, kubernetes

_IDENTITY = frozenset(
    {"RANK", "PET_NODE_RANK", "WORLD_SIZE", "PET_NNODES", "PET_RDZV_ENDPOINT"}
    | {"MASTER_ADDR", "MASTER_PORT", "PET_MASTER_ADDR", "PET_MASTER_PORT"}
)
_MAX_DIGITS = 9
_RANKED = ("Master", "Worker")


class RendezvousOption(Model):
    """One option of the rendezvous backend."""

    key: str = ""
    """Its name."""
    value: str = ""
    """Its value."""


class ElasticPolicy(Model):
    """Lets workers join and leave. The fields are torchrun's options."""

    min_replicas: Count | None = None
    """The fewest pods that train, a Master included: at least 1. Defaults to maxReplicas, or else
    to all."""
    max_replicas: Count | None = None
    """The most pods that train, a Master included: at least 1. Defaults to minReplicas, or else
    to all."""
    rdzv_backend: str | None = None
    """c10d (the default), etcd, etcd-v2, or any other that torchrun knows."""
    rdzv_host: str | None = None
    """Defaults to worker 0."""
    rdzv_port: Count | None = None
    """Defaults to the workers' pytorchjob-port."""
    rdzv_id: str | None = None
    """Names the rendezvous."""
    rdzv_conf: tuple[RendezvousOption, ...] = ()
    """Options of the backend."""
    standalone: bool | None = None
    """Starts a rendezvous of its own in each pod."""
    n_proc_per_node: Count | None = None
    """Deprecated: use spec.nprocPerNode."""
    max_restarts: Count | None = None
    """How often torchrun restarts its processes."""
    metrics: tuple[Annotated[Json, kubernetes("io.k8s.api.autoscaling.v2.MetricSpec")], ...] = ()
    """With any, a HorizontalPodAutoscaler resizes the workers."""


class PyTorchSpec(JobSpec):
    """A PyTorch job."""

    nproc_per_node: str | None = None
    """Processes in each pod: a number, auto, cpu or gpu. Defaults to auto."""
    elastic_policy: ElasticPolicy | None = None
    """Makes the job elastic."""


class PyTorch(Framework[PyTorchSpec]):
    """PyTorchJob. A kind of your own may extend it, and add roles that take no rank.

    Added roles do not count in the world size, and get none of PyTorch's variables. If you set
    `roles`, keep `Master` and `Worker`. For more fields, set `spec_type` to a subclass of
    `PyTorchSpec`. The main container is `pytorch` until you set `container`. The manager's
    `--pytorch-init-container-*` flags apply to your kind too.
    """

    group = "kubeflow.org"
    kind = "PyTorchJob"
    replicas_field = "pytorchReplicaSpecs"
    roles = (Role("Master", min_replicas=1, max_replicas=1), Role("Worker"))
    container = "pytorch"
    port = Port("pytorchjob-port", 23456)
    restart_policy = "OnFailure"
    scale_role = "Worker"
    waiters = (INIT_CONTAINER,)
    owns = (AUTOSCALERS,)

    _init_containers_for: Callable[[str], list[Json]] = staticmethod(InitContainer().load())
    """Makes the init containers that wait for a host."""

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        self._init_containers_for = settings.pytorch_init.load()

    def env(self, job: Job[PyTorchSpec], replica: Replica) -> Env:
        if replica.role not in _RANKED:
            return {}
        elastic, processes = job.spec.elastic_policy, job.spec.nproc_per_node
        env: dict[str, str | int] = {"PYTHONUNBUFFERED": 1}
        nodes = _nodes(job)
        if master := _master_role(job):
            rank = replica.index + (job.count("Master") if replica.role == "Worker" else 0)
            env |= dict.fromkeys(("MASTER_PORT", "PET_MASTER_PORT"), job.port(master))
            env |= _static_env(job, Peers(rank, nodes, job.host(master)))
        if processes is not None or not (elastic and elastic.n_proc_per_node is not None):
            env["PET_NPROC_PER_NODE"] = processes or "auto"
        return env | (_elastic_env(job, elastic) if elastic else {"PET_NNODES": nodes})

    def env_with_fewer_pods(self, job: Job[PyTorchSpec], peers: Peers) -> Env | None:
        if job.total != _nodes(job):
            return None
        return _static_env(job, peers) | {"PET_NNODES": peers.count}

    def customize(self, job: Job[PyTorchSpec], replica: Replica, pod: Json) -> None:
        # A job that may go on without its master has no pod wait for it.
        master = None if _min_replicas(job) else _master_role(job)
        if master and replica != (master, 0) and replica.role in _RANKED:
            main = templates.find_container(pod, self.container) or {}
            for container in self._init_containers_for(job.host(master)):
                add_helper(pod, container | {"name": _helper_name(job, container["name"])}, main)

    def reserves(self, job: Job[PyTorchSpec], variable: str) -> bool:
        if variable == "PET_NPROC_PER_NODE":
            return job.spec.nproc_per_node is not None  # WORLD_SIZE is worked out from it.
        return variable in _IDENTITY

    def succeeded(self, job: Job[PyTorchSpec], progress: Progress) -> bool:
        if job.spec.elastic_policy and not job.count("Master"):
            return bool(progress.succeeded["Worker"])
        return super().succeeded(job, progress)

    def objects(self, job: Job[PyTorchSpec], progress: Progress) -> Iterator[Child]:
        elastic = job.spec.elastic_policy
        if job.active and elastic and elastic.metrics:
            # The bounds count the master, and the autoscaler counts only workers.
            least, most = (max(1, n - job.count("Master")) for n in _bounds(job, elastic))
            target = {
                "apiVersion": f"{self.group}/{self.version}",
                "kind": self.kind,
                "name": job.name,
            }
            spec = {"minReplicas": least, "maxReplicas": most, "metrics": elastic.metrics}
            yield Child(AUTOSCALERS, job.name, {"spec": {"scaleTargetRef": target} | spec})

    def validate(self, job: Job[PyTorchSpec]) -> Iterator[FieldError]:
        processes = job.spec.nproc_per_node or ""
        if processes.isdecimal() and len(processes) > _MAX_DIGITS:
            yield FieldError("spec.nprocPerNode", f"must have at most {_MAX_DIGITS} digits")
        if (elastic := job.spec.elastic_policy) is None:
            return
        if _min_replicas(job):
            message = "cannot be used with elasticPolicy, under which torchrun chooses the size"
            yield FieldError("spec.runPolicy.recovery.minReplicas", message)
        if "Worker" not in job.groups:
            yield FieldError(f"spec.{self.replicas_field}[Worker]", "is required by elasticPolicy")
        if elastic.n_proc_per_node is not None and job.spec.nproc_per_node is not None:
            message = "cannot be set together with spec.nprocPerNode"
            yield FieldError("spec.elasticPolicy.nProcPerNode", message)
        for name, bound in (("min", elastic.min_replicas), ("max", elastic.max_replicas)):
            if bound == 0:
                yield FieldError(f"spec.elasticPolicy.{name}Replicas", "must be at least 1")
        least, most = _bounds(job, elastic)
        if least > most:
            yield FieldError("spec.elasticPolicy.minReplicas", "must not exceed maxReplicas")

    def learns_of_resize(self, job: Job[PyTorchSpec]) -> bool:
        elastic = job.spec.elastic_policy
        # With neither bound, the number of pods is both, so the pods expect exactly that many.
        return elastic is not None and (elastic.min_replicas, elastic.max_replicas) != (None, None)

    def waiter_container_names(self, job: Job[PyTorchSpec]) -> list[str]:
        return [_helper_name(job, name) for name in self.waiters]

    def size_mismatch_message(self, job: Job[PyTorchSpec]) -> str:
        if (elastic := job.spec.elastic_policy) is None:
            return ""
        least, most = _bounds(job, elastic)
        nodes = _nodes(job)
        if nodes > most:
            return f"the job has {nodes} pods, and elasticPolicy lets at most {most} train"
        if nodes < least:
            return f"the job has {nodes} pods, and elasticPolicy needs at least {least}"
        return ""

    def warnings(self, job: Job[PyTorchSpec]) -> Iterator[str]:
        if job.spec.elastic_policy and job.spec.elastic_policy.n_proc_per_node is not None:
            yield "spec.elasticPolicy.nProcPerNode is deprecated: use spec.nprocPerNode"


def _nodes(job: Job[PyTorchSpec]) -> int:
    return job.count("Master") + job.count("Worker")


def _min_replicas(job: Job[PyTorchSpec]) -> int | None:
    recovery = job.spec.run_policy.recovery
    return recovery.min_replicas if recovery else None


def _static_env(job: Job[PyTorchSpec], peers: Peers) -> dict[str, str | int]:
    processes = job.spec.nproc_per_node
    each = int(processes) if processes and processes.isdecimal() else 1
    return {
        "MASTER_ADDR": peers.lead,
        "PET_MASTER_ADDR": peers.lead,
        "WORLD_SIZE": peers.count * each,
        "RANK": peers.index,
        "PET_NODE_RANK": peers.index,
    }


def _master_role(job: Job[PyTorchSpec]) -> str | None:
    """The role whose first replica has rank 0. Elastic workers choose one among themselves."""
    if job.count("Master"):
        return "Master"
    return None if job.spec.elastic_policy else "Worker"


def _helper_name(job: Job[PyTorchSpec], name: str) -> str:
    """One name for every pod, so that a helper is never taken for a container of the user's."""
    return free_name(name, *(group.template for group in job.groups.values()))


def _bounds(job: Job[PyTorchSpec], elastic: ElasticPolicy) -> tuple[int, int]:
    given = [n for n in (elastic.min_replicas, elastic.max_replicas) if n is not None]
    given = given or [_nodes(job)]
    return given[0], given[-1]


def _elastic_env(job: Job[PyTorchSpec], elastic: ElasticPolicy) -> dict[str, str | int]:
    host = elastic.rdzv_host or job.host("Worker")
    port = job.port("Worker") if elastic.rdzv_port is None else elastic.rdzv_port
    env = {
        "PET_RDZV_ENDPOINT": f"{host}:{port}",
        "PET_RDZV_BACKEND": elastic.rdzv_backend or "c10d",
        "PET_NNODES": "{}:{}".format(*_bounds(job, elastic)),
        "PET_MAX_RESTARTS": elastic.max_restarts,
        "PET_NPROC_PER_NODE": elastic.n_proc_per_node,
        "PET_RDZV_ID": elastic.rdzv_id,
        "PET_RDZV_CONF": ",".join(f"{o.key}={o.value}" for o in elastic.rdzv_conf) or None,
        "PET_STANDALONE": 1 if elastic.standalone else None,
    }
    return {name: value for name, value in env.items() if isinstance(value, str | int)}

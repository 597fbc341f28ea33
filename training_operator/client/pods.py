"""A job's pods by the names of their replicas, as `--replica` selects them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from training_operator.agent.mpi_workers import WORKER_VARIABLE
from training_operator.backends.jobset_spec import (
    COMPLETION_INDEX,
    NAME_LABEL,
    PREFIX,
    REPLICATED_JOB_LABEL,
)
from training_operator.client.errors import JobError
from training_operator.client.job import ClusterJob, natural_order
from training_operator.kube.client import Client
from training_operator.kube.objects import FullMeta, Json, Object, Projection
from training_operator.kube.resources import PODS
from training_operator.model.children import JOB_NAME, JOB_ROLE, REPLICA_INDEX, REPLICA_TYPE
from training_operator.model.pods import PodStatus
from training_operator.model.waiting import some

MAX_NAMED = 10
"""How many of a job's replicas a message lists."""


class JobPod(NamedTuple):
    name: str
    replica: str
    """Such as `worker-1`."""
    container: str
    """The main container."""
    variables: frozenset[str]
    """The names in that container's `env`."""
    is_running: bool
    """Whether that container runs."""
    mpi_container: str = ""
    """In an Open MPI worker of a job with an agent, the container in which the ranks run."""


class _Variable(Projection, frozen=True):
    name: str


class _Container(Projection, frozen=True):
    name: str
    env: tuple[_Variable, ...] = ()


class _Spec(Projection, frozen=True):
    containers: tuple[_Container, ...]


class _Pod(Object, frozen=True):
    metadata: FullMeta
    spec: _Spec
    status: PodStatus = PodStatus()

    def runs(self, container: str) -> bool:
        states = (each.state for each in self.status.container_statuses if each.name == container)
        return any(not (state.waiting or state.terminated) for state in states)


async def running_pods(
    client: Client, job: ClusterJob, replicas: Iterable[str] = ()
) -> list[JobPod]:
    """Those of `selected_pods` whose main container runs. There may be none."""
    return [pod for pod in await selected_pods(client, job, replicas) if pod.is_running]


def none_running(job: ClusterJob, replicas: Sequence[str]) -> JobError:
    which = f" of replica {', '.join(replicas)}" if replicas else ""
    return JobError(
        f"{job.title} has no running pod{which}; `training-operator status {job.name}` says why"
    )


async def selected_pods(client: Client, job: ClusterJob, replicas: Iterable[str]) -> list[JobPod]:
    """The pods of `replicas`, or else all, in the order of their ranks.

    Raises JobError if the job has pods, and one of `replicas` selects none of them.
    """
    listed = await client.list(PODS, job.namespace, label_selector=job.pod_selector, into=_Pod)
    return _select(job, listed, list(replicas))


async def selected_specs(
    client: Client, job: ClusterJob, replicas: Iterable[str]
) -> dict[JobPod, Json]:
    """As `selected_pods`, with each pod's whole spec."""
    listed: list[Json] = await client.list(PODS, job.namespace, label_selector=job.pod_selector)
    specs = {pod["metadata"]["name"]: pod["spec"] for pod in listed}
    pods = _select(job, msgspec.convert(listed, list[_Pod]), list(replicas))
    return {pod: specs[pod.name] for pod in pods}


def _select(job: ClusterJob, listed: Iterable[_Pod], replicas: list[str]) -> list[JobPod]:
    pods = [pod for pod in listed if job.has_pod(pod.metadata)]
    pods.sort(key=lambda pod: rank_order(pod.metadata))
    if pods and (problem := unmatched([pod.metadata for pod in pods], replicas)):
        raise JobError(f"{job.title}: {problem}")
    return [_job_pod(job, pod) for pod in pods if is_selected(pod.metadata, replicas)]


def _job_pod(job: ClusterJob, pod: _Pod) -> JobPod:
    meta, containers = pod.metadata, pod.spec.containers
    main = next((c for c in containers if c.name in job.kind.main_containers), containers[0])
    variables = frozenset(each.name for each in main.env)
    mpi = next((c.name for c in containers if _Variable(WORKER_VARIABLE) in c.env), "")
    return JobPod(meta.name, replica_name(meta), main.name, variables, pod.runs(main.name), mpi)


def replica_of(pod: FullMeta) -> tuple[str, str]:
    """The pod's role in lower case, and its index there. A launcher may have no index."""
    labels = pod.labels
    if role := labels.get(REPLICATED_JOB_LABEL):
        index = pod.annotations.get(COMPLETION_INDEX, "0")
        if labels.get(f"{PREFIX}replicatedjob-replicas", "1") != "1":
            index = f"{labels.get(f'{PREFIX}job-index', '0')}-{index}"
        return role, index
    return labels.get(REPLICA_TYPE) or labels.get(JOB_ROLE, ""), labels.get(REPLICA_INDEX, "")


def replica_name(pod: FullMeta) -> str:
    """Such as `worker-1`, or `launcher`."""
    return "-".join(filter(None, replica_of(pod)))


def line_label(pod: FullMeta, *, with_job: bool) -> str:
    """What stands before each line of the pod's output. A pod of no job goes by its own name."""
    job, replica = pod.labels.get(JOB_NAME) or pod.labels.get(NAME_LABEL), replica_name(pod)
    if not (job and replica):
        return pod.name
    return f"{job}-{replica}" if with_job else replica


def rank_order(pod: FullMeta) -> tuple[str, str]:
    """A sort key: by role and index, and of two pods of one replica the older first."""
    return natural_order(replica_name(pod)), str(pod.creation_timestamp)


def is_selected(pod: FullMeta, replicas: Iterable[str]) -> bool:
    """Each of `replicas` is a role, an index, both as in `worker-1`, or the name of a pod."""
    role, index = replica_of(pod)
    wanted = {each.lower() for each in replicas}
    return not wanted or not wanted.isdisjoint((role, index, f"{role}-{index}", pod.name))


def unmatched(pods: list[FullMeta], replicas: list[str]) -> str | None:
    """Says which of `replicas` select no pod, if any."""
    absent = [each for each in replicas if not any(is_selected(pod, [each]) for pod in pods)]
    if not absent:
        return None
    names = dict.fromkeys(replica_name(pod) for pod in pods)
    return f"no pod is replica {', '.join(absent)}; there are {some(names, MAX_NAMED)}"

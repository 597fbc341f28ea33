"""A job's replicas by role, each with the state of its newest pod."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from training_operator.client.job import ClusterJob, natural_order
from training_operator.client.pods import replica_name, replica_of
from training_operator.client.views.ranks import Container, node_rank, ranks
from training_operator.client.views.rows import PodRow, pod_row, was_stopped
from training_operator.kube.objects import FullMeta
from training_operator.kube.resources import BATCH_JOBS
from training_operator.model.pods import Pod, PodSpec
from training_operator.model.status import Failure

_STATES = ("running", "pending", "succeeded", "failed", "stopped", "terminating")


class _Spec(PodSpec, frozen=True):
    containers: tuple[Container, ...] = ()  # type: ignore[assignment]

    def __post_init__(self) -> None:
        """Keeps the containers, which the operator's own projection drops."""


class LabelledPod(Pod, frozen=True):
    metadata: FullMeta  # type: ignore[assignment]
    spec: _Spec = _Spec()


@dataclass(frozen=True)
class Replica:
    name: str
    """Such as `worker-1`."""
    index: str
    state: str
    pod: PodRow
    suspect: bool
    """Whether the job's last failure began here."""
    image: str
    node_rank: int | None
    ranks: range | None


@dataclass(frozen=True)
class RoleReplicas:
    role: str
    replicas: list[Replica]
    without_pod: int

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(replica.state for replica in self.replicas)
        return {state: found[state] for state in _STATES if found[state]}


def replicas_by_role(
    job: ClusterJob, pods: Iterable[LabelledPod], failure: Failure | None
) -> list[RoleReplicas]:
    declared = {role.lower(): count for role, count in job.kind.roles(job.object).items()}
    newest: dict[str, dict[str, LabelledPod]] = defaultdict(dict, {role: {} for role in declared})
    own = (pod for pod in pods if job.has_pod(pod.metadata))
    # Times count whole seconds. Within one, the pod that still runs is the replacement.
    for pod in sorted(own, key=lambda p: (str(p.metadata.creation_timestamp), not p.finished)):
        role, index = replica_of(pod.metadata)
        newest[role][index] = pod
    return [
        RoleReplicas(
            role,
            [_replica(job, by_index[i], failure) for i in sorted(by_index, key=natural_order)],
            max(0, (declared.get(role) or 0) - len(by_index)),
        )
        for role, by_index in newest.items()
    ]


def _replica(job: ClusterJob, pod: LabelledPod, failure: Failure | None) -> Replica:
    containers = pod.spec.containers or (Container(),)
    main = next((c for c in containers if c.name in job.kind.main_containers), containers[0])
    node = node_rank(main, pod.metadata.annotations)
    return Replica(
        name=replica_name(pod.metadata),
        index=replica_of(pod.metadata)[1],
        state="stopped" if was_stopped(pod, job.object) else _state(pod),
        pod=pod_row(pod, job.object),
        suspect=failure is not None and _same_replica(pod, failure.pod),
        image=main.image,
        node_rank=node,
        ranks=ranks(main, node),
    )


def _state(pod: LabelledPod) -> str:
    if pod.finished:
        return pod.status.phase.lower()
    if pod.metadata.deletion_timestamp:
        return "terminating"
    containers = pod.status.containers
    if any(c.state.waiting and c.state.waiting.reason == "CrashLoopBackOff" for c in containers):
        return "failed"
    return "running" if pod.status.phase == "Running" else "pending"


def _same_replica(pod: LabelledPod, name: str) -> bool:
    """A batch Job names a replacement like the pod before it, but for a random ending."""
    owner = pod.metadata.controller
    if owner and owner.kind == BATCH_JOBS.kind:
        return pod.metadata.name.rpartition("-")[0] == name.rpartition("-")[0]
    return pod.metadata.name == name

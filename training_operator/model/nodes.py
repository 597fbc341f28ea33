"""What the operator caches of Nodes, and what a planner is told of them."""

from collections.abc import Collection, Mapping
from datetime import datetime

import msgspec
from msgspec import Struct, field

from training_operator.kube.objects import Meta, Object, Projection
from training_operator.kube.resources import NODES
from training_operator.model.waiting import shorten
from training_operator.runtime.informer import Source

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_MAX_MESSAGE = 256

WARNING_CONDITIONS = (
    # NVSentinel sets these for fatal errors only.
    *("GpuMemWatch", "GpuNvlinkWatch", "GpuPcieWatch", "GpuInforomWatch", "GpuSmWatch"),
    *("GpuThermalWatch", "GpuPowerWatch", "GpuMcuWatch", "GpuPmuWatch", "GpuDriverWatch"),
    *("SysLogsXIDError", "SysLogsSXIDError", "SysLogsGPUFallenOff"),
    *("NVSwitchFatalError", "NVSwitchDown"),
    # node-problem-detector.
    *("KernelDeadlock", "ReadonlyFilesystem"),
    # AKS.
    *("PreemptScheduled", "TerminateScheduled"),
)
WARNING_TAINTS = (
    # NVSentinel.
    *("nvidia.com/gpu-error", "nvidia.com/gpu-xid-error"),
    *("nvidia.com/gpu-nvlink-error", "nvidia.com/syslog-xid-error"),
    # The clouds' termination handlers.
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/scheduled-maintenance",
    "cloud.google.com/impending-node-termination",
    "aks-node-termination-handler/preempt",
)


class _Labels(Projection, frozen=True):
    node_pool: str = msgspec.field(default="", name="karpenter.sh/nodepool")


class _NodeMeta(Meta, frozen=True):
    labels: _Labels = _Labels()


class _Taint(Projection, frozen=True):
    key: str = ""
    effect: str = ""


class _NodeSpec(Projection, frozen=True):
    unschedulable: bool = False
    taints: tuple[_Taint, ...] = ()


class _Condition(Projection, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class _NodeStatus(Projection, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    """Only those that tell of a problem. A healthy node has dozens of others."""

    def __post_init__(self) -> None:
        problems = tuple(
            msgspec.structs.replace(each, message=shorten(each.message, _MAX_MESSAGE))
            for each in self.conditions
            if (each.status == "True") != (each.type == "Ready")
        )
        msgspec.structs.force_setattr(self, "conditions", problems)


class Node(Object, frozen=True):
    metadata: _NodeMeta
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()


# A Node has 10 to 30 kB, and the memory that a full page takes is not all given back.
NODE_SOURCE = Source(NODES, Node, optional=True, page_size=100)


class NodeProblem(Struct, frozen=True):
    """All that is wrong with one node."""

    not_ready_since: datetime | None = None
    """Also set for a node that is gone or out of service."""
    unreachable: bool = False
    """Its kubelet does not report. One that reports NotReady can still stop its pods."""
    gone_at: datetime | None = None
    """When the Node was deleted."""
    out_of_service: bool = False
    warning: str = ""
    """Its fault or its notice, as a phrase such as `the taint example.com/reboot`."""
    warning_since: datetime | None = None
    """When its latest warning began. A taint does not say."""
    unschedulable: bool = False
    """It is cordoned, or its warning is a taint."""

    @property
    def is_down(self) -> bool:
        """Whether the cluster has said that nothing runs there any more."""
        return self.out_of_service or self.gone_at is not None

    @property
    def state(self) -> str:
        """Completes the sentence "the node is"."""
        return "gone" if self.gone_at else "out of service" if self.out_of_service else "not ready"


class Nodes(Struct, frozen=True):
    """The cluster's nodes during one sync. Without the right to watch them, all seem healthy."""

    problems: Mapping[str, NodeProblem] = field(default_factory=dict)
    """By name, only the nodes that have any."""
    most_not_ready: bool = False
    recovered_at: datetime | None = None
    """When `most_not_ready` last ended."""
    of_karpenter: Collection[str] = ()
    failed_jobs: Mapping[str, int] = field(default_factory=dict)
    """By node, how many jobs of this job's namespace it has lately failed."""


def problem_of(
    node: Node, conditions: Collection[str], taints: Collection[str], since: datetime
) -> NodeProblem | None:
    """`conditions` and `taints` are those that warn. `since` dates what has no time of its own."""
    found = node.status.conditions
    not_ready = next((each for each in found if each.type == "Ready"), None)
    keys = [each.key for each in node.spec.taints if each.effect != "PreferNoSchedule"]
    tainted = [f"the taint {key}" for key in keys if key in taints]
    warnings = [each for each in found if each.type in conditions and each is not not_ready]
    times = [each.last_transition_time for each in warnings]
    faults = [
        f"the condition {each.type}" + (f" ({each.message})" if each.message else "")
        for each in warnings
    ]
    # As for Kubernetes, the taint means nothing on a node that is ready.
    out_of_service = not_ready is not None and OUT_OF_SERVICE in keys
    if not (not_ready or tainted or faults or node.spec.unschedulable):
        return None
    return NodeProblem(
        not_ready_since=(not_ready.last_transition_time or since) if not_ready else None,
        unreachable=not_ready is not None and not_ready.status != "False",
        out_of_service=out_of_service,
        warning=next(iter([*faults, *tainted]), ""),
        warning_since=None if tainted else max(filter(None, times), default=None),
        unschedulable=node.spec.unschedulable or bool(tainted),
    )

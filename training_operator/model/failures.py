"""The reasons of failures, their order, and their description."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from training_operator.model.status import Failure


class FailureReason(StrEnum):
    """The values of `Failure.reason` that we write or classify. Others are copied from the pod."""

    # Ours, for a pod that gives no reason.
    ERROR = "Error"
    DELETED = "Deleted"
    DISRUPTED = "Disrupted"
    HANG = "Hang"

    # The pod was stopped on its node.
    TERMINATION_BY_KUBELET = "TerminationByKubelet"
    EVICTED = "Evicted"
    PREEMPTING = "Preempting"
    TERMINATED = "Terminated"
    SHUTDOWN = "Shutdown"
    NODE_LOST = "NodeLost"

    # The kubelet rejected the pod at admission. `OutOf<resource>` means the same.
    NODE_SHUTDOWN = "NodeShutdown"
    NODE_AFFINITY = "NodeAffinity"
    NODE_NAME = "NodeName"
    NODE_PORTS = "NodePorts"
    TAINT_TOLERATION = "TaintToleration"
    TOPOLOGY_AFFINITY_ERROR = "TopologyAffinityError"
    SMT_ALIGNMENT_ERROR = "SMTAlignmentError"
    UNEXPECTED_ADMISSION_ERROR = "UnexpectedAdmissionError"
    UNEXPECTED_PREDICATE_FAILURE_TYPE = "UnexpectedPredicateFailureType"
    UNKNOWN_REASON = "UnknownReason"
    INVALID_NODE_INFO = "InvalidNodeInfo"
    VOLUME_ATTACHMENT_LIMIT_EXCEEDED = "VolumeAttachmentLimitExceeded"
    APP_ARMOR = "AppArmor"
    SYSCTL_FORBIDDEN = "SysctlForbidden"
    POD_OS_NOT_SUPPORTED = "PodOSNotSupported"
    POD_OS_SELECTOR_MISMATCH = "PodOSSelectorNodeLabelDoesNotMatch"
    POD_FEATURE_UNSUPPORTED = "PodFeatureUnsupported"
    POD_LEVEL_RESOURCES_NOT_SUPPORTED = "PodLevelResourcesNotSupported"
    INIT_CONTAINER_RESTART_POLICY_FORBIDDEN = "InitContainerRestartPolicyForbidden"
    SUPPLEMENTAL_GROUPS_POLICY_NOT_SUPPORTED = "SupplementalGroupsPolicyNotSupported"


DELETED = FailureReason.DELETED.value


def lost(pod: str, now: datetime) -> Failure:
    """The failure of a pod that was removed before we saw how it ended."""
    return Failure(pod, DELETED, now, message="the pod is gone", disrupted=True)


def precedence(failure: Failure) -> tuple[datetime, bool, bool]:
    """A sort key that puts the root cause before the failures that it caused in peers.

    Times are in whole seconds. Within a second, a disruption comes first, then death by a signal.
    """
    killed = failure.exit_code is not None and failure.exit_code >= 128
    return failure.time, not failure.disrupted, not killed


def describe(failure: Failure) -> str:
    """The failure as a phrase, for conditions and events."""
    node = f" on node {failure.node}" if failure.node else ""
    code = "" if failure.exit_code is None else f", exit code {failure.exit_code}"
    message = f": {failure.message.strip()}" if failure.message else ""
    rank = "" if failure.rank is None else f"rank {failure.rank} in "
    return f"{rank}pod {failure.pod} failed{node} ({failure.reason}{code}){message}"


Certainty = Literal["Cause", "Unknown", "Echo"]
"""Cause is a rank's own exception or signal, and Echo an error in talking to a peer."""

"""Failures: their reasons, what is observed of one, and the policy's verdict on it.

`Failure` is what the status stores. `ObservedFailure` adds the evidence, which only the sync that
sees the failure has. A `Verdict` says what the job does about it.
"""

import re
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Literal

from msgspec import Struct

from training_operator.model.job import Replica
from training_operator.model.pods import Pod
from training_operator.model.spec import Action, FailureRule, Recovery
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure

# Exit codes from this one up mean that a signal ended the process.
FIRST_SIGNAL_CODE = 128


class FailureReason(StrEnum):
    """The values of `Failure.reason` that we write or classify. Others are copied from the pod."""

    # The operator gives these to a pod that has no reason of its own.
    ERROR = "Error"
    DELETED = "Deleted"
    DISRUPTED = "Disrupted"
    HANG = "Hang"
    OOM_KILLED = "OOMKilled"

    # The pod was stopped on its node.
    TERMINATION_BY_KUBELET = "TerminationByKubelet"
    EVICTED = "Evicted"
    PREEMPTING = "Preempting"
    TERMINATED = "Terminated"
    SHUTDOWN = "Shutdown"
    NODE_LOST = "NodeLost"
    NODE_WARNING = "NodeWarning"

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
    message = "the pod is gone, and how it ended is not known"
    return Failure(pod, DELETED, now, message=message, disrupted=True, category="Unknown")


def precedence(failure: Failure) -> tuple[datetime, bool, bool]:
    """A sort key that puts the root cause before the failures that it caused in peers.

    Times are in whole seconds. Within a second, a disruption comes first, then death by a signal.
    """
    killed = failure.exit_code is not None and failure.exit_code >= FIRST_SIGNAL_CODE
    return failure.time, not failure.disrupted, not killed


def describe(failure: Failure) -> str:
    """The failure as a phrase, for conditions and events."""
    node = f" on node {failure.node}" if failure.node else ""
    code = "" if failure.exit_code is None else f", exit code {failure.exit_code}"
    message = f": {failure.message.strip()}" if failure.message else ""
    rank = "" if failure.rank is None else f"rank {failure.rank} in "
    who = f"{rank}pod {failure.pod}" if failure.pod else "the attempt"
    return f"{who} failed{node} ({failure.reason}{code}){message}"


def gist(failure: Failure) -> str:
    """The first line without its numbers, since times and addresses differ between attempts."""
    return re.sub(r"0x[0-9a-f]+|\d+", "", failure.message.partition("\n")[0])


Certainty = Literal["Cause", "Unknown", "Echo"]
"""Cause is a rank's own exception or signal, and Echo an error in talking to a peer."""


class ObservedFailure(Struct, frozen=True):
    """A failure, with the evidence that a backend or an agent has of it."""

    failure: Failure
    pod: Pod | None = None
    """None if the pod is gone."""
    attempt: int = 0
    gave_up: FailureCause | None = None
    """Why the replica's batch Job gave up, if the retries were left to it."""
    certainty: Certainty | None = None
    """How sure the pod's agent is that the failure began here. None if there is no agent."""
    reported_at: datetime | None = None
    """The exact time of the failure, if an agent reported it while its pod still runs."""
    log: str = ""
    """Text from the agent to keep in place of the pod's log: its last lines, or a hang's stacks."""
    timed_out: bool = False
    """The echo is a time-out, so the peer at fault may be stuck and not gone."""
    before_first_step: bool = False
    """The agent has seen that the attempt made no step."""

    @property
    def may_be_a_neighbours(self) -> bool:
        """Whether it is an error that a device also gives when another one on its link fails."""
        return self.certainty == "Unknown" and self.failure.category == "Device"

    @property
    def needs_new_pod(self) -> bool:
        """A pod keeps its devices for life, so no restart in it gets rid of a bad one."""
        return self.failure.category == "Device" and bool(self.failure.node)

    @property
    def pod_name(self) -> str:
        """Where the failure was seen, even if that pod is not to blame."""
        return self.pod.metadata.name if self.pod else self.failure.pod

    @property
    def created(self) -> datetime | None:
        return self.pod.metadata.creation_timestamp if self.pod else None


class Scope(Enum):
    """What a retry replaces."""

    NOTHING = auto()
    """The kubelet or the Job controller has made the retry already."""
    POD = auto()
    """One pod of a batch Job, which creates its successor."""
    REPLICA = auto()
    GROUP = auto()
    """Every replica of a restart group."""
    JOB = auto()


class Verdict(Struct, frozen=True, kw_only=True):
    """What the job's policy makes of a failure that the ledger has not counted yet."""

    action: Action
    scope: Scope
    message: str
    observed: ObservedFailure | None = None
    """None if no pod is to blame, as for a resize or a batch Job's own deadline."""
    replica: Replica | None = None
    count: int = 1
    """How many retries to count. The kubelet may have made several since the last sync."""
    cause: FailureCause = FailureCause.REPLICA_FAILED
    """Why the job fails, if the action is FailJob or `max_restarts` is used up."""
    max_restarts: int | None = None
    """The limit of the backend's own failure policy, if that asks for this retry."""
    uid: str = ""
    """An object that the retry deletes, and that must not be counted again until it is gone."""
    restart_group: str = ""
    """The group that restarts, if the scope is GROUP."""
    follows_disruption: bool = False
    """The crash is put down to a peer's disruption, so its own node is not to blame."""
    resizes: bool = False
    """The job restarts in the pods that it has, in order to train with more or fewer of them."""

    @property
    def failure(self) -> Failure | None:
        return self.observed.failure if self.observed else None


def action_by_rules(recovery: Recovery | None, role: str, failure: Failure) -> Action | None:
    """The action of the first failure rule that matches."""
    for rule in recovery.failure_rules if recovery else ():
        if _matches(rule, role, failure):
            return "RetryForFree" if failure.disrupted and rule.action == "Retry" else rule.action
    return None


def _matches(rule: FailureRule, role: str, failure: Failure) -> bool:
    # torchrun answers SIGTERM by exiting with 1. A rule against bugs must not catch a preemption.
    by_code_alone = rule.exit_codes and not (rule.reasons or rule.categories)
    if failure.disrupted and rule.action == "FailJob" and by_code_alone:
        return False
    # A disruption has no fault of its own, unless it is its node's.
    no_fault = failure.disrupted and failure.category != "Node"
    return (
        (not rule.exit_codes or failure.exit_code in rule.exit_codes)
        and (not rule.roles or role in rule.roles)
        and (not rule.reasons or failure.reason in rule.reasons)
        and (not rule.categories or (failure.category in rule.categories and not no_fault))
    )

"""`status.waiting`: its reasons, and which errors of the API server amount to one."""

from collections.abc import Iterable
from enum import StrEnum

from training_operator.kube.errors import ApiError
from training_operator.model.passwords import mask_passwords
from training_operator.schema.model import Model

# Keeps a status small whatever a container or an admission webhook has to say.
MAX_MESSAGE = 1024
AGENT_NEEDS = "the agent needs python3, 3.8 or later, on the container's PATH"


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")


def shorten(message: str, limit: int = MAX_MESSAGE) -> str:
    """A message as a status may store it: with its passwords masked, and within the limit.

    The middle is cut out of a long one, since a cause tends to stand first or last.
    """
    message = mask_passwords(message)
    if len(message) <= limit:
        return message
    half = (limit - 5) // 2
    return f"{message[:half]} ... {message[-half:]}"


class WaitingReason(StrEnum):
    """The operator's own reasons. A pod's, such as ImagePullBackOff, are passed on as they are."""

    QUOTA_EXCEEDED = "QuotaExceeded"
    ADMISSION_REFUSED = "AdmissionRefused"
    NAME_TAKEN = "NameTaken"
    WRITE_UNDONE = "WriteUndone"
    RESTORED = "Restored"
    INVALID_SPEC = "InvalidSpec"
    PLUGIN_ERROR = "PluginError"
    INTERNAL_ERROR = "InternalError"
    NO_VERDICT = "NoVerdict"
    UNSCHEDULABLE = "Unschedulable"
    FAILED_MOUNT = "FailedMount"
    GANG_NOT_ADMITTED = "GangNotAdmitted"
    POD_GROUP_CRD_MISSING = "PodGroupCRDMissing"
    BACK_OFF = "BackOff"
    NODE_NOT_READY = "NodeNotReady"
    POD_STUCK_TERMINATING = "PodStuckTerminating"
    SIDECAR_STILL_RUNNING = "SidecarStillRunning"
    HANG = "Hang"
    AGENT_NOT_HEARD = "AgentNotHeard"
    FEWER_PODS = "FewerPods"
    SIZE_MISMATCH = "SizeMismatch"
    RUNTIME_NOT_FOUND = "RuntimeNotFound"
    RUNTIME_UNREADABLE = "RuntimeUnreadable"
    INVALID_SNAPSHOT = "InvalidSnapshot"
    JOB_SET_CRD_MISSING = "JobSetCRDMissing"
    JOB_SET_NOT_RECONCILED = "JobSetNotReconciled"
    PROGRESS_CERTIFICATE_MISSING = "ProgressCertificateMissing"


# A new manager trusts a stored status.waiting with one of these reasons. InvalidSpec is left out
# because it fails the job, so it must come from a fresh write.
_LASTING = (
    WaitingReason.QUOTA_EXCEEDED,
    WaitingReason.ADMISSION_REFUSED,
    WaitingReason.NAME_TAKEN,
    WaitingReason.WRITE_UNDONE,
    WaitingReason.PLUGIN_ERROR,
)


class Waiting(Model):
    """Why the job is not running in full. It clears by itself."""

    reason: str
    """The cause, in one word."""
    message: str = ""
    """The object concerned, and the words of whatever holds it up."""


class Refused(Exception):
    """A child cannot be written, and trying again at once would not help."""

    def __init__(self, reason: WaitingReason, message: str) -> None:
        super().__init__(message)
        self.waiting = Waiting(reason, shorten(message))


def stored_refusal(waiting: Waiting | None) -> Waiting | None:
    """The write error that an earlier manager stored. It holds until a write succeeds."""
    return waiting if waiting and waiting.reason in _LASTING else None


def refusal_reason(error: ApiError) -> WaitingReason | None:
    """The `status.waiting.reason` for an error in writing a child, or None if it will pass."""
    if reason := reason_in(error.message):
        return reason
    if error.code in (400, 413, 422):
        return WaitingReason.INVALID_SPEC
    return WaitingReason.ADMISSION_REFUSED if error.code in (403, 404, 405) else None


def reason_in(text: str) -> WaitingReason | None:
    """The reason that the API server's message implies, whatever the status code."""
    if "exceeded quota" in text or "failed quota" in text or "status unknown for quota" in text:
        return WaitingReason.QUOTA_EXCEEDED
    # A webhook chooses its own code, and one that is down is reported as a server error.
    if "admission webhook" in text or "failed calling webhook" in text or "denied request" in text:
        return WaitingReason.ADMISSION_REFUSED
    return None

"""Every reason that the operator can write into a status has its remedy."""

import pytest

from training_operator.client.views import remedies
from training_operator.model.failures import FailureReason
from training_operator.model.state import FailureCause
from training_operator.model.waiting import WaitingReason

FROM_PODS = "ImagePullBackOff ErrImageNeverPull CreateContainerConfigError CrashLoopBackOff"


@pytest.mark.parametrize(
    ("table", "ours", "passed_on"),
    [
        (remedies.WAITING, WaitingReason, f"{FROM_PODS} SchedulingGated"),
        (
            remedies.POD_FAILURES,
            FailureReason,
            "OOMKilled OutOfcpu PreemptionByScheduler DeletionByTaintManager",
        ),
        (remedies.FAILED, FailureCause, "PyTorchJobFailedValidation"),
    ],
    ids=["waiting", "pod", "job"],
)
def test_no_reason_lacks_a_remedy(table, ours, passed_on):
    reasons = [*ours, *passed_on.split()]
    assert [reason for reason in reasons if not remedies.look_up(table, reason)] == []

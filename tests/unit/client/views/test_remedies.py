"""Every reason that the operator can write into a status has its remedy."""

import re
from datetime import UTC, datetime
from typing import get_args

import pytest

from training_operator.client.project.options import OPTIONS
from training_operator.client.views import remedies
from training_operator.model.failures import FailureReason
from training_operator.model.spec import Category
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure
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


def test_each_category_has_a_remedy_of_its_own_but_a_kill_for_memory_keeps_its_reasons():
    def remedy(reason, category):
        failure = Failure("pod", reason, datetime.now(UTC), category=category)
        return remedies.for_pod(failure, by_run=False)

    assert len({remedy("Error", each) for each in get_args(Category)}) == len(get_args(Category))
    assert remedy("OOMKilled", "OutOfMemory") == remedies.POD_FAILURES["OOMKilled"]


def test_advice_for_a_job_of_run_names_only_flags_that_run_has():
    advice = " ".join(str(value) for name, value in vars(remedies).items() if "UNDER_RUN" in name)
    flags = {flag.replace("-", "_") for flag in re.findall(r"(?<= )--([a-z-]+)", advice)}
    assert {"retries", "memory", "pip"} <= flags
    assert flags - OPTIONS.keys() == {"force"}  # That one is kubectl's.

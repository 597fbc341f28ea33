"""Under every launcher, a failed job names the right rank, line and category, and nobody else."""

import pytest

from tests.workloads.causes import trial
from tests.workloads.causes.catalog import RUNS

# The first test of a launcher also installs it.
pytestmark = pytest.mark.timeout(1800)

IN_CI = set()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.ci] * (name in IN_CI)) for name in RUNS]
)
async def test_the_true_cause_is_named(name, tmp_path):
    await trial.check(*RUNS[name], tmp_path)

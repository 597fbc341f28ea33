"""Under every launcher, a failed job names the right rank, line and category, and nobody else.

A run is named LAUNCHER-FAULT-ORDER. In the order `rank0-2pod-last`, the fault strikes rank 0 of two
pods, and that rank is heard last. A run takes about 5 s of processor time.

Two real ranks run under their real launcher and the real agent, report server and planner. There is
no control plane: tests/support/local_job.py keeps the objects in memory, and the sandbox runs the
pods.
"""

import pytest

from tests.workloads.causes import trial
from tests.workloads.causes.catalog import RUNS

# The first test of a launcher also installs it.
pytestmark = pytest.mark.timeout(1800)

# One run for each launcher, and two of NCCL's. They take about a minute.
IN_CI = {
    "torchrun-logs-and-cleans-up-rank1-1pod-last",
    "torchrun-nccl-watchdog-times-out-rank1-1pod-last",
    "python-nccl-ecc-fails-its-neighbour-rank1-2pod-last",
    "spawn-raises-rank1-1pod-first",
    "accelerate-killed-rank1-1pod-first",
    "deepspeed-killed-rank1-1pod-first",
    "lightning-raises-rank1-1pod-first",
    "jax-killed-rank1-2pod-last",
    "mpirun-tagged-abort-rank1-1pod-last",
}
assert RUNS.keys() >= IN_CI


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.ci] * (name in IN_CI)) for name in RUNS]
)
async def test_the_true_cause_is_named(name, tmp_path):
    await trial.check(*RUNS[name], tmp_path)

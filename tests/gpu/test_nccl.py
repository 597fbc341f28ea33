"""Two ranks on one device, under the real agent and planner. No `make` target runs these.

    pytest tests/gpu -k cuda   # NCCL, with the torchrun on PATH
    pytest tests/gpu -k cpu    # the same code over gloo

A test prints its ranks' output, by which to correct tests/workloads/causes/programs/nccl.py.
"""

import asyncio
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.contenders import OURS
from benchmarks.scenarios import recovery
from tests.support.local_job import LocalJob
from tests.support.standbys import HURRY, loaded_standbys
from tests.workloads.causes import trial
from tests.workloads.causes.case import Case
from tests.workloads.causes.catalog import MEMORY, killed, raises, stuck
from tests.workloads.causes.launchers import TORCHRUN, Order
from tests.workloads.steps.trial import STYLES, check_steps
from training_operator.sandbox.node.machine import Machine
from training_operator.testing import eventually

ORDER = Order(culprit=1, pods=2, last=False)
_NEEDS = "import torch; torch.ones(1, device='cuda'); assert torch.distributed.is_nccl_available()"

FAULTS = [
    raises(TORCHRUN),
    Case(TORCHRUN, "runs-out-of-memory", "huge_allocation", "out of memory|can't allocate", MEMORY),
    Case(TORCHRUN, "asserts", "token_out_of_range", "device-side assert|Assertion|out of range"),
    killed(TORCHRUN),
    stuck(TORCHRUN, name="is-stuck-while-its-peer-waits-in-item"),
    stuck(TORCHRUN, name="is-stuck-until-its-peer-times-out", agent={}, timeout=20),
]


@pytest.fixture(scope="module", params=["cuda", "cpu"])
def on_device(request):
    """Gives a case as it runs on the device."""
    if request.param == "cpu":
        return lambda case: case
    found = subprocess.run(["env", "python3", "-c", _NEEDS], capture_output=True, text=True)
    if found.returncode:
        why = found.stderr.strip().rpartition("\n")[2]
        message = f"these tests need a GPU, and PyTorch with NCCL in the python3 on PATH: {why}"
        pytest.fail(message, pytrace=False)
    return lambda case: replace(case, launcher=replace(TORCHRUN, environment=None), device="cuda")


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case.name)
async def test_the_rank_is_named_that(case, on_device, tmp_path):
    await trial.check(on_device(case), ORDER, tmp_path)


async def test_a_restart_in_place_finds_the_devices_memory_free(on_device, tmp_path):
    case = raises(
        TORCHRUN,
        fault="take_memory_then_fail_once",
        peer_fault="take_memory_then_wait",
        retries=1,
        verdict="Succeeded",
    )
    outcome = await trial.check(on_device(case), ORDER, tmp_path)

    assert outcome.status["restarts"] == 1
    assert outcome.log.count("restarting in place") == ORDER.pods


@pytest.mark.parametrize("style", STYLES)
async def test_steps_a_slow_rank_and_a_hang_are_seen(style, on_device, tmp_path):
    case = on_device(raises(TORCHRUN))
    await check_steps(style, tmp_path, case.launcher.environment, case.device)


async def test_a_standby_holds_no_device_memory(on_device, tmp_path):
    """A process that has no file of the driver open has no memory on its device."""

    def devices(process):
        opened = [str(each.readlink()) for each in Path(f"/proc/{process.pid}/fd").iterdir()]
        mapped = [each.path for each in process.memory_maps()]
        return [each for each in (*opened, *mapped) if each.startswith("/dev/nvidia")]

    case = on_device(raises(TORCHRUN))
    directory, manifest = recovery.prepare(recovery.DDP, recovery.Contender(OURS), tmp_path)
    manifest["metadata"]["namespace"] = "default"
    programs = [each.install() / "bin" for each in [case.launcher.environment] if each]
    machine = Machine(tmp_path / "node", programs, HURRY | {"DEVICE": case.device})
    job = LocalJob(TORCHRUN.framework(), manifest, machine)
    running = asyncio.create_task(job.run())
    try:
        standbys = await loaded_standbys(directory, at_least=4)
        assert all(any("libtorch" in e.path for e in each.memory_maps()) for each in standbys)
        assert not any(map(devices, standbys))

        await recovery.Training(directory).crash()

        assert sum(map(bool, map(devices, standbys))) >= (2 if case.device == "cuda" else 0)
        assert await eventually(lambda: job.status["attempts"][-1].get("start")) == "Warm"
    finally:
        running.cancel()
        await asyncio.wait([running])
        print(*job.log, sep="\n")

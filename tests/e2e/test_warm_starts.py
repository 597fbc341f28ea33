"""Warm starts on a real kubelet, whose containers have no privileges and a memory limit."""

import time

import pytest

from benchmarks.contenders import OURS
from benchmarks.scenarios.recovery import DDP, Contender, Training, prepare, with_directory
from tests.support.standbys import loaded_standbys, standbys_in

MIB = 2**20
# A pod's torchrun and rank take about 450 MiB, and their standbys almost as much.
LIMIT, BALLAST = 1700 * MIB, 1050 * MIB


@pytest.fixture
def manager(installed):
    """Pods can reach only a manager that runs in the cluster."""
    return


async def test_standbys_make_a_restart_warm_and_go_before_memory_runs_out(jobs, tmp_path):
    directory, manifest = prepare(DDP, Contender(OURS), tmp_path)
    pod = manifest["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]
    pod["containers"][0]["resources"] = {"limits": {"memory": str(LIMIT)}}
    job = jobs.apply([with_directory(manifest, directory)], DDP.environment)
    training = Training(directory)

    def start_of(number):
        attempts = jobs.get(job)["status"]["attempts"]
        assert len(attempts) == number + 1 and "start" in attempts[number]
        return attempts[number]["start"], attempts[number].get("coldReason")

    await loaded_standbys(directory, at_least=4)
    print(f"from the fault to the next step: {await training.crash():.2f} s")
    assert await jobs.until(lambda: start_of(1)) == ("Warm", None)

    await loaded_standbys(directory, at_least=4)
    (directory / "new").write_text(str(BALLAST))
    (directory / "new").rename(directory / "ballast")
    await jobs.until(lambda: len(training.notes("ballast")) == 2 and not standbys_in(directory))
    taken = time.time()
    await jobs.until(lambda: training.notes("step")[-1].time > taken)
    assert jobs.get(job)["status"]["restarts"] == 1

    await training.crash()
    why = "the standbys were ended, as memory got short"
    assert await jobs.until(lambda: start_of(2)) == ("Cold", why)

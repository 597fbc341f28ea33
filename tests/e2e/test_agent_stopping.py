"""Two torchrun nodes on loopback, each in an attempt of the agent. They need no cluster."""

import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from tests.e2e.environments import PYTORCH
from tests.support.agent_attempt import driven_attempt, wait_until

SCRIPT = Path(__file__).parent / "programs/stopping.py"
START_SECONDS = 600


@pytest.fixture
def nodes(tmp_path):
    with driven_attempt(tmp_path / "0") as first, driven_attempt(tmp_path / "1") as second:
        yield first, second


def start(nodes, arguments, shell="exec {}", **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for number, node in enumerate(nodes):
        torchrun = (
            f"{PYTORCH.install()}/bin/torchrun --nnodes 2 --node-rank {number}"
            f" --master-addr 127.0.0.1 --master-port {port} {SCRIPT} {arguments}"
        )
        command = shell.format(torchrun)
        node.start("bash", "-c", command, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS=1, **variables)


def stop_after_a_crash(node):
    """Does what the agent does, and returns the seconds until it could kill."""
    began = time.monotonic()
    wait_until(lambda: node.may_be_saving() is not True, interval=0.05)
    assert node.may_be_saving() is False
    seconds = time.monotonic() - began
    node.kill()
    print(f"decided after {seconds:.3f} s, gone after {time.monotonic() - began:.3f} s")
    return seconds


@pytest.mark.parametrize(
    ("what", "written"), [("save", "checkpoint"), ("dcp", ".metadata"), ("async", ".metadata")]
)
def test_a_checkpoint_is_finished_after_a_peer_is_killed(nodes, what, written):
    start(nodes, f"{what} stuck")
    nodes[0].wait_for("writing", seconds=START_SECONDS)
    nodes[1].wait_for("ready")
    os.kill(int(re.search(r"ready (\d+)", nodes[1].printed)[1]), signal.SIGKILL)
    assert not (nodes[0].directory / written).exists()
    stop_after_a_crash(nodes[0])
    assert (nodes[0].directory / written).exists()


@pytest.mark.parametrize(
    "what", ["step stuck", "collective stuck", "alone stuck", "rendezvous late"]
)
def test_a_rank_with_nothing_to_save_is_stopped_at_once(nodes, what):
    start(nodes, what, "{} | tee log")
    nodes[0].wait_for("ready", seconds=START_SECONDS)
    assert stop_after_a_crash(nodes[0]) < 5


@pytest.mark.parametrize(
    ("shell", "seconds"),
    [
        ("exec {}", 35),
        ("{}; echo done", 4),
        ("{} 2>&1 | tee log", 4),
        # Without the hook, torchrun kills the workers of a data loader, as it does with no agent.
        ("export PYTHONPATH=$PWD WORKERS=0; {} 2>&1 | tee log", 4),
    ],
)
def test_a_collective_save_on_sigterm_is_finished(nodes, tmp_path, shell, seconds):
    start(nodes, "sigterm sigterm", shell, WRITE_SECONDS=seconds, TORCH_ELASTIC_SHUTDOWN_TIMEOUT=90)
    for node in nodes:
        node.wait_for("ready", seconds=START_SECONDS)
    for node in nodes:
        node("attempt.terminate()")
    for node in nodes:
        ended = "attempt.code is not None and not attempt.training"
        wait_until(lambda node=node, ended=ended: node(ended), 90, 0.05)
        node.kill()
        node.wait_for("saved after 1 signal")
    assert (tmp_path / "collective/.metadata").exists()

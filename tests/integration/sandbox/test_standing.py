"""`training-operator sandbox`, and the commands that enter its pods: `exec` and `stacks`."""

import os
import random
import signal

import pytest

from tests.support import running
from tests.support.running import pytorch_job
from tests.support.standing import standing_sandbox
from tests.support.terminal import Terminal, use_a_shell
from training_operator.agent.pod_edit import SHOW_STACKS
from training_operator.client import stacks
from training_operator.client.sandbox import is_sandbox
from training_operator.kube.client import Client
from training_operator.kube.config import load_config

TRAIN = """\
import ctypes, os, time
def load():
    while True: ctypes.PyDLL(None).pause()  # This holds the GIL.
def reduce():
    time.sleep(600)
print(f"pid {os.getpid()}", flush=True)
load() if os.environ["RANK"] == "1" else reduce()
"""


def main_container(job):
    return pod_spec(job)["containers"][-1]


def pod_spec(job):
    return job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    directory = tmp_path_factory.mktemp("a project")
    with standing_sandbox(directory) as started:
        yield started
    (model,) = directory.glob("my data/training-operator/claims/*/team/data/model")
    assert f"The files of claims stay in {model.parents[2]}\n" in started.said


@pytest.fixture(scope="module", autouse=True)
def plain(sandbox):
    """A job with no agent, whose main container comes second and saves to a claim."""
    job = pytorch_job("plain", "echo > /data/model; echo up; exec sleep 600")
    (tools := sandbox.directory / "venv/bin").mkdir(parents=True)
    (tools / "tool").symlink_to("/bin/pwd")
    variables = {"TRAINING_WORKDIR": "/data", "TRAINING_VENV": str(tools.parent)}
    main_container(job).update(
        env=[{"name": name, "value": value} for name, value in variables.items()],
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
    )
    pod_spec(job)["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod_spec(job)["containers"].insert(0, {"name": "a", "image": "a", "command": ["sleep", "600"]})
    sandbox.submit(job)
    sandbox.until("up", "logs", "plain")


@pytest.fixture(scope="module")
def ranks(sandbox):
    """The process ids of four ranks, under agents."""
    (sandbox.directory / "train.py").write_text(TRAIN)
    sandbox.submit(pytorch_job("ranks", "python3 train.py", workers=3, recovery={"agent": {}}))
    return [int(pid) for pid in sandbox.until(r"pid (\d+)", "logs", "ranks", times=4)]


async def test_a_client_tells_a_sandbox_from_another_cluster_on_loopback(sandbox, client):
    async with Client(load_config(sandbox.kubeconfig)) as inside:
        assert await is_sandbox(inside)
    assert not await is_sandbox(client)


def test_a_job_that_cannot_run_here_says_why(sandbox):
    job = pytorch_job("refused", "")
    main_container(job)["command"] = ["absent"]
    sandbox.submit(job)
    sandbox.until("'absent' is not a program", "status", "refused")
    result = sandbox.cli("stacks", "refused")
    assert result.status == 1 and "PyTorchJob refused has no running pod" in result.err


def test_exec_passes_bytes_and_the_exit_status_from_where_the_job_runs(sandbox):
    data = random.Random(0).randbytes(2**20)
    result = sandbox.exec("plain", "--", "sh", "-c", "cat; tool >&2; exit 7", input=data)
    assert (result.returncode, result.stdout == data) == (7, True)
    assert result.stderr.endswith(b"/team/data\n")


def test_exec_opens_a_shell_on_a_terminal(sandbox):
    use_a_shell(*sandbox.exec_words("plain"))


def test_a_signal_to_exec_leaves_the_terminal_as_it_was(sandbox):
    words = sandbox.exec_words("plain", "--", "sh", "-c", "echo up; exec cat")
    with Terminal(*words) as terminal:
        terminal.shows("up")
        assert terminal.modes() != terminal.modes_before
        terminal.process.terminate()
        assert terminal.process.wait() == 128 + signal.SIGTERM
        assert terminal.modes() == terminal.modes_before


def test_stacks_groups_equal_ranks_and_sees_into_one_that_holds_the_gil(sandbox, ranks):
    assert sandbox.cli("stacks", "ranks") == (
        0,
        "ranks 0,2-3 (master-0, worker-1..2) at train.py:5 in reduce\n"
        "    train.py:7 in <module>\n"
        "  > train.py:5 in reduce\n"
        "\n"
        "rank 1 (worker-0) at train.py:3 in load\n"
        "    train.py:7 in <module>\n"
        "  > train.py:3 in load\n",
        "",
    )
    assert running.alive(ranks) == ranks


def test_stacks_says_when_a_job_has_no_agent(sandbox):
    result = sandbox.cli("stacks", "plain")
    assert result.status == 1 and "no stacks from master-0: it has no agent" in result.err


def test_pods_and_ranks_that_give_no_stack_hide_no_other(sandbox, ranks, monkeypatch):
    monkeypatch.setattr(stacks, "ANSWER_SECONDS", 4)
    sandbox.exec("ranks", "--replica", "worker-1", "--", "rm", SHOW_STACKS)
    hang = b"import time; time.sleep(600)"
    sandbox.exec("ranks", "--replica", "worker-2", "--", "tee", SHOW_STACKS, input=hang)
    os.kill(ranks[1], signal.SIGSTOP)
    try:
        result = sandbox.cli("stacks", "ranks")
    finally:
        os.kill(ranks[1], signal.SIGCONT)
    assert "rank 0 (master-0) at train.py:5" in result.out
    assert "rank 1 (worker-0) gave no stack" in result.out
    assert "from worker-1: its agent is of release 0.2.0" in result.err
    assert "from worker-2: it did not answer within 4 s" in result.err

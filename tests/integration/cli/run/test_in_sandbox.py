"""`training-operator run` in the sandbox."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import commands, running
from tests.support.running import pytorch_job, run, write
from training_operator.cli.main import main
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.config.kubeconfig import User
from training_operator.kube.errors import Unauthorized
from training_operator.testing.waiting import eventually

LISTEN = "import socket, time; s = socket.create_server(('', 23456)); print('up'); time.sleep(999)"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One run of several jobs, as each sandbox takes seconds to start."""
    refused = pytorch_job("refused", "true")
    master = refused["spec"]["pytorchReplicaSpecs"]["Master"]
    master["template"]["spec"]["containers"][0]["command"] = ["$(PROGRAM)"]
    production = pytorch_job("production", 'echo "token $TOKEN"')
    pod = production["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    pod |= dict.fromkeys(("serviceAccountName", "priorityClassName", "runtimeClassName"), "ml")
    pod["containers"][0] |= {
        "resources": {"limits": {"nvidia.com/gpu": 8, "rdma/hca": 1}},
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}],
    }
    imaged = pytorch_job("imaged", "true")
    container = imaged["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]
    container |= {"command": None, "args": ["--lr", "0.1"]}
    queued = pytorch_job("queued", "true", suspend=True, managedBy="kueue.x-k8s.io/multikueue")
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    train_job = {
        "apiVersion": "trainer.kubeflow.org/v1alpha1",
        "kind": "TrainJob",
        "metadata": {"generateName": "train-", "namespace": "elsewhere"},
        "spec": {
            "runtimeRef": {"name": "torch-distributed"},
            "trainer": {
                "numNodes": 2,
                "command": [
                    "sh",
                    "-c",
                    'until nslookup "$PET_MASTER_ADDR"; do sleep 1; done; echo node $PET_NODE_RANK',
                ],
            },
        },
    }
    jobs = [
        pytorch_job(
            "good", r"printf '\033[31m[bold]red\033]0;title\007\n'", ttlSecondsAfterFinished=0
        ),
        pytorch_job("bad", "printf 'no data' > /dev/termination-log; exit 3"),
        pytorch_job("looping", "exit 4", restart_policy="OnFailure", backoffLimit=1),
        pytorch_job("endless", "exit 5", restart_policy="OnFailure"),
        production,
        refused,
        imaged,
        queued,
        train_job,
    ]
    path = write(tmp_path_factory.mktemp("mixed"), *jobs)
    return run(
        "--env=PROGRAM=no-such-program",
        "--env=TOKEN=mine",
        "--entrypoint=echo '$(TOKEN)  given'",
        path,
    )


def test_one_failed_job_fails_the_run_and_harms_no_other(mixed):
    assert mixed.returncode == 1
    assert "PyTorchJob good Succeeded" in mixed.stderr
    assert "Traceback" not in mixed.stderr


def test_it_says_that_images_are_ignored(mixed):
    assert "ignores images" in mixed.stderr


def test_a_failure_is_shown_with_its_pod_exit_code_and_message(mixed):
    assert re.search(r"bad Failed\n  no data\n  pod bad-master-0 .*exit code 3", mixed.stderr)


def test_restarts_in_place_use_up_the_backoff_limit(mixed):
    assert re.search(r"looping Failed\n  pod .*, after 1 retry\n  .*backoffLimit", mixed.stderr)


def test_a_job_that_would_retry_for_ever_is_announced_and_given_up(mixed):
    assert re.findall(r"PyTorchJob (\w+) has no spec.runPolicy.backoffLimit", mixed.stderr) == [
        "endless"
    ]
    assert re.search(r"endless failed \d times at once.*\n  pod .*code 5", mixed.stderr)


def test_a_production_manifest_runs_with_one_notice(mixed):
    assert "[production-master-0] token mine" in mixed.stdout.splitlines()
    assert mixed.stderr.count("ignores requests for nvidia.com/gpu, rdma/hca") == 1


def test_the_entrypoint_that_is_given_comes_before_a_containers_args(mixed):
    assert "[imaged-master-0] $(TOKEN)  given --lr 0.1" in mixed.stdout.splitlines()


def test_a_job_for_a_queue_starts_at_once(mixed):
    assert "PyTorchJob queued Succeeded" in mixed.stderr


def test_a_refused_pod_ends_its_job_with_the_reason(mixed):
    assert re.search(r"refused cannot run in the sandbox\n.*'no-such-program'", mixed.stderr)


def test_output_is_shown_under_the_replicas_name_and_stays_text(mixed):
    assert r"[good-master-0] [bold]red\x1b]0;title\x07" in mixed.stdout.splitlines()


def test_a_train_job_gets_its_shipped_runtime_and_reaches_its_head(mixed):
    assert re.search(r"TrainJob train-\w+ Complete", mixed.stderr)
    for rank in (0, 1):
        assert re.search(rf"\[train-\w+-node-{rank}\] node {rank}\n", mixed.stdout)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_it_listens_on_loopback_with_credentials_and_a_signal_leaves_nothing(
    tmp_path, number
):
    save = f"trap 'sleep 0.5; touch {tmp_path}/saved' TERM"
    script = f'setsid sleep 999 & {save}; "{sys.executable}" -S -c "{LISTEN}" & wait; wait'
    job = pytorch_job("long", script)
    master = job["spec"]["pytorchReplicaSpecs"]["Master"]
    master["template"]["spec"]["terminationGracePeriodSeconds"] = 5
    command = [*running.RUN, write(tmp_path, job)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            said = ""
            while "[master-0] up" not in said:
                said += (line := process.stdout.readline())
                assert line, said
            started = running.descendants(process.pid)
            addresses = running.listening_addresses([process.pid, *started])
            # etcd's two, the operator's two, the API server's, the node's and a pod's
            assert len(addresses) == 7
            assert all(re.fullmatch(r"\w{6}7F:\w+", address) for address in addresses), addresses
            kubeconfig = Path(re.search("KUBECONFIG=(.*)", said)[1])
            await _assert_anonymous_is_refused(kubeconfig)
            logs = await asyncio.to_thread(
                commands.command, "logs", "long", "--kubeconfig", kubeconfig
            )
            assert logs.out == "[master-0] up\n"
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.stdout.read()
    if number == signal.SIGKILL:
        await eventually(lambda: not running.alive(started))
    else:
        assert process.returncode == 128 + number
        assert (tmp_path / "saved").exists()
    assert running.alive(started) == []
    assert not kubeconfig.parents[1].exists()


SAVES_TOGETHER = """
import os, signal, socket, sys, time

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
server = socket.create_server(("", 23456))
print("up", flush=True)
signal.sigwait([signal.SIGTERM])
time.sleep(4)  # This is longer than `run` waits for the last lines of a job that has ended.
if os.environ["RANK"] == "0":
    print("saved", server.accept()[0].recv(9).decode(), flush=True)
else:
    socket.create_connection((os.environ["MASTER_ADDR"], 23456)).send(b"together")
"""


def test_a_cancel_leaves_time_for_a_slow_save_that_needs_the_peers(tmp_path):
    (script := tmp_path / "train.py").write_text(SAVES_TOGETHER)
    recovery = {"restartScope": "Job", "agent": {}}
    job = pytorch_job("slow", f'exec "{sys.executable}" {script}', 1, recovery=recovery)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*running.RUN, write(tmp_path, job)], **pipes) as process:
        try:
            said = ""
            while said.count("] up\n") < 2:
                said += (line := process.stdout.readline())
                assert line, said
            kubeconfig = re.search("KUBECONFIG=(.*)", said)[1]
            assert commands.command("cancel", "slow", "--kubeconfig", kubeconfig).status == 0
            said = process.communicate(timeout=60)[0]
        finally:
            process.terminate()
    assert "[master-0] saved together\n" in said
    assert said.endswith("PyTorchJob slow Failed (Cancelled)\n") and process.returncode == 1


async def test_ctrl_c_leaves_nothing_even_while_the_sandbox_starts(tmp_path):
    """SIGTERM is turned into Ctrl-C, so the test above covers that of a running job."""
    command = [*running.RUN, write(tmp_path, pytorch_job("long", "sleep 999"))]
    (scratch := tmp_path / "scratch").mkdir()
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            await eventually(lambda: list(scratch.glob("*/control-plane/kube-apiserver.log")))
            started = running.descendants(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal.SIGINT
    assert started and running.alive(started) == []
    assert list(scratch.iterdir()) == []


async def _assert_anonymous_is_refused(kubeconfig):
    async with Client(replace(load_config(kubeconfig), user=User())) as anonymous:
        with pytest.raises(Unauthorized):
            await anonymous.request("GET", "/api")


def test_without_the_extra_it_says_how_to_install_it(tmp_path):
    (tmp_path / "rattler.py").write_text("raise ImportError")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    result = run(write(tmp_path, pytorch_job("a", "true")), env=env)
    assert result.returncode == 1
    assert "pip install '.[sandbox]'" in result.stderr


def test_a_faulty_file_gets_the_message_that_render_gives(tmp_path, capsys):
    path = str(write(tmp_path, pytorch_job("a", "true", backofLimit=1)))
    assert main(["render", path]) == 1
    message = capsys.readouterr().err
    assert main(["run", path]) == 1
    assert capsys.readouterr().err == message
    assert "did you mean backoffLimit" in message


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([pytorch_job("a", "true", suspend=True)], "nothing in the sandbox resumes a job"),
        ([pytorch_job("a", "true", managedBy="kueue.x-k8s.io/multikueue")], "has no Kueue"),
        ([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}], "no job found"),
    ],
)
def test_a_run_that_would_never_end_is_refused_at_once(tmp_path, capsys, objects, reason):
    assert main(["run", str(write(tmp_path, *objects))]) == 1
    assert reason in capsys.readouterr().err


def test_an_empty_kubeconfig_flag_leads_to_no_cluster(capsys):
    assert main(["run", "--kubeconfig", "", "job.yaml"]) == 1
    assert "is empty" in capsys.readouterr().err

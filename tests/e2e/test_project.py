"""A real project from a laptop to its results, with only a namespace's `edit` rights."""

import base64
import json
import random
import shutil
import subprocess

import pytest

from tests.e2e.manager import COMMAND
from tests.workloads.catalog import STEPS, TRAINER
from training_operator import JobClient
from training_operator.trainjob.runtimes import shipped_runtimes

TOKEN = "hf_" + "aB3dE6gH9" * 4
RUN = """\
set -e
test ${#HF_TOKEN} = 39
sha256sum --check --quiet data/SHA256SUMS
export PYTHONPATH=$PWD/src OMP_NUM_THREADS=1 ACCELERATE_TORCH_DEVICE=cpu
torchrun train.py --config configs/tiny.yaml --output_dir ./out
"""
# After the first checkpoint, rank 1 is stuck in its data until the test makes it crash.
BAD_SHARD = """

import os, time

def read_shard(self, index, read=Progressions.__getitem__):
    is_due = os.environ["RANK"] == "1" and os.environ["TRAINING_ATTEMPT"] == "0"
    if is_due and os.path.exists("out/checkpoint-20/trainer_state.json"):
        print("shard 17 is slow", flush=True)
        while not os.path.exists("/tmp/crash"):
            time.sleep(0.1)
        raise OSError("shard 17 is unreadable")
    return read(self, index)

Progressions.__getitem__ = read_shard
"""


@pytest.fixture
def manager(installed):
    """The agents need the installed operator's report server."""


@pytest.fixture
def project(jobs, tmp_path, monkeypatch):
    """Hugging Face's Trainer, with its package under `src`, and 50 MB in 2,000 files."""
    torch = [r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed"]
    jobs.apply(torch, TRAINER.environment)
    jobs.add_workspace()
    root = shutil.copytree(TRAINER.directory, tmp_path / "project")
    shutil.move(root / "tinylm", root / "src/tinylm")
    with (root / "src/tinylm/data.py").open("a") as file:
        file.write(BAD_SHARD)
    (root / "run.sh").write_text(RUN)
    (root / ".env").write_text(f"HF_TOKEN={TOKEN}")
    (root / "data").mkdir()
    rng = random.Random(0)
    for number in range(2000):
        (root / f"data/shard-{number}").write_bytes(rng.randbytes(25_000))
    subprocess.run("sha256sum data/shard-* > data/SHA256SUMS", shell=True, cwd=root, check=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    return root


def check_results(jobs, name, stacks, logs, model):
    assert "rank 1 (node-1) at " in stacks and " in read_shard" in stacks, stacks
    assert "rank 0 (node-0) at " in stacks, stacks
    status = jobs.get("trainjob", name)["status"]
    assert (status["restarts"], status["lastFailure"]["rank"]) == (1, 1)
    assert "OSError: shard 17 is unreadable" in status["lastFailure"]["message"]
    assert logs.count("Resuming from ./out/checkpoint-20") == 2
    state = json.loads((model / f"checkpoint-{STEPS}/trainer_state.json").read_text())
    assert state["global_step"] == STEPS and (model / "model.safetensors").stat().st_size > 100_000

    kinds = jobs.kubectl("api-resources", "--verbs=list", "--output=name").split()
    everything = jobs.get(",".join(kinds), "--all-namespaces")["items"]
    forms = (TOKEN, base64.b64encode(TOKEN.encode()).decode())
    holders = [each for each in everything if any(form in json.dumps(each) for form in forms)]
    own = [each for each in holders if each["metadata"].get("namespace") == jobs.namespace]
    assert {each["kind"] for each in holders} == {"Secret"}
    assert [each["metadata"]["ownerReferences"][0]["name"] for each in own] == [name]
    assert not list(model.parent.glob("**/.partial-*")) and TOKEN not in logs


async def test_from_the_command_line(jobs, editor, project, tmp_path):
    def cli(verb, *args):
        words = [COMMAND, verb, f"--kubeconfig={editor}", *args]
        result = subprocess.run(words, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    name = cli("run", "--detach", "--nodes=2", "--env=HF_TOKEN", "--", "bash", "run.sh").strip()

    def is_stuck():
        if "Failed" in (state := json.loads(cli("status", name, "-ojson"))["state"]):
            pytest.fail(f"{name} is {state}")
        return "shard 17 is slow" in cli("logs", name)

    await jobs.until(is_stuck)
    assert cli("exec", name, "--", "ls", "-A").split() == [
        *(".training", "configs", "data", "out", "run.sh", "src", "train.py")
    ]
    stacks = cli("stacks", name)
    cli("cp", f"{name}:out/checkpoint-20/config.json", tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["model_type"] == "gpt2"
    cli("exec", name, "--replica=node-1", "--", "touch", "/tmp/crash")
    cli("wait", name, "--timeout=10m")
    cli("cp", f"{name}:out", tmp_path / "model")
    check_results(jobs, name, stacks, cli("logs", name), tmp_path / "model")


def test_from_python(jobs, editor, project, tmp_path):
    client = JobClient(kubeconfig=editor)
    job = client.submit("bash run.sh", nodes=2, env=["HF_TOKEN"])
    next(line for line in job.logs(follow=True) if "shard 17 is slow" in line)
    stacks = job.stacks()
    job.exec("touch /tmp/crash", replica="node-1").check_returncode()
    job.wait(timeout=600)
    model = job.download("out", tmp_path / "model")

    check_results(jobs, job.name, stacks, job.logs(), model)

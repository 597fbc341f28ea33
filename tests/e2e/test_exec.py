"""`exec` and `stacks` on a real kubelet, with only a namespace's `edit` rights."""

import asyncio
import hashlib
import random
import subprocess

import pytest

from tests.e2e import environments
from tests.e2e.manager import COMMAND
from tests.support.running import pytorch_job
from tests.support.terminal import use_a_shell
from training_operator.kube import client as kube_client
from training_operator.kube import exec as kube_exec
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import ExecError

TRAIN = """\
import ctypes, torch, torch.distributed as dist
def load(step):
    if step == 3:
        print("at step 3", flush=True)
    while step == 3 and dist.get_rank() == 1:
        ctypes.PyDLL(None).pause()  # This holds the GIL.
    return torch.ones(4)
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
for step in range(9):
    model(load(step)).sum().backward()
"""


async def test_a_stuck_job_is_entered_and_its_odd_rank_is_found(jobs, editor):
    job = pytorch_job("ddp", "", workers=1, recovery={"agent": {}})
    master = job["spec"]["pytorchReplicaSpecs"]["Master"]
    master["template"]["spec"]["containers"][0] |= {
        "command": ["python", "-c", TRAIN],
        "env": [{"name": "TRAINING_WORKDIR", "value": "/tmp"}],
    }
    await jobs.reaches(jobs.apply([job], environments.PYTORCH), "Running")
    for pod in ("ddp-master-0", "ddp-worker-0"):
        await jobs.prints(pod, "at step 3")

    def cli(verb, *args, **options):
        command = [COMMAND, verb, "--kubeconfig", editor, "ddp", *args]
        return subprocess.run(command, capture_output=True, **options)

    def stacks_show_both_ranks():
        result = cli("stacks", text=True)
        assert "rank 0 (master-0) at <string>:11 in <module>" in result.stdout, result
        assert "rank 1 (worker-0) at <string>:6 in load" in result.stdout, result
        return True

    await jobs.until(stacks_show_both_ranks)
    data, script = random.Random(0).randbytes(2**20), "cat; echo $PWD $RANK >&2; exit 7"
    result = cli("exec", "--replica", "worker", "--", "sh", "-c", script, input=data)
    assert (result.returncode, result.stdout == data, result.stderr) == (7, True, b"/tmp 1\n")
    use_a_shell(COMMAND, "exec", "--kubeconfig", editor, "ddp")
    assert jobs.get("pytorchjob", "ddp")["status"].get("restarts", 0) == 0


async def test_the_stream_carries_200_mb_each_way_in_both_protocols(jobs, editor, monkeypatch):
    container = {"name": "main", "image": jobs.cluster.busybox, "command": ["sleep", "3600"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    jobs.apply([{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}])
    jobs.kubectl("wait", "--for=condition=Ready", "pod/a", "--timeout=5m")
    data = random.Random(0).randbytes(2**20) * 200

    async def digest_of(process):
        digest = hashlib.sha256()
        async for _, chunk in process.output():
            digest.update(chunk)
        return process.exit_code, digest.digest()

    async with Client(load_config(editor)) as client:

        def run(*command):
            return client.exec(jobs.namespace, "a", "main", command, stdin=True)

        with pytest.raises(ExecError, match="absent"):
            async with run("absent") as process:
                await digest_of(process)
        with monkeypatch.context() as patch:
            patch.setattr(kube_exec, "PING_SECONDS", 0.05)
            async with run("sh", "-c", "sleep 1; exit 2") as process:
                assert (await digest_of(process))[0] == 2
        for protocol in (kube_exec.V5, kube_exec.V4):
            # The API server passes v4 on to the container runtime, as Kubernetes 1.29 does.
            monkeypatch.setattr(kube_client, "V5", protocol)
            async with run("head", "-c", str(len(data))) as process:
                _, result = await asyncio.gather(process.write(data), digest_of(process))
            assert result == (0, hashlib.sha256(data).digest())
        async with run("cat") as process:
            with pytest.raises(ExecError, match=r"takes Kubernetes 1\.30"):
                await process.close_stdin()

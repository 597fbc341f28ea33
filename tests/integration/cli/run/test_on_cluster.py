"""`training-operator run --kubeconfig`, with the test as the kubelet that serves the logs."""

import signal

import pytest

from tests.support.running import pytorch_job, says, write
from training_operator.kube.resources import CONFIG_MAPS, Resource

JOBS = Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")


@pytest.fixture
def start(operator, spawn, tmp_path):
    return lambda *objects: spawn("run", write(tmp_path, *objects))


def script(text):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": text}}


async def test_each_line_is_shown_once_across_cut_streams(start, kubelet, logs):
    process = await start(pytorch_job("a", "true"))
    (pod,) = await kubelet.pods("a", count=1)
    logs["a-master-0"] = "2030-01-01T00:00:00.100000000Z first\n"
    await kubelet.run(await kubelet.bind(pod))
    assert await process.stdout.readline() == b"[master-0] first\n"
    logs["a-master-0"] += "2030-01-01T00:00:00.200000000Z last, with no line feed"
    await kubelet.succeed(pod)
    out, err = await process.communicate()
    assert out == b"[master-0] last, with no line feed\n"
    assert err.endswith(b"PyTorchJob a Succeeded\n")
    assert process.returncode == 0


async def test_waits_and_failures_are_shown_and_a_deleted_job_is_no_success(
    start, client, namespace, kubelet
):
    process = await start(pytorch_job("a", "true", restart_policy="ExitCode"))
    (pod,) = await kubelet.pods("a", count=1)
    await kubelet.wait_with(pod, "ImagePullBackOff", "no such image")
    await says(process, b"waiting: ImagePullBackOff: pod a-master-0: no such image")
    await kubelet.fail(pod, 137, "OOMKilled")
    await says(process, b"last failure: pod a-master-0 failed (OOMKilled, exit code 137)")
    await client.delete(JOBS, namespace, "a")
    assert b"was deleted" in (await process.communicate())[1]
    assert process.returncode == 1


async def test_an_interrupt_leaves_the_job_and_a_second_run_changes_nothing(
    start, client, namespace
):
    process = await start(pytorch_job("a", "true"), script("first"))
    await says(process, b"Created")
    process.send_signal(signal.SIGINT)
    assert b"stays on the cluster" in (await process.communicate())[1]
    assert process.returncode == 130

    process = await start(pytorch_job("a", "true"), script("second"))
    assert b"PyTorchJob a already exists" in (await process.communicate())[1]
    assert process.returncode == 1
    assert (await client.get(CONFIG_MAPS, namespace, "a"))["data"] == {"a": "first"}

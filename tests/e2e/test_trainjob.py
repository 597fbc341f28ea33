"""The shipped runtimes run real jobs, from manifests and from the unmodified Kubeflow SDK."""

import os
import sys

import pytest
from kubeflow.trainer import CustomTrainer, KubernetesBackendConfig, TrainerClient

from tests.e2e import environments
from tests.e2e.cluster import Cluster, run
from tests.e2e.jobs import LEARNED, PATIENCE, ROOT, example
from tests.support.trainjobs import pod_patch
from training_operator.trainjob.runtimes import shipped_runtimes

ENVIRONMENTS = {
    "torch": environments.PYTORCH,
    "jax": environments.JAX,
    "xgboost": environments.XGBOOST,
}


def install_runtime(jobs, framework):
    name = f"{framework}-distributed"
    runtimes = [runtime for runtime in shipped_runtimes() if runtime["metadata"]["name"] == name]
    jobs.apply(runtimes, ENVIRONMENTS[framework])


@pytest.mark.parametrize("framework", ["torch", "jax", "xgboost"])
async def test_every_node_learns_from_the_other(jobs, framework):
    install_runtime(jobs, framework)

    await jobs.reaches(jobs.apply(example(f"trainjob/{framework}.yaml")), "Complete")

    logs = jobs.logs_of_succeeded_pods()
    assert LEARNED.format(0, 2) in logs
    assert LEARNED.format(1, 2) in logs


async def test_a_job_resumes_from_its_checkpoint_after_an_eviction_and_after_a_kill(jobs):
    install_runtime(jobs, "torch")
    script = (ROOT / "tests/e2e/programs/checkpointed_training.py").read_text()
    claim = example("pytorch-recovery/job.yaml")[0]
    volume = {"name": "state", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
    node = {"name": "node", "volumeMounts": [{"name": "state", "mountPath": "/checkpoints"}]}
    (manifest,) = example("trainjob/torch.yaml")
    manifest["spec"]["trainer"]["args"] = [script]
    manifest["spec"]["recovery"] = {"agent": {"enabled": False}}  # So each attempt has new pods.
    manifest["spec"]["runtimePatches"] = [pod_patch(volumes=[volume], containers=[node])]
    jobs.apply([claim], environments.PYTORCH)
    job = jobs.apply([manifest])
    seen = set()

    async def attempt(number, starts_at):
        """The names of the next attempt's pods, by rank."""

        def new_pods():
            names = sorted(pod["metadata"]["name"] for pod in jobs.get("pods")["items"])
            return len(names) == 2 and seen.isdisjoint(names) and names

        pods = await jobs.until(new_pods)
        seen.update(pods)
        for pod in pods:
            began = await jobs.prints(pod, r"attempt (\d+) starts at step (\d+)")
            assert (int(began[1]), int(began[2])) == (number, starts_at)
        return pods

    master, worker = await attempt(0, starts_at=0)
    await jobs.prints(master, "saved step 10")
    jobs.evict(worker)

    master, worker = await attempt(1, starts_at=10)
    await jobs.prints(master, "saved step 20")
    status = jobs.get(job)["status"]
    assert (status.get("restarts", 0), status["freeRestarts"]) == (0, 1)
    # The container ends with the kill, and may take this command with it.
    jobs.kubectl("exec", worker, "--", "sh", "-c", "kill -9 $(cat /tmp/train.pid)", check=False)

    pods = await attempt(2, starts_at=20)
    status = (await jobs.reaches(job, "Complete"))["status"]
    assert (status["restarts"], status["freeRestarts"]) == (1, 1)
    assert status["lastFailure"]["pod"] == worker
    for rank, pod in enumerate(pods):
        assert LEARNED.format(rank, 2) in jobs.logs(pod)


def train_when_told(start_file):
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    while rank == 0 and not Path(start_file).exists():
        time.sleep(0.1)
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(30):  # each node has the data for one weight only
        optimizer.zero_grad()
        ((model(torch.eye(2)[rank]) - (rank + 1)) ** 2).backward()
        optimizer.step()
    print("weights", model.module.weight.round(decimals=3).tolist())
    dist.destroy_process_group()


async def test_the_sdk_trains_a_function_follows_it_and_deletes_it(jobs):
    install_runtime(jobs, "torch")
    kubeconfig = str(jobs.cluster.kubeconfig)
    sdk = TrainerClient(KubernetesBackendConfig(config_file=kubeconfig, namespace=jobs.namespace))
    runtime = {runtime.name: runtime for runtime in sdk.list_runtimes()}["torch-distributed"]
    trainer = CustomTrainer(train_when_told, func_args={"start_file": "/tmp/go"}, num_nodes=2)

    name = sdk.train(runtime=runtime, trainer=trainer)

    running = sdk.wait_for_job_status(name, {"Running"}, timeout=PATIENCE)
    pods = {step.name: step.pod_name for step in running.steps}
    assert sorted(pods) == ["node-0", "node-1"]
    jobs.kubectl("exec", pods["node-0"], "--", "touch", "/tmp/go")
    sdk.wait_for_job_status(name, timeout=PATIENCE)

    job = sdk.get_job(name)
    assert (job.status, job.num_nodes, job.runtime.name) == ("Complete", 2, "torch-distributed")
    assert [step.status for step in job.steps] == ["Succeeded", "Succeeded"]
    for step in pods:
        assert "weights [[1.0, 2.0]]" in list(sdk.get_job_logs(name, step=step))
    await jobs.until(
        lambda: {name, *pods.values()} <= {e.involved_object_name for e in sdk.get_job_events(name)}
    )

    sdk.delete_job(name)

    assert sdk.list_jobs() == []
    await jobs.until(lambda: not jobs.get("pods,jobs,services")["items"])


async def test_the_sdk_example_runs_in_the_namespace_of_the_context(jobs, tmp_path):
    install_runtime(jobs, "torch")
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.touch(0o600)
    kubeconfig.write_text(jobs.kubectl("config", "view", "--minify", "--flatten"))
    Cluster(kubeconfig).kubectl(
        "config", "set-context", "--current", f"--namespace={jobs.namespace}"
    )

    env = os.environ | {"KUBECONFIG": str(kubeconfig)}
    output = run(sys.executable, ROOT / "examples/trainjob/sdk.py", env=env)

    assert LEARNED.format(0, 2) in output
    assert LEARNED.format(1, 2) in output

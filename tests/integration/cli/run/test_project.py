"""A project goes to a cluster and its files come back, by the commands and from Python.

The cluster is a sandbox whose marker is taken away, so that clients treat it as any other.
"""

import asyncio
import json
import random
import subprocess
import threading
from datetime import timedelta

import pytest

from tests.support.commands import command
from tests.support.running import pytorch_job, write
from tests.support.standing import standing_sandbox
from training_operator import (
    JobClient,
    JobFailed,
    JobNotFound,
    JobRefused,
    JobTimeout,
    PathNotFound,
)
from training_operator.client.sandbox import MARKER, MARKER_NAMESPACE
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.testing.waiting import eventually

TOKEN = "hf_0123456789abcdef"
# Rank 1 fails until it finds what rank 0 has saved, which it can only in a shared directory.
RUN = """
mkdir -p out
if [ $RANK = 0 ]; then echo "$@" ${#HF_TOKEN} $(cat src/a.txt) >> out/new; mv out/new out/$TRAINING_ATTEMPT; fi
if [ $RANK = 1 ] && [ $TRAINING_ATTEMPT = 0 ]; then
  until [ -e out/0 ]; do sleep 0.1; done; exit 3
fi
echo rank $RANK sees $(ls out | grep -v new)
"""  # noqa: E501


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with standing_sandbox(tmp_path_factory.mktemp("sandbox")) as started:
        yield started


def kubectl(sandbox, *args, input=None):
    words = [kubernetes_bin() / "kubectl", f"--kubeconfig={sandbox.kubeconfig}", *args]
    return subprocess.run(words, input=input, text=True, capture_output=True, check=True).stdout


@pytest.fixture
def cluster(sandbox):
    kubectl(sandbox, "delete", "configmap", MARKER, "-n", MARKER_NAMESPACE, "--wait=false")
    yield sandbox
    kubectl(sandbox, "create", "configmap", MARKER, "-n", MARKER_NAMESPACE)


def add_claim(cluster, name, mode="ReadWriteMany"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
    kubectl(cluster, "apply", "-f-", input=json.dumps(claim | {"spec": spec}))


def until(check):
    return asyncio.run(eventually(check))


@pytest.fixture
def project(tmp_path, monkeypatch):
    (root := tmp_path / "my project").mkdir()
    (root / "src").mkdir()
    (root / "src/a.txt").write_text("code")
    (root / "run.sh").write_text(RUN)
    monkeypatch.chdir(root)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    return root


def ok(result):
    assert result.status == 0, result.err
    return result.out.strip()


def test_a_claim_that_cannot_keep_the_files_is_refused_before_anything_is_made(cluster, project):
    kubectl(cluster, "create", "namespace", "bare")

    def refusal(*flags):
        result = cluster.cli("run", "-d", "--name=refused", *flags, "--", "sh", "run.sh")
        assert result.status == 1
        return result.err

    printed = refusal("-nbare")
    assert "has no claim" in printed and "--ephemeral" in printed
    assert "has no claim typo" in refusal("--workspace=typo")
    add_claim(cluster, "single", "ReadWriteOnce")
    add_claim(cluster, "dataset", "ReadOnlyMany")
    assert "2 nodes need one that is ReadWriteMany" in refusal("--workspace=single", "--nodes=2")
    assert "claim dataset cannot keep the job's files" in refusal("--volume=dataset:/data")
    (project / "big").write_bytes(random.Random(0).randbytes(1_100_000))
    assert "needs a claim: --workspace" in refusal("-nbare", "--ephemeral")
    assert "refused" not in kubectl(cluster, "get", "trainjobs,secrets,pods", "-A")

    # The remedy works as it is printed, and the namespace's workspace then comes first.
    kubectl(cluster, "create", "-nbare", "-f-", input=printed.split("EOF")[1])
    (project / "big").unlink()
    accepted = cluster.cli("run", "-d", "-nbare", "--volume=other:/data", "--", "true")
    assert "stay on claim training-workspace, in training-jobs/true-" in accepted.err


@pytest.mark.parametrize("size", [0, 3_000_000])
def test_files_outlive_the_job_and_a_rerun_starts_anew_or_goes_on(cluster, project, size):
    add_claim(cluster, "home")
    (project / "src/weights").write_bytes(weights := random.Random(0).randbytes(size))
    flags = ("-d", "--workspace=home", "--nodes=2", "--env=HF_TOKEN")
    name = ok(cluster.cli("run", *flags, "--", "sh", "run.sh", "$(first)"))
    ok(cluster.cli("wait", name))
    assert "[node-1] rank 1 sees 0" in ok(cluster.cli("logs", name))

    def outputs(job):
        copy = project.parent / job
        assert ok(cluster.cli("cp", f"{job}:", copy)) == str(copy)
        assert {each.name for each in copy.iterdir()} == {"run.sh", "src", "out"}
        assert (copy / "src/weights").read_bytes() == weights
        return {file.name: file.read_text() for file in (copy / "out").iterdir()}

    assert outputs(name) == dict.fromkeys("01", f"$(first) {len(TOKEN)} code\n")
    everything = kubectl(cluster, "get", "trainjobs,jobs,pods,configmaps,events", "-ojson")
    assert name in everything and TOKEN not in everything

    fresh = ok(cluster.cli("rerun", name, "--", "sh", "-c", "mkdir out; echo new > out/model"))
    further = ok(cluster.cli("rerun", name, "--continue", "--", "second"))
    assert "still uses the directory" in cluster.cli("rerun", name, "--continue").err
    assert "Its files stay" in (deleted := cluster.cli("delete", name)).out + deleted.err
    ok(cluster.cli("wait", fresh, further))
    assert outputs(fresh) == {"model": "new\n"}
    assert outputs(further)["1"].startswith("second ")
    assert "has: 0 1" in cluster.cli("cp", f"{further}:out/model", project.parent).err

    ok(cluster.cli("delete", fresh, further))
    until(lambda: name not in kubectl(cluster, "get", "secrets"))
    until(lambda: "training-transfer" not in kubectl(cluster, "get", "pods"))
    kept = cluster.directory.glob(f"my data/*/claims/*/team/home/training-jobs/{name}-*/out")
    assert len(list(kept)) == 2


def test_a_timed_out_job_finishes_its_save_and_goes_on_with_new_code(cluster, project):
    add_claim(cluster, "home")
    (project / "run.sh").write_text(
        "trap 'echo begin > model; sleep 2; echo end >> model; echo saved; exit' TERM\n"
        "echo up; while :; do sleep 0.1; done"
    )
    name = ok(cluster.cli("run", "-d", "--workspace=home", "--time=1h", "--", "sh", "run.sh"))
    cluster.until("up", "logs", name)
    # The deadline cannot be edited, so the job's start is moved back.
    earlier = json.dumps({"status": {"startTime": "2020-01-01T00:00:00Z"}})
    kubectl(
        cluster, "patch", "trainjob", name, "--subresource=status", "--type=merge", "-p", earlier
    )
    assert "--continue-from" in cluster.cli("wait", name).err
    ok(cluster.cli("cp", f"{name}:model", project.parent))
    assert (project.parent / "model").read_text() == "begin\nend\n"
    until(lambda: name not in kubectl(cluster, "get", "pods"))
    cluster.until(r"\[node-0\] up\n(.*\n)*\[node-0\] saved", "logs", name)

    (project / "run.sh").write_text("echo fixed $(cat model)")
    (project / "model").write_text("from a trial on this machine")
    result = cluster.cli("run", f"--continue-from={name}", "--", "sh", "run.sh")
    assert ok(result) == "[node-0] fixed begin end"
    assert "not replaced by yours: model" in result.err
    evaluation = cluster.cli("rerun", name, "--continue", "--", "bash", "-c", "cat model")
    assert "runs: bash -c 'cat model'" in evaluation.err


def test_a_rendered_file_runs_once_it_is_given_what_was_left_out(cluster, project):
    add_claim(cluster, "home")
    flags = ("--name=rendered", "--env=HF_TOKEN", "--", "sh", "run.sh")
    (file := project.parent / "job.yaml").write_text(ok(command("render", *flags)))
    assert "pass --env HF_TOKEN" in cluster.cli("run", file).err
    assert "has no claim training-workspace" in cluster.cli("run", "--env=HF_TOKEN", file).err
    file.write_text(ok(command("render", "--workspace=home", *flags)))
    ok(cluster.cli("wait", ok(cluster.cli("run", "-d", "--env=HF_TOKEN", file))))
    ok(cluster.cli("cp", "rendered:out/0", project.parent / "result"))
    assert (project.parent / "result").read_text() == f"{len(TOKEN)} code\n"


def test_an_ephemeral_job_has_its_files_only_while_it_runs(cluster, project):
    add_claim(cluster, "home")
    (project / "big").write_bytes(random.Random(0).randbytes(1_100_000))
    client = JobClient(cluster.kubeconfig)
    script = "wc -c big > size; echo up; sleep 600"
    job = client.submit(script, ephemeral=True, workspace="home", grace_period=timedelta(seconds=1))
    assert next(lines := job.logs(follow=True)) == "[node-0] up"
    assert job.download("size", project.parent).read_text() == "1100000 big\n"
    entered = job.exec("cat size; echo no >&2; exit 3")
    assert (entered.returncode, entered.stdout, entered.stderr) == (3, "1100000 big\n", "no\n")
    with pytest.raises(JobTimeout):
        job.wait(timeout=0.01)
    job.cancel()
    assert not [line for line in lines if line.endswith("up")]
    with pytest.raises(JobFailed, match="ancelled") as failed:
        job.wait()
    assert failed.value.status.reason == "Cancelled"
    with pytest.raises(PathNotFound, match="size is not on a volume"):
        job.download("size", project.parent)
    with pytest.raises(JobRefused, match="ended with its pods"):
        job.rerun(same_directory=True)
    job.delete()
    with pytest.raises(JobNotFound):
        job.status()


async def test_python_works_inside_a_running_loop_and_in_the_sandboxs_own_way(
    sandbox, project, monkeypatch
):
    monkeypatch.setenv("WANDB_MODE", "offline")
    (project / "fit.py").write_text(
        "import os, sys; open('model', 'w').write(os.environ['WANDB_MODE']); print(sys.argv[1:])"
    )
    threads = threading.active_count()
    client = JobClient(kubeconfig=sandbox.kubeconfig, namespace="team")
    job = client.submit(["fit.py", "--lr", 0.1], runtime="jax-distributed", label={"sweep": "lr"})
    assert job.wait(timeout="5m").state == "Complete"
    assert job.logs() == "[node-0] ['--lr', '0.1']\n"
    assert (project / "model").read_text() == "offline"
    assert job.download("model", project.parent / "copy").read_text() == "offline"
    assert [each.name for each in client.list({"sweep": "lr"})] == [job.name]
    assert threading.active_count() == threads
    with pytest.raises(JobNotFound):
        client.get("absent")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"node": 2}, "did you mean nodes"),
        ({"nodes": 0}, "nodes: '0' is not a whole number"),
        ({"ephemeral": "no"}, "True or False"),
        ({"env": {"PET_NNODES": 3}}, "PET_NNODES"),
        ({"env": ["UNSET_HERE"]}, "UNSET_HERE is not set here"),
        ({"runtime": "absent"}, "the cluster has no ClusterTrainingRuntime absent"),
    ],
)
def test_a_wrong_option_is_refused_by_name(sandbox, project, options, advice):
    with pytest.raises(JobRefused, match=advice):
        JobClient(sandbox.kubeconfig).submit("sh run.sh", **options)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (print, "cannot hold a builtin_function"),
        ("run.sh", "write: bash run.sh"),
        ("fit.py > log", "say what starts fit.py"),
        ("", "the command is empty"),
    ],
)
def test_what_could_not_start_is_refused(sandbox, project, line, advice):
    with pytest.raises(JobRefused, match=advice):
        JobClient(sandbox.kubeconfig).submit(line)


def test_a_job_of_another_kind_gives_its_files_after_its_pods_are_gone(sandbox, tmp_path):
    job = pytorch_job("old", 'echo "$0" > /data/model', cleanPodPolicy="All")
    pod = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod["containers"][0] |= {
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "args": ["a"],
    }
    client = JobClient(sandbox.kubeconfig)
    client.submit(write(tmp_path, job)).wait()
    (again := client.get("pytorchjob/old").rerun("b")).wait()
    until(lambda: "old-r1-master" not in kubectl(sandbox, "get", "pods"))
    assert again.download("/data/model", tmp_path).read_text() == "b\n"
    with pytest.raises(PathNotFound, match="Only files in /data outlive its pods"):
        again.download("/tmp/model", tmp_path)

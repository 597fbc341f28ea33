"""`render` prints all that a job would create, and refuses a job that could not run."""

import io
import json
import tracemalloc
from pathlib import Path

import pytest
import yaml

from tests.support.commands import (
    SWEEP,
    command,
    manifest,
    mpi,
    pytorch,
    replicas,
    sweep,
    train_job,
)
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import read_documents
from training_operator.client.manifests.rendering import rendered
from training_operator.model.plan import MAX_BATCH
from training_operator.operator import Settings, job_kinds

EXAMPLES = Path(__file__).parents[3] / "examples"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0\n-----END OPENSSH PRIVATE KEY-----"


@pytest.fixture
def render(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def render(*objects, flags=(), plugin=None):
        text = "---\n".join(o if isinstance(o, str) else yaml.safe_dump(o) for o in objects)
        Path("job.yaml").write_text(text, encoding="utf-8")
        if plugin:
            Path("sweep.py").write_text(plugin)
        return command("render", "job.yaml", *flags, *(["--plugin=sweep.py"] if plugin else []))

    return render


def only(result, kind):
    (found,) = [obj for obj in result.objects if obj["kind"] == kind]
    return found


def test_a_job_gives_its_pods_and_services_in_the_namespace_asked_for(render):
    result = render(pytorch(), flags=["-n", "team"])
    assert sorted(result.names) == [
        *("Pod/job-master-0", "Pod/job-worker-0", "Service/job-master-0", "Service/job-worker-0")
    ]
    assert {obj["metadata"]["namespace"] for obj in result.objects} == {"team"}
    worker = result.objects[result.names.index("Pod/job-worker-0")]
    assert {"name": "RANK", "value": "1"} in worker["spec"]["containers"][0]["env"]
    assert result.err == ""


def test_a_job_too_large_for_one_sync_is_complete(render):
    workers = MAX_BATCH // 2 + 10
    out = render(pytorch(workers)).out
    assert out.count("\nkind: Pod\n") == out.count("\nkind: Service\n") == workers + 1


def test_objects_that_follow_the_workers_are_shown_as_they_are_once_those_run(render):
    result = render(mpi("v1"))
    assert result.names[-1] == "Pod/job-launcher"
    named = [rule["resourceNames"] for rule in only(result, "Role")["rules"][1:]]
    assert named == [["job-worker-0", "job-worker-1"]]
    assert "job-worker-1" in only(result, "ConfigMap")["data"]["discover_hosts.sh"]


def test_a_launcher_that_waits_for_ready_workers_is_shown(render):
    result = render(mpi("v2beta1", launcherCreationPolicy="WaitForWorkersReady"))
    assert result.names[-1] == "Job/job-launcher"


def test_a_role_that_waits_for_another_to_succeed_is_shown(render):
    plugin = f"""{SWEEP}
    def may_start(self, job, role, progress):
        return role != "Report" or bool(progress.succeeded["Prepare"])
"""
    assert "Pod/job-report-0" in render(sweep("Worker", "Prepare", "Report"), plugin=plugin).names


@pytest.mark.parametrize("job", [mpi("v2beta1"), train_job("mpi-distributed")])
def test_a_generated_key_is_never_printed(render, job):
    secret = only(render(job), "Secret")
    assert "data" not in secret and "ssh-privatekey" in secret["stringData"]
    assert set(secret["stringData"].values()) == {"<not shown>"}


def test_a_key_in_the_users_own_text_is_never_printed(render):
    job = pytorch(0)
    container = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]
    container["args"] = [f"echo '{KEY}' > id", KEY[:44]]
    shown = only(render(job), "Pod")["spec"]["containers"][0]["args"]
    assert shown == ["echo '<not shown>' > id", "<not shown>"]


@pytest.mark.parametrize("scheduler", ["volcano", "coscheduler"])
def test_a_gang_gets_its_group_and_then_its_pods(render, scheduler):
    result = render(pytorch(2), flags=["--gang-scheduler-name", scheduler])
    assert result.names[0] == "PodGroup/job" and result.objects[0]["spec"]["minMember"] == 3
    pods = [obj for obj in result.objects if obj["kind"] == "Pod"]
    assert [pod["spec"]["schedulerName"] for pod in pods] == [scheduler] * 3


def test_a_trainjob_uses_a_shipped_runtime_with_or_without_jobset(render):
    job = train_job(trainer={"numNodes": 3})
    assert only(render(job), "Job")["spec"]["parallelism"] == 3
    (nodes,) = only(render(job, flags=["--jobset"]), "JobSet")["spec"]["replicatedJobs"]
    assert nodes["template"]["spec"]["parallelism"] == 3


def test_a_runtime_in_the_files_replaces_the_shipped_one_and_all_its_steps_are_shown(render):
    def step(name, **fields):
        return {"name": name, "template": {"spec": {"template": replicas()["template"]}}, **fields}

    steps = [step("fetch"), step("train", dependsOn=[{"name": "fetch", "status": "Complete"}])]
    runtime = manifest(
        "ClusterTrainingRuntime",
        "trainer.kubeflow.org/v1alpha1",
        "torch-distributed",
        template={"spec": {"replicatedJobs": steps}},
    )
    jobs = [name for name in render(train_job(), runtime).names if name.startswith("Job/")]
    assert jobs == ["Job/job-fetch-0", "Job/job-train-0"]


def test_a_suspended_job_is_shown_as_resumed_and_anothers_job_as_nothing(render):
    suspended = render(pytorch(suspend=True))
    assert suspended.out == render(pytorch()).out and "is suspended" in suspended.err
    foreign = render(pytorch(managedBy="kueue.x-k8s.io/multikueue"))
    assert foreign.objects == [] and "is left to kueue.x-k8s.io/multikueue" in foreign.err


def test_standard_input_may_hold_a_list_in_utf16_with_objects_of_other_kinds(monkeypatch):
    job = pytorch(0) | {"metadata": {"generateName": "job-"}}
    items = [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "other"}}, job]
    data = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode("utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    result = command("render", "-")
    assert result.names == ["Pod/job-xxxxx-master-0", "Service/job-xxxxx-master-0"]
    assert result.err == "note: not checked: Job (batch/v1)\n"


JOB = """\
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: job
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: example.org/train
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("replicas:", "replica:", 8, "did you mean replicas?"),
        ("replicas: 2", "replicas: '2'", 8, "remove the quotes"),
        ("replicas: 2", "replicas: 2000000000", 8, "must be at most 20000"),
        ("replicas: 2", "replicas: 2\n      replicas: 3", 9, "replicas"),
        ("      replicas", "\treplicas", 8, "tab"),
        ("apiVersion", "```yaml\napiVersion", 1, "remove the ``` lines"),
        ("apiVersion", "// mine\napiVersion", 1, "JSON has no comments"),
        ("apiVersion: ", "apiVersion:\xa0", 1, "a no-break space follows the colon"),
        ("PyTorch", "\uff30\uff59\uff34\uff4frch", 2, "did you mean PyTorchJob?"),
        ("Worker", "Wroker", 7, "the roles are Master, Worker"),
        ("name: pytorch", "name: main", 11, "needs a container named pytorch"),
        ("name: job", "name: My_Job", 4, "metadata.name: must hold"),
        ("name: job", f"name: {'j' * 60}", 4, "must be at most 54 characters"),
        ("name: job", "name: job\n  labels: {team: a b}", 5, "metadata.labels.team: must hold"),
        ("PyTorchJob", "PytorchJob", 2, "did you mean PyTorchJob?"),
        ("kubeflow.org/v1", "kubeflow.org/v2", 1, "PyTorchJob needs kubeflow.org/v1"),
        ("kubeflow.org/v1", "kubeflow.com/v1", 1, "PyTorchJob needs kubeflow.org/v1"),
        ("\nspec:", "\nspec:\n  runPolicy: {activeDeadlineSeconds: 0}", 5, "would fail"),
    ],
)
def test_a_mistake_gets_its_line_and_its_fix_and_nothing_is_printed(
    render, right, wrong, line, advice
):
    result = render(JOB.replace(right, wrong), pytorch(name="good"))
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith(f"error: job.yaml:{line}: ") and advice in result.err


@pytest.mark.parametrize(
    ("obj", "advice"),
    [
        (train_job("absent"), "spec.runtimeRef: there is no ClusterTrainingRuntime absent"),
        (sweep(), "no job found, only SweepJob (cli.example.org/v1). For a kind of your own"),
        (JOB.partition("spec:")[0], "spec: is required"),
    ],
)
def test_what_is_missing_is_named(render, obj, advice):
    result = render(obj)
    assert result.status == 1 and advice in result.err


@pytest.mark.parametrize("method", ["env", "validate", "objects", "customize"])
def test_a_plugin_that_raises_is_named_with_its_line(render, method):
    result = render(
        sweep(), plugin=f"{SWEEP}    def {method}(self, *args):\n        return 1 / 0\n"
    )
    assert result.status == 1 and result.err.count("\n") == 1
    assert "the SweepJob plugin failed: " in result.err
    assert "sweep.py:8: ZeroDivisionError: division by zero" in result.err


def test_a_plugin_that_never_settles_is_stopped(render, monkeypatch):
    monkeypatch.setattr("training_operator.client.manifests.preview.MAX_SYNCS", 20)
    plugin = f"""from uuid import uuid4
from training_operator import Child, Resource
{SWEEP}
    owns = [Resource("", "v1", "ConfigMap", "configmaps")]
    def objects(self, job, progress):
        return [Child(self.owns[0], str(uuid4()), {{}})]
"""
    assert "still change after 20 syncs" in render(sweep(), plugin=plugin).err


def test_every_example_job_renders():
    paths = [path for path in EXAMPLES.glob("*/*.yaml") if path.parent.name != "controller"]
    plugins = [f"--plugin={path}" for path in EXAMPLES.glob("*/*_job.py")]
    result = command("render", *plugins, *paths)
    owners = {str(obj["metadata"]["ownerReferences"]) for obj in result.objects}
    assert len(owners) >= len(paths) > 10


def test_large_pods_are_rendered_without_holding_them_all(tmp_path):
    workers = replicas(100, "tensorflow")
    workers["template"]["spec"]["containers"][0]["args"] = ["x" * 300_000]
    job = manifest("TFJob", tfReplicaSpecs={"Worker": workers})
    (file := tmp_path / "job.json").write_text(json.dumps(job))
    documents, kinds = read_documents(str(file)), job_kinds(Settings())
    tracemalloc.start()
    try:
        size = sum(len(str(obj)) for _, obj in rendered(documents, Checker(kinds)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 2

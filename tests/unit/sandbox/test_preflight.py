"""What `run` says before it starts anything."""

import pytest

from tests.support.commands import command, mpi, train_job
from tests.support.running import ROOT, pytorch_job, write
from training_operator.client.endless import EndlessJobs
from training_operator.client.job import ClusterJob
from training_operator.client.manifests.checking import Checker, kind_of
from training_operator.client.manifests.documents import read_documents
from training_operator.client.views.summary import summarize
from training_operator.operator import Settings, job_kinds
from training_operator.trainjob.runtimes import shipped_runtimes

KINDS = job_kinds(Settings())


def test_all_that_the_sandbox_refuses_is_listed_at_once(tmp_path):
    first = pytorch_job("first", "true", workers=3, suspend=True)
    pod = first["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    pod["volumes"] = [{"name": "data", "nfs": {"server": "example.org", "path": "/"}}]
    pod["containers"][0] |= {
        "command": ["no-such-program"],
        "workingDir": "/no/such/place",
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "a"}}}],
        "envFrom": [
            {"configMapRef": {"name": "there"}},
            {"secretRef": {"name": "b", "optional": True}},
        ],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
    }
    there = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "there"}}
    wrapped = train_job(name="third", trainer={"command": ["absent"]}, recovery={"agent": {}})
    result = command("run", write(tmp_path, first, there, train_job(name="second"), wrapped))
    reasons = [line for line in result.err.splitlines() if line.startswith(str(tmp_path))]
    expected = [
        *("resumes a job", "type nfs", "workingDir /no/such/place", "'no-such-program'"),
        *("Secret hub; add its file, or pass --env TOKEN", "has no command", "'absent'"),
    ]
    assert result.status == 1 and result.err.startswith("error: the sandbox cannot run this:")
    assert len(reasons) == len(expected), result.err
    assert [part for part, line in zip(expected, reasons, strict=True) if part not in line] == []


@pytest.mark.parametrize("name", ["ssh.yaml", "exec.yaml"])
def test_a_volume_that_only_mpi_workers_mount_is_refused_as_the_examples_say(name):
    example = ROOT / "examples/mpi" / name
    assert "# It needs a cluster" in example.read_text()
    result = command("run", example)
    assert result.status == 1 and result.err.count(" mounts ") == 1
    assert "mounts /build, and the launcher does not" in result.err
    assert "with the same files" in result.err


@pytest.mark.parametrize(
    "job", [mpi("v2beta1", mpiImplementation="Intel"), mpi("v1", mpiDistribution="MPICH")]
)
def test_only_open_mpi_is_taken(tmp_path, job):
    result = command("run", "--entrypoint=true", write(tmp_path, job))
    (reason,) = [line for line in result.err.splitlines() if line.startswith(str(tmp_path))]
    assert "runs only Open MPI" in reason


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["absent --lr=1"], "container node: 'absent' is not a program"),
        (["node=absent", "true"], "container node: 'absent' is not a program"),
        (["nod=true"], "no container nod lacks one"),
    ],
)
def test_an_entrypoint_is_checked_before_the_start(tmp_path, flags, reason):
    flags = [f"--entrypoint={each}" for each in flags]
    result = command("run", *flags, write(tmp_path, train_job()))
    assert result.status == 1 and reason in result.err


def test_an_entrypoint_that_would_replace_no_command_is_refused(tmp_path):
    result = command("run", "--entrypoint=true", write(tmp_path, pytorch_job("a", "false")))
    assert result.status == 1 and "no container lacks one" in result.err


def hopeless(tmp_path, job, *others, restarts=3, running=10):
    documents = read_documents(write(tmp_path, job, *others))
    kind, stored = kind_of(job, KINDS), Checker(KINDS).stored(job)
    stored["metadata"] |= {"uid": "1", "creationTimestamp": "2030-01-01T00:00:00Z"}
    found = ClusterJob(kind, kind.resource, stored)
    status = {"restarts": restarts, "timeSpent": {"running": running}}
    summary = summarize(kind, stored | {"status": status})
    return EndlessJobs([found], documents, KINDS, print).is_hopeless(found, summary)


@pytest.mark.parametrize(
    ("settings", "seen", "expected"),
    [
        ({}, {}, True),
        ({}, {"restarts": 2}, False),
        ({}, {"running": 3600}, False),
        ({"workers": 3}, {"restarts": 4}, False),
        ({"workers": 3}, {"restarts": 6}, True),
        ({"backoffLimit": 100}, {}, False),
        ({"activeDeadlineSeconds": 60}, {}, False),
        ({"restart_policy": "Never"}, {}, False),
    ],
)
def test_only_a_job_with_no_limit_that_fails_at_once_is_given_up(
    tmp_path, settings, seen, expected
):
    job = pytorch_job("a", "false", **{"restart_policy": "OnFailure"} | settings)
    assert hopeless(tmp_path, job, **seen) is expected


def test_a_trainjobs_limit_may_come_from_its_runtime(tmp_path):
    assert not hopeless(tmp_path, train_job())
    runtime = next(r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed")
    spec = {key: value for key, value in runtime["spec"].items() if key != "backoffLimit"}
    assert hopeless(tmp_path, train_job(), runtime | {"spec": spec})

"""`convert` carries a job's settings over, names what it cannot, and prints all or nothing."""

from pathlib import Path

import pytest
import yaml

from tests.support.commands import command, manifest, mpi, pytorch, replicas


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def convert(*objects, flags=()):
        Path("job.yaml").write_text("---\n".join(map(yaml.safe_dump, objects)))
        return command("convert", "job.yaml", *flags)

    return convert


def batch_jobs(runtime):
    jobs = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    return {job["name"]: job["template"]["spec"] for job in jobs}


def retries(runtime):
    return {
        name: (job["template"]["spec"]["restartPolicy"], job["backoffLimit"])
        for name, job in batch_jobs(runtime).items()
    }


def worker(job):
    (roles,) = (value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs"))
    return roles["Worker"]


def main_container(job):
    return worker(job)["template"]["spec"]["containers"][0]


def test_other_objects_keep_their_place(convert):
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    other = manifest("TFJob", name="tf", tfReplicaSpecs={"Worker": replicas(1, "tensorflow")})

    result = convert(config | {"data": {"a": "010"}}, pytorch(), other)

    assert result.names == ["ConfigMap/a", "TrainingRuntime/job", "TrainJob/job", "TFJob/tf"]
    assert (result.objects[0]["data"], result.objects[3]) == ({"a": "010"}, other)
    assert "a TFJob is left as it is" in result.err


def test_a_job_from_a_cluster_keeps_only_what_its_author_wrote(convert):
    job = pytorch() | {"status": {"conditions": []}}
    written = {"name": "job", "namespace": "team", "labels": {"kueue.x-k8s.io/queue-name": "q"}}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}", "owner": "ada"}
    job["metadata"] = written | {"uid": "1", "annotations": applied, "finalizers": ["a.org/b"]}

    result = convert(job)

    runtime, train_job = result.objects
    assert train_job["metadata"] == written | {"annotations": {"owner": "ada"}}
    assert runtime["metadata"]["namespace"] == "team"
    assert "status" not in train_job
    assert "metadata.finalizers: is left out" in result.err


def test_jobs_with_a_generated_name_share_one_runtime(convert):
    result = convert(pytorch() | {"metadata": {"generateName": "sweep-"}})

    runtime, job = result.objects
    assert job["metadata"] == {"generateName": "sweep-"}
    assert job["spec"]["runtimeRef"]["name"] == runtime["metadata"]["name"] == "sweep"
    assert "xxxxx" not in result.out


def test_the_run_policy_becomes_the_spec(convert):
    policy = {
        "suspend": True,
        "managedBy": "kueue.x-k8s.io/multikueue",
        "activeDeadlineSeconds": 60,
        "ttlSecondsAfterFinished": 0,
    }
    assert policy.items() <= convert(pytorch(**policy)).objects[1]["spec"].items()
    ours = convert(pytorch(managedBy="kubeflow.org/training-operator"))
    assert "managedBy" not in ours.objects[1]["spec"]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (pytorch(backoffLimit=3), {"node": ("Never", 0)}),
        (pytorch(restart="OnFailure"), {"node": ("OnFailure", 2**31 - 1)}),
        (mpi("v1"), {"node": ("Never", 0), "launcher": ("Never", 0)}),
        (mpi("v2beta1"), {"node": ("Never", 0), "launcher": ("OnFailure", 6)}),
        (
            mpi("v2beta1", runPolicy={"backoffLimit": 2}),
            {"node": ("Never", 0), "launcher": ("OnFailure", 2)},
        ),
    ],
)
def test_batch_jobs_do_the_retries_that_they_can(convert, job, expected):
    runtime, train_job = convert(job).objects
    assert retries(runtime) == expected
    assert train_job["spec"].keys() == {"runtimeRef", "trainer"}


def test_a_limit_stays_one_for_the_whole_job(convert):
    result = convert(pytorch(restart="OnFailure", backoffLimit=3))
    assert result.objects[1]["spec"]["backoffLimit"] == 3
    assert "a retry makes a new pod" in result.err


def test_restart_policies_follow_the_failure_rules(convert):
    rule = {"action": "RetryForFree", "exitCodes": [75]}
    job = pytorch(recovery={"agent": {}, "failureRules": [rule | {"roles": ["Worker"]}]})
    worker(job)["restartPolicy"] = "ExitCode"
    for role in job["spec"]["pytorchReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0]["command"] = ["train"]

    result = convert(job)

    assert result.objects[1]["spec"]["recovery"] == {
        "failureRules": [
            rule | {"roles": ["worker"]},
            {"action": "FailJob", "roles": ["master"]},
            {"action": "FailJob", "roles": ["worker"], "exitCodes": list(range(1, 128))},
        ]
    }
    assert "recovery.agent: is left out" in result.err


def test_recovery_from_an_annotation_becomes_the_field(convert):
    job = pytorch(restart="OnFailure")
    job["metadata"]["annotations"] = {"training.kubeflow.org/recovery": '{"restartScope": "Job"}'}
    train_job = convert(job).objects[1]
    assert train_job["spec"]["recovery"] == {"restartScope": "Job"}
    assert train_job["metadata"] == {"name": "job"}


@pytest.mark.parametrize(
    ("scheduler", "policy", "metadata"),
    [
        ("volcano", {"volcano": {}}, {"annotations": {"scheduling.volcano.sh/queue-name": "q"}}),
        ("packer", {"coscheduling": {"scheduleTimeoutSeconds": 9}}, None),
    ],
)
def test_the_gang_moves_into_the_runtime(convert, scheduler, policy, metadata):
    job = pytorch(schedulingPolicy={"queue": "q", "scheduleTimeoutSeconds": 9, "minAvailable": 1})

    result = convert(job, flags=["--gang-scheduler-name", scheduler])

    runtime = result.objects[0]
    assert runtime["spec"]["podGroupPolicy"] == policy
    assert runtime["spec"]["template"].get("metadata") == metadata
    assert batch_jobs(runtime)["node"]["template"]["spec"]["schedulerName"] == scheduler
    assert "schedulingPolicy.minAvailable: is left out" in result.err


@pytest.mark.parametrize(
    ("job", "after"),
    [
        (mpi("v1"), [{"name": "node", "status": "Ready"}]),
        (mpi("v2beta1"), None),
        (
            mpi("v2beta1", launcherCreationPolicy="WaitForWorkersReady"),
            [{"name": "node", "status": "Ready"}],
        ),
    ],
)
def test_an_mpi_job_starts_and_ends_as_before(convert, job, after):
    jobset = convert(job).objects[0]["spec"]["template"]["spec"]
    assert jobset["replicatedJobs"][1].get("dependsOn") == after
    assert jobset["successPolicy"]["targetReplicatedJobs"] == ["launcher"]


def test_references_to_the_main_container_follow_its_new_name(convert):
    job = mpi("v2beta1")
    source = {"resourceFieldRef": {"containerName": "mpi", "resource": "limits.cpu"}}
    main_container(job)["env"] = [{"name": "CPUS", "valueFrom": source}]
    default = "kubectl.kubernetes.io/default-container"
    worker(job)["template"]["metadata"] = {"annotations": {default: "mpi"}}

    pod = batch_jobs(convert(job).objects[0])["node"]["template"]

    assert pod["metadata"]["annotations"] == {default: "node"}
    source = pod["spec"]["containers"][0]["env"][-1]["valueFrom"]
    assert source["resourceFieldRef"]["containerName"] == "node"


def mentioning(text):
    job = pytorch()
    main_container(job)["args"] = [text]
    return job


@pytest.mark.parametrize(
    ("job", "loss"),
    [
        (pytorch(cleanPodPolicy="All"), "spec.runPolicy.cleanPodPolicy: "),
        (pytorch(services="PerReplica"), "spec.runPolicy.services: "),
        (pytorch(activeDeadlineSeconds=9), "spec.runPolicy.activeDeadlineSeconds: "),
        (pytorch(schedulingPolicy={"queue": "q"}), "pass --gang-scheduler-name"),
        (pytorch(recovery={"forceDeleteAfterSeconds": 9}), "refused in a cluster that has JobSet"),
        (pytorch(restart="Always"), "is not started again"),
        (mentioning("--peer=job-master-0:1"), "mentions job-master-0, "),
        (mentioning("/etc/mpi/discover_hosts.sh"), "mentions /etc/mpi/discover_hosts.sh, "),
        (mentioning("training.kubeflow.org/replica-index"), "/replica-index, "),
    ],
)
def test_what_does_not_carry_over_is_named_with_its_line(convert, job, loss):
    assert loss not in convert(pytorch()).err + convert(mentioning("my-job-master-0")).err
    result = convert(job)
    assert result.status == 0
    assert any(
        line.startswith("note: job.yaml:") and loss in line for line in result.err.splitlines()
    )


def with_container_called_node():
    job = pytorch()
    worker(job)["template"]["spec"]["containers"].append({"name": "node", "image": "a"})
    return job


@pytest.mark.parametrize(
    ("objects", "error"),
    [
        ([manifest("Pod", "v1")], "found Pod; only PyTorchJob, JAXJob, XGBoostJob, MPIJob can"),
        ([pytorch(), pytorch(name="b", backofLimit=1)], "did you mean backoffLimit?"),
        ([pytorch(name="a" * 50)], "metadata.name: must be at most 48 characters"),
        ([pytorch(), mpi("v1")], "job.yaml:1 also makes a TrainingRuntime called job"),
        ([with_container_called_node()], "rename the one that has this name"),
        ([manifest("JAXJob", jaxReplicaSpecs={"Worker": replicas(0, "jax")})], "replica"),
        ([mpi("v2beta1", mpiImplementation="Intel")], "must stay an MPIJob"),
    ],
)
def test_nothing_is_printed_unless_every_job_converts(convert, objects, error):
    result = convert(*objects)
    assert (result.status, result.out) == (1, "")
    assert error in result.err

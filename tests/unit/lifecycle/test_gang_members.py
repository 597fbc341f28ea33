"""A gang follows the pods that train, in every kind."""

import pytest

from tests.support import trainjobs, world
from tests.support.trainjobs import after, replicated, runtime, train_job
from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.frameworks.pytorch import PyTorch
from training_operator.model.schedulers import gang_scheduler


def priority(name):
    return {"priorityClassName": name} if name else {}


def group_of(*jobs, policy=None):
    blueprint = runtime(*jobs, policy=policy, gang={"volcano": {}})
    cluster = trainjobs.World(train_job(trainer={"numNodes": 4}), blueprint)
    return cluster.all("PodGroup")["t"]["spec"]


@pytest.mark.parametrize("name", ["high", None])
def test_a_trainjob_has_its_trainers_size_and_priority_whatever_else_it_runs(name):
    wide = {"parallelism": 16, "completions": 16}
    group = group_of(
        replicated("prepare", None, job=wide, pod=priority("low")),
        replicated(pod=priority(name), dependsOn=after("prepare", "Complete")),
        replicated("export", None, pod=priority("low"), dependsOn=after("node", "Complete")),
    )
    assert (group["minMember"], group.get("priorityClassName")) == (4, name)


def test_an_mpi_trainjob_has_its_workers_priority():
    group = group_of(
        replicated("node", None, pod=priority("high")),
        replicated("launcher", pod=priority("low")),
        policy={"mpi": {}},
    )
    assert (group["minMember"], group["priorityClassName"]) == (5, "high")


def v1_world(plugin, lead, **spec):
    def role(name, gpus):
        container = {"name": plugin.container or "mpi", "image": "train"}
        container["resources"] = {"limits": {"nvidia.com/gpu": gpus}}
        return {"replicas": 1, "template": {"spec": {"containers": [container]} | priority(name)}}

    job = manifest(plugin, {lead: role("low", 0), "Worker": role("high", 8)}, **spec)
    return world.World(job, plugin, gang_scheduler("volcano")).settle()


@pytest.mark.parametrize(
    ("plugin", "lead", "spec", "expected"),
    [
        (PyTorch(), "Master", {}, "high"),
        (MPI(), "Launcher", {"sshAuthMountPath": "/root/.ssh"}, "high"),
        (PyTorch(), "Master", {"runPolicy": {"schedulingPolicy": {"priorityClass": "own"}}}, "own"),
    ],
)
def test_a_v1_job_has_its_own_priority_or_that_of_its_devices(plugin, lead, spec, expected):
    group = v1_world(plugin, lead, **spec).named("PodGroup")["j"]
    assert group["spec"]["priorityClassName"] == expected


def test_a_group_keeps_the_priority_that_an_earlier_release_gave_it():
    cluster = v1_world(PyTorch(), "Master")
    cluster.named("PodGroup")["j"]["spec"]["priorityClassName"] = "earlier"

    cluster.scale(2).settle()

    group = cluster.named("PodGroup")["j"]["spec"]
    assert (group["minMember"], group["priorityClassName"]) == (3, "earlier")


@pytest.mark.parametrize(
    ("gang", "own", "expected"),
    [
        ("volcano", {}, "volcano"),
        ("volcano", {"schedulerName": "v2"}, "v2"),
        ("coscheduling", {}, None),
    ],
)
def test_a_trainjobs_pods_go_to_the_scheduler_that_reads_their_group(gang, own, expected):
    cluster = trainjobs.World(
        train_job(), runtime(replicated(pod=own), gang={gang: {}}), jobset=True
    )
    (job,) = cluster.all("JobSet")["t"]["spec"]["replicatedJobs"]
    assert trainjobs.pod_of(job).get("schedulerName") == expected

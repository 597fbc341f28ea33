"""What the planner makes of a replica's template, and of a job's gang."""

import pytest

from tests.support.world import World, pytorch
from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.model.schedulers import gang_scheduler

PREFIX = "training.kubeflow.org/"


def main(**fields):
    return {"containers": [{"name": "pytorch", "image": "train"} | fields]}


def test_a_template_passes_through_but_cannot_choose_its_name_namespace_or_owner():
    job = pytorch(pod={"futureField": {"a": [1]}, "restartPolicy": "Always"})
    job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["metadata"] = {
        "name": "other",
        "namespace": "kube-system",
        "ownerReferences": [{"uid": "other"}],
        "labels": {"team": "a", PREFIX + "job-name": "other"},
        "annotations": {"note": "b"},
    }
    world = World(job).settle()
    pod = world.pods["j-master-0"]
    assert (pod["spec"]["futureField"], pod["spec"]["restartPolicy"]) == ({"a": [1]}, "OnFailure")
    assert (pod["metadata"]["namespace"], pod["metadata"]["annotations"]) == ("ns", {"note": "b"})
    assert [owner["uid"] for owner in pod["metadata"]["ownerReferences"]] == ["job-uid"]
    assert pod["metadata"]["labels"] == {
        "team": "a",
        PREFIX + "operator-name": "pytorchjob-controller",
        PREFIX + "job-name": "j",
        PREFIX + "replica-type": "master",
        PREFIX + "replica-index": "0",
        PREFIX + "job-role": "master",
    }
    assert world.reasons() == ["SetPodTemplateRestartPolicy"] * 2


def test_a_service_names_every_port_once_and_keeps_its_protocol():
    ports = [
        {"containerPort": 53, "protocol": "UDP"},
        {"containerPort": 23456},
        {"containerPort": 80},
        {"containerPort": 81, "name": "tcp-80"},
    ]
    service = World(pytorch(pod=main(ports=ports))).settle().named("Service")["j-worker-0"]
    assert {(p["name"], p["port"], p["protocol"]) for p in service["spec"]["ports"]} == {
        ("udp-53", 53, "UDP"),
        ("pytorchjob-port", 23456, "TCP"),
        ("tcp-80-0", 80, "TCP"),
        ("tcp-80", 81, "TCP"),
    }


@pytest.mark.parametrize(
    ("pod", "early"),
    [
        ({}, True),
        ({"initContainers": [{"name": "download"}]}, False),
        ({"initContainers": [{"name": "download"}]} | main(readinessProbe={"exec": {}}), True),
    ],
)
def test_names_resolve_before_readiness_unless_workers_should_wait_for_a_download(pod, early):
    services = World(pytorch(pod=pod)).settle().named("Service")
    assert services["j-master-0"]["spec"].get("publishNotReadyAddresses", False) == early
    assert services["j-worker-0"]["spec"]["publishNotReadyAddresses"]


def test_volcano_must_admit_the_group_before_there_are_pods_or_a_start_time():
    job = pytorch(pod=main(resources={"requests": {"cpu": "2"}, "limits": {"example.com/gpu": 1}}))
    world = World(job, gang=gang_scheduler("volcano")).settle()
    group = world.named("PodGroup")["j"]
    assert (group["spec"]["minMember"], group["spec"]["queue"]) == (3, "default")
    assert group["spec"]["minResources"] == {"cpu": "6", "example.com/gpu": "3"}
    assert (world.waiting, world.pods, "startTime" in world.status) == (
        "GangNotAdmitted",
        {},
        False,
    )
    group["status"] = {"phase": "Inqueue"}
    pod = world.settle().pods["j-worker-0"]
    assert (pod["spec"]["schedulerName"], world.waiting) == ("volcano", None)
    assert pod["metadata"]["annotations"]["volcano.sh/task-spec"] == "worker"
    assert world.scale(3).settle().named("PodGroup")["j"]["spec"]["minMember"] == 4


def test_a_partial_gang_is_sized_by_its_pods_of_highest_priority():
    job = pytorch(
        pod=main(resources={"requests": {"cpu": "1"}}), schedulingPolicy={"minAvailable": 2}
    )
    worker = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]
    worker |= main(resources={"requests": {"cpu": "4"}}) | {"priorityClassName": "high"}
    world = World(job, gang=gang_scheduler("plugins")).settle()
    assert world.named("PodGroup")["j"]["spec"]["minResources"]["cpu"] == "5"
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 9}
    world.add(high | {"metadata": {"name": "high"}})
    assert world.settle().named("PodGroup")["j"]["spec"]["minResources"]["cpu"] == "8"


def test_a_missing_pod_group_crd_holds_the_pods_back_and_says_so():
    world = World(pytorch(), gang=gang_scheduler("plugins"), absent=["PodGroup"]).settle()
    assert (world.waiting, world.objects) == ("PodGroupCRDMissing", {})


def test_a_gang_leaves_out_the_requests_of_a_launcher_that_waits_for_it():
    def role(replicas, cpu):
        pod = {"containers": [{"name": "mpi", "image": "x", "resources": {"limits": {"cpu": cpu}}}]}
        return {"replicas": replicas, "template": {"spec": pod}}

    spec = {"sshAuthMountPath": "/root/.ssh", "launcherCreationPolicy": "WaitForWorkersReady"}
    job = manifest(MPI, {"Launcher": role(1, 1), "Worker": role(2, 8)}, **spec)
    group = World(job, MPI(), gang_scheduler("volcano")).settle().named("PodGroup")["j"]["spec"]
    assert (group["minMember"], group["minResources"]) == (2, {"cpu": "16"})

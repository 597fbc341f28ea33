"""`status.waiting` and `status.lastFailure`."""

from datetime import timedelta

import pytest

from tests.support.trainjobs import START, World, owner, runtime, train_job

NODE = "t-node-0"


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def add_pod(world, name, status, **metadata):
    metadata |= {"name": name, "ownerReferences": owner(world.all("Job")[NODE])}
    spec = {"nodeName": "n1"} if status["phase"] != "Pending" else {}
    world.put(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
    )


def exited(code, seconds, reason="Error"):
    end = {"exitCode": code, "reason": reason, "message": "words", "finishedAt": at(seconds)}
    return {
        "phase": "Failed",
        "containerStatuses": [{"name": "node", "state": {"terminated": end}}],
    }


def add_event(world, subject, message):
    involved = {"uid": subject["metadata"]["uid"]}
    event = {"metadata": {"name": "e"}, "involvedObject": involved, "message": message}
    world.put({"apiVersion": "v1", "kind": "Event", **event})
    world.settle()


def under_a_jobset():
    world = World(train_job(), runtime(), jobset=True)
    jobset = world.all("JobSet")["t"]
    jobset["status"] = {"replicatedJobsStatus": [{"name": "node", "active": 1}]}
    metadata = {"name": NODE, "ownerReferences": owner(jobset)}
    world.put({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata})
    return world


@pytest.fixture(params=["built-in", "jobset"])
def world(request):
    return under_a_jobset() if request.param == "jobset" else World(train_job(), runtime())


def test_a_pod_that_cannot_start_is_named_until_it_can(world):
    unschedulable = {"type": "PodScheduled", "status": "False", "message": "no claim data"}
    add_pod(world, "p", {"phase": "Pending", "conditions": [unschedulable]})
    world.settle()
    assert world.status["waiting"] == {"reason": "Unschedulable", "message": "pod p: no claim data"}
    add_pod(world, "p", {"phase": "Running"})
    world.settle()
    assert world.waiting is None
    assert world.events.count("Unschedulable") == 1


def test_a_pod_stuck_on_a_dead_node_is_named(world):
    add_pod(world, "p", {"phase": "Running"}, deletionTimestamp=at(30))
    world.wait(60)
    assert world.waiting == "PodStuckTerminating"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ('pods "p" is forbidden: exceeded quota: small', "QuotaExceeded"),
        ('pods "p" is forbidden: violates PodSecurity', "AdmissionRefused"),
        ('Pod "p" is invalid: spec.containers[0].image', "InvalidSpec"),
    ],
)
def test_a_refusal_of_pods_shows_while_pods_are_missing(world, words, reason):
    add_event(world, world.all("Job")[NODE], words)
    assert world.status["waiting"] == {"reason": reason, "message": f"Job {NODE}: {words}"}
    world.report(NODE, active=1)
    assert world.waiting is None


def test_a_jobset_that_does_nothing_is_explained():
    world = World(train_job(), runtime(), jobset=True)
    world.wait(30)
    assert world.waiting == "JobSetNotReconciled"
    add_event(world, world.all("JobSet")["t"], "jobs.batch is forbidden: exceeded quota")
    assert world.waiting == "QuotaExceeded"


def test_a_gang_says_that_its_crd_is_missing_and_then_that_it_is_queued():
    world = World(train_job(), runtime(gang={"volcano": {}}), absent=["PodGroup"])
    assert (world.waiting, world.all("Job")) == ("PodGroupCRDMissing", {})
    world.absent.remove("PodGroup")
    world.settle()
    assert world.waiting == "GangNotAdmitted"
    world.all("PodGroup")["t"]["status"] = {"phase": "Inqueue"}
    world.settle()
    assert (world.waiting, [*world.all("Job")]) == (None, [NODE])


@pytest.mark.parametrize(
    "text",
    ["{", "kind: [", "a: &a [1]\nb: *a", "a: " + "[" * 100_000, "kind: X\nmetadata: {}\nspec: {}"],
    ids=["json", "yaml", "alias", "depth", "other"],
)
def test_a_damaged_snapshot_is_reported_and_taken_again_once_deleted(text):
    world = World(train_job(), runtime())
    world.all("ConfigMap")["t-runtime-snapshot"]["data"]["runtime"] = text
    world.settle()
    assert (world.waiting, world.conditions) == ("InvalidSnapshot", [])
    world.remove("ConfigMap", "t-runtime-snapshot")
    assert world.waiting is None


def test_the_first_failure_outlives_its_pod_and_the_peers_that_it_took_down(world):
    world.wait(20)
    add_pod(world, "a-peer", exited(1, 11), creationTimestamp=at(0))
    world.settle()
    add_pod(world, "cause", exited(137, 10, "OOMKilled"), creationTimestamp=at(0))
    world.settle()
    world.remove("Pod", "cause")
    assert world.status["lastFailure"] == {
        "pod": "cause",
        "node": "n1",
        "container": "node",
        "exitCode": 137,
        "reason": "OOMKilled",
        "category": "OutOfMemory",
        "message": "words",
        "time": "2030-01-01T00:00:10Z",
    }


def test_the_failure_of_a_retry_replaces_the_one_before(world):
    world.wait(60)
    add_pod(world, "first", exited(1, 10), creationTimestamp=at(0))
    world.settle()
    add_pod(world, "retry", exited(2, 30), creationTimestamp=at(20))
    world.settle()
    assert world.status["lastFailure"]["pod"] == "retry"


def test_a_container_that_is_restarted_in_place_counts_as_a_failure(world):
    crashed = exited(3, 0)["containerStatuses"][0]["state"]
    container = {"name": "node", "restartCount": 1, "lastState": crashed}
    add_pod(world, "p", {"phase": "Running", "containerStatuses": [container]})
    world.settle()
    assert world.status["lastFailure"]["exitCode"] == 3


def test_pods_stopped_by_a_suspend_have_not_failed_even_once_resumed(world):
    world.wait(5)
    world.edit(suspend=True)
    add_pod(world, "p", exited(143, 6), deletionTimestamp=at(35), deletionGracePeriodSeconds=30)
    world.wait(2)
    world.edit(suspend=False)
    assert "lastFailure" not in world.status

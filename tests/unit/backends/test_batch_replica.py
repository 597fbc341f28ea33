"""An MPI launcher, whose batch Job does its retries."""

import pytest

from tests.support.trainjobs import owner
from tests.support.world import World
from training_operator.frameworks.mpi.plugin import MPI

POD = "j-launcher-abcde"


def running(**run_policy):
    template = {"spec": {"containers": [{"name": "mpi", "image": "x"}]}}
    replicas = {role: {"replicas": 1, "template": template} for role in ("Launcher", "Worker")}
    spec = {"sshAuthMountPath": "/root/.ssh", "mpiReplicaSpecs": replicas, "runPolicy": run_policy}
    meta = {"name": "j", "namespace": "ns"}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "MPIJob", "metadata": meta, "spec": spec}
    world = World(job, MPI()).settle()
    launcher = world.named("Job")["j-launcher"]
    metadata = {"name": POD, "namespace": "ns", "ownerReferences": owner(launcher)}
    pod = launcher["spec"]["template"] | {"metadata": metadata}
    world.add({"apiVersion": "v1", "kind": "Pod", **pod})
    return world.start(), launcher


def end(launcher, condition, reason=""):
    launcher["status"] = {"conditions": [{"type": condition, "status": "True", "reason": reason}]}


@pytest.mark.parametrize("limit", [0, 2])
@pytest.mark.parametrize("code", [0, 137])
def test_a_disrupted_launcher_is_replaced_for_free_whatever_its_job_makes_of_it(limit, code):
    world, launcher = running(backoffLimit=limit)
    world.preempt(POD, code)
    if code == 0 or limit == 0:
        end(launcher, "Failed" if code else "Complete", "BackoffLimitExceeded")
    assert (world.settle().state, world.retries) == ("Restarting", (0, 1))
    assert "deletionTimestamp" in launcher["metadata"]


@pytest.mark.parametrize("limit", [0, 2])
def test_a_launcher_that_its_job_deletes_for_crashing_is_no_disruption(limit):
    world, launcher = running(backoffLimit=limit, cleanPodPolicy="Running")
    for _ in range(max(limit, 1)):
        world.crash(POD, 3)
    world.delete(world.pods[POD])
    assert world.settle().retries == (0, 0)
    end(launcher, "Failed", "BackoffLimitExceeded")
    status = world.settle().status
    assert (status["failureCause"], status["lastFailure"]["exitCode"]) == (
        "BackoffLimitExceeded",
        3,
    )
    assert "active" not in status["replicaStatuses"]["Worker"]

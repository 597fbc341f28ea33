"""A kind with a role that may start only once another has succeeded."""

from tests.support.world import World
from training_operator import Framework, JobSpec, Role
from training_operator.model.schedulers import gang_scheduler

TRAIN = ["j-train-0", "j-train-1"]


class Staged(Framework[JobSpec]):
    group = "example.com"
    kind = "StagedJob"
    roles = (Role("Train"), Role("Eval"))
    restart_policy = "OnFailure"

    def may_start(self, job, role, progress):
        return role == "Train" or len(progress.succeeded["Train"]) == job.count("Train")

    def succeeded(self, job, progress):
        return len(progress.succeeded["Eval"]) == job.count("Eval")


def staged(gang=None, **run_policy):
    container = {"name": "main", "image": "x", "resources": {"requests": {"cpu": "1"}}}
    template = {"spec": {"containers": [container]}}
    counts = {"Train": 2, "Eval": 3}
    replicas = {role: {"replicas": n, "template": template} for role, n in counts.items()}
    job = {
        "apiVersion": "example.com/v1",
        "kind": "StagedJob",
        "metadata": {"name": "j", "namespace": "ns"},
        "spec": {"replicaSpecs": replicas, "runPolicy": run_policy},
    }
    return World(job, Staged(), gang).start()


def finish_training(world):
    for name in TRAIN:
        world.exit(name, 0)
    return world.settle()


def test_the_gang_is_the_pods_that_may_start_now():
    world = staged(gang_scheduler("coscheduling"))
    assert world.named("PodGroup")["j"]["spec"] == {"minMember": 2, "minResources": {"cpu": "2"}}
    finish_training(world)
    assert world.named("PodGroup")["j"]["spec"] == {"minMember": 3, "minResources": {"cpu": "3"}}


def test_the_start_timeout_runs_for_each_role_from_when_it_may_start():
    world = staged(recovery={"startTimeoutSeconds": 60}).wait(1000)
    assert finish_training(world).wait(59).state == "Running"
    assert "only 2 of 5 pods" in world.wait(1).status["conditions"][-1]["message"]


def test_a_retry_ends_without_the_role_that_may_not_start_yet():
    assert staged().exit(TRAIN[0], 1).wait(1).start().state == "Running"

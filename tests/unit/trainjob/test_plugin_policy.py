"""An ML policy from a plugin, in the controller and in the webhook."""

import pytest

from tests.support.trainjobs import World, env_of, pod_of, runtime, train_job, within
from training_operator import FieldError, MLPolicy, Model, TrainNodes
from training_operator.controller.dry_run import MemoryCaches
from training_operator.trainjob.job_kind import TrainJobKind


class Settings(Model):
    listen_port: int = 1


class Ring(MLPolicy[Settings]):
    name = "ring"

    def env(self, nodes):
        share = 8 // nodes.settings.listen_port
        return {"LAST": nodes.host(nodes.count - 1), "RANK": nodes.index, "SHARE": share}

    def validate(self, nodes):
        return [FieldError("spec.trainer.numNodes", "is odd")] if nodes.count % 2 else []

    def customize(self, nodes, pod):
        pod["spec"]["hostIPC"] = True


def ring(name="ring", **settings):
    return runtime(policy={"numNodes": 2, "plugin": {"name": name, "settings": settings}})


def world_with(job, blueprint, **options):
    """The job has waited for a manager that has the plugin."""
    world = World(job, blueprint, **options)
    assert (world.waiting, world.all("Job"), world.all("JobSet")) == ("PluginError", {}, {})
    world.kind = TrainJobKind(policies=[Ring()])
    world.settle()
    return world


@pytest.mark.parametrize("jobset", [False, True])
def test_the_policy_wires_the_nodes_under_either_execution(jobset):
    trainer = {"numNodes": 4, "env": [{"name": "RANK", "value": "mine"}]}
    world = world_with(train_job(trainer=trainer), ring(listenPort=2), jobset=jobset)
    (job,) = (
        world.all("JobSet")["t"]["spec"]["replicatedJobs"] if jobset else world.all("Job").values()
    )
    offline = Ring().env(TrainNodes(name="t", count=4, settings=Settings(2)))
    assert offline["LAST"] == "t-node-0-3.t"
    assert env_of(job) == offline | {"SHARE": "4"}
    assert (pod_of(job)["hostIPC"], world.waiting) == (True, None)


@pytest.mark.parametrize(
    ("job", "blueprint", "message", "fails"),
    [
        (train_job(trainer={"numNodes": 3}), ring(), "spec.trainer.numNodes: is odd", True),
        (train_job(), ring(listenPrt=1), "spec.mlPolicy.plugin.settings.listenPrt", True),
        (train_job(), ring(listenPort="a"), "spec.mlPolicy.plugin.settings.listenPort", True),
        (train_job(), ring(listenPort=0), "ring failed: ZeroDivisionError", False),
        (train_job(), ring("rung"), "has the ML policy rung; loaded: ring", False),
    ],
)
def test_a_jobs_fault_fails_it_and_a_plugins_fault_only_holds_it(job, blueprint, message, fails):
    world = world_with(job, blueprint)
    assert message in str(world.status)
    assert (world.status["state"] == "Failed", world.all("Job")) == (fails, {})
    hook = world.kind.admissions(MemoryCaches([within("ns", blueprint)]))[0]
    (error,) = hook.validate(within("ns", job), None)
    assert message in str(error)

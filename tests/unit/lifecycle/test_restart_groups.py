"""The roles of a restart group restart together and count once, and the others run on."""

import copy
from datetime import timedelta

import pytest

from tests.support.world import World
from tests.unit.frameworks.samples import manifest
from training_operator import Framework, Role, Settings
from training_operator.operator import job_kinds

TRAINERS = ["j-lead-0", "j-worker-0", "j-worker-1"]


class RL(Framework):
    group = "example.org"
    kind = "RLJob"
    restart_policy = "OnFailure"
    roles = (
        Role("Lead", restart_group="trainers"),
        Role("Worker", restart_group="trainers"),
        Role("Judge", restart_group="judges"),
        Role("Server"),
    )

    def env(self, job, replica):
        return {"PEERS": job.count("Worker")} if replica.role in ("Lead", "Worker") else {}


def running(worker=None, **run_policy):
    roles = {"Lead": 1, "Worker": {"replicas": 2} | (worker or {}), "Judge": 2, "Server": 2}
    return World(manifest(RL, roles, runPolicy=run_policy), RL()).start()


def uids(world):
    return {name: world.uid(name) for name in world.pods}


def replaced(world, before):
    """Lets the job recover, and names the pods that are new."""
    world.wait(5).finish_terminations().wait(5).start()
    assert (world.state, world.waiting, world.pods.keys() >= before.keys()) == (
        "Running",
        None,
        True,
    )
    return sorted(name for name, uid in uids(world).items() if before.get(name) != uid)


def vanish(world, name):
    world.finish_deletion(world.pods[name])


FAULTS = {
    "crash": (lambda world: world.exit("j-worker-1", 1), (1, 0)),
    "crash with echoes": (lambda world: [world.exit(name, 1) for name in TRAINERS], (1, 0)),
    "preemption": (lambda world: world.preempt("j-worker-1").exit("j-lead-0", 1), (0, 1)),
    "forced delete": (lambda world: vanish(world, "j-worker-1"), (0, 1)),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("writes", [0, 1, 2, 3, None])
def test_the_group_restarts_once_wherever_the_manager_dies(fault, writes):
    world, (cause, retries) = running(), FAULTS[fault]
    before = uids(world)
    cause(world)
    world.now += timedelta(seconds=4)
    world.sync(writes)
    assert not world.deleted or world.retries == retries, "the status comes before any delete"
    assert replaced(world, before) == TRAINERS
    assert world.retries == retries
    assert {world.env(name)["TRAINING_ATTEMPT"] for name in TRAINERS} == {"1"}


def test_the_restart_waits_to_hear_of_the_failure_that_came_first():
    world = running()
    before = uids(world)
    world.exit("j-lead-0", 1).settle()
    assert not world.deleted
    assert replaced(world.preempt("j-worker-0"), before) == TRAINERS
    assert (world.retries, world.status["lastFailure"]["pod"]) == ((0, 1), "j-worker-0")


def test_no_new_pod_of_the_group_meets_an_old_one_but_other_roles_need_not_wait():
    world = running()
    world.exit("j-worker-1", 137).wait(5)
    vanish(world, "j-lead-0")
    vanish(world, "j-server-0")
    world.wait(5)
    assert [name for name in TRAINERS if name in world.pods] == ["j-worker-0"]
    assert "j-server-0" in world.pods


def test_each_group_and_each_other_replica_counts_for_itself():
    world = running()
    before = uids(world)
    for name in ("j-worker-0", "j-lead-0", "j-judge-0", "j-judge-1", "j-server-0"):
        world.exit(name, 137)
    assert replaced(world, before) == ["j-judge-0", "j-judge-1", *sorted([*TRAINERS, "j-server-0"])]
    assert world.retries == (3, 0)


def test_a_failure_outside_the_group_leaves_it_and_its_attempt_alone():
    world = running(recovery={})
    before = uids(world)
    assert replaced(world.preempt("j-server-0"), before) == ["j-server-0"]
    replaced(world.exit("j-lead-0", 137), before)
    assert world.env("j-lead-0")["TRAINING_ATTEMPT"] == "1"
    policies = [world.pods[name]["spec"]["restartPolicy"] for name in ("j-lead-0", "j-server-0")]
    assert policies == ["Never", "OnFailure"]


def test_only_the_groups_succeeded_replicas_run_again():
    world = running().exit("j-worker-0", 0).exit("j-server-0", 0).settle()
    before = uids(world)
    assert replaced(world.exit("j-worker-1", 137), before) == TRAINERS


def test_a_restart_by_the_kubelet_takes_the_group_with_it():
    world = running({"restartPolicy": "Always"})
    before = uids(world)
    assert replaced(world.crash("j-worker-0", 137), before) == TRAINERS
    assert world.retries == (1, 0)


def test_a_pod_whose_create_was_answered_late_is_replaced_for_free():
    world = running()
    late, before = copy.deepcopy(world.pods["j-worker-0"]), uids(world)
    del late["status"]
    world.exit("j-worker-1", 137).settle().finish_terminations()
    before["j-worker-0"] = world.add(late)["metadata"]["uid"]
    assert replaced(world, before) == TRAINERS
    assert world.retries == (1, 0)


def test_the_limit_and_the_restart_policy_hold():
    world = running(backoffLimit=1)
    replaced(world.exit("j-lead-0", 137), uids(world))
    assert world.exit("j-lead-0", 137).settle().status["failureCause"] == "BackoffLimitExceeded"
    assert running({"restartPolicy": "Never"}).exit("j-worker-0", 137).settle().state == "Failed"


def test_a_resize_restarts_only_the_group_and_for_free():
    world = running()
    before = uids(world)
    assert replaced(world.scale(3), before) == [*TRAINERS, "j-worker-2"]
    assert (world.retries, world.env("j-lead-0")["PEERS"]) == ((0, 1), "3")


def test_a_resumed_job_keeps_its_new_pods():
    world = running()
    replaced(world.exit("j-lead-0", 137), uids(world))
    world.edit(suspend=True).finish_terminations().edit(suspend=False).start()
    assert replaced(world, uids(world)) == []
    assert [world.env(name)["TRAINING_ATTEMPT"] for name in ("j-lead-0", "j-judge-0")] == ["2", "1"]


def test_the_jobs_own_restart_scope_wins():
    world = running(recovery={"restartScope": "Job"})
    before = uids(world)
    assert replaced(world.exit("j-lead-0", 137), before) == sorted(before)
    assert world.retries == (1, 0)


def test_the_clusters_default_restart_scope_does_not():
    defaults = {"defaults": {"recovery": {"restartScope": "Job", "startTimeoutSeconds": 600}}}
    world = World(running().job | {"status": {}}, RL())
    (world.kind,) = job_kinds(Settings(plugins=[RL], kinds=["RLJob"], job_defaults=defaults))
    before = uids(world.start())
    assert replaced(world.exit("j-lead-0", 137), before) == TRAINERS
    assert world.status["defaults"]["recovery"] == {"startTimeoutSeconds": 600}

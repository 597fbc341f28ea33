"""Replicas that disappear while no manager runs. Nobody knows whether they had succeeded."""

import pytest

from tests.support import trainjobs
from tests.support.world import World, pytorch

MASTER = "j-master-0"


@pytest.mark.parametrize("seen_as", ["Pending", "Running"])
@pytest.mark.parametrize(
    ("policy", "state", "retries"),
    [("Never", "Failed", (0, 0)), ("OnFailure", "Restarting", (0, 1))],
)
def test_the_restart_policy_judges_a_pod_that_vanished(seen_as, policy, state, retries):
    world = World(pytorch(policy=policy))
    world.start() if seen_as == "Running" else world.settle()
    del world.objects["Pod", MASTER]

    assert (world.settle().state, world.retries) == (state, retries)
    failure = world.status["lastFailure"]
    assert (failure["pod"], failure["reason"]) == (MASTER, "Deleted")
    assert "not known" in failure["message"]
    assert (MASTER in world.wait(60).pods) == (policy != "Never")


@pytest.mark.parametrize("marked", [False, True])
def test_a_pod_that_is_seen_to_go_before_it_started_is_just_made_again(marked):
    world = World(pytorch(policy="Never"), keep_tombstones=True).settle()
    pod, before = world.pods[MASTER], world.uid(MASTER)
    if marked:
        pod["metadata"]["deletionTimestamp"] = world.time()
    world.finish_deletion(pod)
    assert (world.settle().state, world.retries) == ("Created", (0, 0))
    assert world.uid(MASTER) != before


def test_a_train_job_shows_that_its_vanished_batch_job_runs_again():
    world = trainjobs.World(trainjobs.train_job(), trainjobs.runtime())
    world.report("t-node-0", active=1, ready=1)
    world.remove("Job", "t-node-0")
    world.wait(60)
    assert (world.status["freeRestarts"], [*world.all("Job")]) == (1, ["t-node-0"])


def test_a_train_job_shows_that_its_vanished_jobset_runs_again():
    world = trainjobs.World(trainjobs.train_job(), trainjobs.runtime(), jobset=True)
    counts = {"name": "node", "active": 1, "ready": 1}
    world.all("JobSet")["t"]["status"] = {"replicatedJobsStatus": [counts]}
    world.settle()
    world.remove("JobSet", "t")
    world.wait(60)
    assert (world.status["freeRestarts"], world.all("JobSet")["t"]["spec"]["suspend"]) == (1, False)

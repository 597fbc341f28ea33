"""A running job whose replica counts change."""

import pytest

from tests.support.world import World, pytorch
from training_operator.agent.reporting import StatusEndpoint
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind

ELASTIC = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3}}


@pytest.mark.parametrize("workers", [1, 3])
def test_a_job_of_fixed_size_says_that_its_pods_disagree_until_it_is_scaled_back(workers):
    world = World(pytorch()).start().scale(workers).start().finish_terminations()
    assert world.waiting == "SizeMismatch"
    assert "still expect 1 Master, 2 Worker" in world.status["waiting"]["message"]
    assert world.scale(2).start().waiting is None


def test_the_mismatch_ends_with_the_last_pod_of_the_old_size():
    world = World(pytorch(workers=1)).start().scale(2).start()
    for name in ("j-master-0", "j-worker-0"):
        assert world.waiting == "SizeMismatch"
        world.delete(world.pods[name])
        world.settle().finish_terminations().wait(10).start()
    assert world.waiting is None
    assert {world.env(name)["PET_NNODES"] for name in world.pods} == {"3"}


@pytest.mark.parametrize(("workers", "waiting"), [(3, None), (4, "SizeMismatch")])
def test_an_elastic_job_is_content_within_its_bounds(workers, waiting):
    world = World(pytorch(master=False, spec=ELASTIC)).start().scale(workers).start()
    assert world.waiting == waiting


def test_under_a_whole_job_scope_a_resize_is_one_free_restart():
    world = World(pytorch(backoffLimit=0, recovery={"restartScope": "Job"})).start()
    world.scale(3).settle().finish_terminations().start()
    assert (world.state, world.retries, world.waiting) == ("Running", (0, 1), None)
    assert {world.env(name)["PET_NNODES"] for name in world.pods} == {"4"}
    assert "lastFailure" not in world.status


def test_a_resize_while_suspended_costs_nothing():
    world = World(pytorch(recovery={"restartScope": "Job"})).start().edit(suspend=True)
    world.finish_terminations().scale(3).edit(suspend=False).start()
    assert (world.retries, world.waiting) == ((0, 0), None)


def test_a_manager_that_has_no_certificate_yet_notes_the_size_and_holds_up_only_new_pods():
    authority = ["certificate"]
    world = World(pytorch(recovery={"restartScope": "Job"}))
    world.kind = FrameworkKind(PyTorch(), None, StatusEndpoint("https://x", lambda: authority[0]))
    world.sync()
    del world.job["status"]  # The manager dies between the creates and the first status.
    authority[0] = ""
    assert (world.start().state, world.waiting) == ("Running", None)
    world.scale(3).settle().finish_terminations()
    assert (world.retries, world.waiting, world.pods) == ((0, 1), "ProgressCertificateMissing", {})
    authority[0] = "certificate"
    assert {world.env(name)["PET_NNODES"] for name in world.wait(1).start().pods} == {"4"}

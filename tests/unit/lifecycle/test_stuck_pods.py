"""Pods that do not finish terminating."""

from datetime import timedelta

import pytest

from tests.support.world import GRACE, World, pytorch

MASTER, FIRST, SECOND = ALL = ["j-master-0", "j-worker-0", "j-worker-1"]


@pytest.mark.parametrize("patience", [None, 60])
def test_a_pod_on_a_dead_node_is_named_and_only_on_request_force_deleted(patience):
    world = World(pytorch(recovery={"forceDeleteAfterSeconds": patience})).start()
    old = world.uid(FIRST)
    world.delete(world.pods[FIRST])
    assert f"pod {FIRST}" in world.wait(GRACE + 59).status["waiting"]["message"]
    assert (world.wait(1).uid(FIRST) != old) == (patience is not None)


def test_a_pod_that_went_before_a_late_sync_is_not_called_stuck():
    world = World(pytorch(), keep_tombstones=True).start().edit(suspend=True)
    for pod in world.terminating_objects():
        world.finish_deletion(pod)
    assert len(world.tombstones) == len(ALL)
    world.now += timedelta(seconds=100)
    assert "PodStuckTerminating" not in world.settle().reasons()

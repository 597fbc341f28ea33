"""Which devices count as held, and from when as idle."""

import pytest
from prometheus_client import CollectorRegistry, Gauge

from tests.support.world import World, pytorch
from training_operator.history.devices import IDLE_AFTER_SECONDS, Held, HeldDevices
from training_operator.kube.objects import Meta

GPU = "nvidia.com/gpu"
LIMITS = {GPU: "8", "cpu": "64", "rdma/hca": "1"}
POD = {"containers": [{"name": "pytorch", "image": "train", "resources": {"limits": LIMITS}}]}


def held(world):
    found = world.settle().plan().history.held
    return found and (found.phase, found.devices)


def test_the_pods_that_have_a_node_hold_their_gpus_while_the_job_is_queued():
    world = World(pytorch(7, pod=POD)).settle()
    assert held(world) is None
    names = list(world.pods)
    world.run(*names[:6])
    for name in names[6:]:
        unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        world.pods[name]["status"] = {"phase": "Pending", "conditions": [unplaced]}
    assert held(world) == ("queued", {GPU: 48})
    assert held(world.run(*names[6:])) == ("running", {GPU: 64})


def test_pods_hold_their_gpus_after_the_job_and_until_they_have_terminated():
    world = World(pytorch(pod=POD, cleanPodPolicy="None")).start().exit("j-master-0", 0)
    assert held(world) == ("ended", {GPU: 16})
    assert held(world.edit(cleanPodPolicy="Running")) == ("ended", {GPU: 16})
    assert held(world.finish_terminations()) is None


@pytest.mark.parametrize(("between", "idle"), [("starting", 8), ("running", 0)])
def test_devices_are_idle_once_their_job_has_not_trained_for_a_while(between, idle):
    registry, labels = CollectorRegistry(), ("job_namespace", "resource")
    gauge = HeldDevices("held", "", (*labels, "phase"), registry=None)
    gauge.idle = Gauge("idle", "", labels, registry=registry)
    job = Meta(name="j", namespace="ns", uid="uid")
    for time, phase in enumerate(["queued", between, "recovering"]):
        gauge.follow(job, Held(phase, {GPU: 8}, frozenset()), time)

    def idle_at(time):
        gauge.bring_up_to(time)
        return registry.get_sample_value("idle", {"job_namespace": "ns", "resource": GPU})

    assert (idle_at(IDLE_AFTER_SECONDS - 1), idle_at(IDLE_AFTER_SECONDS)) == (0, idle)
    gauge.follow(job, None, 3)
    assert idle_at(IDLE_AFTER_SECONDS) is None

"""`recovery.avoidNodeAfter`. A real scheduler reads these affinities in the integration tests."""

import pytest

from tests.support.agent_job import Job
from tests.support.trainjob_cluster import NODE, Cluster
from tests.support.trainjobs import pod_of
from tests.support.world import World, pytorch
from training_operator.history.bad_nodes import GIVE_WAY_SECONDS, MAX_FAILED_NODES

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WORKER = "j-worker-0"


def elsewhere(*nodes):
    return [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]


def keeps_off(*nodes):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": elsewhere(*nodes)}]}}}


def started(limit=2, pod=None, **recovery):
    return World(pytorch(pod=pod, recovery={"avoidNodeAfter": limit} | recovery)).start()


def fail_on(world, node):
    """Returns the spec of the replacement, which has yet to be scheduled."""
    world.start().wait(601).pods[WORKER]["spec"]["nodeName"] = node
    world.exit(WORKER, 137).settle().finish_terminations().wait(1)
    return world.pods[WORKER]["spec"]


def unschedulable(world, pod):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    pod["spec"].pop("nodeName", None)
    pod["status"] = {"conditions": [condition | {"lastTransitionTime": world.time()}]}


@pytest.mark.parametrize("scope", ["Replica", "Job"])
def test_new_pods_avoid_a_node_from_its_second_failure(scope):
    world = started(restartScope=scope)
    assert world.pods[WORKER]["spec"]["restartPolicy"] == "Never"  # Or it would never move.
    assert "affinity" not in fail_on(world, "a")
    assert "affinity" not in fail_on(world, "b")
    assert fail_on(world, "a")["affinity"] == keeps_off("a")
    assert world.status["failedNodes"] == [
        {"name": "b", "failures": 1},
        {"name": "a", "failures": 2, "avoidance": "Required"},
    ]
    assert world.reasons().count("AvoidingNode") == 1


def test_neither_a_preemption_nor_a_peer_that_follows_counts_against_a_node():
    world = started(1)
    world.preempt(WORKER).settle().wait(0).exit("j-worker-1", 1).settle()
    assert world.retries == (0, 2)
    assert "failedNodes" not in world.status


def test_each_term_of_the_pods_own_affinity_is_narrowed():
    zones = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [z]}]} for z in "xy"]
    own = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [*zones, {}]}}}}
    affinity = fail_on(started(1, own), "a")["affinity"]
    narrowed = [zone | {"matchFields": elsewhere("a")} for zone in zones]
    assert affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] == [*narrowed, {}]


def test_a_pod_that_names_its_node_stays_there():
    assert "affinity" not in fail_on(started(1, {"nodeName": "a"}), "a")


def test_the_list_is_capped_and_forgets_the_oldest():
    world, nodes = started(1), [f"n{index}" for index in range(MAX_FAILED_NODES + 2)]
    specs = [fail_on(world, node) for node in nodes]
    assert specs[-1]["affinity"] == keeps_off(*nodes[2:])


@pytest.mark.parametrize(("timeout", "patience"), [(None, GIVE_WAY_SECONDS), (40, 20)])
def test_a_job_that_fits_nowhere_else_gives_way_for_free_and_says_so(timeout, patience):
    world = started(1, startTimeoutSeconds=timeout)
    fail_on(world, "a")
    unschedulable(world, world.pods[WORKER])
    waiting, peer = world.uid(WORKER), world.uid("j-worker-1")
    assert world.wait(patience - 1).uid(WORKER) == waiting
    world.wait(1)
    preference = {"weight": 100, "preference": {"matchFields": elsewhere("a")}}
    assert world.pods[WORKER]["spec"]["affinity"] == {"nodeAffinity": {PREFERRED: [preference]}}
    assert (world.retries, world.uid("j-worker-1")) == ((1, 0), peer)
    assert world.reasons().count("NodeAvoidanceRelaxed") == 1
    assert fail_on(world, "a")["affinity"] == keeps_off("a")


def test_a_restart_in_place_moves_only_the_pods_of_the_bad_node():
    job = Job("pods")
    job.world.job["spec"]["runPolicy"]["recovery"]["avoidNodeAfter"] = 2
    job.pods[1]["spec"]["nodeName"] = "bad"
    job.fail(1)
    job.restart(1)
    job.fail(1, attempt=1)
    assert job.world.terminating_objects() == [job.pods[1]]
    job.all_report("Stopped", 1)
    job.world.finish_terminations().wait(2)
    assert job.world.pods[WORKER]["spec"]["affinity"] == keeps_off("bad")
    assert job.world.retries == (2, 0)


def test_a_trainjob_gets_new_batch_jobs_and_gives_way_too():
    world = Cluster(recovery={"restartScope": "Job", "avoidNodeAfter": 1})
    world.exit(world.start()[0], 137)
    pod, _ = world.restart()
    assert pod_of({"template": world.all("Job")[NODE]})["affinity"] == keeps_off("n1")
    unschedulable(world, pod)
    world.wait(GIVE_WAY_SECONDS)
    assert world.terminating() == [NODE]
    for each in world.all("Pod").values():
        world.finish_deletion(each)
    world.collect()
    assert world.start()[0]["spec"]["affinity"]["nodeAffinity"].keys() == {PREFERRED}
    assert (world.status["state"], world.retries) == ("Running", (1, 0))


@pytest.mark.parametrize(
    ("jobset", "scope", "words"),
    [(True, "Job", "cannot be used under JobSet"), (False, "Replica", "needs restartScope Job")],
)
def test_a_backend_that_cannot_move_pods_refuses_by_name(jobset, scope, words):
    world = Cluster(jobset=jobset, recovery={"restartScope": scope, "avoidNodeAfter": 1})
    (condition,) = world.status["conditions"]
    assert f"spec.recovery.avoidNodeAfter: {words}" in condition["message"]

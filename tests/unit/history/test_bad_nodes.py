"""`recovery.avoidNodeAfter`. A real scheduler reads these affinities in the integration tests."""

from datetime import timedelta

import pytest

from tests.support.agent_job import Job
from tests.support.nodes import ClusterNodes
from tests.support.trainjob_cluster import NODE, Cluster
from tests.support.trainjobs import pod_of
from tests.support.world import START, World, pytorch
from training_operator.controller.nodes import NodeTracker
from training_operator.history.bad_nodes import GIVE_WAY_SECONDS, MAX_FAILED_NODES
from training_operator.model.snapshot import StoredJob

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WORKER = "j-worker-0"


def elsewhere(*nodes):
    return [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]


def keeps_off(*nodes):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": elsewhere(*nodes)}]}}}


def started(limit=2, pod=None, **recovery):
    return World(pytorch(pod=pod, recovery={"avoidNodeAfter": limit} | recovery)).start()


def fail_on(world, node, code=137):
    """Returns the spec of the replacement, which has yet to be scheduled."""
    world.start().wait(601).pods[WORKER]["spec"]["nodeName"] = node
    world.exit(WORKER, code).settle().finish_terminations().wait(1)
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


def test_a_bug_that_the_agent_sees_twice_is_not_the_nodes():
    job = Job("pods", avoid=2)
    for attempt in range(2):
        job.fail(1, attempt=attempt, found={"category": "Program"})
        job.restart(attempt + 1)
    assert "failedNodes" not in job.world.status


def test_an_unexplained_error_that_follows_the_pod_clears_its_nodes():
    world = started()
    fail_on(world, "a", 1)
    assert fail_on(world, "a", 1)["affinity"] == keeps_off("a")
    assert "affinity" not in fail_on(world, "b", 1)
    assert "failedNodes" not in world.status


def events(world, reason):
    return [each.message for each in world.events if each.reason == reason]


def test_under_karpenter_the_event_says_at_once_that_no_node_will_be_added():
    world = started(1)
    ClusterNodes(world, labels={"karpenter.sh/nodepool": "gpu"})
    fail_on(world, "n1")
    assert "Karpenter adds no node" in events(world, "AvoidingNode")[0]
    unschedulable(world, world.pods[WORKER])
    assert events(world.wait(15), "NodeAvoidanceRelaxed")


def test_a_pod_that_a_queue_has_given_its_node_does_not_wait_for_another():
    world = started(1, {"nodeSelector": {"kubernetes.io/hostname": "a"}})
    assert fail_on(world, "a")["affinity"]["nodeAffinity"].keys() == {PREFERRED}
    (message,) = events(world, "CannotAvoidNode")
    assert "topology-aware" in message and not events(world, "AvoidingNode")


def failed_job(uid, category, namespace="ns", age=0):
    time = f"{START - timedelta(hours=age):%FT%TZ}"
    failure = {"pod": "p", "reason": "Error", "time": time, "node": "bad", "category": category}
    metadata = {"name": uid, "uid": uid, "namespace": namespace}
    return StoredJob.from_json(
        {"metadata": metadata, "status": {"attempts": [{"failure": failure}]}}
    )


@pytest.mark.parametrize(
    ("other", "limit", "avoided"),
    [
        (failed_job("b", "Node"), 1, True),
        (failed_job("b", "Node"), None, False),
        (failed_job("b", "Node"), 3, False),
        (failed_job("a", "Node"), 1, False),
        (failed_job("b", "Unknown"), 1, False),
        (failed_job("b", "Device", namespace="elsewhere"), 1, False),
        (failed_job("b", "Device", age=25), 1, False),
    ],
)
def test_a_node_that_has_failed_several_jobs_of_the_namespace_is_avoided(other, limit, avoided):
    world, tracker = World(pytorch(recovery={"avoidNodeAfter": limit})), NodeTracker()
    for job in (failed_job("a", "Device"), other):
        tracker.failures.note(job, world.now)
    world.nodes = tracker.view("ns", world.now)
    spec = world.settle().pods[WORKER]["spec"]
    assert spec.get("affinity") == (keeps_off("bad") if avoided else None)
    if avoided:
        assert "2 jobs of this namespace" in events(world, "AvoidingNode")[0]
        unschedulable(world, world.pods[WORKER])
        spec = world.wait(GIVE_WAY_SECONDS).pods[WORKER]["spec"]
        assert spec["affinity"]["nodeAffinity"].keys() == {PREFERRED}

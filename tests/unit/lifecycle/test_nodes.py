"""What a job does about nodes that are not ready, are gone, warn or are cordoned."""

import pytest

from tests.support.agent_job import Job
from tests.support.nodes import SPOT_NOTICE, ClusterNodes
from tests.support.trainjob_cluster import Cluster
from tests.support.world import World, pytorch
from training_operator.lifecycle.nodes import vacate
from training_operator.lifecycle.nodes.warnings import MAX_WARNED_NODES
from training_operator.model.nodes import OUT_OF_SERVICE

BACKENDS = pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])
WHOLE_JOB = {"restartScope": "Job"}
MASTER, WORKER, LAST = "j-master-0", "j-worker-0", "j-worker-1"


def spread(world, pods):
    """Puts each pod on a node of its own."""
    for index, pod in enumerate(pods):
        pod["spec"]["nodeName"] = f"n{index}"
    return ClusterNodes(world)


def plain_job(workers=2, policy="OnFailure", **run_policy):
    world = World(pytorch(workers, policy, **{"recovery": WHOLE_JOB} | run_policy)).start()
    return world, spread(world, [pod for _, pod in sorted(world.pods.items())])


def agent_job(backend, **settings):
    job = Job(backend, **settings)
    return job, job.world, spread(job.world, job.pods)


def forced(world):
    return [each.name for each in world.deleted if each.force]


def collect_garbage(world):
    """The pods of a Job that is being deleted get their grace period."""
    jobs = {each["metadata"]["uid"] for each in world.terminating_objects()}
    for (kind, _), pod in list(world.objects.items()):
        if kind == "Pod" and pod["metadata"]["ownerReferences"][0]["uid"] in jobs:
            world.delete(pod)
    world.settle()


def waiting(world):
    return world.status.get("waiting", {})


def cause(world):
    failure = world.status["lastFailure"]
    return failure["reason"], failure.get("node")


def test_every_job_says_at_once_that_a_node_is_not_ready():
    world, nodes = plain_job(recovery=None)
    nodes.cut("n1")
    world.settle()
    assert waiting(world)["reason"] == "NodeNotReady" and "n1" in waiting(world)["message"]
    world.wait(600)
    nodes.set("n1")
    world.settle()
    spent = world.status["timeSpent"]
    assert (spent["recovering"], spent["phase"], world.waiting) == (600, "running", None)
    assert world.retries == (0, 0) and not world.deleted


@pytest.mark.parametrize(("given", "seconds"), [({}, 60), ({"nodeLossSeconds": 5}, 5)])
def test_a_node_that_stays_not_ready_is_lost(given, seconds):
    world, nodes = plain_job(recovery=WHOLE_JOB | given, backoffLimit=0)
    nodes.cut("n1")
    assert not world.wait(seconds - 1).deleted
    world.wait(1)
    assert (world.retries, cause(world), forced(world)) == ((0, 1), ("NodeLost", "n1"), [WORKER])
    assert world.finish_terminations().wait(1).start().state == "Running"


@pytest.mark.parametrize("how", ["gone", "out of service"])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_node_that_is_down_is_lost_at_once(how, workers):
    world, nodes = plain_job(workers)
    if how == "gone":
        nodes.delete("n0")
    else:
        nodes.set("n0", ready="Unknown", taints=[OUT_OF_SERVICE])
    assert (world.settle().retries, forced(world)) == ((0, 1), [MASTER])
    assert world.status["lastFailure"]["message"] == f"the node is {how}"


def test_a_batch_job_with_no_agent_restarts_too():
    world = Cluster(recovery=WHOLE_JOB, backoffLimit=0)
    pods = world.start()
    spread(world, pods).cut("n1")
    world.wait(60)
    collect_garbage(world)
    assert (world.retries, forced(world)) == ((0, 1), [pods[1]["metadata"]["name"]])


def test_a_jobset_with_no_agent_says_what_it_waits_for():
    world = Cluster(jobset=True, recovery=WHOLE_JOB)
    spread(world, world.start()).cut("n1")
    world.wait(600)
    assert "without the agent, its JobSet" in waiting(world)["message"] and not world.deleted
    refused = Cluster(jobset=True, recovery=WHOLE_JOB | {"nodeLossSeconds": 5})
    assert "nodeLossSeconds: needs the agent under JobSet" in str(refused.status)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_job_that_is_cut_off_as_a_whole_may_still_train(workers):
    world, nodes = plain_job(workers)
    nodes.cut("n0", "n1")
    assert not world.wait(3600).deleted
    assert "no peer elsewhere" in waiting(world)["message"]
    world.edit(recovery=WHOLE_JOB | {"forceDeleteAfterSeconds": 10})
    assert (world.wait(39).retries, forced(world)) == ((0, 1), [])
    assert MASTER in forced(world.wait(1))


def test_no_node_is_lost_while_most_are_not_ready_or_just_after():
    world, nodes = plain_job()
    nodes.cut("n1", "n3", "n4")
    assert not world.wait(3600).deleted
    assert "most of the cluster's nodes" in waiting(world)["message"]
    nodes.set("n4")
    assert not world.wait(59).deleted
    assert forced(world.wait(1)) == [WORKER]


def test_a_kubelet_that_still_reports_gets_its_grace_period():
    world, nodes = plain_job()
    nodes.set("n1", ready="False")
    assert (world.wait(89).retries, forced(world)) == ((0, 1), [])
    assert forced(world.wait(1)) == [WORKER]


@BACKENDS
def test_a_node_is_not_lost_while_the_steps_go_on(backend):
    job, world, nodes = agent_job(backend)
    nodes.cut("n1")
    for _ in range(30):
        world.wait(10)
        job.all_report("Running")
    assert (job.state, world.retries, world.deleted) == ("Running", (0, 0), [])

    # Kubernetes now evicts the pod, and no kubelet passes that on. The agents stop the ranks.
    name, uid = (job.pods[1]["metadata"][key] for key in ("name", "uid"))
    target = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
    job.pods[1]["status"]["conditions"].append(target)
    world.delete(job.pods[1])
    world.settle()
    assert (job.directive(1).action, job.directive(1).sigterm) == ("Stop", True)
    assert (world.retries, forced(world)) == ((0, 1), [])
    job.report(1, "Stopped")
    assert uid in world.plan().directives.lost
    world.settle()
    assert forced(world) == [name]


@BACKENDS
def test_a_cut_node_is_lost_and_its_peers_are_stopped_at_once(backend):
    job, world, nodes = agent_job(backend, limit=0)
    world.wait(45)
    nodes.cut("n1")
    world.wait(60)
    assert (world.retries, cause(world)) == ((0, 1), ("NodeLost", "n1"))
    assert (job.directive().action, job.directive().sigterm) == ("Stop", False)
    collect_garbage(world)
    assert forced(world) == [job.pods[1]["metadata"]["name"]]


@BACKENDS
def test_an_echo_of_a_node_that_is_gone_is_free_and_names_it(backend):
    job, world, nodes = agent_job(backend, limit=0)
    job.fail(0, "Echo")
    world.wait(2)
    nodes.delete("n1")
    world.settle()
    assert (world.retries, cause(world)) == ((0, 1), ("NodeLost", "n1"))


@BACKENDS
@pytest.mark.parametrize("timed_out", [False, True])
def test_an_echo_is_free_while_an_agent_is_missing(backend, timed_out):
    job, world, nodes = agent_job(backend, limit=0)
    world.wait(1)
    job.fail(0, "Echo", found={"timed_out": timed_out})
    silent = world.agent_reports.pop(uid := job.pods[1]["metadata"]["uid"])
    job.answer_probe()
    world.agent_reports[uid] = silent
    world.wait(10)
    assert (world.retries, cause(world)) == ((0, 1), ("Disrupted", None))
    world.wait(20)
    nodes.cut("n1")
    world.settle()
    assert (world.retries, cause(world)) == ((0, 1), ("NodeLost", "n1"))
    assert world.status["attempts"][0]["cause"] == "NodeLost"


@pytest.mark.parametrize("shown_by", ["node", "pod"])
def test_a_retry_is_given_back_if_the_disruption_shows_late(shown_by):
    world, nodes = plain_job(recovery=WHOLE_JOB | {"avoidNodeAfter": 1})
    world.exit(MASTER, 1).wait(45)
    assert (world.retries, cause(world)) == ((1, 0), ("Error", "n0"))
    if shown_by == "node":
        nodes.cut("n1")
    else:
        target = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
        world.pods[WORKER]["status"]["conditions"].append(target)
    world.wait(5)
    assert (world.retries, cause(world)[1]) == ((0, 1), "n1")
    assert world.reasons().count("RetryGivenBack") == 1
    assert world.status["attempts"][0]["failure"]["node"] == "n1"
    assert [each["name"] for each in world.status["failedNodes"]] == ["n1"]


def test_a_node_that_dies_after_a_crash_does_not_excuse_it():
    job, world, nodes = agent_job("pods")
    job.fail(0)
    world.wait(5)
    job.report(1, "Running", interrupted=True)
    world.wait(20)
    nodes.cut("n1")
    assert (world.wait(100).retries, cause(world)) == ((1, 0), ("Error", "n0"))


def test_a_crash_while_a_node_is_not_ready_is_that_nodes():
    world, nodes = plain_job(backoffLimit=0)
    nodes.cut("n1")
    world.wait(10).exit(MASTER, 1).wait(5)
    assert (world.retries, cause(world), forced(world)) == ((0, 1), ("NodeLost", "n1"), [])
    assert forced(world.wait(45)) == [WORKER]


@BACKENDS
@pytest.mark.parametrize("fields", [{"taints": [SPOT_NOTICE]}, {"conditions": ["GpuMemWatch"]}])
def test_a_warning_stops_the_job_as_a_disruption_does(backend, fields):
    job, world, nodes = agent_job(backend, limit=0)
    nodes.set("n1", **fields)
    world.settle()
    assert (world.retries, cause(world)) == ((0, 1), ("NodeWarning", "n1"))
    assert all(job.directive(rank).sigterm for rank in range(3))
    # A Job would wait 10 s before it replaced the one pod.
    leaving = [each["metadata"]["name"] for each in world.terminating_objects()]
    assert leaving[0] == (WORKER if backend == "pods" else "t-node-0") and not forced(world)
    assert [each.reason for each in world.recorded_events].count("NodeWarning") == 1


def test_a_job_leaves_a_warned_node_once_and_then_prefers_others():
    world, nodes = plain_job()
    nodes.set("n1", conditions=["KernelDeadlock"])
    world.settle().finish_terminations().wait(1).start()
    (term,) = world.pods[WORKER]["spec"]["affinity"]["nodeAffinity"].popitem()[1]
    assert term["preference"]["matchFields"][0]["values"] == ["n1"]
    world.pods[WORKER]["spec"]["nodeName"] = "n1"
    assert (world.wait(600).state, world.retries) == ("Running", (0, 1))
    nodes.set("n1")
    world.settle()
    nodes.set("n1", taints=[SPOT_NOTICE])
    assert world.settle().retries == (0, 2)


def shunned(pod):
    terms = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).values()
    return [field["values"][0] for (term,) in terms for field in term["preference"]["matchFields"]]


def test_the_first_pods_of_any_job_prefer_nodes_with_no_warning_up_to_a_limit():
    world = World(pytorch(policy="Never"))
    nodes = ClusterNodes(world, 2 * MAX_WARNED_NODES, conditions=["GpuMemWatch"])
    nodes.set("n0", cordoned=True)
    names = shunned(world.settle().pods[MASTER])
    assert (names[0], len(names)) == ("n1", MAX_WARNED_NODES)


def test_where_karpenter_makes_nodes_the_first_pods_name_none():
    world = World(pytorch())
    nodes = ClusterNodes(world, 1, conditions=["GpuMemWatch"])
    nodes.set("n1", labels={"karpenter.sh/nodepool": "gpu"})
    assert shunned(world.settle().pods[MASTER]) == []


@pytest.mark.parametrize("jobset", [False, True])
def test_a_trainjob_prefers_nodes_with_no_warning_except_under_jobset(jobset):
    world = Cluster(jobset=jobset)
    ClusterNodes(world, 1, conditions=["GpuMemWatch"])
    kind = "JobSet" if jobset else "Job"
    world.objects = {key: each for key, each in world.objects.items() if key[0] != kind}
    world.settle()
    (made,) = (each for each in world.objects.values() if each["kind"] == kind)
    assert ("matchFields" in str(made)) is not jobset


def test_a_pod_that_is_newer_than_its_nodes_warning_stays_and_is_no_failure():
    world = World(pytorch(recovery=WHOLE_JOB, suspend=True))
    ClusterNodes(world, 1, conditions=["GpuMemWatch"])
    world.wait(60).edit(suspend=False).start().pods[WORKER]["spec"]["nodeName"] = "n0"
    assert (world.wait(600).state, world.retries) == ("Running", (0, 0))
    assert "lastFailure" not in world.status
    assert [each.reason for each in world.events].count("NodeWarning") == 1


@pytest.mark.parametrize("job", [{"recovery": None}, {"policy": "Never"}])
def test_a_job_that_would_not_restart_only_gets_an_event(job):
    world, nodes = plain_job(**job)
    nodes.set("n1", taints=[SPOT_NOTICE])
    assert world.wait(600).state == "Running" and not world.deleted
    (event,) = (each for each in world.events if each.reason == "NodeWarning")
    assert event.message == f"node n1 has the taint {SPOT_NOTICE}"


@BACKENDS
def test_a_job_trains_on_a_cordoned_node_and_does_not_restart_there(backend):
    job, world, nodes = agent_job(backend)
    nodes.set("n1", cordoned=True)
    world.wait(5)
    assert (job.state, waiting(world)) == ("Running", {})
    job.fail(0)
    assert not world.deleted  # Rank 1 may be saving.
    job.all_report("Stopped")
    world.wait(5)
    leaving = [each["metadata"]["name"] for each in world.terminating_objects()]
    assert leaving == [WORKER if backend == "pods" else "t-node-0"]
    assert (world.retries, job.told()[0]) == ((1, 0), "Stop")


def test_a_large_batch_job_keeps_its_other_pods_after_a_warning(monkeypatch):
    monkeypatch.setattr(vacate, "MAX_REPLACED_JOB", 2)
    job, world, nodes = agent_job("batch-jobs")
    nodes.set("n1", taints=[SPOT_NOTICE])
    world.settle()
    assert world.terminating_objects() == [job.pods[1]]


def test_drains_in_a_row_do_not_lengthen_the_back_off():
    world, _ = plain_job()
    for _ in range(4):
        world.delete(world.pods[WORKER])
        assert world.settle().finish_terminations().wait(1).start().state == "Running"
    assert world.retries == (0, 4)

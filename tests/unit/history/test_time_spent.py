"""`status.timeSpent`, in virtual time. The planner has no memory, so each sync is a restart."""

import random
from datetime import timedelta

import pytest

from tests.support.agent_job import Job
from tests.support.trainjob_cluster import Cluster
from tests.support.trainjobs import after, replicated, runtime
from tests.support.world import START, World, plain, pytorch
from training_operator.model.waiting import Waiting

WHOLE = {"restartScope": "Job"}
PHASES = ("queued", "starting", "running", "recovering")
each_backend = pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])


def spent(world):
    seconds = world.plan().history.usage.seconds(world.now)
    return tuple(seconds[phase] for phase in PHASES)


def with_gpus(count):
    limits = {"nvidia.com/gpu": count, "rdma/hca": 1, "volcano.sh/gpu-memory": 4096}
    return {"resources": {"limits": limits}}


def test_each_second_goes_to_one_phase():
    world = World(pytorch(recovery=WHOLE, suspend=True)).wait(100)
    world.edit(suspend=False).wait(20).start().wait(1000)
    world.exit("j-worker-0", 137).wait(4).finish_terminations().wait(3).start().wait(500)
    world.exit("j-master-0", 0).wait(9999)
    assert world.status["timeSpent"] == dict(zip(PHASES, (100, 20, 1500, 7), strict=True))


@pytest.mark.parametrize("jobset", [False, True], ids=["built-in", "jobset"])
def test_a_trainjob_counts_alike(jobset):
    world = Cluster(runtime(replicated(container=with_gpus("4"))), jobset=jobset, backoffLimit=3)
    world.wait(20)
    pod, _ = world.start()
    world.wait(1000)
    world.exit(pod, 137)
    world.settle()
    world.wait(7)
    world.start(0)
    world.wait(5)
    assert spent(world) == (0, 20, 1005, 7)
    assert world.status["timeSpent"]["accelerators"] == 8


def test_waiting_for_quota_or_for_a_node_is_queueing():
    world = World(pytorch())
    world.last_write_error = Waiting("QuotaExceeded", "no GPU is left")
    world.wait(50).last_write_error = None
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    world.settle().pods["j-worker-0"]["status"] = {"conditions": [unplaced]}
    world.run().wait(30)
    assert world.state == "Running"
    del world.pods["j-worker-0"]["status"]
    world.wait(4).start().wait(9)
    assert spent(world) == (80, 4, 9, 0)


def test_a_job_that_has_never_had_all_its_pods_is_not_recovering_after_a_disruption():
    def place_only_the_master():
        unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        world.pods["j-worker-0"]["status"] = {"conditions": [unplaced]}
        world.run("j-master-0")

    world = World(pytorch(1, recovery=WHOLE)).settle()
    place_only_the_master()
    world.wait(30).delete(world.pods["j-master-0"])
    world.wait(5).finish_terminations().settle()
    place_only_the_master()
    assert (world.wait(600).retries, spent(world)) == ((0, 1), (635, 0, 0, 0))
    del world.pods["j-worker-0"]["status"]
    assert spent(world.start().wait(9)) == (635, 0, 9, 0)


def test_an_elastic_job_runs_while_it_is_short_of_workers():
    elastic = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3}}
    world = World(pytorch(3, master=False, spec=elastic)).settle().run("j-worker-0").wait(60)
    assert spent(world) == (0, 0, 60, 0)


def test_an_initializer_is_part_of_the_start():
    first = replicated("dataset-initializer", "dataset-initializer")
    world = Cluster(runtime(first, replicated(dependsOn=after(first["name"], "Complete"))))
    world.report("t-dataset-initializer-0", active=1, ready=1)
    world.wait(600)
    assert (world.status["state"], spent(world)) == ("Running", (0, 600, 0, 0))


def test_a_failure_while_no_manager_ran_counts_from_when_it_happened():
    world = World(pytorch(recovery=WHOLE)).start().wait(100).exit("j-worker-0", 137)
    world.now += timedelta(seconds=900)
    assert spent(world.settle()) == (0, 0, 100, 900)


@each_backend
@pytest.mark.parametrize("on_hang", ["Restart", "Report"])
def test_the_silence_of_a_hang_is_lost_time(backend, on_hang):
    job = Job(backend, hangTimeoutSeconds=60, onHang=on_hang)
    job.world.wait(40)
    job.all_report("Running")
    job.fall_silent(61)
    assert spent(job.world) == (0, 0, 40, 61)
    if on_hang == "Restart":
        job.restart(1)
    else:
        job.all_report("Running")
    job.world.wait(10)
    assert spent(job.world) == (0, 0, 50, 61 + (on_hang == "Restart"))


def test_accelerators_follow_a_resize():
    pod = {"containers": [{"name": "pytorch", "image": "train"} | with_gpus(8)]}
    world = World(pytorch(pod=pod)).start()
    assert world.status["timeSpent"]["accelerators"] == 24
    assert world.scale(4).settle().status["timeSpent"]["accelerators"] == 40


@pytest.mark.parametrize("seed", range(12))
def test_the_phases_add_up_to_the_jobs_age_and_cause_no_write_of_their_own(seed):
    rng = random.Random(seed)
    world = World(pytorch(recovery=rng.choice([WHOLE, {}]), policy="ExitCode"))

    def others(status):
        return {key: status[key] for key in status.keys() - {"timeSpent", "timeline", "attempts"}}

    for _ in range(40):
        while (plan := world.plan()).status or plan.builds or plan.deletes:
            assert plan.status is None or others(plain(plan.status)) != others(world.status)
            world.apply(plan)
        assert sum(spent(world)) == (world.now - START).total_seconds()
        world.now += timedelta(seconds=rng.randrange(30))
        name = rng.choice([*world.pods, None])
        if name is None:
            world.job["spec"]["runPolicy"]["suspend"] = rng.random() < 0.3
        elif "deletionTimestamp" in world.pods[name]["metadata"]:
            world.finish_deletion(world.pods[name])
        elif "status" not in world.pods[name]:
            world.run()
        elif rng.random() < 0.3:
            world.exit(name, 137)

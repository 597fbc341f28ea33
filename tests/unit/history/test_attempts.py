"""`status.attempts`, the log that is kept for each, and the lines for the manager's log."""

import pytest

from tests.support.agent_job import Job
from tests.support.trainjob_cluster import NODE, Cluster
from tests.support.trainjobs import runtime
from tests.support.world import START, World, pytorch
from training_operator.history.attempts import MAX_ATTEMPT_MESSAGE

WHOLE = {"restartScope": "Job"}


def attempts(world):
    """The number, start, end and cause of each, with times in seconds."""

    def seconds(time):
        return time and int((START.fromisoformat(time) - START).total_seconds())

    return [
        (
            each["number"],
            seconds(each["startTime"]),
            seconds(each.get("endTime")),
            each.get("cause"),
        )
        for each in world.status["attempts"]
    ]


def restart(world, pod="j-worker-0"):
    return world.exit(pod, 137).settle().finish_terminations().wait(300).start()


def test_each_attempt_has_its_start_its_end_and_its_cause():
    world = World(pytorch(recovery=WHOLE)).start().wait(10)
    world.exit("j-worker-1", 137, reason="OOMKilled").settle().finish_terminations()
    world.wait(5).start().wait(20).edit(suspend=True).finish_terminations().wait(100)
    world.edit(suspend=False).start().wait(7).exit("j-master-0", 0).settle()
    assert attempts(world) == [
        (0, 0, 10, "OOMKilled"),
        (1, 11, 35, "Suspended"),
        (2, 135, 142, "Succeeded"),
    ]
    failure = world.status["attempts"][0]["failure"]
    assert (failure["pod"], failure["node"], failure["exitCode"]) == ("j-worker-1", "node", 137)


def test_only_the_last_ten_are_kept_with_short_messages():
    world = World(pytorch(recovery=WHOLE)).start()
    for _ in range(12):
        world.exit("j-worker-0", 137, message="x" * 4000)
        world.settle().finish_terminations().wait(300).start()
    kept = world.status["attempts"]
    assert [each["number"] for each in kept] == list(range(3, 13))
    assert world.env("j-worker-0")["TRAINING_ATTEMPT"] == "12"
    assert 200 < len(kept[0]["failure"]["message"]) <= MAX_ATTEMPT_MESSAGE


def test_peers_that_a_failure_takes_down_do_not_push_it_out():
    world = World(pytorch(20, "ExitCode", recovery={})).start().wait(10)
    for index in range(20):
        world.exit(f"j-worker-{index}", 137).settle()
    world.wait(1).start()
    assert attempts(world) == [(0, 0, 10, "Error"), (20, 10, None, None)]
    assert world.status["attempts"][0]["failure"]["pod"] == "j-worker-0"


def test_a_deadline_is_the_cause_of_the_attempt_that_it_ends():
    world = World(pytorch(activeDeadlineSeconds=50)).start().wait(60)
    assert attempts(world) == [(0, 0, 50, "DeadlineExceeded")]


def test_a_job_that_an_earlier_release_began_goes_on_from_its_count():
    world = restart(World(pytorch(recovery=WHOLE)).start())
    del world.status["attempts"], world.status["timeSpent"]
    world.settle().wait(9).exit("j-master-0", 0).settle()
    assert attempts(world) == [(1, 0, 309, "Succeeded")]
    assert world.status["timeSpent"] == {"running": 9}


@pytest.mark.parametrize(
    ("job", "end"),
    [
        (pytorch(recovery=WHOLE), lambda world: world.exit("j-worker-1", 137)),
        (pytorch(policy="ExitCode"), lambda world: world.exit("j-worker-1", 137)),
        (pytorch(policy="Never"), lambda world: world.exit("j-worker-1", 1)),
        (pytorch(), lambda world: world.crash("j-worker-1")),
        (pytorch(), lambda world: world.preempt("j-worker-1")),
        (pytorch(), lambda world: world.exit("j-master-0", 0)),
    ],
)
def test_a_pod_may_end_before_the_first_status_is_stored(job, end):
    stored, unstored = World(job).start(), World(job).start()
    unstored.status.clear()

    plans = [end(world).plan().history for world in (stored, unstored)]

    assert plans[1].log == plans[0].log
    assert plans[1].records == plans[0].records
    assert unstored.settle().status["attempts"] == stored.settle().status["attempts"]


@pytest.mark.parametrize("jobset", [True, False])
def test_a_trainjobs_pod_may_fail_before_the_first_status_is_stored(jobset):
    world = Cluster(runtime(), jobset=jobset)
    pod, _ = world.start()
    world.status.clear()
    world.exit(pod, 3)

    assert world.plan().history.log.pod == pod["metadata"]["name"]
    world.settle()
    assert world.status["attempts"][0]["failure"]["exitCode"] == 3


@pytest.mark.parametrize("pod_first", [True, False])
def test_a_restart_by_a_jobset_gets_its_cause_whichever_the_caches_show_first(pod_first):
    world = Cluster(runtime(failurePolicy={"maxRestarts": 3}), jobset=True)
    pod, _ = world.start()
    world.wait(10)
    steps = [
        lambda: world.exit(pod, 3),
        lambda: world.all("JobSet")["t"]["status"].update(restarts=1, restartsCountTowardsMax=1),
    ]
    plans = []
    for step in steps if pod_first else reversed(steps):
        step()
        plans.append(world.plan().history)
        world.settle()
    assert attempts(world) == [(0, 0, 10, "Error"), (1, 10, None, None)]
    assert [record.fields["exitCode"] for each in plans for record in each.records] == [3]
    assert {(each.log.attempt, each.log.pod) for each in plans if each.log} == {(0, f"{NODE}-0-0")}


def test_the_plan_that_deletes_a_failed_pod_keeps_its_log():
    world = World(pytorch(recovery=WHOLE)).start()
    assert world.plan().history.log is None
    plan = world.exit("j-worker-1", 137).plan()
    assert "j-worker-1" in [each.name for each in plan.deletes]
    log = plan.history.log
    assert (log.attempt, log.pod, log.container, log.previous) == (
        0,
        "j-worker-1",
        "pytorch",
        False,
    )

    world.sync(writes=1)  # The manager dies once the status is stored.
    assert world.plan().history.log == log
    world.settle().finish_terminations().wait(1).start()
    assert world.plan().history.log is None


def test_a_container_that_the_kubelet_restarted_has_its_previous_log_kept():
    log = World(pytorch()).start().crash("j-worker-0").plan().history.log
    assert (log.attempt, log.pod, log.previous) == (0, "j-worker-0", True)


@pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])
def test_a_hang_keeps_its_stacks_and_asks_no_kubelet(backend):
    job = Job(backend, hangTimeoutSeconds=60)
    job.world.wait(61)
    job.world.settle = lambda: None
    job.fall_silent(61)
    history = job.world.plan().history
    assert "rank 1:\n  train.py:12 in load" in history.log.text
    assert [(each.reason, each.fields["rank"]) for each in history.records] == [("Hang", 1)]


def test_a_failure_and_a_verdict_are_each_recorded_once():
    world = World(pytorch(policy="Never")).start().wait(30)
    plan = world.exit("j-worker-0", 7, reason="UnheardOf").plan()
    cause = {"reason": "UnheardOf", "pod": "j-worker-0", "node": "node", "exitCode": 7}
    cause["category"] = "Unknown"
    common = {"pods": 3, "accelerators": 0, "durationSeconds": 30, "disrupted": False} | cause
    failure, verdict = plan.history.records
    assert (failure.reason, failure.node) == ("Other", "node")
    assert failure.fields == common | {"attempt": 0}
    assert verdict.fields == common | {
        "outcome": "Failed",
        "cause": "ReplicaFailed",
        "restarts": 0,
        "freeRestarts": 0,
        "queuedSeconds": 0,
        "startingSeconds": 0,
        "runningSeconds": 30,
        "recoveringSeconds": 0,
        "redoneSeconds": 0,
    }
    assert world.settle().plan().history.records == []

"""Whom the planner blames, for what kind of fault, and what follows from that."""

from dataclasses import replace

import pytest

from tests.support.agent_job import ALL_REDUCE, LOADING, SITE, Job
from training_operator.agent.protocol import Failure, Stack, termination_message

ITEM = ("train.py:21 in step",)
BACKWARD = ("train.py:19 in step", f"{SITE}/torch/autograd/graph.py:9 in _engine_run_backward")
WRITES = ("train.py:30 in save", f"{SITE}/torch/distributed/checkpoint/filesystem.py:9 in write")
LOGGING = ("train.py:25 in log",)
AHEAD = Stack(frames=ITEM, collectives=8, pending=True)
BEHIND = Stack(frames=ITEM, collectives=7, waits_for_device=True)
IN_COLLECTIVE = Stack(frames=ALL_REDUCE)
TIMED_OUT = {"message": "Timed out waiting 5000ms", "timed_out": True, "category": "Network"}
EARLY_BUG = {"message": "KeyError: 'x'", "category": "Program", "before_first_step": True}


@pytest.fixture(params=["pods", "batch-jobs", "jobset"])
def backend(request):
    return request.param


def blamed(job):
    """The rank, and whether a pod and a node are named."""
    return job.failure.get("rank"), bool(job.failure["pod"]), "node" in job.failure


def answer(job, stacks, ranks=(0, 1, 2), **fields):
    probe = job.directive().probe
    for rank in ranks:
        stack = replace(stacks[rank], rank=rank)
        job.report(rank, "Running", stacks=(stack,), probe=probe, **fields)
    job.world.settle()


HANGS = {
    "is behind, at the same line": ((AHEAD, BEHIND, AHEAD), 1),
    "is behind in backward()": ((AHEAD, replace(BEHIND, frames=BACKWARD), AHEAD), 1),
    "gives no stack": ((AHEAD, Stack(), BEHIND), 1),
    "writes a checkpoint": ((IN_COLLECTIVE, Stack(frames=WRITES), IN_COLLECTIVE), 1),
    "has no counters": (
        (Stack(frames=ITEM, waits_for_device=True), Stack(frames=LOADING), AHEAD),
        1,
    ),
    "handles an exception": ((AHEAD, replace(AHEAD, exception="OSError"), AHEAD), 1),
    "makes a peer wait in another group": ((AHEAD, BEHIND, replace(BEHIND, pending=True)), 1),
    "all wait, at different lines": ((AHEAD, replace(AHEAD, frames=LOGGING), AHEAD), None),
    "all wait, and one has enqueued less": ((AHEAD, replace(AHEAD, collectives=7), AHEAD), None),
    "has left": ((AHEAD, Stack(state="X"), AHEAD), 1),
    "is the last at work": ((Stack(state="X"), Stack(frames=LOADING), Stack(state="X")), 1),
    "two are behind": ((AHEAD, BEHIND, BEHIND), None),
    "none answers": ((Stack(),) * 3, None),
}


@pytest.mark.parametrize(("stacks", "rank"), HANGS.values(), ids=HANGS)
def test_a_hang_is_blamed_on_the_one_rank_that_the_others_wait_for(stacks, rank):
    job = Job("pods", hangTimeoutSeconds=60)
    job.world.wait(61)
    answer(job, stacks, silent_seconds=61)
    assert (job.failure["reason"], blamed(job)) == ("Hang", (rank, bool(rank), bool(rank)))


def test_a_rank_in_state_d_is_named_and_points_to_its_node():
    job = Job("pods", hangTimeoutSeconds=60)
    job.world.wait(61)
    answer(job, (AHEAD, Stack(state="D"), AHEAD), silent_seconds=61)
    assert (job.failure["rank"], job.failure["category"]) == (1, "Node")
    assert "rank 1 is blocked in the kernel (state D); ranks 0,2 at" in job.failure["message"]


@pytest.mark.parametrize(("second", "rank"), [(BEHIND, 1), (AHEAD, None)])
def test_a_time_out_is_a_hang_although_the_job_looks_for_none(backend, second, rank):
    job = Job(backend)
    job.fail(0, "Echo", found=TIMED_OUT)
    assert job.directive().peer_failed
    job.world.wait(5)
    echo = job.world.agent_reports[job.pods[0]["metadata"]["uid"]].report.failure
    stacks = (Stack(echoed=True), second, AHEAD)
    answer(job, stacks, ranks=[0], failure=echo, failed_ago=5)
    assert job.state == "Running"
    answer(job, stacks, ranks=[1, 2])
    assert (job.failure["reason"], blamed(job)) == ("Hang", (rank, bool(rank), bool(rank)))
    assert job.failure["message"].endswith("\nTimed out waiting 5000ms")
    job.restart(1)
    assert job.world.retries == (1, 0)


@pytest.mark.parametrize("found", [TIMED_OUT, {}])
def test_an_echo_waits_for_slow_agents_but_not_for_ever(backend, found):
    job = Job(backend)
    job.fail(0, "Echo", found=found)
    job.world.wait(9)
    assert job.state == "Running"
    job.world.wait(1)
    assert (job.state, blamed(job)) == ("Restarting", (None, False, False))


@pytest.mark.parametrize("pod_has_ended", [False, True])
def test_a_rank_that_left_early_is_named_with_its_peers_error(backend, pod_has_ended):
    job, left = Job(backend), {"message": "", "category": "Program"}
    if pod_has_ended:
        job.exit(1, 0, Failure("Unknown", 1, 0, **left))
    job.fail(2, "Echo")
    if not pod_has_ended:
        job.fail(1, "Unknown", 0, found=left)
    job.answer_probe()
    job.world.wait(3)
    assert (blamed(job), job.world.retries) == ((1, True, True), (1, 0))
    assert job.failure["message"].startswith("rank 1 left early")
    assert job.failure["message"].endswith("Echo in rank 2")


def test_a_job_that_succeeds_shows_a_handled_exception_and_not_its_echo():
    job = Job("pods")
    job.exit(2, 0, Failure("Unknown", 2, 0, "OSError: shard 17\n  train.py:9 in load"))
    job.exit(1, 0, Failure("Unknown", 1, 0))
    job.exit(0, 0, Failure("Echo", 0, 0, "Connection closed by peer"))
    name = job.pods[2]["metadata"]["name"]
    shown = f"OSError: shard 17 (rank 2 in pod {name})\n  train.py:9 in load"
    assert (job.world.status["handledException"], job.world.status.get("lastFailure")) == (
        shown,
        None,
    )


def test_a_kill_for_memory_matches_the_rule_for_oomkilled(backend):
    job = Job(backend, rules=[{"action": "FailJob", "reasons": ["OOMKilled"]}])
    job.fail(1, code=137, found={"oom_killed": True, "category": "OutOfMemory"})
    assert (job.state, job.failure["category"]) == ("Failed", "OutOfMemory")


@pytest.mark.parametrize(("category", "state"), [("Program", "Failed"), ("Node", "Restarting")])
def test_a_rule_matches_categories(backend, category, state):
    job = Job(backend, rules=[{"action": "FailJob", "categories": ["Program", "OutOfMemory"]}])
    job.fail(1, found={"category": category})
    assert job.state == state


def test_a_device_fault_replaces_its_pod_alone_and_at_once(backend):
    job = Job(backend)
    job.fail(0, "Unknown", 134, found={"category": "Device"})
    assert job.state == "Running"
    job.fail(1, code=134, found={"category": "Device"})
    assert (job.failure["rank"], job.world.terminating_objects()) == (1, [job.pods[1]])
    job.report(0, "Stopped")
    job.report(2, "Stopped")
    job.exit(1, 134)
    job.world.finish_deletion(job.pods[1])
    job.world.wait(5)
    (job.pods[1],) = job.start_pods(1)
    job.report(1, "Waiting", 1)
    assert (job.told(), job.world.retries) == (("Run", 1), (1, 0))


@pytest.mark.parametrize(("category", "replaced"), [("Device", True), ("Program", False)])
def test_a_device_fault_replaces_a_pod_that_the_kubelet_would_keep(category, replaced):
    job = Job("pods", scope="Replica")
    words = termination_message(Failure("Cause", 1, category=category)).decode()
    end = {"exitCode": 1, "finishedAt": job.world.time(), "message": words}
    status = job.pods[1]["status"]["containerStatuses"][0]
    status.update(restartCount=1, lastState={"terminated": end})
    job.world.settle()
    assert (job.world.terminating_objects(), job.world.retries) == (
        [job.pods[1]] * replaced,
        (1, 0),
    )


def test_errors_that_may_be_a_neighbours_blame_nobody_on_a_tie(backend):
    job = Job(backend)
    for rank in (0, 1):
        job.fail(rank, "Unknown", found={"category": "Device"})
    job.world.wait(3)
    assert (blamed(job), job.world.terminating_objects()) == ((None, False, False), [])


@pytest.mark.parametrize(
    ("found", "counts"),
    [
        ({"category": "Device"}, True),
        ({"category": "Unknown"}, True),
        ({"category": "Program"}, False),
        ({"category": "OutOfMemory"}, False),
        ({"elsewhere": True}, False),
    ],
)
def test_only_a_fault_that_may_be_the_nodes_counts_against_it(found, counts):
    job = Job("pods", avoid=2)
    job.fail(1, found=found)
    assert ("failedNodes" in job.world.status) == counts


@pytest.mark.parametrize(
    ("fail_fast", "first", "second", "state"),
    [
        (True, {}, {}, "Failed"),
        (False, {}, {}, "Restarting"),
        (True, {}, {"message": "KeyError: 'y'"}, "Restarting"),
        (True, {"before_first_step": False}, {}, "Restarting"),
        (True, {}, {"before_first_step": False}, "Restarting"),
        (True, {"category": "Network"}, {"category": "Network"}, "Restarting"),
    ],
)
def test_the_same_bug_twice_before_any_step_fails_fast(backend, fail_fast, first, second, state):
    job = Job(backend, failFast=fail_fast)
    job.fail(1, found=EARLY_BUG | first)
    job.restart(1)
    job.fail(2, attempt=1, found=EARLY_BUG | second)
    assert job.state == state

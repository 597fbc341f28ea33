"""What the planner makes of the agents' reports, for each backend."""

from datetime import timedelta

import pytest

from tests.support.agent_job import ALL_REDUCE, COMMAND, LOADING, SITE, Job
from tests.support.world import World, pytorch
from training_operator.lifecycle.nodes import vacate

BACKWARD = ("train.py:19 in step", f"{SITE}/torch/autograd/graph.py:9 in _engine_run_backward")


@pytest.fixture(params=["pods", "batch-jobs", "jobset"])
def backend(request):
    return request.param


def test_the_main_command_is_wrapped_and_its_program_is_delivered(backend):
    job = Job(backend, progressPattern=r"step \d+$")
    main = job.pods[0]["spec"]["containers"][0]
    assert main["command"][0] == "python3"
    assert main["command"][-1] in ("torchrun", "train")
    assert {"name": "TRAINING_AGENT_PROGRESS_PATTERN", "value": r"step \d+$$"} in main["env"]
    (program,) = (c for (_, name), c in job.world.objects.items() if name.endswith("-agent"))
    compile(program["data"]["agent.py"], "agent.py", "exec")


def test_an_exception_restarts_the_processes_at_once_and_keeps_the_pods(backend):
    job = Job(backend)
    job.fail(1, code=75)
    assert (job.failure["rank"], job.failure["exitCode"]) == (1, 75)
    assert job.failure["message"] == "Cause in rank 1"
    job.restart(1)
    assert (job.world.retries, job.world.terminating_objects()) == ((1, 0), [])


def test_no_process_starts_until_every_agent_has_stopped(backend):
    job = Job(backend)
    job.fail(1)
    job.report(0, "Stopped")
    job.report(1, "Stopped")
    job.world.wait(10)
    assert job.told() == ("Stop", 1)


def test_an_echo_waits_for_its_cause_even_if_that_comes_later(backend):
    job = Job(backend)
    job.fail(0, "Echo")
    job.world.wait(2)
    assert job.state == "Running"
    job.fail(1)
    assert (job.failure["rank"], job.world.retries) == (1, (1, 0))


def test_an_echo_with_no_cause_is_the_failure_but_blames_no_rank_or_node(backend):
    job = Job(backend)
    job.fail(2, "Echo")
    job.answer_probe()
    job.world.wait(3)
    assert (job.state, job.failure["message"]) == ("Restarting", "Echo in rank 2")
    assert job.failure.keys().isdisjoint({"rank", "node"}) and not job.failure["pod"]


@pytest.mark.parametrize(("cause_after", "rank"), [(24, 1), (25, None)])
def test_a_new_manager_gives_every_agent_time_to_reach_it_before_it_blames_an_echo(
    backend, cause_after, rank
):
    job = Job(backend)
    job.world.wait(100)
    job.world.agent_reports.clear()
    job.world.listening_since = job.world.now
    job.fail(2, "Echo", failed_ago=50)
    job.world.wait(20)
    job.fail(2, "Echo", failed_ago=70)
    job.world.wait(cause_after - 20)
    job.fail(1)
    assert (job.failure.get("rank"), job.world.retries) == (rank, (1, 0))


def test_a_rule_matches_the_ranks_own_exit_code(backend):
    job = Job(backend, rules=[{"action": "FailJob", "exitCodes": [75]}])
    job.fail(1, code=75)
    assert (job.state, job.told()[0]) == ("Failed", "End")


def test_a_lost_pod_is_replaced_alone_and_the_others_wait_for_it(backend, monkeypatch):
    monkeypatch.setattr(vacate, "MAX_REPLACED_JOB", 2)  # A smaller batch Job is replaced whole.
    job = Job(backend)
    world, lost = job.world, job.pods[1]
    job.fail(0, "Echo")
    world.delete(lost)
    world.settle()
    assert (world.retries, job.directive(0).sigterm) == ((0, 1), True)
    job.report(0, "Stopped")
    job.report(2, "Stopped")
    world.finish_deletion(lost)
    world.wait(5)
    assert job.told() == ("Stop", 1)
    (job.pods[1],) = job.start_pods(1)
    job.report(1, "Waiting", 1)
    assert job.told() == job.told(1) == ("Run", 1)
    job.all_report("Running", 1)
    assert (job.state, world.retries, world.terminating_objects()) == ("Running", (0, 1), [])


def test_an_agent_that_does_not_stop_has_all_pods_replaced_for_the_same_retry(backend):
    job = Job(backend)
    job.fail(1)
    job.report(1, "Stopped")
    job.world.wait(29)
    assert not job.replaces_all
    job.world.wait(1)
    assert (job.replaces_all, job.told()[0], job.world.retries) == (True, "Stop", (1, 0))


def test_without_restarts_in_place_the_cause_is_still_named(backend):
    job = Job(backend, restartInPlace=False)
    assert job.told()[0] == "Exit"
    job.fail(1)
    assert (job.replaces_all, job.failure["rank"]) == (True, 1)


def test_a_new_leader_carries_a_restart_on(backend):
    job = Job(backend)
    job.fail(1)
    job.report(0, "Stopped")
    job.world.agent_reports.clear()
    job.world.wait(5)
    assert job.told() == ("Stop", 1)
    job.all_report("Stopped")
    job.world.agent_reports.clear()
    assert job.told() == ("Run", 1)


def test_a_hang_names_the_rank_outside_the_collective_and_its_line(backend):
    job = Job(backend, hangTimeoutSeconds=60)
    began = job.world.time()
    job.fall_silent(59)
    assert job.state == "Running"
    job.world.wait(2)
    assert (job.state, job.world.plan().directives.default.probe != 0) == ("Running", True)
    job.world.now -= timedelta(seconds=61)
    job.fall_silent(61)
    assert [job.failure[key] for key in ("reason", "rank", "time")] == ["Hang", 1, began]
    assert job.failure["message"].startswith(
        "no progress for 60 s; rank 1 at train.py:12 in load; ranks 0,2 at train.py:20 in step"
    )
    job.restart(1)
    assert job.world.retries == (1, 0)


@pytest.mark.parametrize(
    ("stacks", "rank", "has_node"),
    [
        ((BACKWARD, LOADING, ALL_REDUCE), 1, True),
        ((LOADING, ("train.py:7 in evaluate",), ALL_REDUCE), None, False),
        ((LOADING,) * 3, None, False),
    ],
)
def test_a_hang_blames_only_a_rank_that_stands_out(stacks, rank, has_node):
    job = Job("pods", hangTimeoutSeconds=60)
    job.fall_silent(61, stacks)
    assert (job.failure.get("rank"), "node" in job.failure) == (rank, has_node)
    assert (job.directive().suspects, job.directive().sigterm) == (
        ((rank,), False) if has_node else ((), True)
    )


def test_neither_a_busy_rank_nor_an_agent_out_of_reach_is_a_hang(backend):
    job = Job(backend, hangTimeoutSeconds=60)
    job.fall_silent(100, ranks=(1, 2))
    assert job.state == "Running"
    job.report(0, "Running", silent_seconds=1)
    job.world.settle()
    assert (job.state, job.world.plan().directives.default.probe) == ("Running", 0)


def test_a_progress_report_is_progress(backend):
    job = Job(backend, hangTimeoutSeconds=60)
    job.world.progress_reported_at = job.world.now + timedelta(seconds=50)
    job.fall_silent(100)
    assert job.state == "Running"


def test_the_first_progress_has_its_own_allowance(backend):
    job = Job(backend, hangTimeoutSeconds=60, firstProgressSeconds=600)
    for seconds, state in ((599, "Running"), (601, "Restarting")):
        job.world.now += timedelta(seconds=601)
        job.all_report("Running", progressed=False, silent_seconds=seconds, stacks=())
        assert job.state == state


def test_a_hang_that_is_only_reported_clears_with_the_next_progress(backend):
    job = Job(backend, hangTimeoutSeconds=60, onHang="Report")
    job.fall_silent(61)
    assert (job.state, job.world.waiting) == ("Running", "Hang")
    job.all_report("Running")
    assert (job.world.waiting, job.world.retries) == (None, (0, 0))


def test_a_hang_restarts_all_pods_even_under_a_replica_scope(backend):
    job = Job(backend, scope="Replica", hangTimeoutSeconds=60)
    job.fall_silent(61)
    assert (job.replaces_all, job.world.retries) == (True, (1, 0))


def test_an_agent_that_got_no_answer_leaves_the_cause_in_its_termination_message():
    recovery = {"restartScope": "Job", "agent": {}}
    world = World(pytorch(pod=COMMAND, recovery=recovery)).start()
    note = 'training-agent: {{"certainty": "{}", "rank": {}, "exitCode": {}}}\n{}'.format
    world.exit("j-master-0", 1, message=note("Echo", 0, 1, "Connection closed by peer")).wait(1)
    world.exit("j-worker-0", 1, message=note("Cause", 1, 75, "SystemExit")).settle()
    failure = world.status["lastFailure"]
    assert (failure["rank"], failure["exitCode"], failure["message"]) == (1, 75, "SystemExit")


@pytest.mark.parametrize(
    ("pod", "agent", "words"),
    [
        (None, {}, "containers[pytorch].command: is required with recovery.agent"),
        (COMMAND, {"progressPattern": "("}, "progressPattern: is no regular expression"),
    ],
)
def test_what_the_agent_lacks_is_explained(pod, agent, words):
    world = World(pytorch(pod=pod, recovery={"agent": agent})).settle()
    assert words in world.status["conditions"][-1]["message"]

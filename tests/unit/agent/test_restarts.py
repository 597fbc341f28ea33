"""A restart does no harm, in whatever order its news arrives, on each backend."""

from datetime import timedelta

import pytest

from tests.support.agent_job import COMMAND, LOADING, Job, send_report
from tests.support.world import World, pytorch
from training_operator.agent.protocol import Failure, Stack


@pytest.fixture(params=["pods", "batch-jobs", "jobset"])
def backend(request):
    return request.param


def numbers(job):
    return [each["number"] for each in job.world.status["attempts"]]


def test_a_crash_leaves_the_peers_alone_and_a_disruption_signals_them(backend):
    crashed, evicted = Job(backend), Job(backend)
    crashed.fail(1)
    evicted.world.delete(evicted.pods[1])
    assert crashed.told() == evicted.told() == ("Stop", 1)
    assert (crashed.directive().sigterm, evicted.directive().sigterm) == (False, True)


def test_a_sigterm_that_only_one_agent_knows_of_reaches_all_ranks(backend):
    job = Job(backend)
    job.report(1, "Running", terminating=True)
    assert (job.told(0), job.directive(0).sigterm, job.state) == (("Stop", 1), True, "Running")


def test_ranks_that_stopped_with_a_pod_that_is_never_heard_of_again_restart_for_free(backend):
    job = Job(backend)
    job.world.listening_since = job.world.now
    job.report(1, "Running", terminating=True)
    job.world.wait(20)
    for rank in (0, 2):
        job.report(rank, "Stopped", interrupted=True)
    job.world.wait(4)
    assert job.world.retries == (0, 0)
    job.world.wait(1)
    assert (job.world.retries, job.replaces_all) == ((0, 1), True)


def test_the_barrier_waits_for_a_rank_that_is_using_its_grace_period(backend):
    job = Job(backend)
    job.fail(1)
    for _ in range(9):
        for rank in (1, 2):
            job.report(rank, "Stopped")
        job.report(0, "Running", in_grace_period=True)
        job.world.wait(10)
    assert (job.told(), job.replaces_all) == (("Stop", 1), False)
    job.report(0, "Stopped")
    assert job.told() == ("Run", 1)


@pytest.mark.parametrize(("advanced", "action"), [(True, "Run"), (False, "Stop")])
def test_only_an_attempt_that_got_no_further_is_followed_by_a_back_off(backend, advanced, action):
    job = Job(backend)
    job.all_report("Running", advanced=advanced)
    job.fail(1, advanced=advanced)
    job.all_report("Stopped", advanced=advanced)
    assert job.told() == (action, 1)


def test_one_cold_pod_makes_the_attempt_cold(backend):
    job = Job(backend)
    job.fail(1)
    job.restart(1)
    job.all_report("Running", 1, start="Warm")
    assert [each.get("start") for each in job.world.status["attempts"]] == [None, "Warm"]
    job.report(2, "Running", 1, start="Cold", cold_reason="the variable RUN has changed")
    job.world.settle()
    attempt = job.world.status["attempts"][1]
    assert (attempt["start"], attempt["coldReason"]) == ("Cold", "the variable RUN has changed")


def test_an_agent_that_has_not_acknowledged_the_stop_is_not_idle(backend):
    job = Job(backend)
    job.fail(1)
    for rank in (1, 2):
        job.report(rank, "Stopped")
    job.report(0, "Waiting", acknowledged=False)
    job.world.wait(5)
    assert job.told() == ("Stop", 1)


@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe"])
def test_a_container_that_a_probe_can_kill_gets_a_new_pod(backend, probe):
    job = Job(backend, container={probe: {"exec": {"command": ["healthy"]}}})
    job.fail(1)
    assert (job.replaces_all, job.world.retries) == (True, (1, 0))


def test_containers_that_are_killed_together_cost_one_retry(backend):
    job = Job(backend, limit=2)
    for rank in range(3):
        job.exit(rank, 137)
        job.world.wait(0.6)
    assert (job.state, job.world.retries, numbers(job)) == ("Restarting", (1, 0), [0])


@pytest.mark.parametrize("last_words", [None, Failure("Echo", exit_code=143, gave_up=True)])
def test_agents_that_exit_while_the_manager_is_away_change_neither_count_nor_cause(
    backend, last_words
):
    job = Job(backend)
    job.fail(1)
    job.world.now += timedelta(seconds=66)
    job.world.agent_reports.clear()
    job.exit(1, 1, Failure("Cause", rank=1, attempt=0))
    for rank in (0, 2):
        job.exit(rank, 143, last_words)
    assert (job.world.retries, job.failure["message"]) == ((1, 0), "Cause in rank 1")


def test_a_success_that_shows_after_the_restart_began_has_all_replicas_run_again(backend):
    job = Job(backend)
    job.fail(1)
    job.report(1, "Stopped")
    job.report(2, "Stopped")
    job.world.wait(2)
    job.exit(0, 0)
    assert (job.state, job.world.retries) == ("Restarting", (1, 0))
    assert "Run" not in {job.told(rank)[0] for rank in (1, 2)}
    assert job.world.terminating_objects()


@pytest.mark.parametrize("recovery", [{}, {"agent": {"restartInPlace": False}}])
def test_an_edit_during_the_back_off_completes_the_restart_with_new_pods(backend, recovery):
    job = Job(backend)
    job.fail(1)
    job.world.edit(recovery={"restartScope": "Job"} | recovery)
    assert (job.replaces_all, job.world.retries) == (True, (1, 0))


@pytest.mark.parametrize(
    ("edit", "state"), [({"suspend": True}, "Suspended"), ({"activeDeadlineSeconds": 1}, "Failed")]
)
def test_a_pod_at_the_barrier_does_not_start_when_the_job_ends_or_pauses(backend, edit, state):
    job = Job(backend)
    job.fail(1)
    job.report(0, "Waiting", 1)
    job.world.wait(2)
    job.world.edit(**edit)
    assert (job.state, numbers(job)) == (state, [0])
    assert job.told()[0] not in ("Run", "Exit")


def test_a_restart_after_an_edit_runs_the_new_templates():
    manifest = pytorch(0, pod=COMMAND, recovery={"restartScope": "Job", "agent": {}})
    manifest["metadata"]["generation"] = 1
    world = World(manifest).start()
    pod = world.pods["j-master-0"]
    send_report(world, pod, "Stopped", failure=Failure("Cause", 0))
    world.settle().job["metadata"]["generation"] = 2
    master = world.job["spec"]["pytorchReplicaSpecs"]["Master"]
    master["template"]["spec"]["containers"][0]["command"] = ["mended"]
    send_report(world, pod, "Stopped")
    world.wait(1).finish_terminations()
    assert world.pods["j-master-0"]["spec"]["containers"][0]["command"][-1] == "mended"
    assert world.retries == (1, 0)


def test_the_pods_of_a_job_that_a_crash_has_failed_may_finish_a_save(backend):
    job = Job(backend, limit=0)
    job.fail(1)
    assert (job.told()[0], job.directive().after_crash) == ("End", True)


def test_a_pod_that_joins_older_ones_is_told_to_wait_for_the_operator():
    job = Job("pods")
    assert job.world.env("j-worker-0")["TRAINING_AGENT_WAIT"] == "false"
    job.exit(1, 137)
    job.all_report("Stopped")
    job.world.wait(1)
    assert job.world.env("j-worker-0")["TRAINING_AGENT_WAIT"] == "true"


@pytest.mark.parametrize("backend", ["batch-jobs", "jobset"])
def test_a_pod_that_its_job_replaced_while_no_manager_ran_restarts_the_job_for_free(backend):
    job = Job(backend)
    job.world.now += timedelta(seconds=30)
    job.world.finish_deletion(job.pods[1])
    job.start_pods(1)
    assert (job.world.retries, job.told()) == ((0, 1), ("Stop", 1))


@pytest.mark.parametrize("backend", ["batch-jobs", "jobset"])
@pytest.mark.parametrize("survivor", ["Running", "Succeeded"])
def test_a_resume_replaces_the_job_of_a_pod_that_outlasted_the_suspend(backend, survivor):
    job = Job(backend)
    job.world.edit(suspend=True)
    job.pods[0]["status"]["phase"] = survivor
    for pod in job.pods[1:]:
        job.world.finish_deletion(pod)
    job.world.edit(suspend=False)
    assert (job.replaces_all, job.world.retries) == (True, (0, 0))


@pytest.mark.parametrize(("limit", "in_place"), [(3, 1), (1, 0)])
def test_restarts_that_get_no_further_end_in_new_pods_before_the_retries_do(
    backend, limit, in_place
):
    job = Job(backend, limit=limit)
    for attempt in range(in_place + 1):
        assert not job.replaces_all
        job.all_report("Running", attempt, advanced=False)
        job.fail(1, attempt=attempt, advanced=False)
        job.all_report("Stopped", attempt, advanced=False)
        job.world.wait(2)
    assert (job.replaces_all, job.world.retries) == (True, (in_place + 1, 0))


def test_restarts_that_get_further_stay_in_place_to_the_last_retry(backend):
    job = Job(backend)
    for attempt in range(3):
        job.fail(1, attempt=attempt)
        job.restart(attempt + 1)


def test_a_disruption_replaces_the_pods_of_agents_that_would_leave_no_time_to_save(backend):
    job = Job(backend)
    job.all_report("Running", version=1)
    job.world.delete(job.pods[1])
    assert (job.told(0)[0], job.world.status["ledger"].get("inPlace")) == ("Wait", None)
    assert len(job.world.terminating_objects()) > 1


@pytest.mark.parametrize("released", [False, True])
def test_a_restart_that_release_0_2_began_is_completed_from_its_agents_reports(backend, released):
    job = Job(backend)
    job.fail(1)
    job.world.now += timedelta(seconds=2)
    assert "released" not in job.world.status["ledger"]
    job.report(0, "Running", int(released), version=1)
    for rank in (1, 2):
        job.report(rank, "Stopped", version=1)
    assert job.told(1) == ("Run" if released else "Stop", 1)
    if not released:
        job.report(0, "Stopped", version=1)
    assert (job.told(1), job.replaces_all, job.world.retries) == (("Run", 1), False, (1, 0))


def test_a_reported_failure_does_not_turn_hang_detection_off(backend):
    job = Job(backend, scope="Replica", hangTimeoutSeconds=60)
    job.world.wait(61)
    stacks = (Stack(0, LOADING),)
    job.all_report("Running", silent_seconds=61, stacks=stacks, failure=Failure("Cause", 0))
    assert job.failure["reason"] == "Hang"


def test_an_elastic_job_with_a_pending_pod_hangs_and_restarts_without_it():
    recovery = {"restartScope": "Job", "agent": {"hangTimeoutSeconds": 60}}
    elastic = {"elasticPolicy": {"minReplicas": 2, "maxReplicas": 3}}
    world = World(pytorch(3, master=False, spec=elastic, pod=COMMAND, recovery=recovery)).settle()
    world.run("j-worker-0", "j-worker-1").wait(61)
    running = [world.pods["j-worker-0"], world.pods["j-worker-1"]]
    for pod in running:
        send_report(world, pod, "Running", silent_seconds=61, stacks=())
    assert world.settle().status["lastFailure"]["reason"] == "Hang"
    for pod in running:
        send_report(world, pod, "Stopped")
    assert world.wait(1).plan().directives.default.action == "Run"


@pytest.mark.parametrize(("heard_for", "state"), [(59, "Running"), (61, "Restarting")])
def test_the_time_allowed_for_progress_begins_anew_after_an_outage(backend, heard_for, state):
    job = Job(backend, hangTimeoutSeconds=60)
    job.world.now += timedelta(seconds=500)
    since = job.world.now - timedelta(seconds=heard_for)
    job.all_report("Running", silent_seconds=500, stacks=(), heard_since=since)
    assert job.state == state

"""The planner's decisions about failures."""

import pytest

from tests.support.world import World, pytorch
from training_operator.model.schedulers import gang_scheduler

MASTER, FIRST, SECOND = ALL = ["j-master-0", "j-worker-0", "j-worker-1"]
WHOLE = {"restartScope": "Job"}
SIDECAR = {"containers": [{"name": "pytorch", "image": "train"}, {"name": "logs", "image": "x"}]}


def evict(world, name):
    world.exit(name, 137).pods[name]["status"]["reason"] = "Evicted"


def shut_down_node(world, name):
    world.pods[name]["status"] |= {"phase": "Failed", "reason": "Terminated"}


def delete(world, name):
    world.delete(world.pods[name])


def delete_and_exit_with_0(world, name):
    delete(world, name)
    world.exit(name, 0)


DISRUPTIONS = [evict, shut_down_node, delete, delete_and_exit_with_0, World.preempt]


def recovered(world):
    return world.settle().finish_terminations().wait(300).start()


@pytest.mark.parametrize(
    ("policy", "code", "state"),
    [
        ("Never", 137, "Failed"),
        ("ExitCode", 1, "Failed"),
        ("ExitCode", 127, "Failed"),
        ("ExitCode", 128, "Restarting"),
        ("OnFailure", 1, "Restarting"),
        ("Always", 1, "Restarting"),
    ],
)
def test_the_restart_policy_decides_a_failed_pod(policy, code, state):
    world = World(pytorch(policy=policy)).start().exit(FIRST, code, message="boom").settle()
    assert (world.state, FIRST in world.pods) == (state, state == "Failed")
    assert ("completionTime" in world.status) == (state == "Failed")
    failure = world.status["lastFailure"]
    assert (failure["pod"], failure["node"], failure["exitCode"]) == (FIRST, "node", code)
    assert failure["message"] == "boom"


def test_exit_code_policy_reads_the_main_container_and_retries_if_it_never_ended():
    world = World(pytorch(policy="ExitCode", pod=SIDECAR)).start()
    assert world.exit(FIRST, 137, container=1).settle().state == "Failed"
    world = World(pytorch(policy="ExitCode")).start()
    world.pods[FIRST]["status"] = {"phase": "Failed"}
    assert world.settle().retries == (1, 0)


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_a_job_gets_exactly_as_many_replacements_as_its_backoff_limit(limit):
    world = World(pytorch(policy="ExitCode", backoffLimit=limit)).start()
    for _ in range(limit):
        assert recovered(world.exit(FIRST, 137)).state == "Running"
    world.exit(FIRST, 137).settle()
    assert (world.status["failureCause"], world.retries) == ("BackoffLimitExceeded", (limit, 0))
    assert FIRST in world.pods
    assert world.restarts == ["failure"] * limit


def test_restarts_in_place_are_counted_once_and_outlive_their_pod():
    world = World(pytorch(backoffLimit=4)).start()
    assert world.crash(FIRST).crash(FIRST).settle().retries == (2, 0)
    assert recovered(world.preempt(FIRST)).retries == (2, 1)
    assert world.wait(61).crash(FIRST).settle().state == "Running"
    assert world.crash(SECOND).settle().state == "Failed"


@pytest.mark.parametrize(("name", "state"), [("download", "Failed"), ("init-pytorch", "Created")])
def test_an_init_crash_loop_counts_unless_it_only_waits_for_the_master(name, state):
    world = World(pytorch(backoffLimit=2)).settle()
    world.pods[FIRST]["status"] = {"initContainerStatuses": [{"name": name, "restartCount": 2}]}
    assert world.settle().state == state


def test_a_worker_that_tires_of_waiting_does_not_restart_the_master():
    world = World(pytorch(backoffLimit=0, recovery=WHOLE)).settle()
    master = world.uid(MASTER)
    gave_up = {"name": "init-pytorch", "state": {"terminated": {"exitCode": 1}}}
    world.pods[FIRST]["status"] = {"phase": "Failed", "initContainerStatuses": [gave_up]}
    assert (world.wait(2).uid(MASTER), sorted(world.pods)) == (master, ALL)
    assert world.retries == (0, 1)


@pytest.mark.parametrize("disrupt", DISRUPTIONS)
@pytest.mark.parametrize("policy", ["OnFailure", "Always", "ExitCode"])
@pytest.mark.parametrize("recovery", [None, WHOLE, {"failureRules": [{"action": "Retry"}]}])
def test_a_disruption_costs_no_retry(disrupt, policy, recovery):
    world = World(pytorch(policy=policy, backoffLimit=0, recovery=recovery)).start()
    disrupt(world, MASTER)
    assert (recovered(world).state, world.retries) == ("Running", (0, 1))
    assert world.restarts == ["disruption"]


@pytest.mark.parametrize("disrupt", DISRUPTIONS)
def test_a_disruption_fails_a_job_that_is_never_retried(disrupt):
    world = World(pytorch(policy="Never")).start()
    disrupt(world, MASTER)
    assert world.settle().state == "Failed"


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ({"action": "FailJob", "exitCodes": [3]}, ("Failed", (0, 0))),
        ({"action": "FailJob", "exitCodes": [4]}, ("Restarting", (1, 0))),
        ({"action": "FailJob", "roles": ["Master"]}, ("Restarting", (1, 0))),
        ({"action": "FailJob", "roles": ["Worker"], "reasons": ["OOMKilled"]}, ("Failed", (0, 0))),
        ({"action": "RetryForFree", "reasons": ["OOMKilled"]}, ("Restarting", (0, 1))),
    ],
)
def test_the_first_matching_rule_decides_and_else_the_restart_policy(rule, outcome):
    world = World(pytorch(recovery={"failureRules": [rule]})).start()
    assert world.pods[FIRST]["spec"]["restartPolicy"] == "Never"
    world.exit(FIRST, 3, reason="OOMKilled").settle()
    assert (world.state, world.retries) == outcome


def test_a_rule_against_an_exit_code_does_not_catch_a_preemption():
    rules = {"failureRules": [{"action": "FailJob", "exitCodes": [1]}]}
    assert World(pytorch(recovery=rules)).start().preempt(FIRST, 1).settle().retries == (0, 1)


@pytest.mark.parametrize("code", [0, 143])
@pytest.mark.parametrize("deleted_later", [-1, 0, 1])
def test_an_exit_first_seen_after_the_kubelets_last_delete_is_an_interruption(code, deleted_later):
    world = World(pytorch()).start().exit(FIRST, code)
    erased = {"deletionTimestamp": world.time(deleted_later), "deletionGracePeriodSeconds": 0}
    world.pods[FIRST]["metadata"] |= erased
    assert world.settle().retries == (0, 1)


def test_a_rule_can_retry_what_the_restart_policy_would_not():
    rules = {"failureRules": [{"action": "Retry", "exitCodes": [1]}]}
    world = World(pytorch(policy="Never", recovery=rules)).start()
    assert recovered(world.exit(FIRST, 1)).retries == (1, 0)


@pytest.mark.parametrize("policy", ["OnFailure", "ExitCode"])
def test_a_whole_restart_starts_no_pod_until_all_old_ones_are_gone(policy):
    world = World(pytorch(policy=policy, backoffLimit=1, recovery=WHOLE)).start()
    assert world.env(MASTER)["TRAINING_ATTEMPT"] == "0"
    world.exit(SECOND, 0).settle().exit(FIRST, 137).settle()
    world.exit(MASTER, 1).wait(100)
    assert (list(world.pods), world.state) == ([MASTER], "Restarting")
    assert world.waiting == "PodStuckTerminating"
    assert sorted(recovered(world).pods) == ALL
    assert {world.env(name)["TRAINING_ATTEMPT"] for name in ALL} == {"1"}
    assert (world.retries, world.status["lastFailure"]["pod"]) == ((1, 0), FIRST)


@pytest.mark.parametrize("gap", [0, 2])
def test_a_whole_restart_judges_the_cause_and_not_the_peers_that_it_took_down(gap):
    world = World(pytorch(policy="ExitCode", recovery=WHOLE)).start().wait(5)
    world.exit(SECOND, 137)
    world.now = world.now.replace(second=world.now.second + gap)
    world.exit(MASTER, 1).exit(FIRST, 1).settle()
    assert (world.retries, world.status["lastFailure"]["pod"]) == ((1, 0), SECOND)


def test_a_whole_restart_finds_the_cause_even_if_its_echo_is_reported_first():
    world = World(pytorch(policy="ExitCode", recovery=WHOLE)).start()
    crashed_at = world.time()
    assert world.exit(MASTER, 1).wait(2).state == "Running"
    world.exit(FIRST, 137, finishedAt=crashed_at).settle()
    assert (world.state, world.status["lastFailure"]["pod"]) == ("Restarting", FIRST)


@pytest.mark.parametrize("reported", [None, "2031-01-01T00:00:00Z"])
def test_a_whole_restart_never_waits_on_a_time_that_is_missing_or_ahead(reported):
    world = World(pytorch(recovery=WHOLE)).start().exit(FIRST, 1, finishedAt=reported)
    assert world.settle().state == "Restarting"


def test_a_whole_restart_does_not_wait_for_a_sidecar_or_a_restart_in_place():
    world = World(pytorch(recovery=WHOLE, pod=SIDECAR)).start()
    assert world.exit(FIRST, 1, phase="Running").wait(3).state == "Restarting"
    world = World(pytorch(policy="Always", recovery=WHOLE)).start()
    assert not world.crash(FIRST).settle().finish_terminations().pods
    assert world.retries == (1, 0)


def test_a_pod_that_ran_and_vanished_restarts_the_whole_job_for_free():
    world = World(pytorch(recovery=WHOLE)).start()
    old = world.uid(MASTER)
    del world.objects["Pod", FIRST]
    assert recovered(world).uid(MASTER) != old
    assert world.retries == (0, 1)


def test_a_late_pod_of_an_earlier_attempt_is_replaced():
    world = World(pytorch(recovery=WHOLE)).settle()
    late = dict(world.pods[SECOND])
    world.start().exit(FIRST, 137).settle().finish_terminations()
    world.add(late)
    assert recovered(world).env(SECOND)["TRAINING_ATTEMPT"] == "1"


def test_the_last_failure_is_the_first_of_the_latest_attempt():
    world = World(pytorch()).start().wait(5).exit(SECOND, 137).settle()
    assert world.exit(MASTER, 1).settle().status["lastFailure"]["pod"] == SECOND
    assert recovered(world).exit(FIRST, 2).settle().status["lastFailure"]["pod"] == FIRST


def test_replacements_back_off_from_a_second_to_five_minutes_and_recover():
    world = World(pytorch()).start()

    def delay():
        world.exit(FIRST, 1).settle()
        assert (world.waiting, FIRST in world.pods) == ("BackOff", False)
        seconds = (world.wake_at - world.now).total_seconds()
        assert world.wait(seconds).start().waiting is None
        return seconds

    assert [delay() for _ in range(11)] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    world.wait(601)
    assert delay() == 1


def test_a_permanent_failure_outweighs_success_and_success_a_retry():
    assert World(pytorch(policy="Never")).start().exit(MASTER, 0).exit(FIRST, 1).settle().state == (
        "Failed"
    )
    world = World(pytorch(backoffLimit=0)).start().exit(MASTER, 0).exit(FIRST, 1)
    assert world.settle().state == "Succeeded"


def test_a_job_past_its_deadline_keeps_the_pod_that_it_would_have_replaced():
    world = World(pytorch(activeDeadlineSeconds=10)).start()
    world.now = world.now.replace(second=30)
    assert FIRST in world.exit(FIRST, 1).settle().pods
    assert (world.status["failureCause"], world.retries) == ("DeadlineExceeded", (0, 0))


def test_the_start_timeout_fails_a_job_and_says_what_held_it_up():
    world = World(pytorch(recovery={"startTimeoutSeconds": 60})).settle().run(MASTER, FIRST)
    pull = {"name": "pytorch", "state": {"waiting": {"reason": "ErrImagePull", "message": "no"}}}
    world.pods[SECOND]["status"] = {"containerStatuses": [pull]}
    assert world.wait(59).waiting == "ImagePullBackOff"
    assert (
        f"ImagePullBackOff: pod {SECOND}: no" in world.wait(1).status["conditions"][-1]["message"]
    )
    assert (world.status["failureCause"], world.waiting) == ("StartTimeout", None)


def test_the_start_timeout_begins_anew_with_each_retry_after_its_back_off():
    world = World(pytorch(recovery={"startTimeoutSeconds": 60})).start().wait(1000)
    assert world.exit(FIRST, 1).wait(60).state == "Running"
    assert world.wait(1).state == "Failed"


def test_a_message_of_any_length_leaves_the_status_small():
    world = World(pytorch(policy="Never")).start().exit(FIRST, 1, message="x" * 10**6).settle()
    assert len(str(world.status)) < 4000


def test_the_wait_for_a_cause_keeps_the_gang_and_announces_a_success_once():
    world = World(pytorch(recovery=WHOLE), gang=gang_scheduler("coscheduling")).start()
    world.exit(SECOND, 0).exit(FIRST, 1).wait(2)
    assert (world.state, [*world.named("PodGroup")]) == ("Running", ["j"])
    assert world.reasons().count("ExitedWithCode") == 1


def shut_down(world, name, code, *, said_after=0):
    """The kubelet says why it stopped a pod only after the containers have ended."""
    world.exit(name, code)
    target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    stamp = {"lastTransitionTime": world.time(said_after)}
    world.pods[name]["status"]["conditions"].append(target | stamp)
    return world


def test_a_whole_restart_waits_for_the_kubelet_to_say_why_it_sent_sigterm():
    recovery = WHOLE | {"failureRules": [{"action": "FailJob", "exitCodes": [1]}]}
    world = World(pytorch(recovery=recovery)).start().wait(5)
    stopped_at = world.time()
    world.exit(FIRST, 143, phase="Running").wait(1).exit(MASTER, 1).wait(1)
    shut_down(world, FIRST, 143).exit(FIRST, 143, finishedAt=stopped_at).settle()
    assert (world.state, world.retries) == ("Restarting", (0, 1))
    assert world.status["lastFailure"]["pod"] == FIRST


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    ("policy", "recovery"),
    [
        ("Never", WHOLE),
        ("OnFailure", WHOLE | {"failureRules": [{"action": "FailJob", "reasons": ["Deleted"]}]}),
        ("OnFailure", {"failureRules": [{"action": "FailJob", "reasons": ["Deleted"]}]}),
    ],
)
def test_the_policy_judges_a_forced_delete_as_it_does_a_graceful_one(policy, recovery, force):
    world = World(pytorch(policy=policy, recovery=recovery)).start()
    world.delete(world.pods[FIRST], force=force)
    failure = world.settle().status["lastFailure"]
    assert (world.state, failure["pod"], failure["reason"]) == ("Failed", FIRST, "Deleted")


@pytest.mark.parametrize(("policy", "state"), [("Never", "Failed"), ("OnFailure", "Suspended")])
def test_a_failure_that_comes_with_a_suspend_is_judged_first_and_kept(policy, state):
    world = World(pytorch(policy=policy)).start().exit(FIRST, 3).edit(suspend=True)
    assert (world.state, world.status["lastFailure"]["exitCode"]) == (state, 3)
    assert (FIRST in world.pods) == (state == "Failed")


@pytest.mark.parametrize("recovery", [{}, WHOLE])
def test_the_attempt_starts_at_0_and_never_repeats(recovery):
    world = World(pytorch(recovery=recovery, suspend=True)).settle().edit(suspend=False).start()
    attempts = [world.env(FIRST)["TRAINING_ATTEMPT"]]
    for _ in range(2):
        world.edit(suspend=True).finish_terminations().edit(suspend=False).start()
        attempts.append(world.env(FIRST)["TRAINING_ATTEMPT"])
        attempts.append(recovered(world.exit(FIRST, 137)).env(FIRST)["TRAINING_ATTEMPT"])
    assert attempts == ["0", "1", "2", "3", "4"]


def with_proxy(world, name):
    world.pods[name]["status"]["containerStatuses"].append({"name": "proxy", "restartCount": 0})
    return world


@pytest.mark.parametrize(("code", "state"), [(0, "Succeeded"), (1, "Failed")])
def test_an_injected_container_does_not_keep_a_job_running(code, state):
    world = with_proxy(World(pytorch(policy="Never")).start(), MASTER)
    assert world.exit(MASTER, code, phase="Running").wait(9).state == "Running"
    assert world.wait(1).state == state


def test_a_shutdown_is_no_success_even_if_an_injected_container_is_the_last_to_stop():
    world = with_proxy(World(pytorch()).start(), MASTER).exit(MASTER, 0, phase="Running").wait(5)
    assert shut_down(world, MASTER, 0).settle().retries == (0, 1)


def test_a_container_of_the_template_that_outlives_the_main_one_is_named():
    world = World(pytorch(pod=SIDECAR)).start().exit(MASTER, 0, phase="Running").wait(10)
    assert (world.state, world.waiting) == ("Running", "SidecarStillRunning")
    assert "logs" in world.status["waiting"]["message"]

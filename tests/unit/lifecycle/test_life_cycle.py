"""The planner's decisions about a job that nothing goes wrong with."""

import pytest

from tests.support.world import World, pytorch
from training_operator.frameworks.pytorch import PyTorch
from training_operator.model.plan import MAX_BATCH, Milestone
from training_operator.model.waiting import Waiting

MASTER, FIRST, SECOND = ALL = ["j-master-0", "j-worker-0", "j-worker-1"]


def conditions(world):
    return [(c["type"], c["status"], c["reason"]) for c in world.status["conditions"]]


def counts(world, role="Worker"):
    return {k: v for k, v in world.status["replicaStatuses"][role].items() if k != "selector"}


def test_a_normal_run_ends_as_created_not_running_succeeded():
    world = World(pytorch()).settle()
    assert (world.state, counts(world)) == ("Created", {"pending": 2})
    assert counts(world.start()) == {"active": 2}
    world.exit(MASTER, 0).settle()
    assert conditions(world) == [
        ("Created", "True", "PyTorchJobCreated"),
        ("Running", "False", "PyTorchJobRunning"),
        ("Succeeded", "True", "PyTorchJobSucceeded"),
    ]
    assert counts(world) == {"succeeded": 2}
    assert "ledger" not in world.status
    assert world.milestones == [Milestone.CREATED, Milestone.RUNNING, Milestone.SUCCEEDED]


def test_created_is_written_whenever_it_is_missing_and_never_becomes_the_state():
    world = World(pytorch()).start()
    del world.status["conditions"][0]
    assert [c[0] for c in conditions(world.settle())] == ["Created", "Running"]


def test_a_role_of_no_replicas_gets_nothing_and_the_job_can_succeed():
    world = World(pytorch(workers=0)).start()
    assert set(world.objects) == {("Pod", MASTER), ("Service", MASTER)}
    assert world.exit(MASTER, 0).settle().state == "Succeeded"


def test_a_huge_job_is_created_in_batches_and_keeps_a_small_status():
    world = World(pytorch(workers=10_000))
    assert MAX_BATCH < len(world.plan().parallel_creates) <= MAX_BATCH + 2
    world = World(pytorch(workers=600)).start()
    for index in range(600):
        world.exit(f"j-worker-{index}", 0)
    assert world.settle().status["ledger"] == {
        "succeeded": {"Worker": "0-599"},
        "seen": {"Master": "0", "Worker": "0-599"},
        "sizes": {"Master": 1, "Worker": 600},
    }


def test_a_succeeded_replica_is_not_run_again_when_its_pod_is_deleted():
    world = World(pytorch(master=False)).start().exit(SECOND, 0).settle()
    world.delete(world.pods[SECOND])
    assert list(world.settle().pods) == [FIRST]
    assert world.exit(FIRST, 0).settle().state == "Succeeded"


def test_a_missing_service_is_made_again():
    world = World(pytorch(policy="Never")).start()
    del world.objects["Service", SECOND]
    assert sorted(world.settle().pods) == sorted(world.named("Service")) == ALL
    assert world.retries == (0, 0)


def test_scaling_down_and_straight_up_again_fails_nothing():
    world = World(pytorch(policy="Never")).start()
    old = world.uid(SECOND)
    assert SECOND not in world.scale(1).settle().named("Service")
    world.scale(2).exit(SECOND, 143).settle()
    assert world.uid(SECOND) == old
    assert world.finish_terminations().uid(SECOND) != old
    assert (world.state, world.retries) == ("Running", (0, 0))


def test_pods_of_a_removed_role_run_until_the_clean_up():
    world = World(pytorch(cleanPodPolicy="Running")).start()
    del world.job["spec"]["pytorchReplicaSpecs"]["Worker"]
    assert not world.settle().deleted
    assert list(world.exit(MASTER, 0).settle().finish_terminations().pods) == [MASTER]


@pytest.mark.parametrize("name", ["j-worker-01", "j-worker--1", "j-worker-x", "other"])
def test_an_owned_pod_with_an_unusable_name_stands_for_no_replica(name):
    world = World(pytorch()).start()
    world.add(world.pods[FIRST] | {"metadata": world.pods[FIRST]["metadata"] | {"name": name}})
    assert not world.sync()


def test_a_pod_in_another_namespace_cannot_pose_as_a_replica():
    world = World(pytorch(policy="Never")).start()
    world.exit(FIRST, 1).pods[FIRST]["metadata"]["namespace"] = "elsewhere"
    assert world.settle().status["lastFailure"]["reason"] == "Deleted"


def test_a_quick_suspend_and_resume_fails_nothing_and_restarts_the_deadline():
    world = World(pytorch(policy="Never", activeDeadlineSeconds=100)).start().wait(90)
    world.edit(suspend=True)
    assert conditions(world)[1:] == [
        ("Running", "False", "PyTorchJobSuspended"),
        ("Suspended", "True", "PyTorchJobSuspended"),
    ]
    assert (counts(world), world.named("Service")) == ({}, {})
    world.exit(MASTER, 0).exit(FIRST, 143).edit(suspend=False)
    assert world.state == "Created"
    assert ("Suspended", "False", "PyTorchJobResumed") in conditions(world)
    assert world.finish_terminations().start().wait(99).state == "Running"
    assert world.wait(1).state == "Failed"
    assert world.reasons().count("PyTorchJobSuspended") == 1


def test_a_job_created_suspended_has_no_pods_no_start_time_and_no_deadline():
    world = World(pytorch(suspend=True, activeDeadlineSeconds=1)).wait(1000)
    assert [c[0] for c in conditions(world)] == ["Created", "Suspended"]
    assert not world.objects
    assert "startTime" not in world.status


def test_a_suspend_drops_restarting():
    world = World(pytorch()).start().exit(FIRST, 137).settle().edit(suspend=True)
    assert [c[0] for c in conditions(world)] == ["Created", "Suspended"]


@pytest.mark.parametrize(
    ("policy", "kept"), [(None, ALL), ("None", ALL), ("Running", [FIRST]), ("All", [])]
)
def test_the_clean_pod_policy_decides_what_a_failed_job_keeps(policy, kept):
    world = World(pytorch(policy="Never", cleanPodPolicy=policy)).start()
    world.exit(FIRST, 137).settle().finish_terminations()
    assert sorted(world.pods) == sorted(world.named("Service")) == kept
    assert ("PodsOutliveJob" in world.reasons()) == (policy == "None")


def test_a_suspend_deletes_the_pods_before_their_services():
    world = World(pytorch()).start()
    world.job["spec"]["runPolicy"] = {"suspend": True}
    kinds = [delete.resource.kind for delete in world.plan().deletes]
    assert kinds == ["Pod"] * len(ALL) + ["Service"] * len(ALL)


def test_the_clean_up_finds_a_service_whose_pod_is_gone():
    world = World(pytorch(cleanPodPolicy="All")).start().exit(MASTER, 0)
    del world.objects["Pod", FIRST]
    assert not world.settle().finish_terminations().objects


@pytest.mark.parametrize("suspend", [False, True])
def test_an_ended_job_expires_on_time(suspend):
    world = World(pytorch(ttlSecondsAfterFinished=10, cleanPodPolicy="None")).start()
    world.exit(MASTER, 0).settle()
    assert not world.edit(suspend=suspend).wait(9).expired
    assert world.wait(1).expired
    assert world.state == "Succeeded"


def test_a_job_that_failed_with_no_completion_time_gets_one_and_expires():
    world = World(pytorch(ttlSecondsAfterFinished=10))
    failed = {"type": "Failed", "status": "True", "lastTransitionTime": world.time(-60)}
    world.job["status"] = {"conditions": [failed]}
    assert world.settle().expired
    assert (world.status["completionTime"], world.objects) == (world.time(-60), {})


def test_a_damaged_status_field_does_not_cost_a_job_its_verdict():
    world = World(pytorch()).start().exit(MASTER, 0).settle()
    world.objects.clear()
    world.status["restarts"] = "many"
    assert (world.settle().state, world.objects) == ("Succeeded", {})


@pytest.mark.parametrize("broken", [{}, {"nprocPerNode": 3}])
def test_a_job_of_another_manager_is_left_alone_even_if_invalid(broken):
    assert not World(pytorch(managedBy="kueue.x-k8s.io/multikueue", spec=broken)).sync()


@pytest.mark.parametrize(
    ("job", "field"),
    [
        (pytorch(workers=2_000_000_000), "spec.pytorchReplicaSpecs[Worker].replicas"),
        (pytorch(workers=-1), "spec.pytorchReplicaSpecs[Worker].replicas"),
        (pytorch(policy="Sometimes"), "restartPolicy"),
        (pytorch(pod={"containers": [{"name": "torch", "image": "x"}]}), "named pytorch"),
        (pytorch(pod={"containers": [{"name": "pytorch"}]}), "containers[0].image"),
        (pytorch(pod={"containers": [{"env": [{"name": "A", "value": 1}]}]}), "env[0].value"),
        (pytorch(backoffLimit="3"), "spec.runPolicy.backoffLimit"),
        (pytorch(recovery={"failureRules": [{"action": "Retry", "roles": ["PS"]}]}), "PS is not"),
        (pytorch() | {"spec": None}, "spec"),
        (pytorch() | {"spec": {}}, "pytorchReplicaSpecs"),
        (pytorch(workers=11) | {"metadata": {"name": "n" * 54, "namespace": "ns"}}, "at most 53"),
        (pytorch() | {"metadata": {"name": "7up", "namespace": "ns"}}, "start with a letter"),
    ],
)
def test_an_invalid_job_fails_naming_the_field_and_gets_no_pods(job, field):
    world = World(job).settle()
    verdict = world.status["conditions"][-1]
    assert verdict["reason"] == "PyTorchJobFailedValidation"
    assert field in verdict["message"]
    assert "completionTime" in world.status
    assert not world.objects


@pytest.mark.parametrize("workers", [-1, 30_000, "two"])
def test_a_running_job_that_is_edited_wrongly_loses_nothing(workers):
    world = World(pytorch()).start().exit(SECOND, 0).settle()
    before = world.status["ledger"]
    assert (world.scale(workers).settle().waiting, world.deleted) == ("InvalidSpec", [])
    assert (world.scale(2).settle().waiting, world.state) == (None, "Running")
    assert world.status["ledger"] == before


def test_an_unreadable_job_can_still_be_suspended_and_still_has_its_deadline():
    assert not World(pytorch()).start().scale("x").edit(suspend=True).finish_terminations().pods
    world = World(pytorch(activeDeadlineSeconds=5)).start().scale("x")
    assert world.wait(5).status["failureCause"] == "DeadlineExceeded"


def test_a_plugin_that_raises_holds_its_job_up_and_loses_nothing():
    class Fragile(PyTorch):
        broken = False

        def succeeded(self, job, progress):
            return 1 / 0 if self.broken else super().succeeded(job, progress)

    plugin = Fragile()
    world = World(pytorch(), plugin).start()
    plugin.broken = True
    assert world.settle().status["waiting"]["message"] == "ZeroDivisionError: division by zero"
    plugin.broken = False
    assert (world.settle().waiting, world.deleted) == (None, [])


def test_a_pod_that_the_server_finds_invalid_fails_only_a_job_that_never_ran():
    fresh, running = World(pytorch()), World(pytorch()).start().scale(3)
    fresh.last_write_error = running.last_write_error = Waiting(
        "InvalidSpec", "limits: Required value"
    )
    assert "limits: Required value" in fresh.settle().status["conditions"][-1]["message"]
    assert (running.settle().state, running.waiting) == ("Running", "InvalidSpec")


def test_a_refusal_shows_only_while_there_is_something_to_create():
    world = World(pytorch()).start().scale(3)
    world.last_write_error = Waiting("QuotaExceeded", "exceeded quota: pods")
    assert world.settle().waiting == "QuotaExceeded"
    assert world.scale(2).settle().waiting is None


@pytest.mark.parametrize(("policy", "active"), [("None", 2), ("Running", 0), ("All", 0)])
def test_a_failed_job_counts_as_active_only_the_pods_that_it_keeps(policy, active):
    world = World(pytorch(policy="Never", cleanPodPolicy=policy)).start().exit(MASTER, 1).settle()
    assert counts(world).get("active", 0) == active


def test_a_job_that_is_restored_with_its_verdict_loses_the_pods_that_it_got_meanwhile():
    backup = World(pytorch()).start().exit(MASTER, 0).settle()
    restored = World(pytorch()).wait(3600).start()
    for pod in restored.pods.values():
        pod["metadata"]["creationTimestamp"] = restored.time()
    restored.job["status"] = backup.status
    assert (restored.settle().finish_terminations().pods, restored.state) == ({}, "Succeeded")
    assert sorted(backup.settle().pods) == ALL

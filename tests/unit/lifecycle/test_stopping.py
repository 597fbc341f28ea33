"""What becomes of the pods that outlive a job which sets no cleanPodPolicy."""

import msgspec
import pytest

from tests.support.agent_job import Job
from tests.support.world import GRACE, World, pytorch
from tests.unit.backends.test_batch_replica import POD as LAUNCHER
from tests.unit.backends.test_batch_replica import running as mpi
from training_operator.client.views.rows import pod_row
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.lifecycle.stopping import DELETION_SECONDS, LAST_SAVE_SECONDS
from training_operator.model.pods import Pod
from training_operator.model.waiting import Waiting

MASTER, FIRST, SECOND = ALL = ["j-master-0", "j-worker-0", "j-worker-1"]


def stopped(world):
    return [name for name, pod in world.pods.items() if "activeDeadlineSeconds" in pod["spec"]]


def tensorflow():
    template = {"spec": {"containers": [{"name": "tensorflow", "image": "train"}]}}
    roles = {role: {"template": template} for role in ("Chief", "Worker", "PS", "Evaluator")}
    job = pytorch() | {"kind": "TFJob", "spec": {"tfReplicaSpecs": roles}}
    return World(job, TensorFlow()).start()


def test_after_a_crash_the_peers_get_a_grace_period_to_finish_a_save_and_then_stop():
    world = World(pytorch(policy="Never")).start().wait(100).exit(FIRST, 137).settle()
    assert (world.state, world.status["podsStopBy"]) == ("Failed", world.time(2 * GRACE))
    assert stopped(world.wait(GRACE - 1)) == []
    assert stopped(world.wait(1)) == [MASTER, SECOND]
    assert world.pods[MASTER]["spec"]["activeDeadlineSeconds"] == 100 + GRACE
    assert world.deleted == [] and sorted(world.named("Service")) == ALL
    assert world.status["lastFailure"]["pod"] == FIRST


def test_the_pod_that_used_up_the_retries_is_not_left_to_restart_again():
    world = World(pytorch(backoffLimit=1)).start().crash(FIRST).settle()
    assert (world.state, stopped(world)) == ("Failed", [FIRST])


def test_a_deadline_stops_the_pods_at_once_and_the_ttl_waits_for_their_grace_period():
    world = World(pytorch(activeDeadlineSeconds=10, ttlSecondsAfterFinished=0)).start().wait(10)
    assert stopped(world) == ALL
    assert not world.wait(GRACE - 1).expired
    assert world.wait(1).expired


@pytest.mark.parametrize("grace", [GRACE, 2 * LAST_SAVE_SECONDS])
def test_after_a_success_a_worker_has_time_for_its_last_save_whatever_the_ttl(grace):
    pod = {"terminationGracePeriodSeconds": grace}
    world = World(pytorch(pod=pod, ttlSecondsAfterFinished=0)).start().exit(MASTER, 0)
    world.wait(max(grace, LAST_SAVE_SECONDS) - 1).exit(FIRST, 0)
    assert (world.state, stopped(world), world.expired) == ("Succeeded", [], False)
    assert stopped(world.wait(1)) == [SECOND]
    assert world.exit(SECOND, 143).settle().expired


def test_a_parameter_server_stops_after_the_workers_and_an_evaluator_may_finish():
    world = tensorflow().exit("j-chief-0", 0).wait(60)
    assert stopped(world) == []
    assert stopped(world.exit("j-worker-0", 0).settle()) == ["j-ps-0"]
    assert stopped(world.wait(100 * LAST_SAVE_SECONDS)) == ["j-ps-0"]


def test_a_stopped_pod_is_not_shown_as_failed_unless_its_own_deadline_failed_the_job():
    world = World(pytorch(policy="Never")).start()
    for name in (FIRST, SECOND):
        world.exit(name, 143).pods[name]["status"]["reason"] = "DeadlineExceeded"
        world.wait(GRACE)
    rows = [pod_row(msgspec.convert(world.pods[name], Pod), world.job) for name in (FIRST, SECOND)]
    assert [row.status for row in rows] == ["DeadlineExceeded", "Stopped"]


def test_the_evaluator_of_a_failed_job_has_nothing_to_wait_for():
    world = tensorflow().exit("j-chief-0", 137).wait(GRACE)
    assert sorted(stopped(world)) == ["j-evaluator-0", "j-ps-0", "j-worker-0"]


def test_mpi_workers_stop_as_soon_as_the_launcher_has_succeeded():
    world, launcher = mpi()
    launcher["status"] = {"conditions": [{"type": "Complete", "status": "True"}]}
    world.exit(LAUNCHER, 0).settle()
    assert stopped(world) == [name for name in world.pods if "worker" in name] != []


def test_a_launcher_is_stopped_in_such_a_way_that_its_batch_job_does_not_replace_it():
    world, launcher = mpi(backoffLimit=3, activeDeadlineSeconds=10)
    world.wait(10)
    assert (world.state, launcher["spec"]["backoffLimit"]) == ("Failed", 0)
    assert LAUNCHER in stopped(world) and world.deleted == []


def test_a_pod_that_has_no_node_is_deleted():
    world = World(pytorch(policy="Never")).settle().run(MASTER, FIRST).exit(FIRST, 137).settle()
    assert sorted(world.pods) == [MASTER, FIRST]


def test_a_pod_is_deleted_if_admission_keeps_refusing_its_deadline(monkeypatch):
    world = World(pytorch(activeDeadlineSeconds=10)).start()
    monkeypatch.setattr(world, "_update", lambda update: False)
    world.wait(10 + DELETION_SECONDS)
    assert world.deleted == []
    world.last_write_error = Waiting("AdmissionRefused", "pods are immutable")
    assert [each.name for each in world.plan().deletes] == ALL


@pytest.mark.parametrize("code", [0, 137])
def test_a_none_that_the_author_wrote_holds(code):
    world = World(pytorch(policy="Never", cleanPodPolicy="None")).start().exit(MASTER, code)
    assert stopped(world.wait(100 * LAST_SAVE_SECONDS)) == []
    assert "podsStopBy" not in world.status


def test_a_job_that_an_earlier_release_has_ended_keeps_its_pods():
    world = World(pytorch(policy="Never")).start().exit(MASTER, 137).settle()
    del world.job["status"]["podsStopBy"]
    assert stopped(world.wait(100 * LAST_SAVE_SECONDS)) == []


def test_a_pod_whose_agent_has_reported_the_crash_counts_as_failed_and_may_exit_by_itself():
    job = Job("pods", limit=0)
    job.fail(1)
    world = job.world
    assert (world.state, stopped(world)) == ("Failed", [MASTER, SECOND])
    assert [each.get("failed") for each in world.status["replicaStatuses"].values()] == [None, 1]
    assert stopped(world.wait(GRACE - 1)) == [MASTER, SECOND]
    assert stopped(world.wait(1)) == ALL
    job.exit(1, 1)
    world.pods[FIRST]["status"]["reason"] = "DeadlineExceeded"
    row = pod_row(msgspec.convert(world.pods[FIRST], Pod), world.job)
    assert row.status == "Error (exit code 1)"

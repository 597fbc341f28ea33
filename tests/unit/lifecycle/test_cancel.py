"""What a cancel does to a job in each state. The conformance suite has the plain cases."""

import pytest

from tests.support.agent_job import Job
from tests.support.world import World, pytorch
from training_operator.history.kept_logs import MAX_STOPPED_PODS
from training_operator.model.plan import Milestone
from training_operator.model.snapshot import StoredJob
from training_operator.model.state import CANCEL

MASTER, FIRST, SECOND = ALL = ["j-master-0", "j-worker-0", "j-worker-1"]
BACKENDS = pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])


def cancel(world, value="true"):
    world.job["metadata"].setdefault("annotations", {})[CANCEL] = value
    return world


def terminating(world):
    return [name for name, pod in world.pods.items() if "deletionTimestamp" in pod["metadata"]]


@BACKENDS
def test_all_ranks_get_sigterm_at_once_and_nothing_counts_as_a_failure(backend):
    job = Job(backend)
    world = cancel(job.world)
    plan = world.plan()
    assert plan.milestones == [Milestone.CANCELLED]
    assert [(event.reason, event.warning) for event in plan.events] == [("Cancelled", False)]
    assert [record.fields["cause"] for record in plan.history.records] == ["Cancelled"]
    assert (job.told(), job.directive().sigterm) == (("Stop", 1), True)
    for rank in range(3):
        job.exit(rank, 1)  # This is how torchrun answers SIGTERM.
    assert "lastFailure" not in world.status
    assert world.kind.state(StoredJob.from_json(world.job)) == "Cancelled"


def test_an_agent_that_would_answer_with_sigkill_gets_its_signal_from_the_kubelet():
    job = Job("pods")
    job.report(1, "Running", version=1)
    cancel(job.world)
    assert job.told()[0] == "End" and terminating(job.world) == ALL


def test_only_the_value_true_cancels():
    assert cancel(World(pytorch()).start(), "false").settle().state == "Running"


def test_a_job_that_never_started_gets_no_pod():
    world = cancel(World(pytorch())).settle()
    assert (world.status["failureCause"], world.pods) == ("Cancelled", {})


def test_a_suspended_job_is_not_said_to_resume():
    world = cancel(World(pytorch(suspend=True)).settle()).settle()
    assert world.reasons() == ["PyTorchJobSuspended", "Cancelled"]


def test_a_job_in_its_back_off_does_not_start_again():
    world = World(pytorch(recovery={"restartScope": "Job"})).start()
    world.exit(FIRST, 137).settle().finish_terminations()
    assert world.waiting == "BackOff"
    cancel(world).wait(600)
    assert (world.status["failureCause"], world.retries) == ("Cancelled", (1, 0))
    assert (world.waiting, world.pods) == (None, {})


@pytest.mark.parametrize(("code", "result"), [(0, "Succeeded"), (1, "Failed")])
@pytest.mark.parametrize("manager_is_away", [False, True])
def test_a_result_stands_and_the_pods_that_outlive_it_are_stopped(code, result, manager_is_away):
    world = World(pytorch(policy="Never", cleanPodPolicy="None")).start().exit(MASTER, code)
    if not manager_is_away:
        assert terminating(world.settle()) == []
    cancel(world).settle()
    assert (world.state, terminating(world)) == (result, [FIRST, SECOND])
    assert world.status.get("failureCause") != "Cancelled"


def test_the_job_and_its_services_outlast_the_grace_period_but_not_a_lost_node():
    world = World(pytorch(cleanPodPolicy="All", ttlSecondsAfterFinished=0)).start()
    services = set(world.named("Service"))
    cancel(world).wait(29)
    assert services and set(world.named("Service")) == services and not world.expired
    assert world.wait(1).expired


def test_the_logs_of_the_first_ranks_are_kept():
    kept = cancel(World(pytorch(12)).start()).plan().history.stopping_pods
    assert list(kept) == [MASTER, *(f"j-worker-{n}" for n in range(MAX_STOPPED_PODS - 1))]


@pytest.mark.parametrize(("policy", "stopped"), [("Running", ALL), ("None", [])])
def test_a_deadline_also_leaves_services_and_keeps_logs_while_pods_save(policy, stopped):
    world = World(pytorch(activeDeadlineSeconds=10, cleanPodPolicy=policy)).start()
    world.wait(11)
    assert (world.state, terminating(world)) == ("Failed", stopped)
    assert [*world.plan().history.stopping_pods] == stopped
    assert len(world.named("Service")) == 3
    world.finish_terminations()
    assert len(world.settle().named("Service")) == 3 - len(stopped)

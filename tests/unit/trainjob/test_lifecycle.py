"""A TrainJob's life, under either execution."""

from datetime import timedelta

import msgspec
import pytest

from tests.support.trainjobs import START, World, pod_of, pod_patch, replicated, runtime, train_job
from training_operator.agent.reporting import StatusEndpoint
from training_operator.backends.jobset.sources import JobSet
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.model.snapshot import Snapshot, StoredJob

either_execution = pytest.mark.parametrize("jobset", [False, True], ids=["built-in", "jobset"])


def workload(world):
    live = [*world.all("JobSet").values(), *world.all("Job").values()]
    return [each for each in live if "deletionTimestamp" not in each["metadata"]]


def template(world):
    (found,) = workload(world)
    return pod_of(found["spec"].get("replicatedJobs", [found])[0])


def jobset_status(condition=None, **counts):
    conditions = [{"type": condition, "status": "True", "reason": "Why"}] if condition else []
    return {"conditions": conditions, "replicatedJobsStatus": [{"name": "node", **counts}]}


def report(world, condition=None, **counts):
    if world.all("JobSet"):
        condition = {"Complete": "Completed"}.get(condition, condition)
        world.all("JobSet")["t"]["status"] = jobset_status(condition, **counts)
        world.settle()
    else:
        world.report("t-node-0", condition, **counts)


@either_execution
def test_a_running_job_has_no_condition_even_after_a_resume(jobset):
    world = World(train_job(), runtime(), jobset=jobset)
    report(world, active=1, ready=1)
    assert (world.status["state"], world.conditions) == ("Running", [])
    world.edit(suspend=True)
    assert world.conditions == [("Suspended", "Suspended")]
    assert workload(world)[0]["spec"]["suspend"]
    world.edit(suspend=False)
    assert (world.status["state"], world.conditions) == ("Running", [])
    assert not workload(world)[0]["spec"]["suspend"]
    report(world, "Complete")
    assert world.milestones == ["CREATED", "RUNNING", "SUCCEEDED"]


@either_execution
def test_the_deadline_rests_while_suspended_and_starts_over_on_resume(jobset):
    job = train_job(activeDeadlineSeconds=10)
    world = World(job, runtime(), jobset=jobset)
    assert world.last_plan.wake_at == START + timedelta(seconds=10)
    world.edit(suspend=True)
    world.wait(100)
    world.edit(suspend=False)
    report(world, active=1, ready=1)
    world.wait(9)
    assert not world.conditions
    world.wait(1)
    assert (world.conditions, workload(world)) == ([("Failed", "DeadlineExceeded")], [])
    assert world.status["jobsStatus"][0]["active"] == 0


def test_messages_are_worded_as_trainer_words_them():
    world = World(train_job(suspend=True, activeDeadlineSeconds=10), runtime())
    world.edit(suspend=False)
    world.wait(10)
    said = {event.reason: event.message for event in world.recorded_events}
    assert said["Suspended"] == "TrainJob is suspended"
    assert said["Resumed"] == "TrainJob is resumed"
    assert said["DeadlineExceeded"] == "TrainJob exceeded its active deadline"
    assert world.status["conditions"][0]["message"] == said["DeadlineExceeded"]


def test_the_deadline_holds_for_a_job_that_never_finds_its_runtime():
    world = World(train_job(activeDeadlineSeconds=10))
    world.wait(10)
    assert (world.conditions, world.waiting) == ([("Failed", "DeadlineExceeded")], None)


@either_execution
@pytest.mark.parametrize("verdict", ["Complete", "Failed"])
def test_a_verdict_is_permanent_and_starts_the_ttl(jobset, verdict):
    job = train_job(ttlSecondsAfterFinished=10, activeDeadlineSeconds=5)
    world = World(job, runtime(), jobset=jobset)
    report(world, verdict)
    final = world.status
    world.remove(*(("JobSet", "t") if jobset else ("Job", "t-node-0")))
    world.edit(suspend=True)
    world.wait(9)
    assert (world.status, workload(world), world.last_plan.delete_job) == (final, [], False)
    assert world.last_plan.wake_at == START + timedelta(seconds=10)
    world.wait(1)
    assert world.last_plan.delete_job


def test_a_jobset_that_vanishes_as_it_ends_still_gives_its_verdict():
    world = World(train_job(), runtime(), jobset=True)
    last = world.objects.pop(("JobSet", "t")) | {"status": jobset_status("Failed", failed=1)}
    plan = world.plan(tombstones={(JOBSETS, "t"): msgspec.convert(last, JobSet)})
    assert (plan.status.state, plan.builds) == ("Failed", False)


def test_a_jobsets_restarts_are_mirrored():
    world = World(train_job(), runtime(), jobset=True)
    world.all("JobSet")["t"]["status"] = {"restarts": 3, "restartsCountTowardsMax": 1}
    world.settle()
    assert [world.status[key] for key in ("state", "restarts", "freeRestarts")] == [
        "Restarting",
        1,
        2,
    ]


@either_execution
@pytest.mark.parametrize("change", ["edit", "delete"])
def test_a_job_keeps_the_runtime_that_it_began_with(jobset, change):
    world = World(train_job(suspend=True), runtime(), jobset=jobset)
    world.put(runtime(replicated(container={"image": "other"})))
    if change == "delete":
        world.remove("TrainingRuntime", "runtime")
    world.edit(runtimePatches=[pod_patch(nodeSelector={"a": "b"})], suspend=False)
    world.collect()
    assert template(world)["containers"][0]["image"] == "example.com/i:1"
    assert (template(world)["nodeSelector"], world.waiting) == ({"a": "b"}, None)


def test_an_emptied_patch_takes_back_what_it_gave_a_jobset():
    job = train_job(suspend=True, runtimePatches=[pod_patch(nodeSelector={"a": "b"})])
    world = World(job, runtime(), jobset=True)
    world.edit(runtimePatches=[{"manager": "example.com/queue"}])
    assert "nodeSelector" not in template(world)


def test_a_job_keeps_the_execution_that_it_began_with():
    built_in = World(train_job(), runtime())
    built_in.absent = set()
    built_in.remove("Job", "t-node-0")
    assert [each["kind"] for each in workload(built_in)] == ["Job"]

    delegated = World(train_job(), runtime(), jobset=True)
    delegated.absent = {"JobSet"}
    delegated.remove("JobSet", "t")
    assert (workload(delegated), delegated.waiting) == ([], "JobSetCRDMissing")


@either_execution
def test_a_bad_edit_holds_a_job_that_has_begun_and_does_not_end_it(jobset):
    world = World(train_job(), runtime(), jobset=jobset)
    world.edit(runtimePatches=[pod_patch("nowhere")], suspend=True)
    assert workload(world)[0]["spec"]["suspend"]
    world.edit(suspend=False)
    assert (world.waiting, world.conditions) == ("InvalidSpec", [])
    world.edit(runtimePatches=[])
    assert (world.waiting, workload(world)[0]["spec"]["suspend"]) == (None, False)


def test_a_job_of_multikueue_is_left_alone():
    world = World(train_job(managedBy="kueue.x-k8s.io/multikueue"), runtime())
    assert (world.status, len(world.objects)) == ({}, 2)


def test_reported_progress_survives_the_operators_writes():
    progress = {"lastUpdatedTime": "2030-01-01T00:00:00Z", "progressPercentage": 0}
    world = World(train_job() | {"status": {"trainerStatus": progress}}, runtime())
    report(world, "Complete")
    assert world.status["trainerStatus"] == progress


@either_execution
@pytest.mark.parametrize("gang", ["coscheduling", "volcano"])
def test_a_pod_group_exists_only_while_pods_may_run(jobset, gang):
    world = World(train_job(suspend=True), runtime(gang={gang: {}}), jobset=jobset)
    assert not world.all("PodGroup")
    world.job["spec"]["suspend"] = False
    first = world.plan()
    assert ([each.resource.kind for each in first.creates], first.updates) == (["PodGroup"], [])
    world.settle()
    world.edit(suspend=True)
    assert not world.all("PodGroup")
    world.edit(suspend=False)
    assert world.all("PodGroup")
    report(world, "Failed")
    assert not world.all("PodGroup")


def test_pods_get_the_current_authority_and_wait_for_the_first():
    authority = [""]
    endpoint = StatusEndpoint("https://operator.svc:10443", lambda: authority[0])
    world = World(train_job(), runtime(), endpoint=endpoint)
    assert (world.waiting, workload(world)) == ("ProgressCertificateMissing", [])
    assert world.kind.plan(
        Snapshot(StoredJob.from_json(world.job), world.now, world.caches)
    ).wake_at
    for authority[0] in ("first", "first and second"):
        world.settle()
        assert world.all("ConfigMap")["t-tls-config"]["data"] == {"ca.crt": authority[0]}
    assert template(world)["volumes"][0]["name"] == "kubeflow-trainer-token"


def test_an_unreadable_report_does_not_hold_the_job_up():
    world = World(train_job() | {"status": {"trainerStatus": {"lastUpdatedTime": "?"}}}, runtime())
    assert workload(world)

"""JobSet's rules, as the built-in execution applies them."""

import pytest

from tests.support.trainjobs import (
    World,
    after,
    mpi_runtime,
    pod_of,
    pod_patch,
    replicated,
    runtime,
    train_job,
)

NODE, FETCH = "t-node-0", "t-fetch-0"


def staged(**jobset):
    fetch = replicated("fetch", "dataset-initializer")
    return runtime(fetch, replicated(dependsOn=after("fetch", "Complete")), **jobset)


def pair(**jobset):
    return runtime(replicated(), replicated("side", None, replicas=2), **jobset)


def attempts(world):
    label = "jobset.sigs.k8s.io/restart-attempt"
    return {name: job["metadata"]["labels"][label] for name, job in world.all("Job").items()}


def test_a_job_waits_for_the_state_that_it_depends_on():
    world = World(train_job(), staged())
    world.report(FETCH, active=1, ready=1)
    assert [*world.all("Job")] == [FETCH]
    world.report(FETCH, "Complete")
    assert [*world.all("Job")] == [FETCH, NODE]


def test_in_order_each_job_waits_until_those_before_are_ready():
    world = World(train_job(), pair(startupPolicy={"startupPolicyOrder": "InOrder"}))
    world.report(NODE, active=1)
    assert [*world.all("Job")] == [NODE]
    world.report(NODE, active=1, ready=1)
    assert [*world.all("Job")] == [NODE, "t-side-0", "t-side-1"]


def test_a_completed_job_is_not_run_again_when_it_is_deleted():
    world = World(train_job(), staged())
    world.report(FETCH, "Complete")
    world.remove("Job", FETCH)
    assert [*world.all("Job")] == [NODE]
    world.report(NODE, "Complete")
    assert world.conditions == [("Complete", "AllJobsCompleted")]


def test_an_unfinished_job_that_is_deleted_comes_back():
    world = World(train_job(), runtime())
    world.remove("Job", NODE)
    assert [*world.all("Job")] == [NODE]


@pytest.mark.parametrize(
    ("policy", "order"),
    [
        (None, [NODE, "t-side-0", "t-side-1"]),
        ({"operator": "Any"}, ["t-side-1"]),
        ({"operator": "All", "targetReplicatedJobs": ["side"]}, ["t-side-0", "t-side-1"]),
        ({"operator": "Any", "targetReplicatedJobs": ["node"]}, ["t-side-0", NODE]),
    ],
)
def test_success_comes_with_the_last_job_needed_and_stops_the_rest(policy, order):
    world = World(train_job(), pair(successPolicy=policy))
    for name in order:
        assert not world.conditions
        world.report(name, "Complete")
    assert world.conditions == [("Complete", "AllJobsCompleted")]
    assert {*world.terminating()} == {*world.all("Job")} - {*order}


def test_an_mpi_job_of_one_node_does_not_succeed_by_its_empty_worker_job():
    blueprint = mpi_runtime()
    blueprint["spec"]["template"]["spec"]["successPolicy"] = {"operator": "Any"}
    world = World(train_job(trainer={"numNodes": 1}), blueprint)
    world.report(NODE, "Complete")
    assert not world.conditions
    world.report("t-launcher-0", "Complete")
    assert world.status["state"] == "Complete"


def rule(action, **conditions):
    return {"maxRestarts": 1, "rules": [{"action": action, **conditions}]}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (None, "FailedJobs"),
        ({}, "ReachedMaxRestarts"),
        ({"maxRestarts": 1}, "restarts"),
        (rule("FailJobSet"), "FailJobSetFailurePolicyAction"),
        (rule("FailJobSet", targetReplicatedJobs=["side"]), "restarts"),
        (rule("FailJobSet", onJobFailureReasons=["DeadlineExceeded"]), "restarts"),
        (rule("FailJobSet", onJobFailureMessagePatterns=["(.*)*(.*)*!"]), "restarts"),
        (
            rule("RestartJobSetAndIgnoreMaxRestarts", onJobFailureMessagePatterns=["code 4[0-9]"]),
            "freeRestarts",
        ),
    ],
)
def test_the_first_matching_rule_answers_a_failure(policy, expected):
    world = World(train_job(), pair(failurePolicy=policy))
    world.report(NODE, "Failed", "PodFailurePolicy", "a container ended with exit code 42, " * 3)
    if expected.lower().endswith("restarts") and expected != "ReachedMaxRestarts":
        assert (world.status[expected], world.conditions) == (1, [])
    else:
        assert world.conditions == [("Failed", expected)]
        assert NODE in world.status["conditions"][0]["message"]
        assert world.terminating() == ["t-side-0", "t-side-1"]


def test_a_restart_counts_once_reruns_everything_and_ends_at_the_limit():
    world = World(train_job(), staged(failurePolicy={"maxRestarts": 1}))
    world.report(FETCH, "Complete")
    world.report(NODE, "Failed")
    assert (world.status["state"], world.terminating()) == ("Restarting", [FETCH, NODE])
    world.collect()
    assert attempts(world) == {FETCH: "1"}
    world.report(FETCH, "Failed")
    assert (world.status["restarts"], world.conditions) == (1, [("Failed", "ReachedMaxRestarts")])


@pytest.mark.parametrize(("strategy", "early"), [("Recreate", True), ("BlockingRecreate", False)])
def test_only_a_blocking_restart_waits_for_every_old_job(strategy, early):
    world = World(train_job(), pair(failurePolicy={"maxRestarts": 1, "restartStrategy": strategy}))
    world.report(NODE, "Failed")
    world.collect(NODE)
    assert (NODE in world.all("Job")) == early
    world.collect()
    assert [*attempts(world).values()] == ["1"] * 3


def test_a_resume_keeps_the_jobs_unless_a_patch_has_changed_them():
    world = World(train_job(suspend=True), pair())
    assert [job["spec"]["suspend"] for job in world.all("Job").values()] == [True] * 3
    world.edit(runtimePatches=[pod_patch(nodeSelector={"flavor": "a"})])
    world.edit(suspend=False)
    assert world.terminating() == [NODE]
    world.collect()
    assert [job["spec"]["suspend"] for job in world.all("Job").values()] == [False] * 3
    assert pod_of(world.all("Job")[NODE])["nodeSelector"] == {"flavor": "a"}


def test_a_resumed_launcher_waits_for_its_workers_again():
    world = World(train_job(trainer={"numNodes": 2}), mpi_runtime())
    world.report(NODE, active=1, ready=1)
    world.edit(suspend=True)
    world.report(NODE)
    world.edit(suspend=False)
    assert [job["spec"]["suspend"] for job in world.all("Job").values()] == [False, True]


def test_the_runtimes_ttl_removes_the_jobs_but_neither_the_verdict_nor_retained_claims():
    claims = [
        {"templates": [{"metadata": {"name": name}}], "retentionPolicy": {"whenDeleted": fate}}
        for name, fate in (("cache", "Delete"), ("models", "Retain"))
    ]
    world = World(train_job(), runtime(ttlSecondsAfterFinished=10, volumeClaimPolicies=claims))
    world.report(NODE, "Failed")
    world.wait(9)
    assert not world.terminating()
    world.wait(1)
    world.collect()
    assert not world.all("Job") and not world.all("Service")
    assert [*world.all("PersistentVolumeClaim")] == ["models-t"]
    assert "ownerReferences" not in world.all("PersistentVolumeClaim")["models-t"]["metadata"]
    assert world.conditions == [("Failed", "FailedJobs")]


def test_without_dns_names_there_is_no_service():
    world = World(train_job(), runtime(network={"enableDNSHostnames": False}))
    assert not world.all("Service")
    assert "subdomain" not in pod_of(world.all("Job")[NODE])


@pytest.mark.parametrize(
    ("settings", "feature"),
    [
        ({"failurePolicy": rule("RestartJob")}, "RestartJob"),
        ({"failurePolicy": {"restartStrategy": "InPlaceRestart"}}, "InPlaceRestart"),
        ({"managedBy": "example.com/other"}, "managedBy"),
        (
            {"metadata": {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "zone"}}},
            "exclusive-topology",
        ),
    ],
)
def test_a_feature_that_needs_jobset_is_refused_by_name_only_without_it(settings, feature):
    world = World(train_job(), runtime(**settings))
    assert world.conditions == [("Failed", "InvalidSpec")]
    assert feature in world.status["conditions"][0]["message"]
    assert World(train_job(), runtime(**settings), jobset=True).all("JobSet")

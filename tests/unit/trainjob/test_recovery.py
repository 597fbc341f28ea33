"""A TrainJob's retries: by its own settings, by its runtime's, or left to Kubernetes."""

import pytest

from tests.support.trainjob_cluster import NODE, Cluster
from tests.support.trainjobs import env_of, pod_of, replicated, runtime
from training_operator.trainjob.runtimes import shipped_runtimes

WHOLE = {"restartScope": "Job"}
either_execution = pytest.mark.parametrize("jobset", [False, True], ids=["built-in", "jobset"])


def shipped(name="torch-distributed"):
    found = next(each for each in shipped_runtimes() if each["metadata"]["name"] == name)
    return found | {"kind": "TrainingRuntime", "metadata": {"name": "runtime"}}


def test_the_shipped_runtime_spends_no_retry_on_disruptions_nor_on_the_peers_that_they_fail():
    world = Cluster(shipped())
    victim, peer = world.start()
    for attempt in range(1, 8):
        world.exit(victim, 143, disrupted=True)
        world.exit(peer, 1)
        victim, peer = world.restart()
        assert world.all("ConfigMap")["t-attempt"]["data"]["attempt"] == str(attempt)
    assert (world.status["state"], world.retries) == ("Running", (0, 7))


def test_a_crash_loop_on_the_shipped_runtime_shows_and_leaves_its_last_pod():
    world = Cluster(shipped())
    victim, _ = world.start()
    for attempt in range(1, 7):
        world.exit(victim, 1)
        victim, _ = world.restart()
        assert (world.retries, world.status["lastFailure"]["exitCode"]) == ((attempt, 0), 1)
    world.exit(victim, 1)
    world.wait(3)
    assert world.conditions == [("Failed", "BackoffLimitExceeded")]
    assert world.status["lastFailure"]["pod"] == victim["metadata"]["name"]
    assert (world.terminating(), world.all("Job")[NODE]["spec"]["suspend"]) == ([], True)


def test_a_pod_that_vanished_while_no_operator_ran_restarts_the_job_for_free():
    world = Cluster(recovery=WHOLE, backoffLimit=0)
    world.finish_deletion(world.start()[0])
    world.report(NODE, failed=1, active=1)
    world.restart()
    assert world.retries == (0, 1)


@either_execution
def test_without_recovery_the_retries_that_kubernetes_makes_are_counted(jobset):
    world = Cluster(runtime(failurePolicy={"maxRestarts": 1}), jobset=jobset)
    pod, _ = world.start()
    crash = {"terminated": {"exitCode": 3, "finishedAt": world.time()}}
    pod["status"]["containerStatuses"][0] |= {"restartCount": 2, "lastState": crash}
    world.report(NODE, active=2, failed=1)
    assert (world.retries, world.status["lastFailure"]["exitCode"]) == ((3, 0), 3)
    if not jobset:  # They do not use up the failurePolicy's restarts.
        world.report(NODE, "Failed", "BackoffLimitExceeded")
        assert (world.status["state"], world.retries) == ("Restarting", (4, 0))


@either_execution
def test_by_replica_each_failed_pod_is_counted_once_and_then_deleted(jobset):
    world = Cluster(backoffLimit=1, recovery={}, jobset=jobset)
    first, second = world.start()
    world.exit(first, 137)
    world.delete(second)
    world.settle()
    world.exit(second, 143)
    world.wait(60)
    assert (world.retries, world.status["state"]) == ((1, 1), "Restarting")
    assert (world.waiting, [*world.all("Pod").values()]) == (None, [second])
    assert world.all("ConfigMap")["t-attempt"]["data"] == {"attempt": "2"}

    world.finish_deletion(second)
    third, _ = world.start()
    assert (world.status["state"], "accounted" in world.status["ledger"]) == ("Running", False)
    world.exit(third, 137)
    world.settle()
    assert (world.conditions, world.retries) == ([("Failed", "BackoffLimitExceeded")], (1, 1))
    assert third in world.all("Pod").values()
    assert world.all("JobSet" if jobset else "Job")["t" if jobset else NODE]["spec"]["suspend"]


@either_execution
def test_a_rule_fails_the_job(jobset):
    rules = [{"action": "FailJob", "roles": ["node"], "exitCodes": [3]}]
    world = Cluster(recovery={"failureRules": rules}, jobset=jobset)
    world.exit(world.start()[0], 3)
    world.settle()
    assert world.conditions == [("Failed", "ReplicaFailed")]


@either_execution
@pytest.mark.parametrize("recovery", [None, {}, WHOLE], ids=["none", "replica", "job"])
def test_a_pod_that_exits_with_0_on_a_shutdown_is_no_success(jobset, recovery):
    world = Cluster(recovery=recovery, jobset=jobset, nodes=1)
    world.exit(*world.start(), 0, disrupted=True)
    for each in world.all("JobSet").values():
        each["status"]["conditions"] = [{"type": "Completed", "status": "True"}]
    world.report(NODE, "Complete", succeeded=1)
    assert (world.status["state"], world.retries) == ("Restarting", (0, 1))
    (old,) = world.terminating_objects()
    assert old["kind"] == ("JobSet" if jobset else "Job")

    for each in (
        *world.all("Pod").values(),
        *world.all("Job").values(),
        *world.all("JobSet").values(),
    ):
        world.finish_deletion(each)
    world.wait(1)
    world.start()
    assert (world.status["state"], world.retries) == ("Running", (0, 1))


@either_execution
def test_an_injected_container_does_not_keep_the_job_running(jobset):
    world = Cluster(jobset=jobset)
    for pod in world.start():
        pod["status"]["containerStatuses"].append({"name": "proxy"})
        world.exit(pod, 0, phase="Running")
    world.wait(10)
    assert world.conditions == [("Complete", "AllJobsCompleted")]


@either_execution
def test_the_start_timeout_says_how_many_pods_started(jobset):
    world = Cluster(recovery={"startTimeoutSeconds": 60}, jobset=jobset)
    world.start(0)
    world.wait(60)
    assert world.conditions == [("Failed", "StartTimeout")]
    assert "only 1 of 2 pods" in world.status["conditions"][0]["message"]


def test_a_resume_begins_a_new_attempt_and_costs_nothing():
    world = Cluster(recovery=WHOLE)
    pods = world.start()
    world.edit(suspend=True)
    for pod in pods:
        world.delete(pod)
    world.edit(suspend=False)
    world.collect()
    assert env_of({"template": world.all("Job")[NODE]})["TRAINING_ATTEMPT"] == "1"
    assert (world.retries, "lastFailure" in world.status) == ((0, 0), False)


@either_execution
def test_no_pod_is_made_until_the_gang_is_admitted(jobset):
    world = Cluster(runtime(gang={"volcano": {}}), jobset=jobset)
    assert (world.waiting, world.all("Job")) == ("GangNotAdmitted", {})
    assert [each["spec"]["suspend"] for each in world.all("JobSet").values()] == [True] * jobset
    world.all("PodGroup")["t"]["status"] = {"phase": "Inqueue"}
    world.settle()
    made = world.all("JobSet" if jobset else "Job").values()
    assert [each["spec"]["suspend"] for each in made] == [False]


@either_execution
def test_a_restored_job_that_has_ended_stops_what_it_began_again(jobset):
    backup = Cluster()
    backup.report(NODE, "Complete")
    restored = Cluster(jobset=jobset)
    restored.wait(3600)
    (made,) = restored.all("JobSet" if jobset else "Job").values()
    made["metadata"]["creationTimestamp"] = restored.time()
    restored.job["status"] = backup.status
    restored.settle()
    restored.collect()
    assert (restored.all("JobSet"), restored.all("Job")) == ({}, {})


def test_a_shared_service_and_a_retained_claim_are_made_again():
    claim = {
        "templates": [{"metadata": {"name": "m"}}],
        "retentionPolicy": {"whenDeleted": "Retain"},
    }
    world = Cluster(runtime(network={"subdomain": "team"}, volumeClaimPolicies=[claim]))
    for kind, name in (("Service", "team"), ("PersistentVolumeClaim", "m-t")):
        world.remove(kind, name)
        assert name in world.all(kind)


def test_a_job_overrides_its_runtimes_recovery_field_by_field_even_by_annotation():
    def restarts_together(**settings):
        world = Cluster(shipped(), **settings)
        world.exit(world.start()[0], 1)
        world.wait(5)
        return world.terminating() == [NODE]

    by_replica = '{"restartScope": "Replica"}'
    assert restarts_together(recovery={"startTimeoutSeconds": 5})
    assert not restarts_together(recovery={"restartScope": "Replica"})
    assert not restarts_together(annotations={"training.kubeflow.org/recovery": by_replica})


def test_the_backoff_limit_and_the_ttl_can_be_annotations():
    names = ("backoff-limit", "ttl-seconds-after-finished")
    world = Cluster(shipped(), annotations={f"training.kubeflow.org/{n}": "0" for n in names})
    world.exit(world.start()[0], 137)
    world.settle()
    assert not world.last_plan.delete_job, "the other pod may still be saving"
    world.wait(61)
    assert (world.conditions, world.last_plan.delete_job) == (
        [("Failed", "BackoffLimitExceeded")],
        True,
    )


def test_a_jobset_is_told_which_failures_are_free_and_which_are_final():
    rules = [{"action": "FailJob", "exitCodes": [3, 2]}, {"action": "Retry", "roles": ["side"]}]
    blueprint = runtime(replicated(), replicated("side", None))
    world = Cluster(
        blueprint, recovery=WHOLE | {"failureRules": rules}, backoffLimit=4, jobset=True
    )
    spec = world.all("JobSet")["t"]["spec"]
    policy, node = spec["failurePolicy"], spec["replicatedJobs"][0]
    assert (policy["maxRestarts"], policy["restartStrategy"]) == (4, "BlockingRecreate")
    assert (node["template"]["spec"]["backoffLimit"], pod_of(node)["restartPolicy"]) == (0, "Never")
    assert node["template"]["spec"]["podFailurePolicy"]["rules"] == [
        {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2, 3]}},
    ]
    assert [
        (rule["action"], rule["onJobFailureMessagePatterns"])
        for rule in policy["rules"]
        if rule.get("targetReplicatedJobs") == ["node"]
    ] == [
        ("RestartJobSetAndIgnoreMaxRestarts", ["rule at index 0$"]),
        ("FailJobSet", ["rule at index 1$"]),
    ]


@pytest.mark.parametrize(
    ("recovery", "field"),
    [
        (WHOLE | {"failureRules": [{"action": "Retry", "reasons": ["OOMKilled"]}]}, "[0].reasons"),
        (WHOLE | {"failureRules": [{"action": "Retry"}] * 20}, "at most 19"),
        ({"forceDeleteAfterSeconds": 5}, "forceDeleteAfterSeconds"),
    ],
)
def test_what_jobset_cannot_express_is_refused_by_name_only_under_it(recovery, field):
    world = Cluster(recovery=recovery, jobset=True)
    assert world.conditions == [("Failed", "InvalidSpec")]
    assert field in world.status["conditions"][0]["message"]
    assert Cluster(recovery=recovery).all("Job")


def test_a_rule_for_an_unknown_replicated_job_is_refused():
    world = Cluster(recovery={"failureRules": [{"action": "Retry", "roles": ["Worker"]}]})
    assert "Worker is not a role; the roles are node" in world.status["conditions"][0]["message"]

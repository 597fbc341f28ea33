import msgspec
import pytest

from tests.support.commands import manifest, pytorch, replicas, train_job
from training_operator.client.job import DIRECTORY, RUN_MANAGER
from training_operator.client.lookup import kind_for
from training_operator.client.views.summary import detail
from training_operator.model.failures import describe
from training_operator.model.pods import BatchJob
from training_operator.model.status import Failure
from training_operator.model.waiting import AGENT_NEEDS
from training_operator.operator import Settings, job_kinds

KINDS = job_kinds(Settings())


def summary(job, batch_jobs=()):
    job["metadata"] |= {"namespace": "ns", "creationTimestamp": "2030-01-01T00:00:00Z"}
    return detail(kind_for(job, KINDS), job, [], msgspec.convert(batch_jobs, list[BatchJob]))


def roles(found):
    return {row.role: row.replicas for row in found.replicas}


@pytest.mark.parametrize("make", [pytorch, train_job])
def test_each_kind_has_its_run_policy_read_from_its_own_place(make):
    found = summary(make(backoffLimit=3, managedBy="example.com/other"))
    assert found.backoff_limit == 3
    assert "managedBy is example.com/other" in found.cause


def test_a_plugins_own_fields_are_not_taken_for_a_run_policy():
    job = manifest("SweepJob", "example.org/v1", backoffLimit=3, replicaSpecs={"A": replicas()})
    assert summary(job).backoff_limit is None


def test_a_known_kind_has_roles_only_in_its_replicas_field():
    job = pytorch(2)
    job["spec"]["other"] = {"Helper": replicas()}
    launcher = {"metadata": {"name": "job-launcher"}}
    assert roles(summary(job, [launcher])) == {"Master": 1, "Worker": 2}


def test_the_roles_of_a_plugin_that_is_not_loaded_are_found():
    job = manifest("SweepJob", "example.org/v1", grid={"lr": {}}, trials={"Trial": replicas(4)})
    assert roles(summary(job)) == {"Trial": 4}


def test_a_trainjobs_roles_come_from_its_batch_jobs():
    names = ("job-node-0", "job-node-1", "job-model-initializer-0")
    batch_jobs = [{"metadata": {"name": name}, "spec": {"parallelism": 2}} for name in names]
    assert roles(summary(train_job(), batch_jobs)) == {"node": 4, "model-initializer": 2}


@pytest.mark.parametrize("spec", [None, [], {"runPolicy": 1, "pytorchReplicaSpecs": "text"}])
@pytest.mark.parametrize("kind", ["PyTorchJob", "UnknownJob"])
def test_a_malformed_spec_is_still_summarized(kind, spec):
    found = summary(manifest(kind) | {"spec": spec})
    assert (found.state, found.backoff_limit, found.replicas) == ("Created", None, [])


def test_a_summary_has_the_duration_the_report_and_the_goodput():
    metrics = [{"name": "global_step", "value": "1200"}, {"name": "loss", "value": "0.5"}]
    status = {
        "state": "Complete",
        "startTime": "2030-01-01T00:30:00Z",  # of the latest resume
        "completionTime": "2030-01-01T01:01:00Z",
        "attempts": [{"number": 0, "startTime": "2030-01-01T00:01:00Z"}],
        "timeSpent": {"queued": 1000, "starting": 10, "running": 75, "recovering": 15},
        "trainerStatus": {"lastUpdatedTime": "2030-01-01T01:00:00Z", "metrics": metrics},
    }
    found = summary(train_job() | {"status": status})
    assert (found.duration, found.goodput, found.step) == (3600, 0.75, "1200")
    assert f"{found.ended:%H:%M}" == "01:01" and found.report.metrics[1].value == "0.5"


def test_a_job_that_has_only_waited_has_no_duration_and_no_goodput():
    found = summary(train_job() | {"status": {"state": "Suspended", "timeSpent": {"queued": 9}}})
    assert (found.duration, found.goodput, found.ended) == (None, None, None)


def test_a_train_jobs_limit_is_shown_wherever_it_comes_from():
    job = train_job() | {"status": {"defaults": {"backoffLimit": 4}}}
    assert summary(job).backoff_limit == 4
    job["status"]["backoffLimit"] = 3
    assert summary(job).backoff_limit == 3
    job["metadata"]["annotations"] = {"training.kubeflow.org/backoff-limit": "many"}
    assert summary(job).backoff_limit == 3
    job["metadata"]["annotations"] = {"training.kubeflow.org/backoff-limit": "0"}
    assert summary(job).backoff_limit == 0
    job["spec"]["backoffLimit"] = 1
    assert summary(job).backoff_limit == 1


def test_the_command_and_image_are_those_of_the_leading_container():
    job = pytorch()
    job["metadata"]["labels"] = {"lr": "0.1"}
    main = {"name": "pytorch", "image": "lead", "command": ["sh", "-c"], "args": ["echo $$ a"]}
    pod = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    pod["containers"] = [{"name": "proxy", "image": "other"}, main]
    found = summary(job)
    assert (found.command, found.image) == ("sh -c 'echo $$ a'", "lead")
    assert found.labels == {"lr": "0.1"}
    pod["containers"] = "malformed"
    assert summary(job).command == ""


@pytest.mark.parametrize(
    ("manager", "command"),
    [(RUN_MANAGER, "bash run.sh -- '$HOME'"), ("x", "start -- bash run.sh -- '$$HOME'")],
)
def test_the_command_of_a_job_made_by_run_is_what_was_typed(manager, command):
    trainer = {"command": ["start", "--", "bash"], "args": ["run.sh", "--", "$$HOME"]}
    job = train_job(trainer=trainer, runtimePatches=[{"manager": manager}])
    assert summary(job).command == command


MISSING = "ModuleNotFoundError: No module named 'x'\n  train.py:26 in <module>"


def failed(reason, why, /, *, by_run=True, restarts=0, annotations=None, **failure):
    failure = {"pod": "job-node-0-1-khgrc", "reason": "Error", "rank": 1} | failure
    failure["time"] = "2030-01-01T00:00:00Z"
    message = why.format(describe(msgspec.convert(failure, Failure)))
    condition = {"type": "Failed", "status": "True", "reason": reason, "message": message}
    status = {"conditions": [condition], "lastFailure": failure, "restarts": restarts}
    job = train_job(runtimePatches=[{"manager": RUN_MANAGER}] * by_run)
    job["metadata"]["annotations"] = annotations or {}
    return summary(job | {"status": status})


def test_a_job_whose_image_has_no_python_for_the_agent_is_not_told_to_retry():
    message = f"it sets recovery.agent, which cannot start in pod a: {AGENT_NEEDS}"
    failure = {"type": "Failed", "status": "True", "reason": "ReplicaFailed", "message": message}
    found = summary(train_job() | {"status": {"conditions": [failure]}})
    assert "agent.enabled: false" in found.next_step and "retry" not in found.next_step


@pytest.mark.parametrize("annotations", [{DIRECTORY: "home:job"}, {}], ids=["claim", "ephemeral"])
def test_only_a_job_with_files_on_a_claim_is_told_to_continue_from_them(annotations):
    found = failed("BackoffLimitExceeded", "{}", annotations=annotations, message="ValueError")
    assert ("--continue-from" in found.next_step) == bool(annotations)


@pytest.mark.parametrize(
    ("reason", "why", "restarts", "ending"),
    [
        ("BackoffLimitExceeded", "it has reached its backoffLimit of 0: {}", 0, ""),
        (
            "BackoffLimitExceeded",
            "it has reached its backoffLimit of 2: {}",
            2,
            ", after 2 retries",
        ),
        ("ReplicaFailed", "TrainJob job has failed because {}", 0, ""),
        ("ReplicaFailed", "the same error came twice: {}", 1, ", the same error came twice"),
        ("FailedJobs", "jobset failed", 0, ", jobset failed"),
    ],
)
def test_the_cause_is_the_exception_and_then_its_place(reason, why, restarts, ending):
    found = failed(reason, why, restarts=restarts, message=MISSING)
    assert found.cause == f"{MISSING}\nrank 1 in node-1 failed (Error){ending}"
    assert "--pip" in found.next_step and "--retries" not in found.next_step


@pytest.mark.parametrize(
    ("reason", "failure", "flag", "field"),
    [
        ("BackoffLimitExceeded", "Error", "--retries", "backoffLimit"),
        ("BackoffLimitExceeded", "Hang", "--hang-timeout", "hangTimeoutSeconds"),
        ("BackoffLimitExceeded", "OOMKilled", "--memory", "resources.limits.memory"),
        ("DeadlineExceeded", "Error", "--time", "activeDeadlineSeconds"),
    ],
)
def test_advice_names_flags_to_a_user_of_run_and_fields_to_others(reason, failure, flag, field):
    for by_run in (True, False):
        advice = failed(reason, "{}", by_run=by_run, reason=failure).next_step
        assert (flag in advice, field in advice) == (by_run, not by_run)

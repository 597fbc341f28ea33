from tests.support.commands import train_job
from training_operator.client.job import ClusterJob
from training_operator.client.rerun import RERUN_OF, fresh_copy, next_names
from training_operator.trainjob.job_kind import TrainJobKind


def stored(job, **metadata):
    job["metadata"] |= {"namespace": "ns", "uid": "1", **metadata}
    return ClusterJob(TrainJobKind(), TrainJobKind.resource, job | {"status": {"state": "Failed"}})


def test_a_copy_has_what_the_user_wrote_and_nothing_of_the_old_run():
    mine, kueues = {"manager": "example.com/team"}, {"manager": "kueue.x-k8s.io/manager"}
    queue = {"kueue.x-k8s.io/queue-name": "team"}
    old = stored(
        train_job(suspend=True, runtimePatches=[mine, kueues]),
        labels=queue
        | {"kueue.x-k8s.io/prebuilt-workload-name": "w", "velero.io/restore-name": "r"},
        annotations={
            "a": "b",
            "argocd.argoproj.io/tracking-id": "app:trainer.kubeflow.org/TrainJob:ns/job",
            "training.kubeflow.org/ended": "TrainJob/job/1",
            "training.kubeflow.org/cancel": "true",
            "kubectl.kubernetes.io/last-applied-configuration": "{}",
        },
        ownerReferences=[{"uid": "2"}],
        finalizers=["example.com/keep"],
    )
    assert fresh_copy(old, "new") == {
        "metadata": {
            "name": "new",
            "namespace": "ns",
            "labels": queue,
            "annotations": {"a": "b", RERUN_OF: "job"},
        },
        "spec": {"runtimeRef": {"name": "torch-distributed"}, "runtimePatches": [mine]},
    }
    assert old.object["spec"]["suspend"] is True


def test_only_the_name_of_a_rerun_is_counted_on():
    assert next(next_names(stored(train_job(name="deepseek-r1")))) == "deepseek-r1-r1"
    again = stored(train_job(name="a-r9"), annotations={RERUN_OF: "a"})
    assert next(next_names(again)) == "a-r10"

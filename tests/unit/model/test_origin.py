"""Neither a restore nor a GitOps tool makes a job train again."""

import pytest

from tests.support.trainjobs import train_job
from tests.unit.model.test_defaults import modern, pytorch, v1
from training_operator.model.origin import ENDED, VELERO_RESTORE
from training_operator.model.state import CANCEL

TTL = {"ttlSecondsAfterFinished": 60}
VELERO = {"velero.io/backup-name": "nightly", VELERO_RESTORE: "nightly-20300101"}


def begin(kind, defaults=TTL, **metadata):
    """The cluster, and a function that says whether the job has anything that trains."""
    limits = {"activeDeadlineSeconds": 60, "recovery": {"startTimeoutSeconds": 60}}
    job = pytorch(**limits) if kind == "PyTorchJob" else train_job("j", **limits)
    job["metadata"] |= {part: dict(marks) for part, marks in metadata.items()}
    if kind == "PyTorchJob":
        cluster = v1(job, defaults).settle()
    else:
        cluster = modern(job, defaults=defaults, jobset=kind == "JobSet")
    return cluster, lambda: any(of in ("Pod", "Job", "JobSet") for of, _ in cluster.objects)


every_kind = pytest.mark.parametrize("kind", ["PyTorchJob", "TrainJob", "JobSet"])


@every_kind
@pytest.mark.parametrize("by_velero", [True, False])
def test_a_restored_job_waits_past_its_deadlines_until_its_marks_are_removed(kind, by_velero):
    ended = {ENDED: f"{kind.replace('JobSet', 'TrainJob')}/j/an-earlier-uid"}
    cluster, trains = begin(kind, **{"labels": VELERO} if by_velero else {"annotations": ended})

    cluster.wait(3600)

    assert (cluster.waiting, trains()) == ("Restored", False)
    mark = VELERO_RESTORE if by_velero else ENDED
    assert cluster.status["waiting"]["message"].endswith(f" j -n ns {mark}-")

    del cluster.job["metadata"]["labels" if by_velero else "annotations"][mark]
    cluster.wait(1)

    assert (cluster.waiting, trains()) == (None, True)
    assert "completionTime" not in cluster.status


@every_kind
def test_a_restored_job_can_be_cancelled(kind):
    cluster, trains = begin(kind, labels=VELERO)
    cluster.job["metadata"]["annotations"] = {CANCEL: "true"}
    cluster.wait(1)
    assert (cluster.status["conditions"][-1]["reason"], trains()) == ("Cancelled", False)


@every_kind
def test_neither_a_copy_under_another_name_nor_a_job_that_has_begun_is_held(kind):
    cluster, trains = begin(kind, annotations={ENDED: "PyTorchJob/other/an-earlier-uid"})
    cluster.job["metadata"]["labels"] = VELERO
    cluster.wait(1)
    assert (cluster.waiting, trains()) == (None, True)


@every_kind
@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"argocd.argoproj.io/tracking-id": "app:kubeflow.org/PyTorchJob:ns/j"}},
        {"labels": {"app.kubernetes.io/instance": "app"}},
        {"labels": {"kustomize.toolkit.fluxcd.io/name": "jobs"}},
    ],
)
def test_a_tracked_job_takes_every_default_but_the_ttl(kind, metadata):
    cluster, _ = begin(kind, TTL | {"backoffLimit": 3}, **metadata)
    assert cluster.status["defaults"] == {"backoffLimit": 3}
    assert [event.reason for event in cluster.recorded_events].count("DefaultSkipped") == 1


@every_kind
@pytest.mark.parametrize("tracked", [True, False])
def test_a_tracked_job_does_not_expire_by_a_default_that_it_took_earlier(kind, tracked):
    cluster, _ = begin(kind)
    assert cluster.status["defaults"] == TTL
    cluster.job["metadata"]["annotations"] = {CANCEL: "true"}
    cluster.job["metadata"]["labels"] = {"helm.toolkit.fluxcd.io/name": "jobs"} if tracked else {}
    cluster.wait(1)

    assert (cluster.plan().wake_at is None) == tracked

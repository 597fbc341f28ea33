"""Jobs with a history, as the API server would hold them, for the tests of the read model."""

from datetime import UTC, datetime, timedelta

from tests.support.commands import pytorch
from training_operator.client.job import ClusterJob
from training_operator.client.views.fleet import fleet_job
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind

KIND = FrameworkKind(PyTorch())
CREATED = datetime(2020, 1, 1, tzinfo=UTC)


def at(seconds):
    return CREATED + timedelta(seconds=seconds)


def stamp(seconds):
    return f"{at(seconds):%Y-%m-%dT%H:%M:%SZ}"


def failure(time, node="gpu-1", reason="Error", **fields):
    return {"pod": "job-worker-0", "reason": reason, "time": stamp(time), "node": node, **fields}


def attempt(number, start, end=None, cause="", failure=None):
    cause = failure["reason"] if failure else cause
    ended = {} if end is None else {"endTime": stamp(end), "cause": cause, "failure": failure}
    return {"number": number, "startTime": stamp(start), **ended}


def stored(name="job", state="Running", namespace="ns", workers=2, **status):
    job = pytorch(workers, name)
    job["metadata"] |= {"namespace": namespace, "uid": f"uid-{name}", "creationTimestamp": stamp(0)}
    job["status"] = {"conditions": [{"type": state, "status": "True"}], **status}
    return fleet_job(ClusterJob(KIND, KIND.resource, job))


def with_steps(first=61, numbered=True, slow=None, not_finite="", metric="loss", **status):
    """A job that has crashed at step 100, resumed at step `first` and hung for a while."""
    before = {"firstStep": 1, "lastStep": 100, "firstStepTime": stamp(9), "numbered": numbered}
    after = before | {"firstStep": first, "lastStep": 300, "firstStepTime": stamp(40)}
    after |= {"redoneSteps": 101 - first, "startsOver": first == 1} if numbered else {}
    steps = {"step": 300, "secondsPerStep": 0.5, "lastStepTime": stamp(90)}
    spans = "0:starting 9.5:running 24.5:redone 34.5:recovering 40:running 50:recovering 57:running"
    return stored(
        attempts=[attempt(0, 0, 34, failure=failure(34)) | before, attempt(1, 36) | after],
        timeSpent={"phase": "running", "since": stamp(57)},
        timeline={"start": stamp(0), "spans": spans},
        steps=steps | ({"slowRanks": [slow["rank"]], "slowdowns": [slow]} if slow else {}),
        series={
            "start": stamp(0),
            "updated": stamp(90),
            "steps": "9.75:0:1:nan 34.5:0:100:0.25 90:1:300:0.5",
            "metrics": {metric: "10:1e308 35:0 70:-1e308 80:nan"},
            "notFinite": not_finite,
        },
        **status,
    )


def pod(index, phase="Running", created=0, owner=("PyTorchJob", "uid-job"), name="", **status):
    labels = {"replica-type": "worker", "replica-index": str(index), "job-name": "job"}
    meta = {
        "name": name or f"job-worker-{index}",
        "namespace": "ns",
        "uid": f"uid-{name}-{index}",
        "creationTimestamp": stamp(created),
        "labels": {f"training.kubeflow.org/{key}": value for key, value in labels.items()},
        "ownerReferences": [{"kind": owner[0], "uid": owner[1], "controller": True}],
    }
    spec = {"containers": [{"name": "pytorch"}]}
    return {"metadata": meta, "spec": spec, "status": {"phase": phase, **status}}

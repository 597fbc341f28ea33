"""Each invariant of the chaos run can fail."""

import base64
import json

import pytest

from tests.chaos.observer import NAMESPACE, Observer, Violation


class History:
    """Tells an observer of writes, as etcd would."""

    def __init__(self):
        self.observer = Observer(None, ["TFJob"])
        self.job()
        self.pod("first")
        self.record = self.observer.jobs["job"]

    def job(self, *conditions, **status):
        status["conditions"] = [{"type": type, "status": "True"} for type in conditions]
        self._write("job", {"kind": "TFJob", "metadata": {}, "status": status})

    def pod(self, name, index=0, phase="Running"):
        prefix = "training.kubeflow.org/replica-"
        metadata = {
            "labels": {f"{prefix}type": "worker", f"{prefix}index": str(index)},
            "ownerReferences": [{"kind": "TFJob", "uid": "job"}],
        }
        self._write(name, {"kind": "Pod", "metadata": metadata, "status": {"phase": phase}})

    def delete(self, name):
        self._write(name, None)

    def _write(self, name, obj):
        entry = {"key": base64.b64encode(f"/registry/any/{NAMESPACE}/{name}".encode())}
        if obj:
            obj["metadata"] |= {"name": name, "uid": name}
            entry["value"] = base64.b64encode(json.dumps(obj).encode())
        self.observer.read(entry | {"mod_revision": 1})


@pytest.fixture
def history():
    return History()


def test_a_second_live_pod_of_a_replica_is_caught(history):
    history.pod("peer", index=1)
    with pytest.raises(Violation, match="two live pods"):
        history.pod("twin")


@pytest.mark.parametrize(("restarts", "caught"), [(2, "counted twice"), (0, "lost")])
def test_a_wrong_count_of_retries_is_caught(history, restarts, caught):
    history.record.earned["restarts"] = 1
    history.job(restarts=1)
    with pytest.raises(Violation, match=caught):
        history.job(restarts=restarts)


def test_a_rerun_of_a_finished_replica_is_caught(history):
    history.record.finished.add(("worker", 0))
    history.delete("first")
    with pytest.raises(Violation, match="run again"):
        history.pod("second")


def test_a_pod_after_the_verdict_is_caught(history):
    history.job("Succeeded")
    with pytest.raises(Violation, match="run again"):
        history.pod("late", index=1)


@pytest.mark.parametrize("later", [["Failed"], ["Succeeded", "Failed"], ["Running"]])
def test_a_changed_verdict_is_caught(history, later):
    history.job("Succeeded")
    with pytest.raises(Violation, match="verdict changed"):
        history.job(*later)


def test_a_new_attempt_beside_the_old_one_is_caught(history):
    history.record.must_go.add("first")
    with pytest.raises(Violation, match="before the old first was gone"):
        history.pod("early", index=1)


def test_the_deletion_of_a_healthy_pod_is_caught(history):
    history.record.healthy.add("first")
    with pytest.raises(Violation, match="healthy pod first was deleted"):
        history.delete("first")

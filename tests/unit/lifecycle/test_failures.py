"""What is read from pods as Kubernetes writes them. Times are seconds after T."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from training_operator.lifecycle.failures import container_failure, pod_failure
from training_operator.model.failures import describe, precedence
from training_operator.model.pods import Pod

T = datetime(2026, 1, 1, tzinfo=UTC)
NOW, HOUR = 9000, 3600
KUBELET, DRAIN = "TerminationByKubelet", "EvictionByEvictionAPI"
PRESSURE = "The node was low on resource: ephemeral-storage. Container main was using 9Gi. "
OWN_LIMITS = [
    "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ",
    'Container main exceeded its local ephemeral storage limit "1Gi". ',
    'Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ',
]


def at(seconds):
    return T + timedelta(seconds=seconds)


def exited(code, seconds=0, name="main"):
    return {"name": name, "state": {"terminated": {"exitCode": code, "finishedAt": at(seconds)}}}


def running(name="main"):
    return {"name": name, "state": {"running": {}}}


def pod(phase, *containers, target=None, deleted=None, grace=0, owner="PyTorchJob", **status):
    controller = {"apiVersion": "v1", "kind": owner, "name": "j", "uid": "u", "controller": True}
    metadata = {"name": "p", "ownerReferences": [controller]}
    if deleted is not None:
        metadata |= {"deletionTimestamp": at(deleted + grace), "deletionGracePeriodSeconds": grace}
    if target:
        condition = {"type": "DisruptionTarget", "status": "True", "reason": target[0]}
        status["conditions"] = [condition | {"lastTransitionTime": at(target[1])}]
    status |= {"phase": phase, "containerStatuses": containers}
    manifest = {"metadata": metadata, "spec": {"nodeName": "n"}, "status": status}
    return msgspec.json.decode(msgspec.json.encode(manifest), type=Pod)


def read(pod, **options):
    failure = pod_failure(pod, at(NOW), main="main", **options)
    return failure and (failure.reason, failure.disrupted, (failure.time - T).total_seconds())


def disruption(reason, seconds=0):
    return reason, True, seconds


def fault(reason, seconds=0):
    return reason, False, seconds


PODS = {
    "running": (pod("Running", running()), None),
    "succeeded": (pod("Succeeded", exited(0)), None),
    "crashed": (pod("Failed", exited(1)), fault("Error")),
    "past its deadline": (
        pod("Failed", exited(137), reason="DeadlineExceeded"),
        fault("DeadlineExceeded"),
    ),
    "shutdown, exit 0, condition in the same second": (
        pod("Succeeded", exited(0), target=(KUBELET, 0)),
        disruption(KUBELET),
    ),
    "shutdown, exit 0, condition much later": (
        pod("Succeeded", exited(0), target=(KUBELET, 300)),
        disruption(KUBELET),
    ),
    "shutdown, exit 0, under a batch Job": (
        pod("Succeeded", exited(0), target=(KUBELET, 2), owner="Job"),
        disruption(KUBELET),
    ),
    "shutdown, exit 143": (
        pod("Failed", exited(143), target=(KUBELET, 2), reason="Terminated"),
        disruption("Terminated"),
    ),
    "shutdown, with a proxy that is slow to stop": (
        pod("Failed", exited(137, 30, "proxy"), exited(0), target=(KUBELET, 32)),
        disruption(KUBELET),
    ),
    "shutdown after a success was reported": (
        pod("Succeeded", exited(0), reason="Terminated"),
        None,
    ),
    "node pressure": (
        pod("Failed", exited(137), target=(KUBELET, 1), reason="Evicted", message=PRESSURE),
        disruption("Evicted"),
    ),
    "node pressure, with disruption conditions turned off": (
        pod("Failed", exited(137), reason="Evicted", message=PRESSURE),
        disruption("Evicted"),
    ),
    "preempted for a critical pod": (
        pod("Failed", exited(137), target=(KUBELET, 1), reason="Preempting"),
        disruption("Preempting"),
    ),
    "marked for a drain that has not come": (pod("Running", running(), target=(DRAIN, 0)), None),
    "drained, still running": (
        pod("Running", running(), target=(DRAIN, 0), deleted=1, grace=30),
        disruption(DRAIN),
    ),
    "drained, exit 0": (
        pod("Succeeded", exited(0, 5), target=(DRAIN, 0), deleted=0, grace=30),
        disruption(DRAIN),
    ),
    "deleted, exit 0, after the kubelet's final delete": (
        pod("Succeeded", exited(0), deleted=2),
        disruption("Deleted"),
    ),
    "deleted, exit 0, after a slow sidecar and the final delete": (
        pod("Succeeded", exited(0), deleted=302, initContainerStatuses=[exited(137, 300, "logs")]),
        disruption("Deleted"),
    ),
    "deleted before it started": (pod("Pending", deleted=0, grace=30), None),
    "lost with its node, long after another container ended": (
        pod("Failed", running(), exited(0, name="setup"), target=("DeletionByPodGC", HOUR)),
        disruption("DeletionByPodGC", HOUR),
    ),
    "succeeded, then deleted under a batch Job": (
        pod("Succeeded", exited(0), deleted=2, owner="Job"),
        None,
    ),
    "succeeded long before a delete": (pod("Succeeded", exited(0), deleted=HOUR), None),
    "succeeded long before a drain": (
        pod("Succeeded", exited(0), target=(DRAIN, HOUR), deleted=HOUR),
        None,
    ),
    "succeeded on a node that was cut off, long before the delete": (
        pod("Succeeded", exited(0), target=("DeletionByTaintManager", 300), deleted=300, grace=30),
        None,
    ),
    "crashed long before a drain": (
        pod("Failed", exited(1), target=(DRAIN, HOUR), deleted=HOUR),
        fault("Error"),
    ),
}


@pytest.mark.parametrize("name", PODS)
def test_a_pod_is_read_as(name):
    given, expected = PODS[name]
    assert read(given) == expected


@pytest.mark.parametrize("message", OWN_LIMITS)
@pytest.mark.parametrize("deleted", [None, 2])
def test_an_eviction_for_the_pods_own_limit_is_its_own_fault(message, deleted):
    evicted = pod("Failed", exited(137), reason="Evicted", message=message, deleted=deleted)
    assert read(evicted) == fault("Evicted")


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("OutOfcpu", ""),
        ("OutOfnvidia.com/gpu", ""),
        ("TopologyAffinityError", ""),
        ("SMTAlignmentError", ""),
        ("Evicted", "Pod was rejected: The node had condition: [DiskPressure]. "),
        ("NodeShutdown", "Pod was rejected: Pod was rejected as the node is shutting down."),
        ("ReasonOfALaterKubelet", "Pod was rejected: no."),
    ],
)
def test_every_rejection_at_admission_is_a_disruption(reason, message):
    assert read(pod("Failed", reason=reason, message=message)) == disruption(reason, NOW)


def test_a_shutdown_sorts_before_the_peer_that_failed_ahead_of_its_condition():
    stopped = pod("Failed", exited(143), target=(KUBELET, 2), reason="Terminated")
    failures = [pod_failure(each, at(NOW)) for each in (pod("Failed", exited(1, 1)), stopped)]
    assert min(failures, key=precedence).reason == "Terminated"


def test_one_failed_container_is_a_failure_only_on_request():
    crashed = pod("Running", exited(1), running("proxy"))
    assert (read(crashed), read(crashed, any_container=True)) == (None, fault("Error"))


def test_the_exit_code_is_that_of_the_main_container():
    failure = pod_failure(pod("Failed", exited(2, name="proxy"), exited(3)), T, main="main")
    assert describe(failure) == "pod p failed on node n (Error, exit code 3)"


def test_of_restarts_in_place_the_latest_is_reported():
    restarted = [
        {"name": name, "restartCount": 1, "lastState": exited(code, seconds)["state"]}
        for name, code, seconds in (("main", 1, 0), ("proxy", 2, 5))
    ]
    failure = container_failure(pod("Running", *restarted), at(NOW))
    assert (failure.container, failure.exit_code, failure.time) == ("proxy", 2, at(5))

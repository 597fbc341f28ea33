import pytest

from training_operator.kube.quantity import format_quantity
from training_operator.kube.requests import pod_requests

GPU = "example.com/gpu"


def asks(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu, **more}}}


def sidecar(cpu):
    return asks(cpu) | {"restartPolicy": "Always"}


def pod(*containers, init=(), **spec):
    return {"containers": containers, "initContainers": init, **spec}


def requests(spec, **admission):
    return {n: format_quantity(q, n) for n, q in pod_requests(spec, **admission).items()}


CASES = {
    "containers add up": (
        pod(asks(1, memory="1Gi"), asks("500m", memory="256Mi")),
        {"cpu": "1500m", "memory": "1280Mi"},
    ),
    "each resource peaks on its own": (
        pod(asks(1, memory="4Gi"), init=[asks(4, memory="1Gi"), asks(2, memory="2Gi")]),
        {"cpu": "4", "memory": "4Gi"},
    ),
    "an earlier sidecar runs beside an init container": (
        pod(asks(2), init=[sidecar(1), asks(4)]),
        {"cpu": "5"},
    ),
    "a later sidecar does not": (pod(asks(2), init=[asks(4), sidecar(1)]), {"cpu": "4"}),
    "sidecars accumulate": (
        pod(asks(1), init=[sidecar(1), asks(3), sidecar(2), asks(2)]),
        {"cpu": "5"},
    ),
    "the pod's own request replaces the sum, and overhead comes on top": (
        pod(asks(2, memory="1Gi", **{GPU: 1}), **asks(8), overhead={"cpu": "100m"}),
        {"cpu": "8100m", "memory": "1Gi", GPU: "1"},
    ),
    "limits stand in for requests": (
        pod({"resources": {"limits": {"cpu": 4, GPU: 2}}}),
        {"cpu": "4", GPU: "2"},
    ),
    "each request is rounded up before adding": (pod(asks("100u"), asks("100u")), {"cpu": "2m"}),
    "nulls are empty": ({"containers": [{"resources": None}], "initContainers": None}, {}),
}


@pytest.mark.parametrize(("spec", "wanted"), CASES.values(), ids=CASES)
def test_requests_of_a_template(spec, wanted):
    assert requests(spec) == wanted


def test_the_runtime_class_overhead_counts_once():
    overhead = {"cpu": "250m"}
    assert requests(pod(asks(1)), overhead=overhead) == {"cpu": "1250m"}
    assert requests(pod(asks(1), overhead=overhead), overhead=overhead) == {"cpu": "1250m"}


def test_a_limit_range_fills_only_what_is_missing():
    ranges = [{"limits": [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]}]
    assert requests(pod({}, asks(0), asks(2)), limit_ranges=ranges) == {"cpu": "2500m"}

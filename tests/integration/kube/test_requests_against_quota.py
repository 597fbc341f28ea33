"""The usage that a ResourceQuota records for a pod is the right answer."""

import itertools
import random
from collections import Counter

import pytest

from training_operator.kube.errors import Forbidden, Invalid
from training_operator.kube.quantity import format_quantity, parse_quantity
from training_operator.kube.requests import pod_requests
from training_operator.kube.resources import LIMIT_RANGES, PODS, RUNTIME_CLASSES, Resource
from training_operator.testing.waiting import eventually

QUOTAS = Resource("", "v1", "ResourceQuota", "resourcequotas")
GPU, HUGE_PAGES = "example.com/gpu", "hugepages-2Mi"
PODS_PER_RANGE = 40
# Every request is below every limit, and every sum of them below the pod's, so that pods are valid.
REQUESTS = {
    "cpu": ["0", "100u", "250m", "0.3", 1, "1500m"],
    "memory": ["0", "1e6", "100M", "0.1Gi", "512Mi", 1234567],
    "ephemeral-storage": ["1G", "3Ki"],
}
LIMITS = {"cpu": [2, "2500m"], "memory": ["1Gi", "1.5G"], "ephemeral-storage": ["2Gi"]}
EXCLUSIVE = {GPU: [1, "2"], HUGE_PAGES: ["2Mi", "8Mi"]}
POD_REQUESTS = {"cpu": [30, "31500m"], "memory": ["20Gi"]}
POD_LIMITS = {"cpu": [40], "memory": ["30Gi"], HUGE_PAGES: ["128Mi"]}
OVERHEAD = {"cpu": "250m", "memory": "120Mi"}
RANGES = {
    "none": None,
    "default requests": {"defaultRequest": {"cpu": "500m", "memory": "64Mi"}},
    "default limits": {"default": {"cpu": "2", "memory": "1Gi"}, "defaultRequest": {"cpu": "10m"}},
    "bounds": {"min": {"ephemeral-storage": "1Ki"}, "max": {"cpu": "3"}},
}


def some(rng, choices, share):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < share}


def container(rng, name):
    requests, limits = some(rng, REQUESTS, 0.5), some(rng, LIMITS, 0.3) | some(rng, EXCLUSIVE, 0.2)
    if HUGE_PAGES in limits:
        requests.setdefault("memory", "1Mi")
    return {"name": name, "image": "none", "resources": {"requests": requests, "limits": limits}}


def pod_spec(rng, runtime_class):
    spec = {
        "containers": [container(rng, f"main-{i}") for i in range(rng.randint(1, 3))],
        "initContainers": [
            container(rng, f"init-{i}") | rng.choice([{}, {"restartPolicy": "Always"}])
            for i in range(rng.randint(0, 4))
        ],
    }
    if rng.random() < 0.4:
        requests, limits = some(rng, POD_REQUESTS, 0.4), some(rng, POD_LIMITS, 0.4)
        if HUGE_PAGES in limits:
            limits["memory"] = "30Gi"
        spec["resources"] = {"requests": requests, "limits": limits}
    if rng.random() < 0.3:
        spec["runtimeClassName"] = runtime_class
    return spec


@pytest.mark.parametrize("name", RANGES)
async def test_generated_pods_request_what_a_quota_counts(client, namespace, name):
    metadata = {"namespace": namespace, "name": namespace}
    ranges = [{"limits": [{"type": "Container", **RANGES[name]}]}] if RANGES[name] else []
    for spec in ranges:
        await client.create(LIMIT_RANGES, {"metadata": metadata, "spec": spec})
    runtime_class = {"metadata": {"name": namespace}, "handler": "runc"}
    await client.create(RUNTIME_CLASSES, runtime_class | {"overhead": {"podFixed": OVERHEAD}})

    async def create(body, **options):
        try:
            return await client.create(PODS, body, **options)
        except Forbidden as error:
            raise AssertionError(error) from None

    rng = random.Random(name)
    wanted, refused = Counter(), 0
    for index in range(PODS_PER_RANGE):
        spec = pod_spec(rng, namespace)
        body = {"metadata": {"namespace": namespace, "name": f"pod-{index}"}, "spec": spec}
        # Admission learns of the class and the service account through caches.
        try:
            stored = await eventually(lambda body=body: create(body))
        except Invalid as error:
            # A pod's own request is defaulted before a LimitRange adds to its containers'.
            assert ranges and "aggregate container requests" in str(error)
            refused += 1
            continue
        if "resources" not in stored["spec"]:  # Servers before 1.34 drop a pod's own resources.
            spec.pop("resources", None)
        overhead = OVERHEAD if "runtimeClassName" in spec else None
        wanted.update(pod_requests(spec, limit_ranges=ranges, overhead=overhead))
    assert refused < PODS_PER_RANGE / 2

    # Made last, because a quota on cpu refuses pods that request none. It counts them all the same.
    hard = {f"requests.{resource}": "1P" for resource in (*REQUESTS, *EXCLUSIVE)}
    await client.create(QUOTAS, {"metadata": metadata, "spec": {"hard": hard}})

    bounds = itertools.count(10**15)

    async def usage_matches():
        # The controller may have counted before it saw every pod. A new bound makes it count again.
        change = {"spec": {"hard": {"requests.cpu": str(next(bounds))}}}
        used = (await client.patch(QUOTAS, namespace, namespace, change))["status"].get("used", {})
        assert {
            key.removeprefix("requests."): parse_quantity(q) for key, q in used.items()
        } == wanted
        return True

    await eventually(usage_matches)


async def test_the_server_stores_formatted_quantities_unchanged(client, namespace):
    rng = random.Random(0)
    units = ["m", "", "k", "M", "G", "Ki", "Mi", "Gi"]
    hard = {}
    for index in range(200):
        amount = parse_quantity(
            f"{rng.choice([1, 3, 125, 1000, 1024, 1536, 2000])}{rng.choice(units)}"
        )
        name = f"requests.hugepages-{index + 1}Mi"
        hard[name] = format_quantity(amount, rng.choice(["cpu", "memory"]))
    body = {"metadata": {"namespace": namespace, "name": "sizes"}, "spec": {"hard": hard}}
    assert (await client.create(QUOTAS, body, dry_run=True))["spec"]["hard"] == hard

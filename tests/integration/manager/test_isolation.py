"""What one namespace does, by accident or not, leaves the jobs of the others alone."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.support.commands import command
from tests.support.proxy import LateRequest
from tests.support.running import pytorch_job
from training_operator.controller import metrics
from training_operator.frameworks.api.definition import resource_of
from training_operator.frameworks.pytorch import PyTorch
from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists
from training_operator.kube.resources import NAMESPACES, PODS, SERVICE_ACCOUNTS
from training_operator.model.children import JOB_NAME, OPERATOR_NAME
from training_operator.operator import Settings
from training_operator.runtime.controller import WORKERS
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

pytestmark = pytest.mark.usefixtures("crds")

JOBS = resource_of(PyTorch())


@pytest.fixture
async def neighbour(client):
    name = (await client.create(NAMESPACES, {"metadata": {"generateName": "n-"}}))["metadata"][
        "name"
    ]
    with suppress(AlreadyExists):
        await client.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": name, "name": "default"}})
    yield name
    for resource in (JOBS, PODS):
        await client.request("DELETE", resource.path(name))


@pytest.fixture
def both(namespace, neighbour):
    return Settings(namespaces=[namespace, neighbour], kinds=["PyTorchJob"])


async def submit(client, namespace, name):
    job = pytorch_job(name, "true")
    await client.create(JOBS, job | {"metadata": {"namespace": namespace, "name": name}})


async def has_pods(client, namespace, name):
    await eventually(lambda: client.list(PODS, namespace, label_selector=f"{JOB_NAME}={name}"))


async def create_deep_pod(client, namespace, name):
    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    metadata = {
        "name": name,
        "labels": {OPERATOR_NAME: "x", JOB_NAME: "a"},
        "managedFields": [entry | {"fieldsV1": "DEEP"}],
    }
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "c", "image": "i"}]}}
    body = json.dumps(pod).replace('"DEEP"', '{"f:a":' * 1200 + "{}" + "}" * 1200)
    stored = await client.request("POST", PODS.path(namespace), body=body.encode())
    assert stored.count(b'"f:a"') == 1200


async def test_a_deeply_nested_pod_fails_no_list_no_watch_and_no_command(
    client, control_plane, namespace, both, caplog
):
    await create_deep_pod(client, namespace, "listed")
    async with running_operator(client, both) as operator:
        await create_deep_pod(client, namespace, "watched")
        await submit(client, namespace, "a")
        await has_pods(client, namespace, "a")
        flags = (f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace)

        async def shown():
            return "a-master-0" in (await asyncio.to_thread(command, "status", "a", *flags)).out

        await eventually(shown)
        assert operator.manager.readiness_problems() == []
        assert not any(each.errors for each in operator.manager.informers.reflectors())
    assert f"ignoring Pod {namespace}/listed: it is nested more than 100" in caplog.text
    await client.request("DELETE", PODS.path(namespace))


async def test_requests_that_hang_in_one_namespace_hold_up_no_other(
    client, proxy, proxied, namespace, neighbour, both
):
    release, held = asyncio.Event(), []

    def hang(request):
        if request.matches(verb="create", namespace=neighbour) and request.resource != "events":
            held.append(request)
            return LateRequest(release)
        return None

    proxy.rules.append(hang)
    for index in range(WORKERS + 1):
        await submit(client, neighbour, f"j{index}")
    async with Client(proxied.config, max_in_flight=4) as narrow, running_operator(narrow, both):
        await eventually(lambda: len(held) == 4)
        await submit(client, namespace, "a")
        await has_pods(client, namespace, "a")
        release.set()


async def test_only_the_latest_namespaces_keep_their_series_once_their_jobs_are_gone(
    client, namespace, neighbour, both, monkeypatch
):
    monkeypatch.setattr(metrics, "MAX_EMPTY_NAMESPACES", 1)
    async with running_operator(client, both) as operator:

        def created(where):
            labels = {"job_namespace": where, "framework": "pytorch"}
            name = "training_operator_jobs_created_total"
            return operator.manager.registry.get_sample_value(name, labels)

        await submit(client, neighbour, "a")
        await submit(client, namespace, "a")
        await eventually(lambda: created(neighbour) and created(namespace))
        await client.delete(JOBS, neighbour, "a")
        await client.delete(JOBS, namespace, "a")
        await eventually(lambda: created(neighbour) is None)
        assert created(namespace) == 1

"""The clients and models of `kubernetes` and `kubernetes-asyncio` work with ours."""

import subprocess
import sys
from datetime import UTC, datetime
from importlib import import_module

import pytest

from training_operator import Child, Client, Conflict, Forbidden, Meta
from training_operator.frameworks.jax import JAX
from training_operator.kube.models import to_json
from training_operator.kube.resources import CONFIG_MAPS, PODS
from training_operator.model.children import Owner, plan_children
from training_operator.model.plan import Plan
from training_operator.testing.sample import Sample


@pytest.fixture(params=["kubernetes", "kubernetes_asyncio"])
def package(request):
    return import_module(request.param)


@pytest.fixture
async def api_client(package, control_plane):
    made = package.config.new_client_from_config(str(control_plane.kubeconfig))
    if package.__name__ == "kubernetes":
        with made:
            yield made
    else:
        async with await made as opened:
            yield opened


def pod_model(models):
    probe = models.V1Probe(_exec=models.V1ExecAction(command=["true"]), period_seconds=3)
    container = models.V1Container(name="main", image="image:1", readiness_probe=probe)
    spec = models.V1PodSpec(containers=[container], host_network=False)
    return models.V1Pod(metadata=models.V1ObjectMeta(name="a"), spec=spec)


async def test_a_model_becomes_the_json_that_its_own_package_would_send(package, api_client):
    pod = pod_model(package.client)
    assert to_json(pod) == api_client.sanitize_for_serialization(pod)
    pod.metadata.creation_timestamp = datetime(2026, 1, 2, tzinfo=UTC)
    assert to_json(pod)["metadata"]["creationTimestamp"] == "2026-01-02T00:00:00Z"


async def test_every_write_and_the_kubelet_take_models(package, api_client, namespace, kubelet):
    models = package.client
    async with Client.from_kubernetes(api_client, namespace=namespace) as client:
        pod = pod_model(models)
        pod.metadata.uid = (await client.create(PODS, pod))["metadata"]["uid"]
        assert (await kubelet.run(pod))["status"]["phase"] == "Running"

        meta = models.V1ObjectMeta(name="a")
        made = await client.create(CONFIG_MAPS, {"metadata": meta, "data": {"a": "1"}})
        meta.resource_version = made["metadata"]["resourceVersion"]
        replacement = models.V1ConfigMap(metadata=meta, data={"b": "2"})
        await client.replace(CONFIG_MAPS, replacement)
        with pytest.raises(Conflict):
            await client.replace(CONFIG_MAPS, replacement)
        for type in ("merge", "apply"):
            patch = models.V1ConfigMap(data={type: "3"})
            patched = await client.patch(CONFIG_MAPS, namespace, "a", patch, type=type)
        assert patched["data"] == {"b": "2", "merge": "3", "apply": "3"}
        with pytest.raises(TypeError, match="a manifest cannot hold a object"):
            await client.create(CONFIG_MAPS, {"data": object()})


async def test_the_sources_impersonation_is_kept(api_client, namespace):
    api_client.set_default_header("Impersonate-User", "nobody")
    async with Client.from_kubernetes(api_client) as client:
        with pytest.raises(Forbidden, match='User "nobody"'):
            await client.list(PODS, namespace)


def test_a_child_is_the_same_whether_its_body_is_a_model_or_a_dict(package):
    def manifest(body):
        plan, owner = Plan(), Owner(PODS, Meta("job", "ns", "uid"), "test")
        plan_children(plan, owner, [Child(CONFIG_MAPS, "a", body)], {})
        return plan.creates[0].build()

    meta = package.client.V1ObjectMeta(labels={"a": "b"})
    model = package.client.V1ConfigMap(metadata=meta, data={"c": "d"})
    plain = {"metadata": {"labels": {"a": "b"}}, "data": {"c": "d"}}
    assert manifest(model) == manifest(plain | {"metadata": meta}) == manifest(plain)
    assert manifest(lambda: model) == manifest(lambda: plain)


def test_the_conformance_suite_takes_a_sample_that_holds_models(package):
    template = package.client.V1PodTemplateSpec(spec=pod_model(package.client).spec)
    template.spec.containers[0].name = "jax"
    job = {
        "apiVersion": "kubeflow.org/v1",
        "kind": "JAXJob",
        "metadata": package.client.V1ObjectMeta(name="a"),
        "spec": {"jaxReplicaSpecs": {"Worker": {"replicas": 2, "template": template}}},
    }
    (workers,) = Sample(JAX(), job).groups
    assert (workers.count, workers.template["spec"]["containers"][0]["image"]) == (2, "image:1")


def test_a_manager_that_leads_has_imported_neither_package(control_plane, crds, namespace):
    program = """
import asyncio, sys
import training_operator as op
import training_operator.cli.manager.command

async def main():
    async with op.Client(op.load_config(sys.argv[1])) as client:
        operator, stop = op.Operator(client, op.Settings(namespaces=sys.argv[2:])), asyncio.Event()
        run = asyncio.create_task(operator.run(stop))
        leading = asyncio.create_task(operator.manager.leading.wait())
        await asyncio.wait([run, leading], return_when=asyncio.FIRST_COMPLETED)
        stop.set()
        await run

asyncio.run(main())
[getattr(op, name) for name in op.__all__]
print(*{name.partition(".")[0] for name in sys.modules})
"""
    command = [sys.executable, "-c", program, control_plane.kubeconfig, namespace]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "aiohttp" in loaded
    assert loaded & {"kubernetes", "kubernetes_asyncio", "testcontainers", "urllib3"} == set()

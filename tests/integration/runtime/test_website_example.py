"""The controller of docs/controllers.md really runs."""

import asyncio
import json
import sys

import pytest

from examples.controller.website import CRD, DEPLOYMENTS, FINALIZER, WEBSITES, add_websites
from training_operator import Forbidden, Invalid, Manager
from training_operator.kube.resources import CONFIG_MAPS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from training_operator.testing import eventually


@pytest.fixture(scope="module", autouse=True)
def installed(control_plane):
    control_plane.install_crds([CRD])


def website(namespace, name):
    return {"metadata": {"namespace": namespace, "name": name}, "spec": {"image": "web:1"}}


@pytest.fixture
async def program(control_plane, namespace, tmp_path, pytestconfig):
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))
    example = pytestconfig.rootpath / "examples/controller/website.py"
    env = {"KUBECONFIG": str(kubeconfig), "WEBHOOK_ADDRESS": "127.0.0.1:0"}
    process = await asyncio.create_subprocess_exec(sys.executable, example, env=env)
    yield process
    if process.returncode is None:
        process.terminate()
    await process.wait()


async def test_the_program_has_its_webhooks_called_until_it_stops(program, client, namespace):
    unpinned = website(namespace, "shop") | {"spec": {"image": "registry:5000/web"}}

    async def verdict():
        try:
            await client.create(WEBSITES, unpinned, dry_run=True)
        except Forbidden as refusal:
            return refusal.message

    async def annotations():
        site = await client.create(WEBSITES, website(namespace, "shop"), dry_run=True)
        return site["metadata"].get("annotations")

    assert (await eventually(verdict)).endswith("spec.image: needs a version, as in nginx:1.27")
    assert (await eventually(annotations))["example.com/creator"]
    program.terminate()
    assert await program.wait() == 0
    ours = f"metadata.name=local.website.{namespace}"
    for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS):
        assert await client.list(resource, field_selector=ours) == []


async def test_a_website_is_run_reported_repaired_and_unlisted(program, client, namespace):
    async def runs(**wanted):
        found = {}
        for each in await client.list(DEPLOYMENTS, namespace):
            (container,) = each["spec"]["template"]["spec"]["containers"]
            found[each["metadata"]["name"]] = container["image"], each["spec"]["replicas"]
        return found == wanted

    async def lists(**wanted):
        indexes = await client.list(CONFIG_MAPS, namespace, field_selector="metadata.name=websites")
        return [index.get("data") for index in indexes] == [wanted]

    async def reports(status):
        return (await client.get(WEBSITES, namespace, "shop")).get("status") == status

    for name in ("blog", "shop"):
        await client.create(WEBSITES, website(namespace, name))
    await eventually(lambda: runs(blog=("web:1", 1), shop=("web:1", 1)))
    site = await client.get(WEBSITES, namespace, "shop")
    assert site["metadata"]["finalizers"] == [FINALIZER]

    for ready, status in ((1, {"readyReplicas": 1}), (0, {})):
        patch = {"status": {"replicas": 1, "readyReplicas": ready}}
        await client.patch(DEPLOYMENTS, namespace, "shop", patch, subresource="status")
        await eventually(lambda status=status: reports(status))
        await eventually(lambda ready=ready: lists(blog="0", shop=str(ready)))

    await client.patch(WEBSITES, namespace, "shop", {"spec": {"image": "web:2", "replicas": 3}})
    await client.delete(DEPLOYMENTS, namespace, "blog")
    await eventually(lambda: runs(blog=("web:1", 1), shop=("web:2", 3)))

    await client.delete(WEBSITES, namespace, "shop")
    await eventually(lambda: lists(blog="0"))
    await eventually(lambda: runs(blog=("web:1", 1)))
    await client.delete(WEBSITES, namespace, "blog")
    await eventually(runs)
    assert await client.list(WEBSITES, namespace) == []


async def test_a_cache_that_lags_causes_no_second_create(client, proxy, proxied, start, namespace):
    manager = Manager(proxied, namespaces=[namespace])
    add_websites(manager)
    await start(manager)

    def postponed():
        labels = {"controller": "website", "result": "requeue_after"}
        return manager.registry.get_sample_value("controller_runtime_reconcile_total", labels)

    with proxy.hold_watches(resource="deployments"):
        await client.create(WEBSITES, website(namespace, "shop"))
        await eventually(postponed)  # The finalizer's patch has prompted a second sync.
    await eventually(lambda: proxy.log(verb="update", resource="websites", subresource="status"))
    assert len(proxy.log(verb="create", resource="deployments")) == 1
    await client.delete(WEBSITES, namespace, "shop")
    await eventually(lambda: proxy.log(verb="patch", resource="websites", status=200)[1:])


async def test_the_crd_refuses_what_the_controller_could_not_read(client, namespace):
    metadata = {"namespace": namespace, "name": "a"}
    for body, missing in (({}, "spec: Required"), ({"spec": {}}, "spec.image: Required")):
        with pytest.raises(Invalid, match=missing):
            await client.create(WEBSITES, {"metadata": metadata} | body)

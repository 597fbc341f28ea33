"""The code on the pages about controllers works as it is printed."""

import asyncio
import inspect
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import kubernetes

import training_operator as op
from examples.controller import website
from training_operator.kube.resources import NAMESPACES
from training_operator.testing import eventually

ROOT = Path(__file__).parents[3]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def defined(page, name):
    """A function from the page, in a module that has imported all that the package exports."""
    (code,) = [block for block in blocks(page) if f"def {name}(" in block]
    names = {each: getattr(op, each) for each in op.__all__} | {"op": op, "kubernetes": kubernetes}
    names["__name__"] = "page"
    exec(code, names)
    return names[name]


def test_the_page_shows_the_example_as_it_is():
    assert blocks("controllers.md")[0] == inspect.getsource(website)


async def test_the_pages_test_passes(control_plane, client, namespace, monkeypatch):
    monkeypatch.setitem(sys.modules, "website", website)
    test = defined("controllers.md", "test_a_site_is_checked_and_run")
    await test(control_plane, client, namespace)
    no_finalizer = {"metadata": {"finalizers": None}}
    await client.patch(website.WEBSITES, namespace, "shop", no_finalizer)


def test_the_page_prints_the_manifests_of_the_webhooks(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "website", website)
    (code,) = [block for block in blocks("controllers.md") if "webhook_manifests(" in block]
    exec(code, {})
    kinds = {each["kind"] for each in json.loads(capsys.readouterr().out)["items"]}
    assert {"Service", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} <= kinds


async def test_a_secret_wakes_the_site_that_its_label_names(client, namespace, start):
    manager, synced = op.Manager(client, namespaces=[namespace]), asyncio.Queue()
    defined("controllers.md", "watch_secrets")(manager, op.Controller(manager, "a", synced.put))
    await start(manager)
    metadata = {"namespace": namespace, "name": "key", "labels": {"example.com/site": "shop"}}
    await client.create(op.Resource("", "v1", "Secret", "secrets"), {"metadata": metadata})
    assert await synced.get() == (namespace, "shop")


def test_an_index_finds_the_sites_that_name_a_secret():
    class Site(op.Object, frozen=True):
        spec: SimpleNamespace

    sites, mappers = op.Informer(None, op.Source(website.WEBSITES, op.Object)), []
    controller = SimpleNamespace(watch_mapped=lambda informer, mapper: mappers.append(mapper))
    defined("python.md", "watch_named_secrets")(controller, sites, None)
    for name, secret in (("shop", "key"), ("blog", "other")):
        sites._put(Site(op.Meta(name, "ns", name, "1"), SimpleNamespace(secret=secret)))
    assert mappers[0](op.Object(op.Meta("key", "ns"))) == [("ns", "shop")]


async def test_the_worker_retries_a_failed_key_and_ends_with_its_queue():
    queue, handled = op.WorkQueue("mine"), []

    async def handle(key):
        handled.append(key)
        if len(handled) == 1:
            raise op.Unreachable

    worker = asyncio.create_task(defined("python.md", "work")(queue, handle))
    queue.add("a")
    await eventually(lambda: handled == ["a", "a"])
    queue.shut_down()
    await worker


async def test_a_model_is_created_through_the_users_own_client(control_plane, client):
    await client.patch(NAMESPACES, "", "web", {}, type="apply")
    with kubernetes.config.new_client_from_config(str(control_plane.kubeconfig)) as api_client:
        await defined("python.md", "create_settings")(api_client)
    assert (await client.get(website.CONFIG_MAPS, "web", "settings"))["data"] == {"a": "b"}

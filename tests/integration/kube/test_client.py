import json

import pytest

from tests.support.proxy import LoseResponse, Status
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import (
    AlreadyExists,
    BadRequest,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Unauthorized,
    Unreachable,
)
from training_operator.kube.http import paging
from training_operator.kube.objects import Object
from training_operator.kube.resources import CONFIG_MAPS, CRDS, PODS, Resource
from training_operator.testing.waiting import eventually


def config_map(namespace, name="a", **data):
    return {"metadata": {"namespace": namespace, "name": name}, "data": data}


async def test_each_refusal_has_its_type(client, namespace):
    first = await client.create(CONFIG_MAPS, config_map(namespace))
    await client.replace(CONFIG_MAPS, first | {"data": {"k": "v"}})
    with pytest.raises(AlreadyExists):
        await client.create(CONFIG_MAPS, config_map(namespace))
    with pytest.raises(Conflict):
        await client.replace(CONFIG_MAPS, first)
    with pytest.raises(Conflict):
        await client.delete(CONFIG_MAPS, namespace, "a", uid="another")
    with pytest.raises(Invalid, match=r"metadata\.name"):
        await client.create(CONFIG_MAPS, config_map(namespace, "No Name"))
    with pytest.raises(BadRequest, match='unknown field "dta"'):
        await client.create(CONFIG_MAPS, config_map(namespace, "b") | {"dta": {}}, strict=True)
    await client.delete(CONFIG_MAPS, namespace, "a", uid=first["metadata"]["uid"])
    with pytest.raises(NotFound):
        await client.get(CONFIG_MAPS, namespace, "a")


async def test_a_pods_account_works_and_its_new_token_is_picked_up(
    control_plane, namespace, tmp_path
):
    (tmp_path / "ca.crt").write_bytes(control_plane.certificate.read_bytes())
    (tmp_path / "token").write_text("expired")
    pod = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(control_plane.port),
    }
    async with Client(load_config(environ=pod, service_account=tmp_path)) as client:
        with pytest.raises(Unauthorized):
            await client.serves(PODS)
        token = control_plane.kubectl("create", "token", "default", "-n", namespace)
        (tmp_path / "token").write_text(token)
        assert await client.serves(PODS)
        assert not await client.serves(Resource("", "v1", "Absent", "absents"))
        assert not await client.serves(Resource("absent.test", "v1", "Absent", "absents"))
        with pytest.raises(Forbidden, match=f"{namespace}:default.* cannot list .*; grant it"):
            await client.list(PODS, namespace)


async def test_a_custom_resource_takes_each_patch_that_it_can(client, namespace):
    notes = Resource(f"{namespace}.test", "v1", "Note", "notes")
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    spec = {
        "group": notes.group,
        "scope": "Namespaced",
        "names": {"kind": notes.kind, "plural": notes.plural},
        "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
    }
    await client.create(CRDS, {"metadata": {"name": notes.name}, "spec": spec})
    await eventually(lambda: client.serves(notes))
    note = {"apiVersion": notes.api_version, "kind": notes.kind, "spec": {"applied": 1}}
    note["metadata"] = {"name": "a"}
    first = await client.patch(notes, namespace, "a", note, type="apply")
    await client.patch(notes, namespace, "a", {"spec": {"merged": 2}})
    added = [{"op": "add", "path": "/spec/added", "value": 3}]
    last = await client.patch(notes, namespace, "a", added, type="json")
    assert last["spec"] == {"applied": 1, "merged": 2, "added": 3}
    guarded = {"metadata": {"resourceVersion": first["metadata"]["resourceVersion"]}, "spec": None}
    with pytest.raises(Conflict):
        await client.patch(notes, namespace, "a", guarded)
    await client.delete(CRDS, "", notes.name)


@pytest.mark.parametrize("expires", [False, True])
async def test_a_list_is_paged_and_survives_an_expired_page(
    proxy, proxied, namespace, monkeypatch, expires
):
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    for name in "abcde":
        await proxied.create(CONFIG_MAPS, config_map(namespace, name))
    proxy.rules.append(lambda request: expires and "continue" in request.query and Status(410))
    listed = await proxied.list(CONFIG_MAPS, namespace, into=Object)
    assert [each.metadata.name for each in listed] == list("abcde")
    assert len(proxy.log(verb="list")) == 3
    assert ("limit" in proxy.requests[-1].query) is not expires


async def test_metadata_only_leaves_the_rest_on_the_server(client, namespace):
    created = await client.create(CONFIG_MAPS, config_map(namespace, k="v"), metadata_only=True)
    listed = await client.list(CONFIG_MAPS, namespace, metadata_only=True)
    assert {each["kind"] for each in (created, *listed)} == {"PartialObjectMetadata"}


async def test_a_write_is_repeated_when_the_server_asks_but_not_when_its_answer_is_lost(
    proxy, proxied, namespace
):
    proxy.inject(Status(429, retry_after=0), times=2)
    created = await proxied.create(CONFIG_MAPS, config_map(namespace))
    proxy.inject(LoseResponse())
    with pytest.raises(Unreachable):
        await proxied.replace(CONFIG_MAPS, created | {"data": {"k": "v"}})
    assert [request.verb for request in proxy.requests] == ["create"] * 3 + ["update"]
    assert (await proxied.get(CONFIG_MAPS, namespace, "a"))["data"] == {"k": "v"}


async def test_an_event_of_several_megabytes_arrives_whole(client, namespace):
    text = "<" * 900_000  # The server writes each as six bytes.
    await client.create(CONFIG_MAPS, config_map(namespace, k=text), metadata_only=True)
    async with client.stream(CONFIG_MAPS.path(namespace), params={"watch": "true"}) as lines:
        line = await anext(lines)
    assert len(line) > 5 * 2**20
    assert json.loads(line)["object"]["data"]["k"] == text

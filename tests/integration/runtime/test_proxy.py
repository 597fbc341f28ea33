"""The faults that other tests rely on really happen."""

import asyncio
import json

import pytest

from tests.support.proxy import Duplicate, LateRequest, LoseResponse, Status
from training_operator.kube.errors import AlreadyExists, Forbidden, Unreachable
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.testing.waiting import eventually


def config_map(namespace, name="a"):
    return {"metadata": {"namespace": namespace, "name": name}}


@pytest.mark.parametrize(
    ("fault", "error", "stored"),
    [
        (Status(403), Forbidden, 0),
        (Status(403, applied=True), Forbidden, 1),
        (LoseResponse(), Unreachable, 1),
        (Duplicate(), AlreadyExists, 1),
    ],
)
async def test_a_fault_hits_only_the_chosen_request(
    proxy, proxied, namespace, fault, error, stored
):
    proxy.inject(fault, verb="create", resource="configmaps", namespace=namespace)
    with pytest.raises(error):
        await proxied.create(CONFIG_MAPS, config_map(namespace))
    assert len(await proxied.list(CONFIG_MAPS, namespace)) == stored
    await proxied.create(CONFIG_MAPS, config_map(namespace, "b"))
    assert [request.verb for request in proxy.requests] == ["create", "list", "create"]


async def test_a_late_write_lands_after_its_sender_gave_up(proxy, proxied, client, namespace):
    release = asyncio.Event()
    proxy.inject(LateRequest(release), verb="create")
    write = asyncio.create_task(proxied.create(CONFIG_MAPS, config_map(namespace)))
    await eventually(lambda: proxy.log(verb="create"))
    write.cancel()
    assert not await client.list(CONFIG_MAPS, namespace)
    release.set()
    await eventually(lambda: client.list(CONFIG_MAPS, namespace))


async def test_watches_can_be_held_expired_and_cut(proxy, proxied, client, namespace):
    def watch():
        return proxied.stream(
            CONFIG_MAPS.path(namespace), params={"watch": "true", "resourceVersion": "0"}
        )

    async with watch() as lines:
        with proxy.hold_watches(resource="configmaps"):
            await client.create(CONFIG_MAPS, config_map(namespace, "late"))
        assert json.loads(await anext(lines))["object"]["metadata"]["name"] == "late"
        with proxy.hold_watches(resource="configmaps"):
            await client.create(CONFIG_MAPS, config_map(namespace, "lost"))
            await client.delete(CONFIG_MAPS, namespace, "lost")
            await eventually(lambda: any(each.queue.qsize() for each in proxy.watches))
            proxy.expire_watches()
        assert json.loads(await anext(lines))["object"]["code"] == 410
    with pytest.raises(Unreachable):
        async with watch() as lines:
            await anext(lines)
            proxy.cut_watches()
            async for _ in lines:
                pass

"""The sandbox's node serves its pods' logs through the API server."""

import asyncio

import aiohttp
import pytest

from tests.integration.sandbox.containers import shell
from training_operator.client.log_lines import LogSplitter
from training_operator.kube.errors import ApiError
from training_operator.kube.resources import PODS
from training_operator.sandbox.node import logs
from training_operator.sandbox.node.logs import RunLog
from training_operator.sandbox.node.server import NODE, NODES


@pytest.fixture
def read(kubelet_api, client, namespace):
    return lambda **params: client.request("GET", PODS.path(namespace, "a", "log"), params=params)


async def test_each_option_of_a_kubelet_is_served(node, read, client, namespace, tmp_path):
    script = f"""
        cd {tmp_path}
        if mkdir ran 2> /dev/null; then echo first run; exit 1; fi
        echo one; echo two; until [ -e gate ]; do sleep 0.05; done; echo three
    """
    await node.start("a", shell(script), restartPolicy="OnFailure")
    await node.printed("a", "two")
    assert await read() == b"one\ntwo\n"
    assert await read(previous="true") == b"first run\n"
    assert await read(tailLines=1) == b"two\n"
    assert await read(limitBytes=5) == b"one\nt"
    assert await read(sinceSeconds=9999) == b"one\ntwo\n"
    assert await read(sinceTime="2999-01-01T00:00:00Z") == b""
    assert list(LogSplitter().feed(await read(timestamps="true"), 0)) == ["one", "two"]

    path, params = PODS.path(namespace, "a", "log"), {"follow": "true", "tailLines": "1"}
    async with client.stream(path, params=params, as_lines=False) as chunks:
        assert await anext(chunks) == b"two\n"
        (tmp_path / "gate").touch()
        assert b"".join([chunk async for chunk in chunks]) == b"three\n"


async def test_only_the_api_server_gets_an_answer(node, read, client):
    await node.start("a", shell("echo private"))
    await node.ended("a")
    with pytest.raises(ApiError, match="no such log"):
        await read(previous="true")
    port = (await client.get(NODES, "", NODE))["status"]["daemonEndpoints"]["kubeletEndpoint"]
    url = f"https://127.0.0.1:{port['Port']}/containerLogs/{node.namespace}/a/main"
    async with aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientConnectionError):
            await session.get(url, ssl=False)


async def test_a_long_log_loses_its_start_and_a_slow_reader_goes_on_from_there(monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 100)
    log = RunLog()
    batches = log.read(None, follow=True)
    assert await anext(batches) == []
    waiting = asyncio.ensure_future(anext(batches))
    for number in range(10):
        log.add(str(number))
    assert [line.split()[1] for line in await waiting] == [b"7", b"8", b"9"]

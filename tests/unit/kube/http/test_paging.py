"""The order of a list's steps. Its answers are tested against the API server."""

import asyncio
import json

import pytest

from training_operator.kube.http.paging import read_list


def page(number, last):
    metadata = {"resourceVersion": "5", "continue": "" if number == last else str(number + 1)}
    return json.dumps({"metadata": metadata, "items": [number]}).encode()


async def test_the_next_page_is_asked_for_before_this_one_is_decoded():
    steps = []

    async def fetch(paging, max_bytes):
        number = int(paging.get("continue", 1))
        steps.append(f"fetch {number}")
        return page(number, last=3)

    def decode(item):
        steps.append(f"decode {bytes(item).decode()}")
        return int(bytes(item))

    assert (await read_list(fetch, decode, "Pod")).objects == [1, 2, 3]
    assert steps == ["fetch 1", "fetch 2", "decode 1", "fetch 3", "decode 2", "decode 3"]


async def test_a_list_that_is_cancelled_leaves_no_request_behind():
    before = asyncio.all_tasks()

    async def fetch(paging, max_bytes):
        if "continue" in paging:
            reading.cancel()
            await asyncio.Event().wait()
        return page(1, last=2)

    reading = asyncio.create_task(read_list(fetch, bytes, "Pod"))
    with pytest.raises(asyncio.CancelledError):
        await reading
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == before

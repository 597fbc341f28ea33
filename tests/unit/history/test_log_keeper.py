import asyncio

from aiohttp import web

from tests.support.local_server import local_server
from training_operator.history import log_keeper
from training_operator.history.log_keeper import LogFollower
from training_operator.kube.objects import Meta
from training_operator.kube.resources import BATCH_JOBS
from training_operator.model.children import Owner
from training_operator.testing.waiting import eventually


async def test_a_log_that_breaks_does_not_count_for_one_that_has_yet_to_open(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(log_keeper, "TIME_LIMIT", 600)
    caplog.set_level("INFO")
    may_open = asyncio.Event()

    async def answer(request):
        if "/slow/" in request.path:
            await may_open.wait()
            return web.Response()
        response = web.StreamResponse()
        await response.prepare(request)
        request.transport.close()
        return response

    job = Owner(BATCH_JOBS, Meta("job", "default", "uid"), "operator")
    async with local_server(tmp_path) as server, server.client() as client:
        server.answer = answer
        follower = LogFollower(client)
        running = asyncio.create_task(follower.run())
        opening = asyncio.create_task(follower.follow(job, {"broken": "main", "slow": "main"}, {}))
        await eventually(lambda: "the log of pod broken is not kept in full" in caplog.text)
        assert not opening.done()
        may_open.set()
        await opening
        running.cancel()
        await asyncio.wait([running])

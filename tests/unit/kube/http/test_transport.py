import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from aiohttp import web

from tests.support.local_server import never
from training_operator.kube import client as client_module
from training_operator.kube import exec as exec_module
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import ApiError, KubeError, NotFound, Unreachable
from training_operator.kube.http.throttle import Throttle
from training_operator.kube.http.transport import MAX_RESENDS, MAX_RETRIES
from training_operator.kube.resources import PODS
from training_operator.sandbox.ports import reserved_port
from training_operator.testing.waiting import eventually


@pytest.fixture
async def client(server):
    async with server.client() as connected:
        yield connected


def replying(status, text="", **headers):
    async def answer(request):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.Response(status=status, text=text, headers=named)

    return answer


def streaming(*chunks, then=None):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
        if then:
            await then(request)
        return response

    return answer


async def hang_up(request):
    request.transport.abort()
    return web.Response()


@pytest.mark.parametrize(
    ("status", "retry_after", "requests"),
    [
        (429, "0", 1 + MAX_RETRIES),
        (503, "0", 1 + MAX_RETRIES),
        (503, "", 1),
        (403, "0", 1),
        (429, "3600", 1),
        (429, "Wed, 21 Oct 2099 07:28:00 GMT", 1),
    ],
)
async def test_retry_after_is_followed_within_bounds(server, client, status, retry_after, requests):
    server.answer = replying(status, Retry_After=retry_after)
    with pytest.raises(ApiError) as caught:
        await client.request("POST", "/", body={})
    assert (caught.value.code, len(server.requests)) == (status, requests)


async def test_a_retry_comes_no_sooner_than_asked(server, client):
    times = []

    async def answer(request):
        times.append(asyncio.get_running_loop().time())
        return web.Response(status=200 if times[1:] else 429, headers={"Retry-After": "1"})

    server.answer = answer
    await client.request("GET", "/")
    assert times[1] - times[0] > 0.99


async def test_an_error_page_becomes_one_short_printable_line(server, client):
    server.answer = replying(502, "<h1>Bad\n\x1b[2Jgateway</h1>" + "x" * 9999)
    with pytest.raises(ApiError, match=r"answered 502: <h1>Bad \[2Jgateway") as caught:
        await client.request("GET", "/")
    assert len(str(caught.value)) < 400


async def test_a_success_that_is_no_json_is_an_error_of_ours(server, client):
    server.answer = replying(200, "<html>Log in</html>")
    with pytest.raises(KubeError, match="cannot read the API server's answer"):
        await client.get(PODS, "a", "b")


async def test_a_redirect_is_not_followed(server, client):
    server.answer = replying(302, Location="/elsewhere")
    with pytest.raises(ApiError, match="302"):
        await client.request("GET", "/")
    assert len(server.requests) == 1


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
async def test_after_a_lost_connection_only_a_read_is_sent_again(server, client, method):
    await client.request("GET", "/")  # aiohttp is readiest to resend on a reused connection.
    server.answer = hang_up
    with pytest.raises(Unreachable):
        await client.request(method, "/")
    assert len(server.requests[1:]) == (1 + MAX_RESENDS if method == "GET" else 1)


async def test_a_closed_port_is_named_with_the_remedy(server):
    with reserved_port() as port:
        async with server.client(server=f"https://127.0.0.1:{port}") as client:
            with pytest.raises(Unreachable, match=f":{port}: Connection refused; check that"):
                await client.request("GET", "/")


@pytest.mark.parametrize("answer", [never, streaming(b"{", then=never)], ids=["head", "body"])
async def test_a_silent_server_ends_a_request_and_frees_its_slot(server, answer):
    async with Client(load_config(server.kubeconfig()), max_in_flight=1) as client:
        server.answer = answer
        with pytest.raises(Unreachable, match="did not answer in time"):
            await client.request("GET", "/", timeout=0.2)
        server.answer = None
        assert await client.request("GET", "/") == b"{}"


async def test_lines_of_any_length_arrive_whole_however_they_are_cut(server, client):
    large = b"x" * 5 * 2**20
    server.answer = streaming(b"a\nb", b"c", b"\n" + large, b"\nd\nhalf")
    async with client.stream("/") as lines:
        assert [line async for line in lines] == [b"a", b"bc", large, b"d"]


@pytest.mark.parametrize("ending", ["cut", "idle_timeout", "total_timeout"])
async def test_a_broken_stream_raises_and_drops_its_half_line(server, client, ending):
    received = asyncio.Event()

    async def end(request):
        await received.wait()
        await (hang_up(request) if ending == "cut" else never())

    server.answer = streaming(b"whole\nhal", then=end)
    async with client.stream("/", **({} if ending == "cut" else {ending: 1})) as lines:
        assert await anext(lines) == b"whole"
        received.set()
        with pytest.raises(Unreachable):
            await anext(lines)


async def test_a_reader_that_is_busy_does_not_make_its_stream_idle(server, client):
    rested = asyncio.Event()

    async def answer(request):
        response = await streaming(b"first\n")(request)
        await rested.wait()
        await response.write(b"second\n")
        return response

    server.answer = answer
    async with client.stream("/", idle_timeout=1) as lines:
        assert await anext(lines) == b"first"
        asyncio.get_running_loop().call_later(1.1, rested.set)
        await rested.wait()
        assert [line async for line in lines] == [b"second"]


async def test_leaving_a_stream_ends_a_task_that_reads_it(server, client):
    server.answer = streaming(b"first\n", then=never)
    async with client.stream("/", idle_timeout=None) as lines:
        await anext(lines)
        reader = asyncio.ensure_future(anext(lines))
        await asyncio.sleep(0)
    with pytest.raises(Unreachable, match="the connection was closed"):
        await reader


@pytest.mark.parametrize("begun", [False, True], ids=["head", "body"])
async def test_a_request_never_gets_the_answer_to_one_that_was_cancelled(server, client, begun):
    asked = asyncio.Event()

    async def hold(request):
        asked.set()
        await never()

    server.answer = streaming(b"{", then=hold) if begun else hold
    cancelled = asyncio.create_task(client.request("GET", "/"))
    await asked.wait()
    cancelled.cancel()
    await asyncio.wait([cancelled])
    server.answer = replying(200, "mine")
    assert await client.request("GET", "/") == b"mine"


async def test_requests_in_a_row_share_a_connection_whatever_their_answers(server, client):
    peers = set()
    for method, status in [
        ("GET", 200),
        ("HEAD", 200),
        ("DELETE", 204),
        ("POST", 404),
        ("PUT", 200),
    ]:

        async def answer(request, status=status):
            peers.add(request.transport.get_extra_info("peername"))
            return web.Response(status=status, text=None if status == 204 else "{}")

        server.answer = answer
        with suppress(NotFound):
            await client.request(method, "/", body={} if method == "PUT" else None)
    assert len(server.requests) == 5
    assert len(peers) == 1


async def test_an_interim_answer_is_passed_over(server, client):
    async def answer(request):
        request.transport.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        return web.Response(text="final")

    server.answer = answer
    assert await client.request("GET", "/") == b"final"


async def test_a_line_break_cannot_add_a_header(server, client):
    with pytest.raises(ValueError):
        await client.request("GET", "/", accept="a\r\nImpersonate-User: root")
    assert not server.requests


async def test_a_closed_client_opens_no_connection(server, client):
    await client.request("GET", "/")
    await client.close()
    with pytest.raises(RuntimeError, match="the client is closed"):
        await client.request("GET", "/")


async def test_a_stream_outlives_the_time_allowed_for_opening_it(server, client, monkeypatch):
    await client.request("GET", "/")
    monkeypatch.setattr(client_module, "CONNECT_SECONDS", 1)

    async def answer(request):
        response = await streaming()(request)
        await asyncio.sleep(1.1)
        await response.write(b"late\n")
        return response

    server.answer = answer
    async with client.stream("/") as lines:
        assert [line async for line in lines] == [b"late"]


@pytest.mark.parametrize(
    ("limit", "sent"), [({"max_in_flight": 3}, 3), ({"qps": 0.0001, "burst": 2}, 2)]
)
async def test_watches_and_urgent_calls_pass_a_queue_of_writes(server, limit, sent):
    async def answer(request):
        return await never() if request.method == "POST" else web.Response(text="line\n")

    server.answer = answer
    async with Client(load_config(server.kubeconfig()), **limit) as client:
        writes = [asyncio.create_task(client.request("POST", "/")) for _ in range(10)]
        await eventually(lambda: len(server.requests) == sent)
        await client.request("PUT", "/lease", urgent=True)
        async with client.stream("/") as lines:
            assert await anext(lines) == b"line"
        assert [request.method for request in server.requests] == ["POST"] * sent + ["PUT", "GET"]
        for write in writes:
            write.cancel()
        await asyncio.wait(writes)


async def test_more_watches_than_a_default_pool_holds_leave_room_for_a_write(server, client):
    server.answer = streaming(then=never)
    async with AsyncExitStack() as stack:
        for _ in range(101):
            await stack.enter_async_context(client.stream("/"))
        server.answer = None
        assert await client.request("POST", "/") == b"{}"


@pytest.mark.looptime
async def test_the_rate_limit_allows_a_burst_and_then_a_steady_rate():
    throttle = Throttle(qps=10, burst=3)
    for _ in range(2):
        waits = await asyncio.gather(*(throttle.wait() for _ in range(6)))
        assert waits == pytest.approx([0, 0, 0, 0.1, 0.2, 0.3], abs=1e-6)
        await asyncio.sleep(60)


async def test_names_stay_names_under_the_servers_path_prefix(server):
    async with server.client(server=f"https://127.0.0.1:{server.port}/k8s/") as client:
        await client.get(PODS, "a/b", "c?d#e")
        await client.list(PODS, label_selector="a=b&watch=1")
        for name in ("", ".."):
            with pytest.raises(ValueError, match="name"):
                await client.delete(PODS, "a", name)
    read, listed = server.requests
    assert read.raw_path == "/k8s/api/v1/namespaces/a%2Fb/pods/c%3Fd%23e"
    assert dict(listed.query) == {"labelSelector": "a=b&watch=1", "limit": "500"}


async def test_a_warning_of_the_server_is_logged_once(server, client, caplog):
    server.answer = replying(200, Warning='299 - "v1 is \\"old\\""')
    for _ in range(3):
        await client.request("GET", "/")
    assert caplog.messages == ['The API server warns: v1 is "old"']


@asynccontextmanager
async def tunnel(port, heads, status=200):
    """An HTTP proxy that leads to this loopback port, whatever it is asked for."""

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def handle(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(f"HTTP/1.1 {status} Status\r\n\r\n".encode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True
        )

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as proxy:
        yield f"http://ann:hush@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


async def test_a_proxy_carries_requests_and_never_sees_the_token(server):
    heads = []
    async with (
        tunnel(server.port, heads) as proxy,
        server.client({"token": "abc123"}, proxy_url=proxy) as client,
    ):
        await client.request("GET", "/")
    assert heads[0].startswith(f"CONNECT 127.0.0.1:{server.port} ")
    assert "Proxy-Authorization: Basic YW5uOmh1c2g=" in heads[0]
    assert "abc123" not in heads[0]
    assert server.tokens == ["abc123"]


async def test_exec_uses_the_proxy_renews_its_token_and_pings_when_idle(server, monkeypatch):
    async def answer(request):
        if request.headers["Authorization"] != "Bearer new":
            token.write_text("new")
            return web.Response(status=401)
        socket = web.WebSocketResponse(protocols=[exec_module.V5], autoping=False)
        await socket.prepare(request)
        assert (await socket.receive()).type is web.WSMsgType.PING
        await socket.send_bytes(exec_module.STATUS + b'{"status": "Success"}')
        return socket

    monkeypatch.setattr(exec_module, "PING_SECONDS", 0.01)
    (token := server.directory / "token").write_text("old")
    server.answer, heads = answer, []
    async with (
        tunnel(server.port, heads) as proxy,
        server.client({"tokenFile": "token"}, proxy_url=proxy) as client,
        client.exec("default", "a", "main", ["true"]) as process,
    ):
        assert [each async for each in process.output()] == []
    assert (process.exit_code, server.tokens) == (0, ["old", "new"])
    assert heads[0].startswith(f"CONNECT 127.0.0.1:{server.port} ")


async def test_exec_follows_no_redirect(server, client):
    server.answer = replying(302, Location="/elsewhere")
    with pytest.raises(ApiError, match="302"):
        async with client.exec("default", "a", "main", ["true"]):
            pass
    assert len(server.requests) == 1


async def test_a_refusing_proxy_is_named_without_its_password(server):
    async with tunnel(server.port, [], 407) as proxy, server.client(proxy_url=proxy) as client:
        with pytest.raises(Unreachable, match=r"the proxy failed \(407\)") as caught:
            await client.request("GET", "/")
    assert "hush" not in str(caught.value)

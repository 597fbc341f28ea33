"""`Client.from_kubernetes` uses the other package's credentials, and follows their refresh."""

import threading
from importlib import import_module

import pytest
from aiohttp import web

from training_operator import Client, ConfigError, Unreachable
from training_operator.kube.certificates import issue
from training_operator.kube.config.credentials import REREAD_SECONDS
from training_operator.kube.config.identity import Identities
from training_operator.testing import eventually


@pytest.fixture(params=["kubernetes", "kubernetes_asyncio"])
def configuration(request, server):
    made = import_module(f"{request.param}.client").Configuration()
    made.host = f"https://127.0.0.1:{server.port}"
    made.ssl_ca_cert = str(server.directory / "ca.crt")
    (server.directory / "ca.crt").write_bytes(server.authority.certificate_pem)
    set_token(made, "first")
    return made


def set_token(configuration, token):
    # The key's name differs between the packages and their releases.
    configuration.api_key.update(dict.fromkeys(("authorization", "BearerToken"), f"Bearer {token}"))


async def call(configuration):
    async with Client.from_kubernetes(configuration) as client:
        await client.request("GET", "/")


async def test_a_401_makes_the_hook_refresh_the_token(server, configuration):
    async def answer(request):
        return web.json_response({}, status=200 if server.tokens[-1] == "second" else 401)

    tokens, server.answer = iter(["first", "second"]), answer
    configuration.refresh_api_key_hook = lambda given: set_token(given, next(tokens))
    await call(configuration)
    assert server.tokens == ["first", "second"]


async def test_a_token_that_the_program_replaces_is_followed_within_a_minute(configuration):
    now = 0
    identities = Identities(Client.from_kubernetes(configuration).config, lambda: now)

    async def sends(token):
        return (await identities.current()).headers == (("Authorization", f"Bearer {token}"),)

    assert await sends("first")
    set_token(configuration, "second")
    now += REREAD_SECONDS
    await eventually(lambda: sends("second"))
    await identities.close()


@pytest.mark.parametrize("configuration", ["kubernetes"], indirect=True)
async def test_a_blocking_hook_runs_off_the_event_loop(configuration):
    threads = []
    configuration.refresh_api_key_hook = lambda _: threads.append(threading.current_thread())
    await call(configuration)
    assert threads and threading.current_thread() not in threads


async def test_a_hook_that_fails_is_named_without_its_message(configuration):
    def hook(_):
        raise ValueError("secret")

    configuration.refresh_api_key_hook = hook
    with pytest.raises(ConfigError, match=r"refresh_api_key_hook raised ValueError$"):
        await call(configuration)


async def test_a_client_certificate_is_presented(server, configuration):
    pair = issue(server.authority, "ann")
    for attribute, pem in (("cert_file", pair.certificate_pem), ("key_file", pair.key_pem)):
        (server.directory / attribute).write_bytes(pem)
        setattr(configuration, attribute, str(server.directory / attribute))
    configuration.api_key.clear()
    await call(configuration)
    assert (server.subjects, server.tokens) == (["ann"], [""])


async def test_the_server_is_verified_unless_the_configuration_says_not_to(server, configuration):
    configuration.ssl_ca_cert = None
    with pytest.raises(Unreachable, match="not trusted"):
        await call(configuration)
    configuration.verify_ssl = False
    await call(configuration)
    assert server.tokens == ["first"]


@pytest.mark.parametrize("source", [None, "~/.kube/config", {}])
def test_anything_else_is_refused(source):
    with pytest.raises(TypeError, match="takes an ApiClient or a Configuration"):
        Client.from_kubernetes(source)

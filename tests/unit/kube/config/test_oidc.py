"""An OIDC id-token is refreshed, and the new tokens are kept where kubectl finds them."""

import json
import time

import jwt
import pytest
import yaml
from aiohttp import web

from tests.support.local_server import encoded
from training_operator import Client, ConfigError, load_config
from training_operator.kube.config.oidc import OidcTokens

# kubernetes-asyncio passes its TLS settings to aiohttp under their old names.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:kubernetes_asyncio")


def id_token(seconds_left, serial=0):
    return jwt.encode({"exp": int(time.time()) + seconds_left, "jti": str(serial)}, "k" * 32)


class Issuer:
    """Accepts each refresh token once. It shares its address with the API server."""

    def __init__(self, server):
        self.server, self.url = server, f"https://127.0.0.1:{server.port}/issuer"
        self.issued, self.lifetime, self.answer = [], 3600, None
        server.answer = self.handle

    async def handle(self, request):
        if request.path == "/issuer/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{self.url}/token"})
        if request.path != "/issuer/token":
            return web.json_response({})
        if self.answer is not None:
            return self.answer
        if (await request.post())["refresh_token"] != f"refresh-{len(self.issued)}":
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.issued.append(id_token(self.lifetime, len(self.issued) + 1))
        renewed = {"id_token": self.issued[-1], "refresh_token": f"refresh-{len(self.issued)}"}
        return web.json_response(renewed)

    def kubeconfig(self, **changes):
        settings = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": encoded(self.server.authority.certificate_pem),
            "client-id": "kubernetes",
            "id-token": id_token(-10),
            "refresh-token": "refresh-0",
        } | {name.replace("_", "-"): value for name, value in changes.items()}
        return self.server.kubeconfig({"auth-provider": {"name": "oidc", "config": settings}})


@pytest.fixture
def issuer(server):
    return Issuer(server)


def tokens_of(kubeconfig):
    return OidcTokens(load_config(kubeconfig, environ={}))


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
async def test_an_expired_token_is_refreshed_and_nothing_else_in_the_file_changes(issuer, dump):
    path = issuer.kubeconfig()
    document = json.loads(path.read_text()) | {"preferences": {"colors": True}}
    path.write_text(dump(document))
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)

    async with Client(load_config(link, environ={})) as client:
        await client.request("GET", "/api")

    assert issuer.server.tokens[-1:] == issuer.issued
    settings = document["users"][0]["user"]["auth-provider"]["config"]
    settings |= {"id-token": issuer.issued[0], "refresh-token": "refresh-1"}
    assert yaml.safe_load(path.read_text()) == document
    assert path.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink() and sorted(path.parent.iterdir()) == [path, link]


async def test_tokens_are_written_to_the_file_that_defines_the_user(issuer, tmp_path):
    (first := tmp_path / "first").write_text("current-context: c\n")
    second = issuer.kubeconfig()
    await OidcTokens(load_config(environ={"KUBECONFIG": f"{first}:{second}"})).id_token()
    assert first.read_text() == "current-context: c\n"
    assert "refresh-1" in second.read_text()


async def test_a_token_that_lasts_is_used_as_it_is(issuer):
    token = id_token(3600)
    assert await tokens_of(issuer.kubeconfig(id_token=token)).id_token() == token
    assert issuer.server.requests == []


async def test_tokens_that_cannot_be_saved_are_kept_in_memory(issuer, caplog):
    path = issuer.kubeconfig()
    (lock := path.with_name("kubeconfig.lock")).touch()
    before, tokens, issuer.lifetime = path.read_text(), tokens_of(path), 30
    assert [await tokens.id_token() for _ in range(2)] == issuer.issued
    assert path.read_text() == before and lock.exists()
    assert "Could not save" in caplog.text and "refresh-" not in caplog.text
    issuer.kubeconfig(id_token=(logged_in := id_token(3600)))
    assert await tokens.id_token() == logged_in


async def test_a_token_is_used_to_its_end_while_the_issuer_fails(issuer):
    issuer.answer, token = web.Response(status=503), id_token(80)
    assert await tokens_of(issuer.kubeconfig(id_token=token)).id_token() == token
    assert issuer.server.requests[-1].path == "/issuer/token"


@pytest.mark.parametrize(
    ("changes", "answer", "message"),
    [
        ({"refresh_token": "spent"}, None, "it answered 400; log in again"),
        ({"idp_certificate_authority_data": ""}, None, "its certificate is not trusted"),
        ({"idp_certificate_authority_data": encoded(b"x")}, None, "is not a PEM certificate"),
        ({"idp_issuer_url": "ftp://127.0.0.1"}, None, "not a URL of the form https://"),
        ({"id_token": "", "refresh_token": ""}, None, "no refresh-token"),
        ({}, '{"access_token": "a"}', "returned no id-token"),
        ({}, "[]", "returned no id-token"),
        ({}, "<html>", "not that of an OpenID provider"),
    ],
)
async def test_a_failed_refresh_names_its_cause_and_keeps_the_file(
    issuer, changes, answer, message
):
    issuer.answer = web.json_response(text=answer) if answer else None
    before = (path := issuer.kubeconfig(**changes)).read_text()
    with pytest.raises(ConfigError, match=message):
        await tokens_of(path).id_token()
    assert path.read_text() == before

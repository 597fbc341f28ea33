import asyncio
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.local_server import encoded, local_server
from training_operator.kube.certificates import KeyPair, issue, new_authority
from training_operator.kube.config import Config, load_config
from training_operator.kube.config.credentials import REREAD_SECONDS
from training_operator.kube.config.identity import Identities
from training_operator.kube.config.kubeconfig import User
from training_operator.kube.errors import ConfigError, Unauthorized, Unreachable
from training_operator.kube.http.tls import client_context
from training_operator.testing.waiting import eventually

EXEC_VERSION = "client.authentication.k8s.io/v1"
DAY = timedelta(days=1)


class Plugin:
    """An exec plugin that prints what the test last gave it, once the test lets it."""

    def __init__(self, directory, **entry):
        self.directory = directory
        self.gate = directory / "gate"
        script = 'cd "$1"; echo "$KUBERNETES_EXEC_INFO" >> runs'
        script += "; while [ -e gate ]; do sleep 0.01; done; . ./answer"
        arguments = ["-c", script, "sh", str(directory)]
        self.user = {"exec": {"apiVersion": EXEC_VERSION, "command": "sh", "args": arguments}}
        self.user["exec"] |= {"interactiveMode": "Never"} | entry

    def does(self, commands):
        (self.directory / "answer").write_text(commands)

    def issues(self, lifetime=None, **status):
        if lifetime:
            status["expirationTimestamp"] = (datetime.now(UTC) + lifetime).isoformat()
        self.does(f"cat <<END\n{json.dumps({'apiVersion': EXEC_VERSION, 'status': status})}\nEND")

    @property
    def runs(self):
        return [json.loads(line) for line in (self.directory / "runs").read_text().splitlines()]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def accepting(token):
    async def answer(request):
        accepted = request.headers["Authorization"] == f"Bearer {token}"
        return web.json_response({}, status=200 if accepted else 401)

    return answer


async def call(client):
    async with client:
        await client.request("GET", "/")


async def token_of(identities):
    return dict((await identities.current()).headers)["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize(
    ("user", "header"),
    [
        ({"token": "abc\n"}, "Bearer abc"),
        ({"tokenFile": "token", "token": "old"}, "Bearer from-file"),
        ({"username": "a", "password": "b"}, "Basic YTpi"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "id"}}}, "Bearer id"),
        ({"token": "abc", "exec": {"command": "absent", "apiVersion": "v1"}}, "Bearer abc"),
        ({}, None),
    ],
)
async def test_each_form_of_credentials_reaches_the_server(server, user, header):
    (server.directory / "token").write_text("from-file\n")
    await call(server.client(user))
    assert server.requests[0].headers.get("Authorization") == header


@pytest.mark.parametrize("form", ["data", "files", "plugin"])
async def test_a_client_certificate_is_presented(server, form):
    pair = issue(server.authority, "ann")
    certificate, key = pair.certificate_pem, pair.key_pem
    (server.directory / "crt").write_bytes(certificate)
    (server.directory / "key").write_bytes(key)
    plugin = Plugin(server.directory)
    plugin.issues(clientCertificateData=certificate.decode(), clientKeyData=key.decode())
    users = {
        "data": {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)},
        "files": {"client-certificate": "crt", "client-key": "key"},
        "plugin": plugin.user,
    }
    await call(server.client(users[form]))
    assert server.subjects == ["ann"]


async def test_impersonation_is_sent(server):
    user = {"as": "bob", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    await call(server.client(user))
    headers = server.requests[0].headers
    assert (headers["Impersonate-User"], headers["Impersonate-Extra-x%2Fy"]) == ("bob", "z")
    assert headers.getall("Impersonate-Group") == ["a", "b"]


async def test_a_token_never_crosses_a_network_in_the_clear():
    identities = Identities(Config("http://api.test", user=User(token="abc")))
    assert (await identities.current()).headers == ()


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"tokenFile": "absent"}, "cannot read the credentials in .*absent"),
        ({"token": "a\nX-Other: b"}, "cannot be sent in an HTTP header"),
        ({"client-key-data": "!"}, "not valid base64"),
        ({"client-certificate-data": "YQ==", "client-key-data": "YQ=="}, "not a matching pair"),
        ({"auth-provider": {"name": "gcp"}}, "use an exec plugin"),
        ({"exec": {"command": "./no", "apiVersion": "v1", "installHint": "get it"}}, "; get it"),
    ],
)
async def test_unusable_credentials_are_explained_and_nothing_is_sent(server, user, message):
    with pytest.raises(ConfigError, match=message):
        await call(server.client(user))
    assert server.requests == []


async def test_a_rotated_token_file_is_read_after_a_401(server):
    token = server.directory / "token"
    token.write_text("old")
    async with server.client({"tokenFile": "token"}) as client:
        await client.request("GET", "/")
        token.write_text("new")
        server.answer = accepting("new")
        await client.request("POST", "/", body={})
    assert server.tokens == ["old", "old", "new"]


async def test_a_token_that_stays_rejected_is_sent_once(server):
    server.answer = accepting("other")
    with pytest.raises(Unauthorized, match="log in again"):
        await call(server.client({"token": "abc"}))
    assert server.tokens == ["abc"]


async def test_a_token_file_is_reread_each_minute_and_may_be_away_for_a_moment(server, caplog):
    token, clock = server.directory / "token", Clock()
    token.write_text("old")
    identities = Identities(load_config(server.kubeconfig({"tokenFile": "token"})), clock)
    assert await token_of(identities) == "old"
    token.unlink()
    clock.now += REREAD_SECONDS
    await token_of(identities)
    await eventually(lambda: "Could not renew" in caplog.text)
    assert await token_of(identities) == "old"
    token.write_text("new")
    clock.now += REREAD_SECONDS

    async def renewed():
        return await token_of(identities) == "new"

    await eventually(renewed)


async def test_many_rejected_requests_run_the_plugin_once(server):
    plugin = Plugin(server.directory)
    plugin.issues(token="old")
    async with server.client(plugin.user) as client:
        await asyncio.gather(*(client.request("GET", "/") for _ in range(5)))
        plugin.issues(token="new")
        server.answer = accepting("new")
        await asyncio.gather(*(client.request("GET", "/") for _ in range(5)))
    assert len(plugin.runs) == 2
    assert server.tokens.count("new") == 5


async def test_the_plugin_runs_before_expiry_and_nobody_waits_for_it_until_then(server):
    plugin, clock = Plugin(server.directory), Clock()
    plugin.issues(timedelta(minutes=15), token="old")
    identities = Identities(load_config(server.kubeconfig(plugin.user)), clock)
    assert await token_of(identities) == "old"
    plugin.gate.touch()
    clock.now = 14 * 60 + 1
    assert await token_of(identities) == "old"
    await eventually(lambda: len(plugin.runs) == 2)
    clock.now = 15 * 60 + 1
    after_expiry = asyncio.create_task(token_of(identities))
    plugin.issues(timedelta(minutes=15), token="new")
    plugin.gate.unlink()
    assert await after_expiry == "new"
    assert len(plugin.runs) == 2


async def test_the_plugin_gets_its_environment_and_the_cluster(server):
    variables = [{"name": "WHO", "value": "ann"}]
    plugin = Plugin(server.directory, env=variables, provideClusterInfo=True)
    plugin.issues(token="$WHO")
    await call(server.client(plugin.user))
    assert server.tokens == ["ann"]
    cluster = plugin.runs[0]["spec"]["cluster"]
    assert cluster["certificate-authority-data"] == encoded(server.authority.certificate_pem)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("echo 'log in first' >&2; exit 3", "exited with code 3: log in first"),
        ("echo hush", "printed no valid ExecCredential"),
        ("""echo '{"apiVersion": "v0", "status": {"token": "hush"}}'""", "speaks v0"),
        (f"""echo '{{"apiVersion": "{EXEC_VERSION}", "status": {{}}}}'""", "neither a token"),
    ],
)
async def test_a_failing_plugin_is_explained_and_not_run_for_every_request(
    server, commands, message
):
    plugin = Plugin(server.directory)
    plugin.does(commands)
    identities = Identities(load_config(server.kubeconfig(plugin.user)), Clock())
    for _ in range(3):
        with pytest.raises(ConfigError, match=message) as caught:
            await identities.current()
    assert "hush" not in str(caught.value)
    assert len(plugin.runs) == 1


async def test_a_server_of_another_authority_gets_no_token(server):
    other = encoded(new_authority("other", DAY).certificate_pem)
    with pytest.raises(Unreachable, match=r"not trusted.*check certificate-authority"):
        await call(server.client({"token": "abc"}, certificate_authority_data=other))
    assert server.requests == []
    await call(server.client(certificate_authority_data="", insecure_skip_tls_verify=True))
    assert len(server.requests) == 1


async def test_the_host_name_is_checked_and_may_be_given(tmp_path):
    async with local_server(tmp_path, hosts=["api.test"]) as server:
        with pytest.raises(Unreachable, match="tls-server-name"):
            await call(server.client())
        await call(server.client(tls_server_name="api.test"))
        assert len(server.requests) == 1


async def shake_hands_strictly(server):
    context = client_context(server.authority.certificate_pem)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    _, writer = await asyncio.open_connection("127.0.0.1", server.port, ssl=context)
    writer.close()
    return writer.get_extra_info("peercert")


async def test_our_own_certificates_pass_strict_verification(server):
    peer = await shake_hands_strictly(server)
    assert peer["subjectAltName"] == (("IP Address", "127.0.0.1"),)


async def test_an_old_authority_that_strict_verification_refuses_is_trusted(tmp_path, monkeypatch):
    default_context = ssl.create_default_context

    def as_since_python_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_since_python_3_13)
    key, now = new_authority("old", DAY).key, datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=old")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - DAY, now + DAY)
    builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
    async with local_server(tmp_path, KeyPair(builder.sign(key, hashes.SHA256()), key)) as server:
        with pytest.raises(ssl.SSLCertVerificationError):
            await shake_hands_strictly(server)
        await call(server.client())
        assert len(server.requests) == 1


async def test_a_plugins_prompt_shows_while_it_waits(server, capsys):
    plugin = Plugin(server.directory)
    plugin.issues(token="hush")
    prompt = "printf 'enter code 42' >&2; until [ -e entered ]; do sleep 0.01; done\n"
    plugin.does(prompt + (server.directory / "answer").read_text())
    request = asyncio.create_task(call(server.client(plugin.user)))
    await eventually(lambda: "enter code 42" in capsys.readouterr().err)
    (server.directory / "entered").touch()
    await request
    assert server.tokens == ["hush"]


@pytest.mark.parametrize("entry", [{"apiVersion": ""}, {"command": ""}, {"interactiveMode": "Yes"}])
async def test_a_faulty_exec_entry_is_refused_when_it_is_used(server, entry):
    config = load_config(server.kubeconfig(Plugin(server.directory, **entry).user))
    with pytest.raises(ConfigError, match=next(iter(entry))):
        await Identities(config, Clock()).current()

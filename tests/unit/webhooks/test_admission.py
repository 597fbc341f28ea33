import asyncio
import base64
import gzip
import json
from types import SimpleNamespace

import aiohttp
import pytest

from training_operator.controller.job_kind import Admission
from training_operator.kube.objects import Object
from training_operator.kube.pacing import Turns
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import Reference
from training_operator.runtime.admission import endpoint
from training_operator.runtime.admission.endpoint import MAX_REVIEW_BYTES, admission_app
from training_operator.runtime.informer import Source
from training_operator.runtime.serving.metrics import Metrics
from training_operator.runtime.serving.servers import serve
from training_operator.schema.model import FieldError
from training_operator.webhooks.admission import webhooks_of

NOTES = Resource("example.com", "v1", "Note", "notes")
VALIDATE, MUTATE = "/validate-example-com-v1-note", "/mutate-example-com-v1-note"
PATCH = [{"op": "add", "path": "/spec/seen", "value": True}]
JSON = {"Content-Type": "application/json"}


def review(spec=None, old=None, kind="Note", **metadata):
    request = {
        "uid": "u1",
        "kind": {"group": NOTES.group, "version": "v1", "kind": kind},
        "operation": "UPDATE" if old else "CREATE",
        "object": {"metadata": metadata, "spec": spec or {}},
        "oldObject": old and {"metadata": {}, "spec": old},
    }
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(body).encode()


class Server:
    """Refuses every field of a spec that is not among `known`."""

    def __init__(self, referred_group):
        self.known, self.checks, self.metrics = {"good"}, 0, Metrics()
        checks = Admission(NOTES, self.validate, lambda new, old: ["mind"], self.mutate)
        referred = Reference(Source(Resource(referred_group, "v1", "Book", "books"), Object))
        self.kind = SimpleNamespace(
            resource=NOTES, own_fields=(), admissions=lambda caches: [checks], references=[referred]
        )

    def mutate(self, new, old):
        return new | {"spec": new["spec"] | {"seen": True}}

    def validate(self, new, old):
        self.checks += 1
        unknown = sorted(new["spec"].keys() - self.known)
        self.known |= {"late"}
        return [FieldError(f"spec.{name}", "is unknown") for name in unknown]

    async def response(self, body, path=VALIDATE):
        async with self.session.post(path, data=body, headers=JSON) as answer:
            return (await answer.json())["response"]

    async def status_of(self, head, body=b""):
        """Sends bytes, and leaves the connection open."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        start = f"POST {VALIDATE} HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
        writer.write(f"{start}{head}\r\n\r\n".encode() + body)
        status = int((await reader.readline()).split()[1])
        writer.close()
        return status


@pytest.fixture
def referred_group():
    return "other.example.com"


@pytest.fixture
async def server(referred_group):
    server = Server(referred_group)
    manager = SimpleNamespace(metrics=server.metrics, turns=Turns())
    app = admission_app(webhooks_of([server.kind], None), manager)
    async with (
        serve(app, "127.0.0.1:0") as server.port,
        aiohttp.ClientSession(f"http://127.0.0.1:{server.port}") as server.session,
    ):
        yield server


async def test_a_good_object_is_allowed_with_its_warnings(server):
    response = await server.response(review({"good": 1}))
    assert response == {"uid": "u1", "allowed": True, "warnings": ["mind"]}


async def test_a_refusal_names_every_bad_field(server):
    response = await server.response(review({"a": 1, "b": 1}))
    assert not response["allowed"]
    assert response["status"]["message"] == "spec.a: is unknown; spec.b: is unknown"


async def test_a_mutation_is_a_json_patch(server):
    response = await server.response(review(), MUTATE)
    assert (response["allowed"], response["patchType"]) == (True, "JSONPatch")
    assert json.loads(base64.b64decode(response["patch"])) == PATCH


async def test_an_invalid_stored_object_may_lose_its_finalizers_but_not_change(server):
    assert (await server.response(review({"a": 1}, old={"a": 1}, finalizers=[])))["allowed"]
    assert not (await server.response(review({"a": 2}, old={"a": 1})))["allowed"]


@pytest.mark.parametrize(("referred_group", "allowed"), [(NOTES.group, True), ("", False)])
async def test_what_was_applied_together_gets_time_to_reach_the_cache(server, allowed):
    assert (await server.response(review({"late": 1})))["allowed"] is allowed


async def test_a_crashing_check_refuses_only_its_own_object(server, caplog):
    response = await server.response(review(spec="no mapping"))
    assert (response["allowed"], response["status"]["code"]) == (False, 500)
    assert "validator.note.example.com crashed" in caplog.text
    assert (await server.response(review()))["allowed"]


async def test_a_number_that_cannot_be_read_is_refused_and_reaches_no_check(server):
    response = await server.response(review({"a": "X"}).replace(b'"X"', b"1e999999"))
    assert (response["allowed"], server.checks) == (False, 0)


MALFORMED = {
    "empty": b"",
    "cut": review()[:-9],
    "not UTF-8": review().replace(b"u1", b"\xff"),
    "a list": b"[]",
    "no request": b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}',
    "another version": review().replace(b"k8s.io/v1", b"k8s.io/v9"),
    "another kind": review(kind="Pod"),
    "too deep": review({"a": "X"}).replace(b'"X"', b"[" * 100_000 + b"]" * 100_000),
}


@pytest.mark.parametrize("body", MALFORMED.values(), ids=MALFORMED)
async def test_what_is_no_review_gets_400_and_reaches_no_check(server, body):
    assert await server.status_of(f"Content-Length: {len(body)}", body) == 400
    labels = {"webhook": VALIDATE, "code": "400"}
    counter = "controller_runtime_webhook_requests_total"
    assert (server.checks, server.metrics.registry.get_sample_value(counter, labels)) == (0, 1)


@pytest.mark.parametrize(
    ("method", "path", "content_type", "status"),
    [
        ("GET", VALIDATE, "application/json", 405),
        ("POST", "/other", "application/json", 404),
        ("POST", VALIDATE, "text/plain", 415),
    ],
)
async def test_other_requests_get_a_4xx(server, method, path, content_type, status):
    headers = {"Content-Type": content_type}
    async with server.session.request(method, path, data=review(), headers=headers) as answer:
        assert answer.status == status


async def test_an_oversized_request_is_refused_before_it_has_ended(server):
    assert await server.status_of(f"Content-Length: {MAX_REVIEW_BYTES + 1}") == 413
    chunk = b" " * (MAX_REVIEW_BYTES + 1)
    assert await server.status_of("Transfer-Encoding: chunked", b"FFFFFFF\r\n" + chunk) == 413
    packed = gzip.compress(chunk)
    head = f"Content-Encoding: gzip\r\nContent-Length: {len(packed)}"
    assert await server.status_of(head, packed) == 413


async def test_the_largest_objects_that_the_api_server_takes_fit(server):
    spec = {"good": "x" * 3 * 2**20}
    body = review(spec, old=spec)
    assert await server.status_of(f"Content-Length: {len(body)}", body) == 200


async def test_a_body_that_never_comes_is_given_up(server, monkeypatch):
    monkeypatch.setattr(endpoint, "READ_SECONDS", 0.05)
    assert await server.status_of("Content-Length: 10", b"{") == 408


@pytest.mark.parametrize("path", [VALIDATE, MUTATE])
@pytest.mark.parametrize("depth", [99, 1200, 9000])
async def test_an_object_that_is_too_deep_is_refused_unless_it_was_so_before(server, path, depth):
    def deepened(body):
        return body.replace(b'"X"', b"[" * depth + b"]" * depth)

    refusal = await server.response(deepened(review({"good": "X"})), path)
    assert refusal["status"]["message"] == "it is nested more than 100 levels deep"
    stored = deepened(review({"good": "X"}, old={"good": "X"}, finalizers=[]))
    assert (await server.response(stored, path))["allowed"]
    assert server.checks == 0
    assert not (await server.response(deepened(review({"a": 1}, old={"a": "X"}))))["allowed"]

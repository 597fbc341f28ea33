"""Answers the API server's admission reviews, with the checks that the controllers use.

Guarantees:
- A request that is too large, too slow or no review gets a 4xx, and reaches no check.
- An object that is nested too deeply is refused, and reaches no check.
- A check that crashes refuses that one object.
- An object that is stored already can always lose its finalizers, however invalid it is.
"""

import asyncio
import logging
from collections.abc import Iterable
from time import perf_counter
from typing import Literal

import msgspec
from aiohttp import web
from prometheus_client import Counter, Gauge, Histogram

from training_operator.controller.own_credentials import NO_CREDENTIALS, OwnCredentials
from training_operator.kube.http.decoding import (
    MAX_DEPTH,
    TOO_DEEP,
    UNREADABLE,
    cut,
    is_deeper,
    off_loop,
)
from training_operator.kube.objects import Json
from training_operator.kube.pacing import Turns
from training_operator.runtime.logs import without_text
from training_operator.runtime.serving.metrics import Metrics
from training_operator.schema.model import FieldError
from training_operator.webhooks.manifests import Webhook
from training_operator.webhooks.mirror import mirror

log = logging.getLogger(__name__)

MAX_REVIEW_BYTES = 7 * 2**20
"""Room for an object and its old state, at the API server's limit of 3 MiB each."""
READ_SECONDS = 10.0
"""The time-out for reading a review. By then the API server has stopped waiting for us."""
RECHECK_PAUSES = (0.05, 0.15, 0.3)
"""Seconds to wait before validating a refused object again. A TrainJob and its runtime often come
in one file, so the cache may not have the runtime yet when the TrainJob is reviewed. This applies
to every kind that refers to objects of its own API group."""

_AROUND_OBJECT = 2  # Levels of JSON: the review and its request.
_API_SERVER_DEPTH = 10_000


class _Kind(msgspec.Struct):
    group: str
    kind: str


class _Options(msgspec.Struct, rename="camel"):
    field_manager: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    kind: _Kind
    namespace: str = ""
    object: Json | bool | None = None
    """False stands for an object that is nested too deeply."""
    old_object: Json | bool | None = None
    options: _Options | None = None


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


def admission_app(
    webhooks: Iterable[Webhook],
    metrics: Metrics,
    turns: Turns | None = None,
    credentials: OwnCredentials = NO_CREDENTIALS,
) -> web.Application:
    turns = turns or Turns()
    app = web.Application(client_max_size=MAX_REVIEW_BYTES)
    app.add_routes(
        [
            web.post(each.path, _Endpoint(each, metrics, turns, credentials).handle)
            for each in webhooks
        ]
    )
    return app


class _Endpoint:
    def __init__(
        self, webhook: Webhook, metrics: Metrics, turns: Turns, credentials: OwnCredentials
    ) -> None:
        self._turns, self._credentials = turns, credentials
        self._webhook = webhook
        self._admission = webhook.admission
        groups = {reference.source.resource.group for reference in webhook.kind.references}
        self._pauses = RECHECK_PAUSES if webhook.admission.resource.group in groups else ()
        prefix, by = "controller_runtime_webhook_", ("webhook",)
        self._requests = metrics.get(
            Counter, prefix + "requests_total", "Reviews by HTTP status.", (*by, "code")
        )
        self._requests.labels(webhook.path, 200)
        self._seconds = metrics.get(
            Histogram, prefix + "latency_seconds", "Time per review.", by
        ).labels(webhook.path)
        self._in_flight = metrics.get(
            Gauge, prefix + "requests_in_flight", "Reviews in progress.", by
        ).labels(webhook.path)

    async def handle(self, http: web.Request) -> web.Response:
        started, code = perf_counter(), 200
        try:
            with self._in_flight.track_inprogress():
                review = await self._read(http)
                response = {"uid": review.request.uid} | await self._answer(review.request)
        except web.HTTPException as refusal:
            code = refusal.status
            raise
        finally:
            self._requests.labels(self._webhook.path, code).inc()
            self._seconds.observe(perf_counter() - started)
        answer = {"apiVersion": review.api_version, "kind": review.kind, "response": response}
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")

    async def _read(self, http: web.Request) -> _Review:
        if http.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="a review is application/json")
        if (size := http.content_length or 0) > MAX_REVIEW_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REVIEW_BYTES, size)
        try:
            async with asyncio.timeout(READ_SECONDS):
                body = await off_loop(_without_deep_objects, await http.read())
            review = msgspec.json.decode(body, type=_Review)
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except UNREADABLE as error:
            raise web.HTTPBadRequest(text=f"this is no AdmissionReview: {error}") from None
        except (web.RequestPayloadError, ConnectionError):
            raise web.HTTPBadRequest(text="the body cannot be read") from None
        resource = self._admission.resource
        if review.request.kind != _Kind(resource.group, resource.kind):
            raise web.HTTPBadRequest(text=f"this path reviews only {resource.name}")
        return review

    async def _answer(self, request: _Request) -> Json:
        new, old = request.object, request.old_object
        if new is None:  # A delete, which a hand-written configuration may send.
            return {"allowed": True}
        if isinstance(new, bool):
            return {"allowed": True} if old is False else _refusal(403, "Forbidden", TOO_DEEP)
        if isinstance(old, bool):
            old = None
        try:
            if self._webhook.mutating:
                async with self._turns.take(request.namespace):
                    return self._mutate(new, old, (request.options or _Options()).field_manager)
            return await self._validate(request.namespace, new, old)
        except Exception as error:
            log.error("webhook %s crashed", self._webhook.name, exc_info=without_text(error))
            message = f"the check crashed with {error!r}; the manager's log has the traceback"
            return _refusal(500, "InternalError", message)

    def _mutate(self, new: Json, old: Json | None, manager: str) -> Json:
        patch: list[Json] = []
        if changes := mirror(self._webhook.mirrored_fields, new, old, manager):
            merged = (new["metadata"].get("annotations") or {}) | changes
            annotations = {name: text for name, text in merged.items() if text is not None}
            patch.append({"op": "add", "path": "/metadata/annotations", "value": annotations})
            new = new | {"metadata": new["metadata"] | {"annotations": annotations}}
        if self._admission.mutate:
            patch += self._admission.mutate(new, old)
        if patch:
            # Bytes are encoded as base64, which is what the field holds.
            return {"allowed": True, "patchType": "JSONPatch", "patch": msgspec.json.encode(patch)}
        return {"allowed": True}

    async def _validate(self, namespace: str, new: Json, old: Json | None) -> Json:
        if old is not None and _authored(new) == _authored(old):
            return {"allowed": True}
        async with self._turns.take(namespace):
            if errors := self._new_uses_of_credentials(namespace, new, old):
                return _refusal(403, "Forbidden", "; ".join(map(str, errors)))
            errors = self._admission.validate(new, old)
        for pause in self._pauses:
            if errors:
                await asyncio.sleep(pause)
                async with self._turns.take(namespace):
                    errors = self._admission.validate(new, old)
        if errors:
            return _refusal(403, "Forbidden", "; ".join(map(str, errors)))
        async with self._turns.take(namespace):
            return {"allowed": True, "warnings": self._admission.warnings(new, old)}

    def _new_uses_of_credentials(
        self, namespace: str, new: Json, old: Json | None
    ) -> list[FieldError]:
        """A job that was stored with one can still be suspended or cancelled."""
        uses, known = (
            self._credentials.uses(namespace, {"spec": each.get("spec")})
            for each in (new, old or {})
        )
        return [error for error in uses if error not in known]


def _without_deep_objects(review: bytes) -> bytes:
    if not is_deeper(review, _AROUND_OBJECT + MAX_DEPTH):
        return review
    if is_deeper(review, _AROUND_OBJECT + _API_SERVER_DEPTH):
        raise msgspec.DecodeError("no API server sends anything so deeply nested")
    return b"".join(
        b"false" if index % 2 and is_deeper(piece, MAX_DEPTH) else piece
        for index, piece in enumerate(cut(review, _AROUND_OBJECT + 1))
    )


def _authored(obj: Json) -> tuple[object, ...]:
    """The parts of an object that its author writes, and that checks look at."""
    metadata = obj.get("metadata") or {}
    return obj.get("spec"), metadata.get("labels"), metadata.get("annotations")


def _refusal(code: int, reason: str, message: str) -> Json:
    return {"allowed": False, "status": {"code": code, "reason": reason, "message": message}}

"""Speaks the API server's AdmissionReview protocol over HTTP.

Guarantees:
- A request that is too large, too slow or no review gets a 4xx, and reaches no handler.
- An object that is nested too deeply is never decoded, and reaches no handler.
"""

import asyncio
from collections.abc import Iterable
from time import perf_counter
from typing import Any, Literal

import msgspec
from aiohttp import web
from prometheus_client import Counter, Gauge, Histogram

from training_operator.kube.http.decoding import (
    MAX_DEPTH,
    UNREADABLE,
    cut,
    is_deeper,
    off_loop,
)
from training_operator.kube.objects import Json
from training_operator.runtime.admission.review import DEEP, Answer, Kind, Request, answer
from training_operator.runtime.admission.webhook import Webhook
from training_operator.runtime.manager import Manager

MAX_REVIEW_BYTES = 7 * 2**20
"""Room for an object and its old state, at the API server's limit of 3 MiB each."""
READ_SECONDS = 10.0
"""The time-out for reading a review. By then the API server has stopped waiting for us."""

_AROUND_OBJECT = 2  # Levels of JSON: the review and its request.
_API_SERVER_DEPTH = 10_000


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Request


def admission_app(webhooks: Iterable[Webhook[Any]], manager: Manager) -> web.Application:
    app = web.Application(client_max_size=MAX_REVIEW_BYTES)
    app.add_routes([web.post(each.path, _Endpoint(each, manager).handle) for each in webhooks])
    return app


class _Endpoint:
    def __init__(self, webhook: Webhook[Any], manager: Manager) -> None:
        self._webhook, self._manager, metrics = webhook, manager, manager.metrics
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
                result = await answer(self._webhook, review.request, self._manager)
        except web.HTTPException as refusal:
            code = refusal.status
            raise
        finally:
            self._requests.labels(self._webhook.path, code).inc()
            self._seconds.observe(perf_counter() - started)
        response = {"uid": review.request.uid} | _response(result)
        body = {"apiVersion": review.api_version, "kind": review.kind, "response": response}
        return web.Response(body=msgspec.json.encode(body), content_type="application/json")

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
        resource = self._webhook.resource
        # A subresource may have a kind of its own, as `scale` has.
        is_ours = review.request.kind == Kind(resource.group, resource.kind)
        if not (is_ours or self._webhook.subresource):
            raise web.HTTPBadRequest(text=f"this path reviews only {resource.name}")
        return review


def _without_deep_objects(review: bytes) -> bytes:
    if not is_deeper(review, _AROUND_OBJECT + MAX_DEPTH):
        return review
    if is_deeper(review, _AROUND_OBJECT + _API_SERVER_DEPTH):
        raise msgspec.DecodeError("no API server sends anything so deeply nested")
    return b"".join(
        bytes(DEEP) if index % 2 and is_deeper(piece, MAX_DEPTH) else piece
        for index, piece in enumerate(cut(review, _AROUND_OBJECT + 1))
    )


def _response(result: Answer) -> Json:
    response: Json = {"allowed": not (result.failure or result.errors)}
    if result.warnings:
        response["warnings"] = result.warnings
    if result.failure:
        response["status"] = {"code": 500, "reason": "InternalError", "message": result.failure}
    elif result.errors:
        causes = [
            {"reason": "FieldValueInvalid", "field": str(path), "message": str(message)}
            for path, message in result.errors
        ]
        response["status"] = {
            "code": 403,
            "reason": "Forbidden",
            "message": "; ".join(map(str, result.errors)),
            "details": {"causes": causes},
        }
    elif result.patch:
        # Bytes are encoded as base64, which is what the field holds.
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(result.patch)}
    return response

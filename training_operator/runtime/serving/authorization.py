"""Lets the API server decide who may read an endpoint, as controller-runtime's filter does.

Guarantees:
- A request passes only if a TokenReview knows its bearer token, and a SubjectAccessReview allows
  that user to get its path. If the API server does not answer, nothing new passes.
- A verdict is remembered for a short while, under a hash of the token. No token is logged.
- Strangers can neither fill the memory, nor push out the verdict of a user who is allowed.
"""

import asyncio
import hashlib
import logging
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.resources import Resource
from training_operator.runtime.clock import now

log = logging.getLogger(__name__)

TOKEN_REVIEWS = Resource("authentication.k8s.io", "v1", "TokenReview", "tokenreviews", False)
ACCESS_REVIEWS = Resource(
    "authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews", False
)

# How long a verdict is remembered, and so how late a withdrawn or a new right takes effect.
ALLOWED_SECONDS = 60.0
REFUSED_SECONDS = 10.0
MAX_REMEMBERED = 1024
REVIEW_SECONDS = 10.0

_ADVICE = {
    HTTPStatus.UNAUTHORIZED: "send a bearer token that the API server accepts",
    HTTPStatus.FORBIDDEN: "this user needs the right to get this non-resource URL",
    HTTPStatus.INTERNAL_SERVER_ERROR: "the token cannot be reviewed; the manager's log says why",
}


class _Verdicts:
    """Verdicts that all last equally long, oldest first."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: dict[bytes, tuple[float, HTTPStatus]] = {}

    def get(self, key: bytes) -> HTTPStatus | None:
        entry = self._entries.get(key)
        return entry[1] if entry and now() < entry[0] else None

    def put(self, key: bytes, verdict: HTTPStatus) -> None:
        self._entries.pop(key, None)
        self._entries[key] = now() + self._seconds, verdict
        if len(self._entries) > MAX_REMEMBERED:
            del self._entries[next(iter(self._entries))]


def require_rbac(client: Client, path: str) -> Middleware:
    """Guards an application that serves only `path`. Strangers can keep `client` busy."""
    allowed, refused = _Verdicts(ALLOWED_SECONDS), _Verdicts(REFUSED_SECONDS)

    async def verdict_on(authorization: str) -> HTTPStatus:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token and token.isascii()):
            return HTTPStatus.UNAUTHORIZED
        key = hashlib.sha256(token.encode()).digest()
        if known := allowed.get(key) or refused.get(key):
            return known
        try:
            async with asyncio.timeout(REVIEW_SECONDS):
                verdict = await _review(client, token, path)
        except (KubeError, TimeoutError) as error:
            log.warning("cannot review a request for %s: %s", path, str(error) or "timed out")
            return HTTPStatus.INTERNAL_SERVER_ERROR
        (allowed if verdict is HTTPStatus.OK else refused).put(key, verdict)
        return verdict

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        verdict = await verdict_on(request.headers.get(hdrs.AUTHORIZATION, ""))
        if verdict is HTTPStatus.OK:
            return await handler(request)
        return web.Response(status=verdict, text=f"{verdict.phrase}: {_ADVICE[verdict]}\n")

    return guard


async def _review(client: Client, token: str, path: str) -> HTTPStatus:
    known = (await client.create(TOKEN_REVIEWS, {"spec": {"token": token}}))["status"]
    if not known.get("authenticated"):
        return HTTPStatus.UNAUTHORIZED
    user = known["user"]
    question = {
        "user": user.get("username"),
        **{field: user.get(field) for field in ("uid", "groups", "extra")},
        "nonResourceAttributes": {"verb": "get", "path": path},
    }
    answer = (await client.create(ACCESS_REVIEWS, {"spec": question}))["status"]
    return HTTPStatus.OK if answer.get("allowed") else HTTPStatus.FORBIDDEN

"""The status server, through which the training code of any kind of job reports its progress.

A report is written to `status.trainerStatus` of the job that its token names, and nowhere else.
An agent's report goes to that job's controller, and is kept in memory.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from http import HTTPStatus
from typing import Protocol, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from training_operator.agent.protocol import MAX_BODY, Directive, Report, encode
from training_operator.agent.reporting import agent_route, audience, route
from training_operator.agent.server.connections import KEEP_FOR_POD
from training_operator.agent.server.mailbox import Mailbox, TooManyReports, decode_report
from training_operator.agent.server.progress import ProgressReport, ReportWriter
from training_operator.agent.server.tokens import BadToken, Bearer, TokenVerifier
from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, KubeError, NotFound
from training_operator.kube.objects import Key, Meta
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import Cache, StoredJob

log = logging.getLogger(__name__)

T = TypeVar("T")

_REASONS = {
    429: "TooManyRequests",
    503: "ServiceUnavailable",
    403: "Forbidden",
    404: "NotFound",
    413: "RequestEntityTooLarge",
    422: "Invalid",
}


class _Fenced(Exception):
    """Holds the directive for an agent whose pod was lost with its node."""


class JobsOfKind(Protocol):
    """What the server needs of one kind's controller."""

    @property
    def resource(self) -> Resource: ...
    @property
    def leading(self) -> bool: ...
    @property
    def jobs(self) -> Cache[StoredJob]: ...
    def has_pod(self, job: Meta, name: str, uid: str) -> bool: ...
    def mailbox(self, job: Meta) -> Mailbox | None: ...
    def wake(self, job: Meta) -> None: ...


def status_app(client: Client, kinds: Iterable[JobsOfKind]) -> web.Application:
    app = web.Application(client_max_size=MAX_BODY + 1, middlewares=[_errors_as_status])
    tokens, writers = TokenVerifier(client), []
    for kind in kinds:
        writers.append(ReportWriter(client, kind.resource, kind.jobs))
        reports = _Reports(kind, tokens, writers[-1])
        # A kind may have several versions, as MPIJob has. The token names the one in the path.
        any_version = replace(kind.resource, version="{version}")
        any_job = Key("{namespace}", "{name}")
        app.router.add_post(route(any_version, any_job), reports.receive)
        app.router.add_post(agent_route(any_version, any_job), reports.exchange)

    async def close(app: web.Application) -> None:
        await asyncio.gather(*(writer.close() for writer in writers))

    app.on_cleanup.append(close)
    return app


# All agents of a job get the same directive.
_encoded = lru_cache(maxsize=64)(encode)


class _Reports:
    """Receives the reports of one kind."""

    def __init__(self, kind: JobsOfKind, tokens: TokenVerifier, writer: ReportWriter) -> None:
        self._kind, self._resource, self._tokens, self._writer = kind, kind.resource, tokens, writer

    async def receive(self, request: web.Request) -> web.Response:
        job, bearer = await self._authenticate(request)
        self._authorize(job, bearer)
        report = await _read(request, lambda body: msgspec.json.decode(body, type=ProgressReport))
        if self._kind.leading and (mailbox := self._kind.mailbox(job)):
            mailbox.note_progress(report.trainer_status, datetime.now(UTC))
        try:
            if report.trainer_status:
                await self._writer.submit(job, report.trainer_status)
        except (NotFound, Conflict):
            raise web.HTTPNotFound(text=f"{self._resource.kind} {job.key} is gone") from None
        except Invalid as error:
            raise web.HTTPUnprocessableEntity(text=str(error)) from None
        except KubeError:  # The writer has logged it, once for all the job's ranks.
            raise web.HTTPInternalServerError(text="the report could not be stored") from None
        return web.Response(body=msgspec.json.encode(report), content_type="application/json")

    async def exchange(self, request: web.Request) -> web.Response:
        """An agent's report. The answer is held back until there is a new directive."""
        if not self._kind.leading:
            raise web.HTTPServiceUnavailable(text="this manager is not the leader")
        try:
            job, pod_uid, report = await self._admit_agent(request)
        except _Fenced as fenced:
            return web.Response(body=encode(fenced.args[0]), content_type="application/json")
        except web.HTTPException as error:
            self._note_refusal(request, error)
            raise
        directive = None
        if mailbox := self._kind.mailbox(job):
            try:
                if mailbox.receive(pod_uid, report, datetime.now(UTC)):
                    self._kind.wake(job)
            except TooManyReports:
                raise web.HTTPTooManyRequests(text="this pod reports too often") from None
            if report.final:
                directive = Directive("Wait", report.attempt)
            else:
                directive = await mailbox.next_answer(pod_uid, report.sequence)
        if directive is None:
            raise web.HTTPServiceUnavailable(text="the job has no agents, or is not planned yet")
        return web.Response(body=_encoded(directive), content_type="application/json")

    async def _admit_agent(self, request: web.Request) -> tuple[Meta, str, Report]:
        job, bearer = await self._authenticate(request)
        mailbox = self._kind.mailbox(job)
        if bearer.pod and mailbox and (directive := mailbox.fence(bearer.pod.uid)):
            raise _Fenced(directive)
        self._authorize(job, bearer)
        if bearer.pod is None:
            raise web.HTTPForbidden(text="an agent's token must be bound to its pod")
        report = await _read(request, decode_report)
        if not request.app[KEEP_FOR_POD](request, bearer.pod.uid):
            raise web.HTTPServiceUnavailable(text="too many agents are connected")
        return job, bearer.pod.uid, report

    def _note_refusal(self, request: web.Request, error: web.HTTPException) -> None:
        """Anyone can send such a request, so nothing from it may reach the job's status."""
        path = request.match_info
        job = self._kind.jobs.get(Key(path["namespace"], path["name"]))
        if job and (mailbox := self._kind.mailbox(job.metadata)):
            quotes_request = error.status == HTTPStatus.UNPROCESSABLE_ENTITY
            why = "its report is not valid" if quotes_request else error.text or ""
            mailbox.last_refusal = datetime.now(UTC), why

    async def _authenticate(self, request: web.Request) -> tuple[Meta, Bearer]:
        key = Key(request.match_info["namespace"], request.match_info["name"])
        resource = replace(self._resource, version=request.match_info["version"])
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer":
                raise BadToken("the request has no bearer token")
            bearer = await self._tokens.verify(token.strip(), audience(resource, key))
        except BadToken as error:
            raise web.HTTPForbidden(text=str(error)) from None
        except KubeError as error:
            log.warning("cannot check the token of a progress report: %s", error)
            raise web.HTTPInternalServerError(text="the token could not be checked") from None
        if bearer.namespace != key.namespace:
            raise web.HTTPForbidden(text="the token is from another namespace")
        if (job := self._kind.jobs.get(key)) is None:
            raise web.HTTPNotFound(text=f"there is no {self._resource.kind} {key}")
        return job.metadata, bearer

    def _authorize(self, job: Meta, bearer: Bearer) -> None:
        # Any pod can have a token projected for any audience, so the audience is not enough. A
        # token that is bound to no pod comes from someone who may issue the namespace's tokens.
        if bearer.pod and not self._kind.has_pod(job, bearer.pod.name, bearer.pod.uid):
            named = f"{self._resource.kind} {job.key}"
            raise web.HTTPForbidden(text=f"the token's pod does not belong to {named}")


async def _read(request: web.Request, decode: Callable[[bytes], T]) -> T:
    try:
        body = await request.read()
        if len(body) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, len(body))
        return decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise web.HTTPUnprocessableEntity(text=str(error)) from None
    except (web.RequestPayloadError, ConnectionError):
        raise web.HTTPUnprocessableEntity(text="the body cannot be read") from None


@web.middleware
async def _errors_as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPMethodNotAllowed:
        code, message = HTTPStatus.NOT_FOUND, "reports are sent with POST"
    except web.HTTPException as error:
        code, message = HTTPStatus(error.status), error.text or ""
    reason = _REASONS.get(code, "InternalError")
    body = {"status": "Failure", "message": message, "reason": reason, "code": code}
    return web.json_response({"apiVersion": "v1", "kind": "Status"} | body, status=code)

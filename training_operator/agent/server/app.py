"""The status server, through which the training code of any kind of job reports its progress.

A report is written to `status.trainerStatus` of the job that its token names, and nowhere else.
An agent's report goes to that job's controller, and is kept in memory.
"""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from training_operator.agent.inbox import AgentReport
from training_operator.agent.reporting import agent_route, audience, route
from training_operator.agent.server.connections import KEEP_FOR_POD
from training_operator.agent.server.mailbox import TooManyReports
from training_operator.agent.server.progress import Report, ReportWriter
from training_operator.agent.server.tokens import BadToken, Bearer, TokenVerifier
from training_operator.controller.job_controller import JobController
from training_operator.controller.watches import MAX_DEPTH, job_source
from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, KubeError, NotFound
from training_operator.kube.objects import Key, Meta, OwnerReference
from training_operator.kube.resources import PODS
from training_operator.model.snapshot import Caches
from training_operator.schema.model import M

log = logging.getLogger(__name__)

MAX_BODY = 65536
_REASONS = {
    429: "TooManyRequests",
    503: "ServiceUnavailable",
    403: "Forbidden",
    404: "NotFound",
    413: "RequestEntityTooLarge",
    422: "Invalid",
}


def status_app(
    client: Client, caches: Caches, controllers: Iterable[JobController]
) -> web.Application:
    app = web.Application(client_max_size=MAX_BODY + 1, middlewares=[_errors_as_status])
    tokens, writers = TokenVerifier(client), []
    for controller in controllers:
        kind = controller.kind
        writers.append(ReportWriter(client, kind.resource, caches.get(job_source(kind))))
        reports = _Reports(controller, caches, tokens, writers[-1])
        # A kind may have several versions, as MPIJob has. The token names the one in the path.
        any_version = replace(kind.resource, version="{version}")
        any_job = Key("{namespace}", "{name}")
        app.router.add_post(route(any_version, any_job), reports.receive)
        app.router.add_post(agent_route(any_version, any_job), reports.exchange)

    async def close(app: web.Application) -> None:
        await asyncio.gather(*(writer.close() for writer in writers))

    app.on_cleanup.append(close)
    return app


class _Reports:
    """Receives the reports of one kind."""

    def __init__(
        self, controller: JobController, caches: Caches, tokens: TokenVerifier, writer: ReportWriter
    ) -> None:
        self._controller, kind = controller, controller.kind
        self._resource, self._tokens, self._writer = kind.resource, tokens, writer
        self._jobs = caches.get(job_source(kind))
        self._descendants = [
            (source.resource.kind, caches.get(source))
            for source in (*kind.children, *kind.descendants)
        ]

    async def receive(self, request: web.Request) -> web.Response:
        job, _ = await self._authorize(request)
        report = await _read(request, Report)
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
        if not self._controller.leading:
            raise web.HTTPServiceUnavailable(text="this manager is not the leader")
        job, bearer = await self._authorize(request)
        if bearer.pod is None:
            raise web.HTTPForbidden(text="an agent's token must be bound to its pod")
        report = await _read(request, AgentReport)
        if not request.app[KEEP_FOR_POD](request, bearer.pod.uid):
            raise web.HTTPServiceUnavailable(text="too many agents are connected")
        try:
            directive = await self._controller.exchange(job, bearer.pod.uid, report)
        except TooManyReports:
            raise web.HTTPTooManyRequests(text="this pod reports too often") from None
        if directive is None:
            raise web.HTTPServiceUnavailable(text="the job has no agents, or is not planned yet")
        return web.Response(body=msgspec.json.encode(directive), content_type="application/json")

    async def _authorize(self, request: web.Request) -> tuple[Meta, Bearer]:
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
        job, named = self._jobs.get(key), f"{self._resource.kind} {key}"
        if job is None:
            raise web.HTTPNotFound(text=f"there is no {named}")
        if not self._may_report(bearer, job.metadata):
            raise web.HTTPForbidden(text=f"the token's pod does not belong to {named}")
        return job.metadata, bearer

    def _may_report(self, bearer: Bearer, job: Meta) -> bool:
        """Any pod can have a token projected for any audience, so the audience is not enough.

        A token that is bound to no pod comes from someone who may issue the namespace's tokens.
        """
        if bearer.pod is None:
            return True
        child = OwnerReference(kind=PODS.kind, name=bearer.pod.name, uid=bearer.pod.uid)
        for _ in range(MAX_DEPTH):
            owner = self._controller_of(child, job.namespace)
            if owner is None:
                return False
            if owner.uid == job.uid:
                return True
            child = owner
        return False

    def _controller_of(self, child: OwnerReference, namespace: str) -> OwnerReference | None:
        for kind, cache in self._descendants:
            found = cache.get(Key(namespace, child.name)) if kind == child.kind else None
            if found and found.metadata.uid == child.uid:
                controller: OwnerReference | None = found.metadata.controller
                return controller
        return None


async def _read(request: web.Request, model: type[M]) -> M:
    try:
        body = await request.read()
        if len(body) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, len(body))
        return msgspec.json.decode(body, type=model)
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

"""The routes. Pages are rendered from caches, and a page keeps current by fetching itself again."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from aiohttp import web

from training_operator.client.cluster import Cluster, keep_watching, problem_of
from training_operator.client.views.events import newest_first
from training_operator.client.views.fleet import FleetJob
from training_operator.client.views.replicas import RoleReplicas, replicas_by_role
from training_operator.client.views.timeline import timeline
from training_operator.dashboard import access
from training_operator.dashboard.feeds import MAX_LINES, Feeds, JobFeed, LogFeed
from training_operator.dashboard.listing import listing, up_to_now
from training_operator.dashboard.pages import render
from training_operator.model.status import Attempt
from training_operator.runtime.serving.servers import serve

LOADING_SECONDS = 1.5
"""How long a page waits for its first data, before it is sent with a note that it is loading."""
ALL_LOGS_UP_TO = 16
"""A job of more replicas shows the log of one, until the user chooses others."""


@contextlib.asynccontextmanager
async def serving(cluster: Cluster, port: int = 0) -> AsyncIterator[str]:
    """Serves on 127.0.0.1, and yields the address with its token. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    site = _Site(cluster, f"/{token}/")
    app = web.Application(middlewares=[access.guard(token), web.normalize_path_middleware()])
    app.on_response_prepare.append(access.add_headers)
    job = site.root + "jobs/{namespace}/{resource}/{name}"
    app.router.add_get(site.root, site.jobs)
    app.router.add_get(job, site.job)
    app.router.add_get(job + "/logs", site.logs)
    app.router.add_static(site.root + "static", Path(__file__).with_name("static"))
    watching = asyncio.create_task(keep_watching(cluster.informers))
    try:
        async with serve(app, f"127.0.0.1:{port}") as bound:
            yield f"http://127.0.0.1:{bound}{site.root}"
    finally:
        watching.cancel()
        await asyncio.gather(
            asyncio.wait([watching]), site.job_feeds.close(), site.log_feeds.close()
        )


class _Site:
    def __init__(self, cluster: Cluster, root: str) -> None:
        self.root = root
        self.job_feeds: Feeds[JobFeed] = Feeds()
        self.log_feeds: Feeds[LogFeed] = Feeds()
        self._cluster = cluster

    async def jobs(self, request: web.Request) -> web.Response:
        await _while(self._loading)
        found = listing(self._cluster.jobs(), request.query, datetime.now(UTC))
        return self._page("jobs.html", listing=found)

    async def job(self, request: web.Request) -> web.Response:
        await _while(self._loading)
        path = _path(request)
        if (found := self._cluster.jobs().get(path)) is None:
            return self._page("missing.html", 404, name=request.match_info["name"])
        create = partial(JobFeed, self._cluster.client, found.job, partial(self._attempts, path))
        feed = self.job_feeds.keep_open(found.job.uid, create)
        await _while(lambda: feed.loading)
        found = up_to_now(found)
        roles = replicas_by_role(found.job, feed.pods.all(), found.summary.last_failure)
        return self._page(
            "job.html",
            path=path,
            entry=found,
            timeline=timeline(found.summary, found.spent, datetime.now(UTC)),
            roles=roles,
            pods_problem=problem_of(feed.pods),
            events=newest_first(feed.events.all()),
            events_problem=problem_of(feed.events),
            kept_logs=feed.kept_logs,
            kept_logs_problem=feed.kept_logs_problem,
            replica=request.query.get("replica", _default_replica(found, roles)),
            max_lines=MAX_LINES,
        )

    async def logs(self, request: web.Request) -> web.Response:
        if (found := self._cluster.jobs().get(_path(request))) is None:
            raise web.HTTPNotFound(text="There is no such job.")
        replicas = request.query.get("replica", "").replace(",", " ").split()
        create = partial(LogFeed, self._cluster.client, found.job, replicas)
        feed = self.log_feeds.keep_open((found.job.uid, *replicas), create)
        lines, continued = feed.after(request.query.get("after", ""))
        answer = {"cursor": feed.cursor, "continued": continued, "lines": lines}
        return web.json_response(answer | {"warnings": feed.warnings})

    def _attempts(self, path: str) -> Sequence[Attempt]:
        found = self._cluster.jobs().get(path)
        return found.summary.attempts if found else ()

    def _loading(self) -> bool:
        return any(problem.cause == "loading" for problem in self._cluster.problems())

    def _page(self, template: str, status: int = 200, **values: object) -> web.Response:
        cluster = self._cluster
        body = render(
            template,
            root=self.root,
            server=cluster.client.config.server,
            scope=cluster.namespace,
            problems=cluster.problems(),
            **values,
        )
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def _path(request: web.Request) -> str:
    return "jobs/{namespace}/{resource}/{name}".format_map(request.match_info)


def _default_replica(job: FleetJob, roles: list[RoleReplicas]) -> str:
    replicas = [replica for role in roles for replica in role.replicas]
    if max(len(replicas), job.replicas or 0) <= ALL_LOGS_UP_TO:
        return ""
    # An index alone selects that replica of each role.
    return next((each.name for each in replicas if each.suspect), "0")


async def _while(loading: Callable[[], bool]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LOADING_SECONDS):
            while loading():
                await asyncio.sleep(0.02)

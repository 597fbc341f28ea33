"""The routes. Pages are rendered from caches, and a page keeps current by fetching itself again.

The list costs the cluster one watch for each kind, and a request for /version every 2 s. An open
job adds watches of its pods, its events and its namespace's pod events, and a stream for each log
that is shown, until 30 s after the page is closed or hidden. The browser asks every 2 s.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from aiohttp import web

from training_operator.client.cluster import Cluster
from training_operator.client.connection import problem_of
from training_operator.client.job import ClusterJob
from training_operator.client.views.fleet import FleetJob
from training_operator.client.views.listing import listing, up_to_now
from training_operator.client.views.manifest import masked_yaml
from training_operator.client.views.plots import plots
from training_operator.client.views.replicas import RoleReplicas, replicas_by_role
from training_operator.client.views.summary import series_of
from training_operator.client.views.timeline import timeline
from training_operator.dashboard import access
from training_operator.dashboard.feeds import Feeds
from training_operator.dashboard.job_feed import JobFeed
from training_operator.dashboard.log_feed import LogFeed
from training_operator.dashboard.pages import render
from training_operator.dashboard.whole_log import WholeLog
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
    app.router.add_get(job + "/logs/search", site.search_logs)
    app.router.add_get(job + "/logs/download", site.download_logs, allow_head=False)
    app.router.add_static(site.root + "static", Path(__file__).with_name("static"))
    watching = asyncio.create_task(cluster.run(site.close_feeds))
    try:
        async with serve(app, f"127.0.0.1:{port}") as bound:
            yield f"http://127.0.0.1:{bound}{site.root}"
    finally:
        watching.cancel()
        await asyncio.gather(asyncio.wait([watching]), site.close_feeds())


class _Site:
    def __init__(self, cluster: Cluster, root: str) -> None:
        self.root = root
        self._job_feeds: Feeds[JobFeed] = Feeds()
        self._log_feeds: Feeds[LogFeed] = Feeds()
        self._cluster = cluster

    async def close_feeds(self) -> None:
        await asyncio.gather(self._job_feeds.close(), self._log_feeds.close())

    async def jobs(self, request: web.Request) -> web.Response:
        await _while(self._loading)
        found = listing(self._cluster.jobs(), request.query, datetime.now(UTC))
        return self._page("jobs.html", listing=found)

    async def job(self, request: web.Request) -> web.Response:
        await _while(self._loading)
        path, back = _path(request), self.root + "?" + request.query.get("list", "")
        if (found := self._cluster.jobs().get(path)) is None:
            return self._page("missing.html", 404, name=request.match_info["name"], back=back)
        create = partial(JobFeed, self._cluster.client, found.job, partial(self._attempts, path))
        feed = self._job_feeds.keep_open(found.job.uid, create)
        await _while(lambda: feed.loading)
        found = up_to_now(found)
        roles = replicas_by_role(found.job, feed.pods.all(), found.summary.last_failure)
        lanes = timeline(found, datetime.now(UTC))
        return self._page(
            "job.html",
            path=path,
            back=back,
            yaml=masked_yaml(found.job),
            entry=found,
            timeline=lanes,
            plots=plots(series_of(found.job.object), lanes, found.summary.created),
            roles=roles,
            pods_problem=problem_of(feed.pods),
            events=feed.events(found.summary),
            events_problem=problem_of(feed.own_events),
            kept_logs=feed.kept_logs,
            replica=request.query.get("replica", _default_replica(found, roles)),
        )

    async def logs(self, request: web.Request) -> web.Response:
        job, replicas = self._log_of(request)
        create = partial(LogFeed, self._cluster.client, job, replicas)
        feed = self._log_feeds.keep_open((job.uid, *replicas), create)
        query = request.query
        return web.json_response(feed.answer(query.get("feed", ""), query.get("after", "")))

    async def search_logs(self, request: web.Request) -> web.Response:
        log = WholeLog(self._cluster.client, *self._log_of(request))
        return await log.search(request.query.get("q", ""))

    async def download_logs(self, request: web.Request) -> web.StreamResponse:
        return await WholeLog(self._cluster.client, *self._log_of(request)).download(request)

    def _log_of(self, request: web.Request) -> tuple[ClusterJob, list[str]]:
        """The job, and the replicas that are chosen."""
        if (found := self._cluster.jobs().get(_path(request))) is None:
            raise web.HTTPNotFound(text="There is no such job.")
        return found.job, request.query.get("replica", "").replace(",", " ").split()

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

"""Keeps a cache in step with the server: list, then watch from there, for ever.

Guarantees:
- The cache changes only once a list is complete.
- A watch that ends, breaks or falls silent resumes from the last event or bookmark, with no list.
- A start with a large cache needs no list either, if a watch reaches the server's present version.
- Lost history (410) causes a relist, which is routine and no failure.
- After a failure or a silence it asks for the server's version. One that has gone back, as after a
  restore of etcd, causes a relist: a watch from the future would succeed and report nothing.
- A refusal is fatal only before the first watch. An API server that has just started answers 403
  until it has read its roles.
- Failures back off, and a server that hangs up at once sees no hot loop.
- An absent optional resource reads as empty, is mentioned once, and is picked up when it appears.

Not guaranteed: that every state of an object is seen. What happens between a lost watch and the
next list is merged, or missed altogether if the object came and went. Nor is a restore noticed once
the server's version has passed ours again.
"""

import asyncio
import contextvars
import logging
import math
from collections.abc import Callable
from typing import Generic

from training_operator.kube.errors import (
    ApiError,
    ConfigError,
    Forbidden,
    Gone,
    KubeError,
    NotFound,
    Unreachable,
)
from training_operator.runtime.clock import now
from training_operator.runtime.informer.source import (
    MANY_OBJECTS,
    Expired,
    ListWatch,
    Sink,
    WatchError,
)
from training_operator.runtime.informer.store import T
from training_operator.runtime.workqueue.backoff import Backoff

log = logging.getLogger(__name__)

SHORT_WATCH = 1.0  # A watch that ends sooner than this, with no event, has failed.
ABSENT_RETRY = 5.0  # Seconds between checks for a missing optional resource.
RELIST_AFTER = 3  # After this many failures at one resourceVersion, list again.
START_ATTEMPTS = 3  # Enough for a brief outage, yet a wrong address is reported in seconds.
FORBIDDEN_ATTEMPTS = 4  # Outlasts a server's start, before an optional source reads as empty.
# The server sends a bookmark 2 s before a watch's end, so this is the shortest that gets one.
BOOKMARK_WATCH = 3
CATCH_UP_WATCHES = 2  # A watch can miss its bookmark, as the server looks only once a second.
STUCK_AFTER = 900.0  # Every step has a timeout; the longest, a whole watch, is 610 s.


def is_at_least(version: str, wanted: str) -> bool:
    """Compare two resourceVersions of one resource. Only equality holds for non-numbers."""
    if version.isdecimal() and wanted.isdecimal():
        return (len(version), version) >= (len(wanted), wanted)
    return version == wanted


def _is_older(version: str, other: str) -> bool:
    return version != other and is_at_least(other, version)


def is_permanent(error: BaseException) -> bool:
    """Whether somebody has to change something before the same request can succeed."""
    if isinstance(error, ApiError):
        return 400 <= error.code < 500 and error.code not in (408, 409, 410, 429)
    return isinstance(error, ConfigError)


def _is_outage(error: Exception) -> bool:
    """Whether the server is away or busy, in which case a list would only add to its load."""
    return isinstance(error, Unreachable) or (
        isinstance(error, ApiError) and error.code in (429, 502, 503)
    )


class _CaughtUp(Exception):
    """Ends a watch that has reached the version that it was opened for."""


def _nothing() -> None:
    pass


class Reflector(Generic[T]):
    def __init__(
        self,
        api: ListWatch[T],
        sink: Sink[T],
        listed: Callable[[], None],
        rolled_back: Callable[[], None],
    ) -> None:
        """`listed` is called after a list has updated `synced`, `available` and `version`."""
        self.api = api
        self.advisory = api.source.advisory
        self.version = ""
        self.synced = False
        self.available = False
        self.error: Exception | None = None
        self.relists = 0
        self.errors = 0
        self._sink = sink
        self._listed = listed
        self._rolled_back = rolled_back
        self._backoff = Backoff()
        self._must_list = True
        self._must_check = False
        self._may_catch_up = False
        self._refusals = 0  # Lists in a row that were forbidden.
        self._failures = 0  # In a row, with no progress in between.
        self._listed_at = self._stepped_at = 0.0
        self._opened_at: float | None = None
        self._watched_until = -math.inf  # When the last watch that worked ended.
        self._task: asyncio.Task[None] | None = None
        self._started = asyncio.Event()
        self._fatal: Exception | None = None
        self._awaited = self._quiet = False
        self._has_worked = False  # Unlike `_started`, it outlasts a `stop`.

    @property
    def alive(self) -> bool:
        """False only for a fault in this process. An outage of the server does not count."""
        if self._task is None:
            return True
        return not self._task.done() and now() - self._stepped_at < STUCK_AFTER

    def start(self, *, quiet: bool = False, cached: int = 0) -> None:
        """Make the cache as new as this call, also after a `stop`, and keep it current.

        `cached` is how many objects it holds. A list of a few is quicker than catching up.
        `quiet` is for a caller that shows `error` itself. Only bugs are logged then.
        """
        if self._task is None:
            self._backoff, self._quiet = Backoff(), quiet
            self._may_catch_up = cached >= MANY_OBJECTS and not (self._must_list or self.advisory)
            self._must_list, self._fatal, self._failures = True, None, 0
            self._stepped_at = now()
            self._started.clear()
            # Use an empty context, so that its logs do not name the job whose sync started it.
            self._task = asyncio.create_task(
                self._run(), name=f"reflector {self.api}", context=contextvars.Context()
            )

    async def stop(self) -> None:
        if (task := self._task) is not None:
            self._task = None
            task.cancel()
            await asyncio.wait([task])

    async def started(self) -> None:
        """Wait for the list and the watch that follow `start`, or raise what prevents them."""
        self._awaited = True
        await self._started.wait()
        if isinstance(self._fatal, NotFound):
            raise ConfigError(
                f"the cluster does not serve {self.api.source.resource.name} in version "
                f"{self.api.source.resource.version}: install its CustomResourceDefinition"
            )
        if self._fatal:
            raise self._fatal

    async def _run(self) -> None:
        while True:
            self._stepped_at = now()
            try:
                delay = await (self._list() if self._must_list else self._watch())
            except Exception as error:
                delay = self._handle_failure(error)
            await asyncio.sleep(delay)

    async def _catch_up(self) -> bool:
        """Watches until an event or a bookmark proves that the cache has reached the present."""
        self._may_catch_up = False
        present = await self.api.current_version()
        if _is_older(present, self.version):
            return False

        def advanced(version: str) -> None:
            self._advanced(version)
            if is_at_least(self.version, present):
                raise _CaughtUp

        try:
            advanced(self.version)
            for _ in range(CATCH_UP_WATCHES if await self.api.server_has_cached(present) else 0):
                await self.api.watch(self.version, self._sink, _nothing, advanced, BOOKMARK_WATCH)
        except _CaughtUp:
            return True
        except (Gone, Expired):
            pass
        return False

    async def _list(self) -> float:
        if self._may_catch_up and await self._catch_up():
            self._must_list = self._must_check = False
            return 0
        try:
            objects, version = await self.api.list_all()
        except (NotFound, Forbidden) as error:
            self._refusals += isinstance(error, Forbidden)
            if not await self._may_be_missing(error):
                raise
            await self._treat_as_empty(error)
            return ABSENT_RETRY
        self._refusals, self._must_check = 0, False
        rolled_back = _is_older(version, self.version)
        await self._sink.replace(self.api.namespace, objects)
        if self.available:
            self.relists += 1
        elif self.synced:
            log.info("%s is now available", self.api)
        self.version, self._listed_at, self._must_list = version, now(), False
        self.synced = self.available = True
        if rolled_back:
            log.warning("the server's %s are older than those seen before", self.api)
            self._rolled_back()
        self._listed()
        return 0

    async def _may_be_missing(self, error: ApiError) -> bool:
        source = self.api.source
        if not source.optional:
            return False
        if isinstance(error, NotFound):
            return True
        if self.available and self._refusals < FORBIDDEN_ATTEMPTS:
            return False
        if not source.resource.namespaced:
            return True
        # Authorization comes before routing, so a 403 can hide that there is no such resource.
        return not await self.api.served()

    async def _treat_as_empty(self, error: ApiError) -> None:
        self.error, self._failures = None, 0
        if self.available or not self.synced:
            why = "forbidden" if isinstance(error, Forbidden) else "not installed"
            log.info("%s is %s; going on without it until that changes", self.api, why)
            self.available = False  # Handlers can then tell these removals from deletes.
            await self._sink.replace(self.api.namespace, [])
            self.synced = True
            self._listed()
        self._has_worked = True
        self._started.set()

    async def _watch(self) -> float:
        version, self._opened_at = self.version, None
        try:
            if self._must_check and _is_older(await self.api.current_version(), version):
                self._must_list = True
                return 0
            self._must_check = False
            await self.api.watch(version, self._sink, self._opened, self._advanced)
        except (Gone, Expired):
            if self.advisory and now() - self._watched_until < SHORT_WATCH:
                # Events get no bookmarks, so a quiet watch outlives its version. It was open until
                # a moment ago: go on from the present, since a list would read every Event.
                self._watched_until = -math.inf
                self.version = await self.api.current_version()
                return 0
            log.info("the watch of %s has expired; listing again", self.api)
            self._must_list = True
            return self._backoff.next(now()) if now() - self._listed_at < SHORT_WATCH else 0
        except NotFound:
            if not self.api.source.optional:
                raise
            self._must_list = True
            return self._backoff.next(now())
        except Unreachable:
            # Proxies cut quiet connections. The reconnect will tell whether the server is there.
            if not self._watch_worked(version):
                raise
        if not self._watch_worked(version):
            raise WatchError("the server closed the watch at once")
        self._failures, self._watched_until = 0, now()
        self._must_check = self.version == version and not self.advisory
        return 0

    def _watch_worked(self, version: str) -> bool:
        if self._opened_at is None:
            return False
        return self.version != version or now() - self._opened_at >= SHORT_WATCH

    def _opened(self) -> None:
        self._opened_at = now()
        self.error, self._has_worked = None, True
        self._started.set()

    def _advanced(self, version: str) -> None:
        self.version = version or self.version
        self._failures = 0

    def _handle_failure(self, error: Exception) -> float:
        self.error = error
        self.errors += 1
        self._failures += 1
        self._must_check = True
        unreachable = isinstance(error, Unreachable)
        internal = not isinstance(error, KubeError)
        if (
            internal
            or is_permanent(error)
            or (self._failures >= RELIST_AFTER and not _is_outage(error))
        ):
            self._must_list = True
        delay = self._backoff.next(now())
        if self._quiet and not internal:
            return delay
        if self._fatal and self._awaited:
            return delay  # The manager is exiting with the fatal error. Log nothing more.
        needed_to_start = not (self._started.is_set() or self._has_worked or self.advisory)
        if not (needed_to_start and (unreachable or is_permanent(error))):
            trace = error if internal else None
            # If the manager cannot start at all, its last words should be the only complaint.
            early = self.advisory and not self._has_worked and self._failures < START_ATTEMPTS
            level = logging.INFO if early and not internal else logging.WARNING
            message = "cannot watch %s, retrying in %.0f s: %s"
            log.log(level, message, self.api, delay, error, exc_info=trace)
        elif not unreachable or self._failures >= START_ATTEMPTS:
            # `started` raises this error, so it is not logged here too.
            self._fatal = error
            self._started.set()
        return delay

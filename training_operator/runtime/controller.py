"""A controller: workers that take keys from a queue and call one `sync` function.

| `sync`                 | then the key                                        |
|------------------------|-----------------------------------------------------|
| returns None           | is not run until it is enqueued again               |
| returns seconds        | runs again after that time                          |
| raises `Conflict`      | is retried with backoff, quietly: the cache was old |
| raises `TerminalError` | is logged and not retried                           |
| raises anything else   | is logged and retried with backoff                  |

Guarantees:
- No sync starts before the caches are synced, on a standby, or past the lease's renew deadline.
- One key is never synced twice at once. An enqueue cuts a backoff short.
- Workers are shared fairly among namespaces. When all are busy, a namespace that has none gets a
  spare one. There is one spare fewer than workers, so a single worker runs one sync at a time.
- A sync that crashes does not stop its worker or affect another key.

Not guaranteed: one sync per change, or that a sync runs to its end: it is cancelled when the lease
is lost. Decide from the present state, not from what changed.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from operator import attrgetter
from time import perf_counter
from typing import Any

from prometheus_client import Counter, Gauge, Histogram

from training_operator.kube.errors import Conflict, KubeError
from training_operator.kube.fairness import Shares
from training_operator.kube.objects import Key, Meta
from training_operator.runtime.expectations import Expectations
from training_operator.runtime.informer import Change, Informer
from training_operator.runtime.informer.store import T
from training_operator.runtime.logs import current_sync
from training_operator.runtime.manager import Manager
from training_operator.runtime.predicates import Predicate, passes
from training_operator.runtime.workqueue.queue import LOW, WorkQueue
from training_operator.runtime.workqueue.rate_limiters import ExponentialRateLimiter, RateLimiter

log = logging.getLogger(__name__)

WORKERS = 16  # Workers mostly wait for the server, and an idle one costs nothing.
OVERDUE_SECONDS = 0.1  # How often a worker looks again while the lease's renewal is overdue.
_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class TerminalError(Exception):
    """Raised by a sync when trying again cannot help."""


class Controller:
    """Calls `sync(key)` for each key that is enqueued, never twice at once for one key.

    It begins once the caches are synced. `sync` returns None to wait for the next change, or the
    seconds after which it wants to run again at the latest. To repeat, it returns them each time.

    If it raises, the error is logged and the key is retried with backoff. A `Conflict` is retried
    quietly, since the cache was old. A `TerminalError` waits for the next change.

    The `workers` are shared fairly among namespaces. The metrics have controller-runtime's names.
    """

    def __init__(
        self,
        manager: Manager,
        name: str,
        sync: Callable[[Key], Awaitable[float | None]],
        *,
        workers: int = WORKERS,
        max_backoff: float = 1000.0,
        timeout: float | None = None,
        rate_limiter: RateLimiter | None = None,
    ) -> None:
        """Register with the manager. A sync that takes longer than `timeout` seconds fails.

        Retries wait from 5 ms up to `max_backoff` seconds, or else as `rate_limiter` says.
        """
        if workers < 1:
            raise ValueError(f"a controller needs at least one worker, not {workers}")
        self.name = name
        self.running = False
        self._manager = manager
        self._sync = sync
        self._workers = workers
        self._timeout = timeout
        self._active = 0
        self._backlog = asyncio.Lock()
        self._watched: list[Informer[Any]] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._queue: WorkQueue[Key] = WorkQueue(
            name,
            manager.metrics,
            rate_limiter or ExponentialRateLimiter(cap=max_backoff),
            workers=workers,
            namespace_of=attrgetter("namespace"),
        )
        self._register_metrics()
        self.expectations = Expectations(self._expiries.inc)
        """The `Expectations` of this controller. `owns` clears each that its informer shows."""
        manager.add(self._run, leader_only=True, drain=self._drain)

    def enqueue(self, key: Key, *, after: float = 0, priority: int = 0) -> None:
        """Ask for a sync, now or `after` some seconds. Requests for one key merge.

        A higher priority goes first, and changes go before the objects of a first list.
        """
        # A standby runs no workers, so its queue would grow for ever. It can drop the keys, since
        # the informers replay every object when it becomes the leader.
        if not self._manager.standby:
            self._queue.add(key, after=after, priority=priority)

    def forget(self, key: Key) -> None:
        """Reset a key's backoff, so that a new object of that name does not inherit it."""
        self._queue.forget(key)

    def watch(self, informer: Informer[T], *, predicate: Predicate[T] | None = None) -> None:
        """Sync each object of an informer whenever it is added, changed or deleted."""
        self._watched.append(informer)

        def changed(change: Change[T]) -> None:
            meta = change.object.metadata
            if change.new is None:
                self.forget(meta.key)
                self.expectations.forget(meta.uid)
            if passes(predicate, change):
                self.enqueue(meta.key, priority=LOW if change.initial else 0)

        informer.subscribe(changed)

    def owns(self, informer: Informer[T], *, predicate: Predicate[T] | None = None) -> None:
        """Sync a watched object whenever a child that names it as its controller changes.

        A child that appears or goes also settles its owner's `expectations`. That syncs the owner,
        whatever the predicate says.
        """
        if not self._watched:
            raise RuntimeError("call watch() with the owners' informer before owns()")

        def changed(change: Change[T]) -> None:
            meta = change.object.metadata
            settled = False
            if owner := meta.controller:
                if change.new is not None:
                    child = informer.source.resource, meta.name
                    settled = self.expectations.lower_create(owner.uid, child)
                if change.new is None or meta.deletion_timestamp:
                    settled |= self.expectations.lower_delete(owner.uid, meta.uid)
            if settled or passes(predicate, change):
                self._enqueue_mapped(change, lambda child: self._owner_keys(child.metadata))

        informer.subscribe(changed)

    def watch_mapped(
        self,
        informer: Informer[T],
        mapper: Callable[[T], Iterable[Key]],
        *,
        predicate: Predicate[T] | None = None,
        after: float = 0,
        priority: int = 0,
    ) -> None:
        """Sync the keys that `mapper` gives for an object's old state and for its new one.

        `after` and `priority` are passed to `enqueue`.
        """

        def changed(change: Change[T]) -> None:
            if passes(predicate, change):
                self._enqueue_mapped(change, mapper, after, priority)

        informer.subscribe(changed)

    def _enqueue_mapped(
        self,
        change: Change[T],
        mapper: Callable[[T], Iterable[Key]],
        after: float = 0,
        priority: int = 0,
    ) -> None:
        keys = [key for obj in (change.old, change.new) if obj is not None for key in mapper(obj)]
        for key in dict.fromkeys(keys):
            if not isinstance(key, Key):
                raise TypeError(f"a mapper returns a list of Key, and this one holds {key!r}")
            self.enqueue(key, after=after, priority=LOW if change.initial else priority)

    def _owner_keys(self, child: Meta) -> list[Key]:
        """By name and not by UID: a namesake of the owner may be waiting for the child to go."""
        owner = child.controller
        return [
            Key(child.namespace if informer.source.resource.namespaced else "", owner.name)
            for informer in self._watched
            if owner and owner.is_a(informer.source.resource)
        ]

    async def _run(self) -> None:
        self.running = True
        try:
            async with asyncio.TaskGroup() as group:
                workers = range(Shares(self._workers).with_spares)
                self._tasks = [group.create_task(self._work()) for _ in workers]
        finally:
            self.running = False
            self._queue.shut_down()

    async def _drain(self) -> None:
        self._queue.shut_down()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _work(self) -> None:
        while (key := await self._queue.get()) is not None:
            # After the process was frozen, a worker can wake before the elector notices that the
            # lease has expired. Wait until the lease is renewed or the manager stops.
            while self._manager.lease_overdue:
                await asyncio.sleep(OVERDUE_SECONDS)
            current_sync.set((self.name, key))
            self._active += 1
            started = perf_counter()
            try:
                self._results[await self._process(key)].inc()
            finally:
                self._seconds.observe(perf_counter() - started)
                self._active -= 1
                self._queue.done(key)
            if self._queue:
                # A sync that only reads caches never waits, so a backlog would hog the loop. The
                # workers go on one at a time, or each step of a request would wait for all of them.
                async with self._backlog:
                    await asyncio.sleep(0)

    async def _process(self, key: Key) -> str:
        """Sync a key and requeue it if needed. Returns the `result` label for the metrics."""
        try:
            after = await (
                self._sync(key) if self._timeout is None else self._sync_with_timeout(key)
            )
            if after is not None and (not isinstance(after, int | float) or math.isnan(after)):
                raise TypeError(f"a sync returns None or seconds, not this {type(after).__name__}")
        except Conflict as error:
            log.debug("retrying after a conflict: %s", error)
            self._queue.retry(key)
            return "requeue"
        except TerminalError as error:
            log.error("giving up: %s", error)
            self._errors.inc()
            self._terminal_errors.inc()
            self._queue.forget(key)
            return "error"
        except (Exception, asyncio.CancelledError) as error:
            # Stop only if this worker was cancelled. If a task that it awaited was, retry.
            if (worker := asyncio.current_task()) and worker.cancelling():
                raise asyncio.CancelledError from error
            if isinstance(error, KubeError | TimeoutError):
                log.warning("sync failed and will be retried: %s", error)
            else:
                log.exception("sync crashed and will be retried")
                self._panics.inc()
            self._errors.inc()
            self._queue.retry(key)
            return "error"
        self._queue.forget(key)
        if after is None:
            return "success"
        self._queue.add(key, after=after)
        return "requeue_after"

    async def _sync_with_timeout(self, key: Key) -> float | None:
        try:
            async with asyncio.timeout(self._timeout) as limit:
                return await self._sync(key)
        except TimeoutError:
            if not limit.expired():
                raise
            self._timeouts.inc()
            raise TimeoutError(f"it took more than {self._timeout} s") from None

    def _register_metrics(self) -> None:
        metric, prefix, by = self._manager.metric, "controller_runtime_", ("controller",)

        def counter(name: str, text: str) -> Counter:
            return metric(Counter, name, text, by).labels(self.name)

        def gauge(name: str, text: str) -> Gauge:
            return metric(Gauge, name, text, by).labels(self.name)

        total = metric(Counter, prefix + "reconcile_total", "Syncs by outcome.", (*by, "result"))
        self._results = {
            result: total.labels(self.name, result)
            for result in ("success", "error", "requeue", "requeue_after")
        }
        self._errors = counter(prefix + "reconcile_errors_total", "Syncs that failed.")
        self._terminal_errors = counter(
            prefix + "terminal_reconcile_errors_total", "Syncs that failed for good."
        )
        self._panics = counter(prefix + "reconcile_panics_total", "Syncs that crashed.")
        self._timeouts = counter(prefix + "reconcile_timeouts_total", "Syncs that took too long.")
        self._expiries = counter(
            "training_operator_expectations_expired_total", "Writes that never reached the cache."
        )
        self._seconds = metric(
            Histogram, prefix + "reconcile_time_seconds", "Time per sync.", by, buckets=_BUCKETS
        ).labels(self.name)
        gauge(prefix + "active_workers", "Syncs in progress.").set_function(lambda: self._active)
        gauge(prefix + "max_concurrent_reconciles", "Workers.").set(self._workers)

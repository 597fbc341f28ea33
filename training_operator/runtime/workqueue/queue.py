"""The work queue: keys waiting for a worker, with priorities, delays and backoff.

Guarantees:
- Any number of adds of a waiting key give one run, at the highest priority and earliest time asked.
- No two workers hold one key. Adds during a run give exactly one more run, after it.
- Higher priority goes first, and arrival order within a namespace. A lower level is slowed by a
  busy higher one, but never starved.
- Within a level, the namespace with the fewest keys being worked on goes first. Once `workers`
  keys are out, only a namespace that has none gets one, so slow keys hold up only their own.
- A cancelled `get` loses neither a key nor a wake-up.
- Nothing is kept of a key that is done and forgotten.

Not guaranteed: that a delayed add survives an earlier run of its key. The run cancels the timer, so
each run must ask again for the wake-ups it still needs.
"""

import asyncio
import heapq
import itertools
import sys
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from time import perf_counter
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Counter, Gauge, Histogram

from training_operator.kube.fairness import FairQueue, Shares
from training_operator.runtime.clock import now
from training_operator.runtime.serving.metrics import Metrics
from training_operator.runtime.workqueue.rate_limiters import ExponentialRateLimiter, RateLimiter

K = TypeVar("K", bound=Hashable)

LOW = -100
"""The priority of objects that have not changed, as in a first list. Real changes go first."""

MAX_OVERTAKES = 15  # After this many keys of the highest priority, one of a lower priority runs.
_BUCKETS = [10.0**exponent for exponent in range(-8, 4)]


class _Timer(NamedTuple, Generic[K]):
    when: float
    order: int  # Keeps arrival order among equal times, and keys from being compared.
    key: K
    priority: int


class WorkQueue(Generic[K]):
    """Keys that wait for a worker. Adds of one key merge, and no two workers hold one key.

    A worker calls `get`, then `forget` after a success or `retry` after a failure, then `done`.
    `name` labels the queue's metrics. With `workers` and `namespace_of`, that many workers are
    shared fairly among namespaces.

    Each `Controller` has one, with an `ExponentialRateLimiter` by default. A worker of your own is:

    ```python
    async def work(queue: WorkQueue[str], handle) -> None:
        while (key := await queue.get()) is not None:  # None after queue.shut_down()
            try:
                await handle(key)
                queue.forget(key)
            except KubeError:
                queue.retry(key)
            finally:
                queue.done(key)
    ```
    """

    def __init__(
        self,
        name: str,
        metrics: Metrics | None = None,
        limiter: RateLimiter | None = None,
        *,
        workers: int = sys.maxsize,
        namespace_of: Callable[[K], str] = lambda key: "",
    ) -> None:
        self._limiter = limiter or ExponentialRateLimiter()
        self._shares = Shares(workers)
        self._namespace_of = namespace_of
        self._levels: dict[int, FairQueue[K]] = {}  # Highest first.
        self._waiting: dict[K, tuple[float, int]] = {}  # Key -> since when, at what priority.
        self._active: dict[K, tuple[float, int]] = {}  # Key -> since when, at what priority.
        self._dirty: dict[K, int] = {}  # Active keys that must run again.
        self._timers: dict[K, _Timer[K]] = {}
        self._heap: list[_Timer[K]] = []  # May hold timers that were replaced or cancelled.
        self._order = itertools.count()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0
        self._getters: deque[asyncio.Future[None]] = deque()
        self._overtakes = 0
        self._closed = False
        self._register_metrics(name, metrics or Metrics())

    def __len__(self) -> int:
        """How many keys are waiting for a worker."""
        return len(self._waiting)

    def add(self, key: K, *, after: float = 0, priority: int = 0) -> None:
        """Queue a key, now or `after` some seconds. A higher priority goes first."""
        if self._closed:
            return
        if key in self._dirty:
            self._dirty[key] = max(priority, self._dirty[key])
        elif key in self._waiting:
            since, level = self._waiting[key]
            if priority > level:
                self._levels[level].remove(self._namespace_of(key), key)
                self._push(key, priority, since)
        elif after > 0:
            self._schedule(key, now() + after, priority)
        else:
            if timer := self._timers.pop(key, None):
                priority = max(priority, timer.priority)
                self._drop_dead_timers()
            self._adds.inc()
            if key in self._active:
                self._dirty[key] = priority
            else:
                self._push(key, priority, perf_counter())
                if self._shares.admits(self._namespace_of(key)):
                    self._wake()

    def retry(self, key: K) -> None:
        """Add a key that is being worked on again after its backoff, at the same priority."""
        self._retries.inc()
        self.add(key, after=self._limiter.when(key), priority=self._active[key][1])

    def forget(self, key: K) -> None:
        """Reset a key's backoff."""
        self._limiter.forget(key)

    async def get(self) -> K | None:
        """Take a key, to be given back with `done`. Returns None once the queue is shut down."""
        while not self._closed and not (heads := self._heads()):
            getter = asyncio.get_running_loop().create_future()
            self._getters.append(getter)
            try:
                await getter
            except asyncio.CancelledError:
                with suppress(ValueError):
                    self._getters.remove(getter)
                if self._waiting:
                    self._wake()  # The wake-up may have been meant for this getter.
                raise
        if self._closed:
            return None
        key, started = self._choose(heads), perf_counter()
        since, priority = self._waiting.pop(key)
        self._levels[priority].take(self._namespace_of(key), key)
        self._active[key] = started, priority
        if self._getters and self._heads():
            self._wake()  # One finished key can make room for several.
        self._wait_seconds.observe(started - since)
        return key

    def done(self, key: K) -> None:
        """Give back a key from `get`. If it was added meanwhile, it is queued again."""
        finished = perf_counter()
        self._work_seconds.observe(finished - self._active.pop(key)[0])
        self._shares.give_back(self._namespace_of(key))
        if key in self._dirty:
            self._push(key, self._dirty.pop(key), finished)
        if self._waiting:
            self._wake()

    def shut_down(self) -> None:
        """Hand out no more keys, ignore further adds and release the idle workers."""
        self._closed = True
        self._timers.clear()
        self._drop_dead_timers()
        while self._getters:
            self._wake()

    def _push(self, key: K, priority: int, since: float) -> None:
        if priority not in self._levels:
            level = self._levels[priority] = FairQueue(self._shares)
            self._levels = dict(sorted(self._levels.items(), reverse=True))
            self._depth.labels(*self._labels, priority).set_function(level.__len__)
        self._levels[priority].add(self._namespace_of(key), key)
        self._waiting[key] = since, priority

    def _heads(self) -> list[K]:
        """The key that each level would hand out now, highest first."""
        return [head[1] for level in self._levels.values() if (head := level.head())]

    def _choose(self, heads: list[K]) -> K:
        highest, *lower = heads
        if lower and self._overtakes < MAX_OVERTAKES:
            self._overtakes += 1
            return highest
        self._overtakes = 0
        return min(lower, key=self._waiting.__getitem__) if lower else highest

    def _wake(self) -> None:
        while self._getters:
            getter = self._getters.popleft()
            if not getter.done():
                getter.set_result(None)
                return

    def _schedule(self, key: K, when: float, priority: int) -> None:
        if old := self._timers.get(key):
            if old.when <= when and old.priority >= priority:
                return
            when, priority = min(when, old.when), max(priority, old.priority)
        timer = self._timers[key] = _Timer(when, next(self._order), key, priority)
        heapq.heappush(self._heap, timer)
        self._drop_dead_timers()
        self._set_alarm()

    def _drop_dead_timers(self) -> None:
        """Drop dead timers once they outnumber the live ones, which is O(1) amortised."""
        if len(self._heap) > 2 * len(self._timers):
            self._heap = list(self._timers.values())
            heapq.heapify(self._heap)
            if self._alarm and not self._heap:
                self._alarm.cancel()
                self._alarm = None

    def _set_alarm(self) -> None:
        if self._heap and (self._alarm is None or self._heap[0].when < self._alarm_at):
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = self._heap[0].when
            self._alarm = asyncio.get_running_loop().call_at(self._alarm_at, self._add_due_keys)

    def _add_due_keys(self) -> None:
        self._alarm = None
        due = max(now(), self._alarm_at)  # A coarse clock can read just short of the alarm.
        while self._heap and self._heap[0].when <= due:
            timer = heapq.heappop(self._heap)
            if self._timers.get(timer.key) is timer:
                self.add(timer.key, priority=timer.priority)
        self._set_alarm()

    def _register_metrics(self, name: str, metrics: Metrics) -> None:
        names, self._labels = ("name", "controller"), (name, name)

        def counter(suffix: str, text: str) -> Counter:
            return metrics.get(Counter, f"workqueue_{suffix}", text, names).labels(name, name)

        def gauge(suffix: str, text: str) -> Gauge:
            return metrics.get(Gauge, f"workqueue_{suffix}", text, names).labels(name, name)

        def histogram(suffix: str, text: str) -> Histogram:
            family = metrics.get(Histogram, f"workqueue_{suffix}", text, names, buckets=_BUCKETS)
            return family.labels(name, name)

        def ages() -> list[float]:
            return [perf_counter() - since for since, _ in self._active.values()]

        self._depth = metrics.get(Gauge, "workqueue_depth", "Keys waiting.", (*names, "priority"))
        self._depth.labels(name, name, 0)
        self._adds = counter("adds_total", "Adds that were not merged with another.")
        self._retries = counter("retries_total", "Adds after a failure.")
        self._wait_seconds = histogram("queue_duration_seconds", "Time a key waits for a worker.")
        self._work_seconds = histogram("work_duration_seconds", "Time a worker holds a key.")
        unfinished = gauge("unfinished_work_seconds", "Summed age of the runs in progress.")
        unfinished.set_function(lambda: sum(ages()))
        longest = gauge("longest_running_processor_seconds", "Age of the oldest run in progress.")
        longest.set_function(lambda: max(ages(), default=0))

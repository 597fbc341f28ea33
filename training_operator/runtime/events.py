"""The event recorder: Kubernetes Events, sent in the background.

Guarantees:
- Recording never blocks or fails a sync. What does not fit in the buffer is dropped and counted.
- One request is in flight at a time, so events take little from the writes that matter.
- A repeat raises the count of the first event. Many messages for one reason are combined.
- Each object's events are rate-limited. Normal events cannot crowd out its warnings.

Not guaranteed: delivery. Events are for people; keep whatever must last in a status.
"""

import asyncio
import logging
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from prometheus_client import Counter

from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists, ApiError, NotFound, Unreachable
from training_operator.kube.http.throttle import Throttle
from training_operator.kube.objects import Json, Meta, Projection
from training_operator.kube.resources import EVENTS, Resource
from training_operator.runtime.clock import now
from training_operator.runtime.logs import without_text
from training_operator.runtime.serving.metrics import Metrics

log = logging.getLogger(__name__)

# These are client-go's limits, which users of other controllers are used to.
BUFFER = 1000
TRIES, RETRY_SECONDS = 12, 10.0
FOLD_FROM, FOLD_RESET_SECONDS = 10, 600.0
BURST, REFILL_SECONDS = 25, 300.0
CACHE_SIZE = 4096

MAX_MESSAGE = 1024  # What the events.k8s.io API allows.
MAX_NAME_PREFIX = 253 - 17  # Leaves room for a dot and 16 hex digits.


@dataclass(frozen=True)
class Event:
    """Something for `kubectl describe` to show about an object."""

    reason: str
    """One word in CamelCase."""
    message: str
    warning: bool = False


@dataclass(slots=True)
class _Series:
    """An Event object on the server, or on its way there. Its required fields identify it."""

    resource: Resource
    uid: str
    namespace: str
    subject: str
    component: str
    reason: str
    warning: bool
    repeats: str | None
    """The message that it counts, or None if it combines several."""
    message: str = ""
    name: str = ""
    first: float = 0.0
    last: float = 0.0
    count: int = 0
    queued: bool = False
    stored: bool = False


@dataclass(slots=True)
class _Aggregator:
    messages: set[str] = field(default_factory=set)
    at: float = 0.0

    def add(self, message: str) -> bool:
        """Returns whether there have been so many messages that they are combined."""
        if now() - self.at > FOLD_RESET_SECONDS:
            self.messages.clear()
        self.at = now()
        if len(self.messages) < FOLD_FROM:
            self.messages.add(message)
        return len(self.messages) >= FOLD_FROM


class EventRecorder:
    """Sends a manager's events in the background. Recording never blocks and never fails."""

    def __init__(self, client: Client, metrics: Metrics | None = None) -> None:
        self._client = client
        self._buffer: asyncio.Queue[_Series] = asyncio.Queue(BUFFER)
        # Each makes an entry the first time that it gets some arguments, and then returns that one.
        self._series = lru_cache(CACHE_SIZE)(_Series)
        self._aggregator = lru_cache(CACHE_SIZE)(lambda source, reason: _Aggregator())
        self._throttle = lru_cache(CACHE_SIZE)(lambda source: Throttle(1 / REFILL_SECONDS, BURST))
        self._serial = 0
        self._dropped = (metrics or Metrics()).get(
            Counter, "training_operator_events_dropped_total", "Events that were not delivered."
        )

    def record(self, resource: Resource, meta: Meta, event: Event, *, component: str) -> None:
        """Report something about an object. `component` is shown as the event's source."""
        source = (component, meta.uid, event.warning)
        message = event.message[:MAX_MESSAGE]
        combined = self._aggregator(source, event.reason).add(message)
        about = resource, meta.uid, meta.namespace, meta.name, component
        series = self._series(*about, event.reason, event.warning, None if combined else message)
        prefix = "(combined from similar events): " if combined else ""
        series.message = (prefix + message)[:MAX_MESSAGE]
        series.last = time.time()
        series.count += 1
        if series.count == 1:
            # The clock can repeat a value, and each event needs a name of its own.
            self._serial = max(self._serial + 1, time.time_ns())
            series.name = f"{meta.name[:MAX_NAME_PREFIX].rstrip('.-')}.{self._serial:x}"
            series.first = series.last
        if series.queued:
            return
        if self._buffer.full() or not self._throttle(source).try_take():
            self._dropped.inc()
            return
        series.queued = True
        self._buffer.put_nowait(series)

    async def run(self) -> None:
        while True:
            series = await self._buffer.get()
            series.queued = False
            try:
                await self._deliver(series)
            except Exception as error:
                self._dropped.inc()
                # A namespace that is going away takes no events, and nobody is left to read them.
                routine = isinstance(error, NotFound) or (
                    isinstance(error, ApiError) and "NamespaceTerminating" in error.causes
                )
                level = logging.DEBUG if routine else logging.WARNING
                why = without_text(error)  # A refusal may quote the event.
                log.log(level, "dropping event %s/%s: %s", series.namespace, series.name, why)
            finally:
                self._buffer.task_done()

    async def flush(self) -> None:
        """Wait until everything recorded has been sent or given up on."""
        await self._buffer.join()

    async def _deliver(self, series: _Series) -> None:
        for attempt in range(TRIES - 1):
            with suppress(Unreachable):
                return await self._write(series)
            await asyncio.sleep(RETRY_SECONDS * (1 if attempt else random.random()))
        return await self._write(series)

    async def _write(self, series: _Series) -> None:
        namespace = series.namespace or "default"
        changes = {
            "message": series.message,
            "count": series.count,
            "lastTimestamp": _timestamp(series.last),
        }
        if series.stored:
            with suppress(NotFound):  # Events expire, by default after an hour.
                await self._client.patch(EVENTS, namespace, series.name, changes, into=Projection)
                return
        try:
            await self._client.create(EVENTS, _body(series, namespace) | changes, into=Projection)
        except AlreadyExists:  # An earlier try was stored, but its response was lost.
            await self._client.patch(EVENTS, namespace, series.name, changes, into=Projection)
        series.stored = True


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _body(series: _Series, namespace: str) -> Json:
    return {
        "metadata": {"name": series.name, "namespace": namespace},
        "involvedObject": {
            "apiVersion": series.resource.api_version,
            "kind": series.resource.kind,
            "namespace": series.namespace,
            "name": series.subject,
            "uid": series.uid,
        },
        "type": "Warning" if series.warning else "Normal",
        "reason": series.reason,
        "source": {"component": series.component},
        "reportingComponent": series.component,
        "firstTimestamp": _timestamp(series.first),
    }

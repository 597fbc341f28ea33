"""The manager: the one place that knows in which order things start and stop.

Start: probes and metrics; tasks for every replica; caches; the lease; tasks for the leader.
Stop: running syncs finish; events are sent; leader tasks end; the lease is released; the rest.

Guarantees:
- Leader tasks start only once every cache is proved to be as new as the lease, so a promoted
  standby never acts on objects that the previous leader has since changed.
- A lost lease cancels the leader's tasks at once, with no grace.
- If a task fails, everything stops and `run` raises its error. No task outlives `run`.
- Readiness follows the informers, advisory ones aside. Liveness ignores outages, which a restart
  would not cure.

Not guaranteed: a second `run`. The manager handles no signals: the caller sets `stop`.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from prometheus_client import CollectorRegistry, GCCollector, PlatformCollector, ProcessCollector

from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.pacing import Turns
from training_operator.runtime.election import ElectionConfig, Elector
from training_operator.runtime.events import EventRecorder
from training_operator.runtime.informer import Informers
from training_operator.runtime.serving.metrics import M, Metrics
from training_operator.runtime.serving.servers import DISABLED, metrics_app, probe_app, serve

log = logging.getLogger(__name__)

Runnable = Callable[[], Awaitable[None]]

SYNC_SECONDS = 120.0
# How long a clean stop waits for running syncs, then for events. Together with a standby's polling
# interval, they keep a handover below five seconds.
DRAIN_SECONDS = 2.0
FLUSH_SECONDS = 0.5


class _Tasks:
    """Tasks that are cancelled together."""

    def __init__(self, failed: Callable[[BaseException], None]) -> None:
        self._failed = failed
        self._tasks: set[asyncio.Future[None]] = set()

    def start(self, run: Runnable) -> None:
        task = asyncio.ensure_future(run())
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def stop(self) -> None:
        self.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _ended(self, task: asyncio.Future[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._failed(error)


class Manager:
    """Runs controllers, with the caches, the event recorder and the lease that they share."""

    def __init__(
        self,
        client: Client,
        *,
        namespaces: Sequence[str] = (),
        registry: CollectorRegistry | None = None,
        election: ElectionConfig | None = None,
        probe_address: str | None = None,
        metrics_address: str | None = None,
    ) -> None:
        """Without `namespaces` all are watched. Without `election` this manager always leads.

        /healthz and /readyz are served at `probe_address`, and /metrics at `metrics_address`, such
        as ":8080". Both are off by default.
        """
        if isinstance(namespaces, str):
            raise TypeError(f"namespaces is a list of names: write [{namespaces!r}]")
        self.client = client
        self.namespaces = () if "" in namespaces else tuple(dict.fromkeys(namespaces))
        self.metrics = Metrics(registry)
        """The metrics in this manager's Prometheus registry."""
        self.registry = self.metrics.registry
        self.informers = Informers(client, self.namespaces)
        """`informers.get(source)` is the shared cache of a source."""
        self.events = EventRecorder(client, self.metrics)
        """`events.record(resource, metadata, event, component=...)` reports an `Event`."""
        self.turns = Turns()
        """`async with turns.take(namespace)` goes around computing whose cost users decide."""
        self.ready = asyncio.Event()
        """Set once the caches are synced, on a standby too."""
        self.leading = asyncio.Event()
        """Set while the leader's tasks run."""
        self.standby = False
        """True while another replica holds the lease."""
        self.probe_port: int | None = None
        self.metrics_port: int | None = None
        self._addresses = probe_address, metrics_address
        self._elector = Elector(client, election, self.metrics) if election else None
        self._ready_checks: dict[str, Callable[[], bool]] = {}
        self._runnables: list[tuple[Runnable, bool]] = [(self.events.run, True)]
        self._drains: list[Runnable] = []
        self._common, self._lease, self._startup, self._leader = (
            _Tasks(self._fail) for _ in range(4)
        )
        self._started = False
        self._ending = asyncio.Event()
        self._error: BaseException | None = None
        self.registry.register(self.informers)
        self.registry.register(client.metrics)
        for collector in (ProcessCollector, PlatformCollector, GCCollector):
            collector(registry=self.registry)

    @property
    def lease_overdue(self) -> bool:
        """True if another replica may lead by now, as when this process has been frozen."""
        return self._elector is not None and self._elector.overdue

    def metric(
        self, cls: type[M], name: str, documentation: str, labels: Sequence[str] = (), **kw: Any
    ) -> M:
        """Get or create a metric in this manager's registry."""
        return self.metrics.get(cls, name, documentation, labels, **kw)

    def add(self, run: Runnable, *, leader_only: bool, drain: Runnable | None = None) -> None:
        """Run a task until the manager stops. A clean stop first gives `drain` a short while."""
        self._runnables.append((run, leader_only))
        if drain:
            self._drains.append(drain)
        if self._ending.is_set():
            return
        if leader_only and self.leading.is_set():
            self._leader.start(run)
        elif not leader_only and self._started:
            self._common.start(run)

    def add_ready_check(self, name: str, check: Callable[[], bool]) -> None:
        """Make /readyz fail, with this name, while the check is false."""
        self._ready_checks[name] = check

    def liveness_problems(self) -> list[str]:
        """What /healthz reports. Empty means alive."""
        return [f"{r.api}: stuck" for r in self.informers.reflectors() if not r.alive]

    def readiness_problems(self) -> list[str]:
        """What /readyz reports. Empty means ready."""
        # The errors themselves stay in the log: anybody may read a probe.
        problems = [
            f"{reflector.api}: {'failing' if reflector.error else 'not synced'}"
            for reflector in self.informers.reflectors()
            if (reflector.error or not reflector.synced) and not reflector.advisory
        ]
        problems += [f"{name}: not ready" for name, ok in self._ready_checks.items() if not ok()]
        return problems or ([] if self.ready.is_set() else ["starting"])

    async def run(self, stop: asyncio.Event | None = None) -> None:
        """Run until `stop` is set.

        Raises `KubeError` if a first list still fails after two minutes, or the lease is lost.
        """
        if self._started:
            raise RuntimeError("a manager runs only once")
        async with AsyncExitStack() as stack:  # Unwinds from the bottom up.
            await self._serve(stack)
            stack.push_async_callback(self.informers.stop)
            stack.push_async_callback(self._common.stop)
            if self._elector:
                stack.push_async_callback(self._elector.release)
            stack.push_async_callback(self._lease.stop)
            stack.push_async_callback(self._leader.stop)
            stack.callback(self.leading.clear)
            stack.push_async_callback(self._startup.stop)
            stack.callback(self._ending.set)

            self._started = True
            self._common.start(lambda: self._end_on(stop or asyncio.Event()))
            self._common.start(self.informers.resync_for_ever)
            self._start(self._common, leader_only=False)
            self._startup.start(self._become_leader)
            await self._ending.wait()
            await self._startup.stop()
            if self.leading.is_set():
                await self._drain()
        if self._error:
            raise self._error

    async def _serve(self, stack: AsyncExitStack) -> None:
        probes, metrics = self._addresses
        if probes is not None and probes not in DISABLED:
            app = probe_app(self.liveness_problems, self.readiness_problems)
            self.probe_port = await stack.enter_async_context(serve(app, probes))
            log.info("serving /healthz and /readyz on port %d", self.probe_port)
        if metrics is not None and metrics not in DISABLED:
            app = metrics_app(self.registry)
            self.metrics_port = await stack.enter_async_context(serve(app, metrics))
            log.info("serving /metrics on port %d", self.metrics_port)

    async def _become_leader(self) -> None:
        # The lease is tried before the first list, so that a sole replica lists only once.
        if elector := self._elector:
            if await elector.try_acquire():
                self._lease.start(elector.hold)
            else:
                self.standby = True
                await self._sync_caches()
                await elector.acquire()
                self._lease.start(elector.hold)
        promoted, self.standby = self.standby, False
        await self._sync_caches()
        self._start(self._leader, leader_only=True)
        self.leading.set()
        if promoted:
            await self.informers.replay()

    async def _sync_caches(self) -> None:
        """A list that is only long may take its time, since each of its pages has a time-out."""
        sync = asyncio.create_task(self.informers.sync())
        try:
            while not (await asyncio.wait([sync], timeout=SYNC_SECONDS))[0]:
                failing = [r for r in self.informers.reflectors() if r.error and not r.advisory]
                if causes := "".join(f"; {r.api}: {r.error}" for r in failing):
                    raise KubeError(
                        f"the caches did not sync within {SYNC_SECONDS:g} s: "
                        f"check the health of the API server{causes}"
                    )
        finally:
            sync.cancel()
            await asyncio.wait([sync])
        sync.result()
        self.ready.set()

    def _start(self, tasks: _Tasks, *, leader_only: bool) -> None:
        for run, for_leader in self._runnables:
            if for_leader == leader_only:
                tasks.start(run)

    async def _end_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._ending.set()

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await asyncio.gather(*(drain() for drain in self._drains))
        with suppress(TimeoutError):
            async with asyncio.timeout(FLUSH_SECONDS):
                await self.events.flush()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self.leading.clear()
        self._startup.cancel()
        self._leader.cancel()
        self._ending.set()

"""JobController: runs every job of one kind. A sync is a snapshot, a plan and its execution.

Guarantees:
- The status is stored, guarded by resourceVersion, before anything else is done: the ledger has the
  evidence before a delete destroys it, and events and metrics tell only of stored transitions.
  Only a progress report may have changed the job in between.
- Children are written only while the caches show all earlier writes for the job.
- A sync reads only caches, except to look for a child that they lack without explanation, and
  to read the Secrets of a pod whose message or log is about to be stored.
- A settled job causes no request.
"""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from training_operator.agent.inbox import EMPTY_INBOX, Inbox
from training_operator.agent.server.mailbox import Mailbox
from training_operator.controller.caches import CopiedCaches
from training_operator.controller.job_kind import JobKind
from training_operator.controller.metrics import JobMetrics
from training_operator.controller.nodes import NodeTracker
from training_operator.controller.own_credentials import NO_CREDENTIALS, OwnCredentials
from training_operator.controller.sync_state import JobSyncState
from training_operator.controller.watches import Watches
from training_operator.controller.writes.executor import Executor, NamespaceGone
from training_operator.history.devices import DeviceMetrics
from training_operator.history.log_keeper import LogFollower, keep_log
from training_operator.history.metrics import GoodputMetrics
from training_operator.history.secret_values import SecretValues, has_new_messages, mask_messages
from training_operator.kube.errors import KubeError
from training_operator.kube.http.transport import on_warning
from training_operator.kube.objects import Key, Meta
from training_operator.kube.resources import Resource
from training_operator.lifecycle.planner import JobPlan
from training_operator.model.children import Owner
from training_operator.model.nodes import Nodes
from training_operator.model.plan import MAX_BATCH
from training_operator.model.snapshot import Cache, Caches, Snapshot, StoredJob
from training_operator.model.waiting import Refused, stored_refusal
from training_operator.runtime.clock import now
from training_operator.runtime.controller import WORKERS, Controller
from training_operator.runtime.events import Event
from training_operator.runtime.logs import without_text
from training_operator.runtime.manager import Manager

log = logging.getLogger(__name__)

# After an outage, a job's next sync comes within this many seconds.
MAX_BACKOFF = 15.0
# After waiting this long for the caches, a sync writes the status, but still no children.
CACHE_PATIENCE = 2.0
# Planning takes up to 75 ms for this many pods. A job with more is planned in a thread.
MAX_PODS_ON_LOOP = 1000


class _PlanFailed(Exception):
    """Holds the job, and the exception that its planner raised."""


class JobController:
    def __init__(
        self,
        manager: Manager,
        kind: JobKind,
        *,
        workers: int = WORKERS,
        nodes: NodeTracker | None = None,
        credentials: OwnCredentials = NO_CREDENTIALS,
    ) -> None:
        """Registers with the manager. Without `nodes`, every node seems healthy."""
        self._manager, self._kind, self._credentials = manager, kind, credentials
        self._controller = Controller(
            manager, kind.controller_name, self._sync, workers=workers, max_backoff=MAX_BACKOFF
        )
        self._expectations = self._controller.expectations
        self._watches = Watches(manager, kind, self._controller)
        self._nodes = nodes or NodeTracker()
        self._nodes.subscribe(self._watches.wake_jobs_on)
        self._watches.jobs.subscribe(
            lambda change: self._nodes.failures.note(change.object, datetime.now(UTC))
        )
        self._metrics = JobMetrics(manager, kind, self._watches.jobs)
        self._goodput = GoodputMetrics(manager, kind.framework, self._watches.jobs)
        self._devices = DeviceMetrics(manager, self._watches.jobs)
        self._log_follower = LogFollower(manager.client)
        manager.add(self._log_follower.run, leader_only=True)

    @property
    def resource(self) -> Resource:
        return self._kind.resource

    @property
    def leading(self) -> bool:
        return self._manager.leading.is_set()

    @property
    def jobs(self) -> Cache[StoredJob]:
        return self._watches.jobs

    def has_pod(self, job: Meta, name: str, uid: str) -> bool:
        return self._watches.has_pod(job, name, uid)

    def mailbox(self, job: Meta) -> Mailbox | None:
        """None if the job has been planned, and has no agents."""
        sync_state = self._watches.sync_state(job.uid)
        return sync_state.mailbox if sync_state.planned else sync_state.open_mailbox()

    def wake(self, job: Meta) -> None:
        mailbox = self.mailbox(job)
        self._controller.enqueue(job.key, after=mailbox.pause if mailbox else 0)

    async def _sync(self, key: Key) -> float | None:
        """What it raises is logged. The job's status and events have the full words."""
        # A worker runs many syncs, and one job must not get the warnings about another.
        before = on_warning.set(None)
        try:
            return await self._sync_or_explain(key)
        except Exception as error:
            safe = without_text(error)
            raise safe from safe.__cause__
        finally:
            on_warning.reset(before)

    async def _sync_or_explain(self, key: Key) -> float | None:
        try:
            return await self._plan_and_act(key)
        except _PlanFailed as failed:
            job, error = failed.args
        # With no plan there is no new status, so only the reason is stored. The next plan drops it.
        if (waiting := self._kind.waiting_for(error)) != job.waiting():
            patch = {"metadata": {"uid": job.metadata.uid}, "status": {"waiting": waiting}}
            with suppress(KubeError):
                await self._manager.client.patch(
                    self._kind.resource, *key, patch, subresource="status", metadata_only=True
                )
        raise error

    async def _plan_and_act(self, key: Key) -> float | None:
        turns, large = self._manager.turns, self._watches.has_more_pods(key, MAX_PODS_ON_LOOP)
        async with (turns.take_thread if large else turns.take)(key.namespace):
            job = self._watches.jobs.get(key)
            if job is None or job.metadata.deletion_timestamp:
                return None
            sync_state = self._watches.sync_state(job.metadata.uid)
            current = not sync_state.written or self._watches.jobs.has_seen(
                key.namespace, sync_state.written
            )
            settled = current and self._expectations.satisfied(job.metadata.uid)
            sync_state.blocked_since = None if settled else sync_state.blocked_since or now()
            if sync_state.blocked_since and (
                not current or now() < sync_state.blocked_since + CACHE_PATIENCE
            ):
                return CACHE_PATIENCE

            first = not sync_state.planned
            if first:
                sync_state.last_write_error = stored_refusal(job.waiting())
            mailbox = sync_state.mailbox
            inbox = mailbox.inbox(sync_state.created) if mailbox else EMPTY_INBOX
            nodes = self._nodes.view(key.namespace, datetime.now(UTC))
            if large:
                caches = CopiedCaches(self._manager.informers, key.namespace)
                snapshot = _snapshot(job, caches, nodes, sync_state)
                plan, seconds = await asyncio.to_thread(self._timed_plan, snapshot, inbox)
            else:
                snapshot = _snapshot(job, self._manager.informers, nodes, sync_state)
                plan, seconds = self._timed_plan(snapshot, inbox)
            sync_state.planned_in(seconds)

        executor = Executor(
            self._manager,
            self._kind,
            self._watches.children,
            self._expectations,
            job,
            sync_state,
            self._credentials,
        )
        sync_state.interference.forget_old_writes()
        on_warning.set(lambda text: executor.record(Event("APIServerWarning", text, warning=True)))
        if await executor.relabel_missing(plan) or await executor.pods_are_late(plan):
            return CACHE_PATIENCE
        pods, masked = snapshot.pods_with_secrets.values(), sync_state.masked_messages
        if (plan.status is not None or plan.events) and has_new_messages(pods, masked):
            # This plan may quote a Secret's value. The next one is shown the masked messages.
            values = SecretValues(self._manager.client, key.namespace)
            sync_state.masked_messages = await mask_messages(values, pods, masked)
            return 0
        deferred = first and plan.defer_status_write
        if not deferred:
            await self._store(job, plan, sync_state, executor)
            for child, planned in snapshot.tombstones.items():
                if sync_state.tombstones[child] is planned:
                    del sync_state.tombstones[child]
            await self._record_history(snapshot, plan, sync_state)
        delays = [
            CACHE_PATIENCE if not settled else await self._act(job, plan, sync_state, executor)
        ]
        # A rewrite that found nothing to undo causes no watch event.
        rewrote = any(child not in sync_state.interference.edited for child in snapshot.edited)
        if deferred or snapshot.tombstones or rewrote:
            delays.append(0)
        if plan.wake_at:
            delays.append(max((plan.wake_at - datetime.now(UTC)).total_seconds(), 0))
        return min((delay for delay in delays if delay is not None), default=None)

    def _timed_plan(self, snapshot: Snapshot, inbox: Inbox) -> tuple[JobPlan, float]:
        started = time.thread_time()
        try:
            return self._kind.plan(snapshot, inbox), time.thread_time() - started
        except Exception as error:
            raise _PlanFailed(snapshot.job, error) from None

    async def _store(
        self, job: StoredJob, plan: JobPlan, sync_state: JobSyncState, executor: Executor
    ) -> None:
        if plan.status is not None:
            sync_state.ignores_own_write = plan.skip_resync
            sync_state.written = await executor.write_status(plan.status)
        if plan.directives:
            sync_state.open_mailbox().publish(plan.directives)
        for event in plan.events:
            log.info("event %s", event.reason)  # Its message may quote the job or its output.
            executor.record(event)
        self._metrics.count(job, plan)

    async def _record_history(
        self, snapshot: Snapshot, plan: JobPlan, sync_state: JobSyncState
    ) -> None:
        """Call it after the plan's status is stored, and before its deletes destroy a log."""
        job, kind, wanted = snapshot.job.metadata, self._kind, plan.history.log
        for record in plan.history.records:
            fields = {"event": record.event, "kind": kind.resource.kind, "uid": job.uid}
            log.info("job %s", record.event, extra={"fields": fields | dict(record.fields)})
        self._goodput.count(job, plan.history, plan.milestones)
        if self._watches.jobs.get(job.key):  # The job may have gone during the status write.
            self._devices.count(job, plan.history.held)
        owner = Owner(kind.resource, job, kind.controller_name)
        pods = snapshot.pods_with_secrets.values()
        secrets = {pod.metadata.name: pod.spec.secrets for pod in pods}
        # The kubelet is asked only once, or a slow one would hold up each sync of the restart.
        if wanted and sync_state.kept_log != (wanted.attempt, wanted.pod):
            sync_state.kept_log = wanted.attempt, wanted.pod
            await keep_log(self._manager.client, owner, wanted, secrets)
        if plan.history.stopping_pods and not sync_state.follows_logs:
            sync_state.follows_logs = True
            await self._log_follower.follow(owner, plan.history.stopping_pods, secrets)

    async def _act(
        self, job: StoredJob, plan: JobPlan, sync_state: JobSyncState, executor: Executor
    ) -> float | None:
        """Writes the children, and says when to go on if nothing else prompts a sync."""
        if plan.delete_job:
            if await executor.delete_job():
                self._metrics.count_expiry(job)
            return None
        if plan.deletes:
            await executor.delete(plan.deletes)
        if plan.builds and now() < sync_state.retry_at:
            return sync_state.retry_at - now()
        try:
            if any(create.shared for create in plan.creates):
                self._watches.watch_shared_children(job.metadata)
            if plan.builds:
                await executor.build(plan)
        except NamespaceGone:
            return None
        except Refused as error:
            known = sync_state.last_write_error == error.waiting
            sync_state.refused(error.waiting)
            return sync_state.retry_delay if known else 0  # The next sync stores a new error.
        was_refused = sync_state.last_write_error is not None
        sync_state.forget_refusal()
        unfinished = max(len(plan.parallel_creates), len(plan.deletes), len(plan.stops)) > MAX_BATCH
        return 0 if was_refused or unfinished else None


def _snapshot(job: StoredJob, caches: Caches, nodes: Nodes, sync_state: JobSyncState) -> Snapshot:
    return Snapshot(
        job,
        datetime.now(UTC),
        caches,
        sync_state.last_write_error,
        dict(sync_state.tombstones),
        set(sync_state.interference.edited),
        nodes=nodes,
        reports=sync_state.reports,
        masked_messages=sync_state.masked_messages,
    )

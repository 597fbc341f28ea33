"""Carries out a plan: it writes a job's status and its children."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from training_operator.controller.job_kind import JobKind
from training_operator.controller.own_credentials import OwnCredentials
from training_operator.controller.repairs.interference import ChildName, WriteUndone
from training_operator.controller.repairs.labels import Labelled, LabelledMeta, Labeller
from training_operator.controller.sync_state import JobSyncState
from training_operator.controller.writes.status_writer import write_status
from training_operator.kube.errors import (
    AlreadyExists,
    ApiError,
    BadRequest,
    ConfigError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
)
from training_operator.kube.http.decoding import Identified
from training_operator.kube.objects import Json, Key, Meta
from training_operator.kube.resources import BATCH_JOBS, PODS, Resource
from training_operator.model.children import digest
from training_operator.model.passwords import mask_passwords
from training_operator.model.plan import MAX_BATCH, Create, Delete, Plan, Update
from training_operator.model.snapshot import StoredJob
from training_operator.model.waiting import Refused, WaitingReason, refusal_reason, some
from training_operator.runtime.events import Event
from training_operator.runtime.expectations import Expectations
from training_operator.runtime.informer import Informer
from training_operator.runtime.logs import without_text
from training_operator.runtime.manager import Manager
from training_operator.runtime.slow_start import slow_start
from training_operator.schema.model import Model

log = logging.getLogger(__name__)

T = TypeVar("T")

# Enough concurrent requests to keep the API server busy, and few enough not to delay other jobs.
MAX_CONCURRENT = 32
_PAST = {"Create": "Created", "Delete": "Deleted", "Stop": "Stopped"}


class NamespaceGone(Exception):
    """The job's namespace is being deleted, and the job with it."""


class Executor:
    """Makes the writes of one sync of one job."""

    def __init__(
        self,
        manager: Manager,
        kind: JobKind,
        informers: Mapping[Resource, Informer[Any]],
        expectations: Expectations,
        job: StoredJob,
        sync_state: JobSyncState,
        credentials: OwnCredentials,
    ) -> None:
        self._credentials = credentials
        self._manager, self._client = manager, manager.client
        self._kind, self._stored, self._job = kind, job, job.metadata
        self._informers = informers
        self._expectations = expectations
        self._sync_state, self._interference = sync_state, sync_state.interference
        self._labeller = Labeller(manager.client, kind, informers, job.metadata)
        self._done: dict[tuple[str, str], list[str]] = defaultdict(list)

    def record(self, event: Event) -> None:
        event = replace(event, message=mask_passwords(event.message))
        resource, component = self._kind.event_source(self._stored)
        self._manager.events.record(resource, self._job, event, component=component)

    async def write_status(self, status: Model) -> str:
        """Returns the new resourceVersion. Raises Conflict if more than progress has changed."""
        resource = self._kind.resource
        try:
            written = await write_status(self._client, resource, self._stored, status)
        except (BadRequest, Forbidden, Invalid) as error:
            if "unknown field" not in error.message:
                self.record(Event("FailedUpdateStatus", str(error), warning=True))
                raise
            message = f"the CRD {resource.name} is not this release's: apply its CRDs"
            self.record(Event("OutdatedCRD", f"{message} ({error})", warning=True))
            raise ConfigError(message) from None
        return written.metadata.resource_version

    async def delete_job(self) -> bool:
        """Returns False if someone else has deleted the job already."""
        job = self._job
        try:
            await self._client.delete(self._kind.resource, job.namespace, job.name, uid=job.uid)
        except NotFound:
            return False
        except ApiError as error:
            if not isinstance(error, Conflict):
                self.record(Event("FailedDeleteJob", str(error), warning=True))
            raise
        self.record(Event("SuccessfulDeleteJob", f"Deleted job {job.name}: its TTL has passed"))
        return True

    async def delete(self, deletes: Sequence[Delete]) -> None:
        with self._reporting():
            await self._side_by_side(deletes, self._delete)

    async def relabel_missing(self, plan: Plan) -> bool:
        """Labels the children that seemed gone but had only lost their label. True if any had."""
        missing = [*self._interference.vanished, *(plan.missing if plan.status else ())]
        found: list[ChildName] = []

        async def look_for(child: ChildName) -> None:
            uid = self._interference.vanished.get(child)
            # If it cannot be read, or the label does not hold, the job goes on as if it were gone.
            with suppress(Refused):
                meta = await self._labeller.find(*child)
                if meta and (meta.uid == uid or self._owns(meta)):
                    await self._relabel(child[0], meta, plan.operator_name)
                    self._sync_state.tombstones.pop(child, None)
                    found.append(child)
            if self._interference.vanished.get(child) == uid:
                self._interference.vanished.pop(child, None)

        if missing:
            await self._side_by_side(list(dict.fromkeys(missing)), look_for)
        return bool(found)

    async def pods_are_late(self, plan: Plan) -> bool:
        """Whether a pod that seemed lost has only yet to reach the cache."""
        cache = self._informers.get(PODS)
        for batch_job, planned_with in plan.missing_pods.items() if plan.status else ():
            assert cache
            for meta in await self._labeller.pods(batch_job):
                # A pod that the informer has seen and has not kept will never arrive.
                coming = not cache.has_seen(meta.namespace, meta.resource_version)
                if meta.uid not in planned_with and (coming or cache.get(meta.key)):
                    return True
        return False

    async def build(self, plan: Plan) -> None:
        """Raises Refused."""
        undone: list[WriteUndone] = []

        async def or_go_on(write: Callable[[T], Awaitable[None]], item: T) -> None:
            try:
                await write(item)
            except WriteUndone as error:
                undone.append(error)

        if plan.parallel_creates:
            # No cache shows a shared object that lacks our label, and new pods may need it.
            self._sync_state.unowned.clear()
        with self._reporting():
            for update in plan.updates:
                await or_go_on(self._update, update)
            await self._side_by_side(plan.stops, partial(or_go_on, self._stop))
            for child in plan.adoptions:
                await self._adopt(child)
            for single in plan.creates:
                await self._create(single)
            await self._side_by_side(plan.parallel_creates, partial(or_go_on, self._create))
        for uid in plan.relabel_pods_of:
            for pod in await self._labeller.unlabelled_pods(uid):
                await self._relabel(PODS, pod, plan.operator_name)
        if undone:
            raise undone[0]

    async def _side_by_side(self, items: Sequence[T], call: Callable[[T], Awaitable[None]]) -> None:
        if len(items) <= MAX_CONCURRENT:
            await slow_start(items, call)
            return
        slots = asyncio.Semaphore(MAX_CONCURRENT)

        async def in_turn(item: T) -> None:
            async with slots:
                await call(item)

        await slow_start(items[:MAX_BATCH], in_turn)

    async def _delete(self, delete: Delete) -> None:
        job, resource = self._job, delete.resource
        cached = self._informers[resource].get(Key(job.namespace, delete.name))
        # If the cache has seen the delete already, no event would ever satisfy the expectation.
        if cached is None or cached.metadata.uid != delete.uid:
            return
        meta = cached.metadata
        if meta.deletion_timestamp and not (delete.force and meta.deletion_grace_period_seconds):
            return
        try:
            # After NotFound the expectation stays, since the watch event is on its way.
            with self._expectations.deleting(job.uid, delete.uid), suppress(NotFound):
                await self._client.delete(
                    resource,
                    job.namespace,
                    delete.name,
                    uid=delete.uid,
                    grace_seconds=0 if delete.force else None,
                    propagation=delete.propagation,
                )
                self._done["Delete", resource.kind].append(delete.name)
        except ApiError as error:
            if not isinstance(error, Conflict):
                self.record(Event(f"FailedDelete{resource.kind}", str(error), warning=True))
            raise

    async def _update(self, update: Update) -> None:
        job, resource, edited = self._job, update.resource, self._interference.edited
        child, changes = (resource, update.name), {op["path"]: op["value"] for op in update.patch}
        planned_from = changes.pop("/metadata/resourceVersion", None)
        self._check_credentials(child, changes)
        write, checks_an_edit = digest(changes), child in edited
        self._interference.before_write(child, write)
        with self._writing("Update", resource):
            written = await self._client.patch(
                resource,
                job.namespace,
                update.name,
                update.patch,
                type="json",
                into=Identified,
                metadata_only=True,
            )
        version = written.metadata.resource_version
        self._expectations.expect_version(job.uid, child, self._seen(resource, version))
        if edited.get(child) in (planned_from, version):
            edited.pop(child, None)
        if version != planned_from:
            self._interference.after_write(child, write)
        elif not checks_an_edit:
            raise WriteUndone(child)  # An admission webhook reverted the change.

    async def _stop(self, update: Update) -> None:
        await self._update(update)
        self._done["Stop", update.resource.kind].append(update.name)

    async def _create(self, create: Create) -> None:
        job, resource, unowned = self._job, create.resource, self._sync_state.unowned
        child = (resource, create.name)
        cached = self._informers[resource].get(Key(job.namespace, create.name))
        if cached and create.shared:
            unowned.add(child)  # So that its deletion wakes this job.
        if child in unowned or (cached and self._owns(cached.metadata)):
            return
        self._interference.before_write(child, "create")
        if self._sync_state.is_cheap:  # Skip fair scheduling for cheap builds.
            manifest = _build(self._kind, create)
        else:
            async with self._manager.turns.take(job.namespace):
                manifest = _build(self._kind, create)
        self._check_credentials(child, manifest)
        self._expectations.expect_create(job.uid, child)
        version = None
        try:
            with self._writing("Create", resource):
                version = await self._create_or_adopt(create, manifest)
        finally:
            # If the outcome is unknown, the name makes it safe to try again.
            if version is None:
                self._expectations.lower_create(job.uid, child)
        if version is None:
            unowned.add(child)
        else:
            self._expectations.created_at(job.uid, child, self._seen(resource, version))
        if child in self._interference.repeats:
            self._interference.after_write(child, "create")

    def _check_credentials(self, child: ChildName, content: Json) -> None:
        """The webhooks check jobs too, but some installs have none, and a runtime can add more."""
        if errors := self._credentials.uses(self._job.namespace, content):
            resource, name = child
            raise Refused(WaitingReason.INVALID_SPEC, f"{resource.kind} {name}: {errors[0]}")

    async def _create_or_adopt(self, create: Create, manifest: Json) -> str | None:
        """The resourceVersion at which the cache will show the job's child, if it ever will."""
        resource, name, wanted = create.resource, create.name, manifest["metadata"]
        try:
            made = await self._client.create(resource, manifest, into=Labelled, metadata_only=True)
        except AlreadyExists:
            if (meta := await self._labeller.find(resource, name)) is None:
                raise Conflict(409, "Conflict", f"{resource.kind} {name} is gone") from None
        else:
            self._done["Create", resource.kind].append(name)
            if not wanted.get("ownerReferences"):
                return None
            return await self._repair_admitted(resource, made.metadata, wanted["labels"])
        if not self._owns(meta):
            if create.shared:
                return None
            message = f"{resource.kind} {name} exists, and does not belong to this job"
            self.record(Event("ErrResourceExists", message, warning=True))
            raise Refused(WaitingReason.NAME_TAKEN, message)
        return await self._labeller.label(resource, meta, wanted.get("labels", {}))

    async def _repair_admitted(self, resource: Resource, made: LabelledMeta, labels: Json) -> str:
        """Restores a label that admission removed. Raises Refused if the child stays untracked."""
        try:
            if not self._owns(made):
                message = f"{resource.kind} {made.name}: admission removes its owner reference"
                raise Refused(WaitingReason.WRITE_UNDONE, message)
            if self._labeller.is_selected(resource, made):
                return made.resource_version
            return await self._labeller.label(resource, made, labels)
        except Refused:
            if resource in (PODS, BATCH_JOBS):  # Its pods would run untracked.
                with suppress(NotFound):
                    await self._client.delete(resource, made.namespace, made.name, uid=made.uid)
            raise

    async def _adopt(self, child: Create) -> None:
        meta = await self._labeller.find(child.resource, child.name)
        if meta and self._owns(meta):
            await self._label(
                child.resource, meta, _build(self._kind, child)["metadata"].get("labels", {})
            )

    async def _relabel(self, resource: Resource, meta: LabelledMeta, operator_name: str) -> None:
        child = resource, meta.name
        self._interference.before_write(child, meta.uid)
        await self._label(resource, meta, self._labeller.job_labels(operator_name))
        self._interference.after_write(child, meta.uid)

    async def _label(self, resource: Resource, meta: LabelledMeta, labels: Json) -> None:
        with self._writing("Update", resource):
            seen = self._seen(resource, await self._labeller.label(resource, meta, labels))
        self._expectations.expect_version(self._job.uid, (resource, meta.name), seen)

    def _owns(self, meta: Meta) -> bool:
        return meta.controller is not None and meta.controller.uid == self._job.uid

    def _seen(self, resource: Resource, version: str) -> Callable[[], bool]:
        return partial(self._informers[resource].has_seen, self._job.namespace, version)

    @contextmanager
    def _writing(self, verb: str, resource: Resource) -> Iterator[None]:
        """Turns an error that will not pass by itself into an event, and raises Refused."""
        try:
            yield
        except ApiError as error:
            if verb == "Update" and isinstance(error, NotFound):
                raise Conflict(409, "Conflict", error.message) from None
            if "NamespaceTerminating" in error.causes:
                raise NamespaceGone from None
            if (reason := refusal_reason(error)) is None:
                raise
            self.record(Event(f"Failed{verb}{resource.kind}", str(error), warning=True))
            raise Refused(reason, str(error)) from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """One event for each kind of write, since an event costs as much as a pod."""
        try:
            yield
        finally:
            for (verb, kind), names in self._done.items():
                message = f"{_PAST[verb]} {kind.lower()}: {some(sorted(names), 1)}"
                self.record(Event(f"Successful{verb}{kind}", message))
            self._done.clear()


def _build(kind: JobKind, create: Create) -> Json:
    try:
        return create.build()
    except Exception as error:  # A plugin may raise anything, and only this job should suffer.
        log.error("cannot build a %s", create.resource.kind, exc_info=without_text(error))
        waiting = kind.waiting_for(error)
        raise Refused(WaitingReason(waiting.reason), waiting.message) from None

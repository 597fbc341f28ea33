"""Plans a job and carries out the plans in memory, for `render` and for tests of planners.

DryRun follows the rules of the executor, and of the API server behind it. Nothing else runs: the
caller plays the kubelet, the other controllers and the garbage collector, by changing `objects`.
Unlike in a cluster, the caches never lag, and an exception from `Create.build` reaches the caller.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count, islice
from typing import Any

import msgspec

from training_operator.agent.inbox import Inbox, Received
from training_operator.controller.caches import ListCache
from training_operator.controller.job_kind import JobKind
from training_operator.controller.watches import tombstone_of
from training_operator.kube.errors import Conflict
from training_operator.kube.objects import Json, Key, api_group, without_nulls
from training_operator.kube.resources import PODS, Resource
from training_operator.kube.templates import copy
from training_operator.lifecycle.planner import JobPlan
from training_operator.model.nodes import Nodes
from training_operator.model.plan import MAX_BATCH, Create, Delete, Milestone, Update
from training_operator.model.pods import grace_period
from training_operator.model.series import ReportedMetrics
from training_operator.model.snapshot import Cache, Snapshot, StoredJob, T
from training_operator.model.steps import SeenSteps
from training_operator.model.waiting import Refused, Waiting, WaitingReason
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source

DEFAULT_GRACE_SECONDS = 30


class DryRun:
    """One job, and the objects that it can see: those of its namespace, and cluster-scoped ones."""

    def __init__(
        self,
        kind: JobKind,
        job: Json,
        now: datetime,
        *,
        absent: Iterable[str] = (),
        keep_tombstones: bool = True,
    ) -> None:
        """`absent` names the kinds that read as not installed.

        Without `keep_tombstones`, it acts as an operator that is down whenever others delete.
        """
        self.kind, self.now = kind, now
        self.absent = set(absent)
        self.keep_tombstones = keep_tombstones
        self._serial = count(1)
        self.job = self._as_stored(job)
        self.objects: dict[tuple[str, str], Json] = {}
        """By kind and name. They may be changed in place between syncs."""
        self.agent_reports: dict[str, Received] = {}
        self.listening_since: datetime | None = None
        self.progress_reported_at: datetime | None = None
        self.nodes = Nodes()
        self.reports: list[ReportedMetrics] = []
        self.steps: SeenSteps | None = None
        self.edited: set[tuple[Resource, str]] = set()
        """Children whose content the caller has changed, as the watches would note."""
        self.last_write_error: Waiting | None = None
        self.tombstones: dict[tuple[Resource, str], Any] = {}
        # What the plans have done so far.
        self.recorded_events: list[Event] = []
        self.recorded_milestones: list[Milestone] = []
        self.restarts: list[str] = []
        self.deleted: list[Delete] = []
        self.expired = False
        """Whether a plan has asked to delete the job."""

    @property
    def status(self) -> Json:
        status: Json = self.job.get("status", {})
        return status

    @property
    def caches(self) -> "MemoryCaches":
        return MemoryCaches(self.objects.values(), absent=self.absent)

    def plan(self) -> JobPlan:
        job, tombstones = StoredJob.from_json(self.job), dict(self.tombstones)
        snapshot = Snapshot(
            job,
            self.now,
            self.caches,
            self.last_write_error,
            tombstones,
            set(self.edited),
            nodes=self.nodes,
            reports=self.reports,
        )
        inbox = Inbox(
            self.agent_reports,
            self.listening_since,
            self.progress_reported_at,
            steps=self.steps,
            longest_report_gap=(self.steps and self.steps.seconds_per_step) or 0,
        )
        return self.kind.plan(snapshot, inbox)

    def apply(self, plan: JobPlan, max_writes: int | None = None) -> bool:
        """Carries out a plan, and says whether the next plan may differ because of it.

        With `max_writes`, it stops after that many writes, as an operator that crashes would.
        """
        before = self.last_write_error, len(self.tombstones)
        writes = sum(islice(filter(None, self._steps(plan)), max_writes))
        return writes > 0 or before != (self.last_write_error, len(self.tombstones))

    def put(self, manifest: Json) -> Json:
        """Stores a copy of an object, in place of any of its kind and name, and returns it."""
        obj = self._as_stored(manifest)
        self.objects[self._key_of(obj)] = obj
        return obj

    def delete(self, obj: Json, force: bool = False, propagation: str = "Background") -> None:
        """Deletes an object as anyone but the operator would, which may leave a tombstone.

        A running pod, or an object deleted in the foreground, stays until `finish_deletion`.
        """
        old = copy(obj)
        self._request_deletion(obj, force, propagation)
        self._leave_tombstone(old, self.objects.get(self._key_of(obj)))

    def finish_deletion(self, obj: Json) -> None:
        """Removes an object at once, as the kubelet or the garbage collector does in the end."""
        self.delete(obj, force=True)

    def terminating_objects(self) -> list[Json]:
        return [obj for obj in self.objects.values() if "deletionTimestamp" in obj["metadata"]]

    def _steps(self, plan: JobPlan) -> Iterator[bool]:
        """Does one step at a time, in the executor's order, and yields whether it was a write."""
        if plan.status is not None:
            self.job["status"] = copy(plan.status)
        self.recorded_events += plan.events
        self.recorded_milestones += plan.milestones
        self.restarts += plan.restarts
        self.tombstones.clear()
        yield plan.status is not None
        if plan.delete_job:
            self.expired = True
            return
        yield from map(self._delete, plan.deletes[:MAX_BATCH])
        # Adoptions and searches need no step: MemoryCaches does not select by label.
        try:
            yield from map(self._update, [*plan.updates, *plan.stops[:MAX_BATCH]])
            yield from map(self._create, [*plan.creates, *plan.parallel_creates[:MAX_BATCH]])
        except Refused as error:
            self.last_write_error = error.waiting
        else:
            self.last_write_error = None

    def _delete(self, delete: Delete) -> bool:
        obj = self._find(delete.resource, delete.name)
        if obj is None or obj["metadata"]["uid"] != delete.uid:
            return False
        meta = obj["metadata"]
        shortens_grace = delete.force and meta.get("deletionGracePeriodSeconds")
        if "deletionTimestamp" in meta and not shortens_grace:
            return False
        self.deleted.append(delete)
        self._request_deletion(obj, delete.force, delete.propagation)
        return True

    def _update(self, update: Update) -> bool:
        # Imported late, since the manager loads this module for MemoryCaches alone.
        import jsonpatch

        obj = self._find(update.resource, update.name)
        if obj is None:
            raise Conflict(409, "Conflict", f"{update.resource.kind} {update.name} is gone")
        patched = without_nulls(jsonpatch.apply_patch(obj, copy(update.patch)))
        if patched["metadata"]["resourceVersion"] != obj["metadata"]["resourceVersion"]:
            raise Conflict(409, "Conflict", f"{update.resource.kind} {update.name} has changed")
        self.edited.discard((update.resource, update.name))
        obj.clear()
        obj.update(patched)
        obj["metadata"]["resourceVersion"] = str(next(self._serial))
        return True

    def _create(self, create: Create) -> bool:
        existing = self._find(create.resource, create.name)
        if existing is None:
            self.put(create.build())
        elif not (create.shared or self._owns(existing)):
            name = f"{create.resource.kind} {create.name}"
            raise Refused(
                WaitingReason.NAME_TAKEN, f"{name} exists, and does not belong to this job"
            )
        return existing is None

    def _request_deletion(self, obj: Json, force: bool, propagation: str) -> None:
        grace = 0 if force else _grace_seconds(obj)
        if not grace and propagation != "Foreground":
            del self.objects[self._key_of(obj)]
        elif "deletionTimestamp" not in obj["metadata"]:
            obj["metadata"] |= {
                "deletionTimestamp": self.time(grace_period(grace).total_seconds()),
                "deletionGracePeriodSeconds": grace,
                "resourceVersion": str(next(self._serial)),
            }

    def _leave_tombstone(self, old: Json, new: Json | None) -> None:
        if not (self.keep_tombstones and self._owns(old)):
            return
        for source in (*self.kind.children, *self.kind.descendants):
            resource = source.resource
            if source.metadata_only or (resource.group, resource.kind) != (
                api_group(old),
                old["kind"],
            ):
                continue
            if last := tombstone_of(_decode(old, source), _decode(new, source) if new else None):
                self.tombstones.setdefault((resource, last.metadata.name), last)

    def time(self, later: float = 0) -> str:
        """The time so many seconds from now, as the API server writes it."""
        return f"{self.now + timedelta(seconds=later):%Y-%m-%dT%H:%M:%SZ}"

    def _as_stored(self, manifest: Json) -> Json:
        obj: Json = copy(manifest)
        meta, serial = obj["metadata"], str(next(self._serial))
        meta.setdefault("uid", f"uid-{serial}")
        meta.setdefault("creationTimestamp", self.time())
        meta["resourceVersion"] = serial
        return obj

    def _owns(self, obj: Json) -> bool:
        owners, uid = obj["metadata"].get("ownerReferences", ()), self.job["metadata"]["uid"]
        return any(owner.get("controller") and owner["uid"] == uid for owner in owners)

    def _find(self, resource: Resource, name: str) -> Json | None:
        return self.objects.get(self._key(resource.group, resource.kind, name))

    def _key_of(self, obj: Json) -> tuple[str, str]:
        return self._key(api_group(obj), obj["kind"], obj["metadata"]["name"])

    def _key(self, group: str, kind: str, name: str) -> tuple[str, str]:
        """A kind that the job owns in two API groups is written `Kind.group`, as in kubectl."""
        owned = [source.resource for source in self.kind.children]
        ambiguous = group and any(each.kind == kind and each.group != group for each in owned)
        return f"{kind}.{group}" if ambiguous else kind, name


class MemoryCaches:
    """For planning without a cluster. Sources' selectors are not applied."""

    def __init__(self, objects: Iterable[Json] = (), *, absent: Iterable[str] = ()) -> None:
        """`absent` names the kinds that read as not installed."""
        self._objects: dict[tuple[str, str], dict[Key, Json]] = {}
        self._views: dict[Source[Any], ListCache[Any]] = {}
        self._absent = set(absent)
        for obj in objects:
            meta = obj["metadata"]
            key = Key(meta.get("namespace", ""), meta["name"])
            self._objects.setdefault((api_group(obj), obj["kind"]), {})[key] = obj

    def get(self, source: Source[T]) -> Cache[T]:
        if source not in self._views:
            resource = source.resource
            stored = self._objects.get((resource.group, resource.kind), {})
            decoded = [_decode(obj, source) for obj in stored.values()]
            self._views[source] = ListCache(decoded, resource.kind not in self._absent)
        return self._views[source]


def _decode(obj: Json, source: Source[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(obj), type=source.into)


def _grace_seconds(obj: Json) -> int:
    """Only a pod that is on a node and has not ended gets a grace period."""
    spec, phase = obj.get("spec", {}), obj.get("status", {}).get("phase")
    if obj["kind"] != PODS.kind or not spec.get("nodeName") or phase in ("Succeeded", "Failed"):
        return 0
    return int(spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS))

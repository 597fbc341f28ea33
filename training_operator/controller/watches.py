"""Turns what the informers see into syncs of the jobs that it concerns."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from training_operator.agent.server.progress import ProgressReport
from training_operator.controller.job_kind import JobKind
from training_operator.controller.repairs.interference import KEPT_AS_WRITTEN, Interference
from training_operator.controller.sync_state import MIN_PAUSE, JobSyncState
from training_operator.kube.objects import Key, Meta, Object, OwnerReference
from training_operator.kube.resources import BATCH_JOBS, PODS, Resource
from training_operator.model.children import ChildObject
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.snapshot import Reference, StoredJob
from training_operator.model.status import TrainerStatus
from training_operator.runtime.controller import Controller
from training_operator.runtime.informer import Change, Informer, Source
from training_operator.runtime.manager import Manager
from training_operator.runtime.workqueue.queue import LOW
from training_operator.schema.model import decode_leniently

MAX_DEPTH = 3  # A pod, its batch Job, its JobSet. Owner references can form a loop.
# The Job controller too waits this long for more of a Job's pods to change.
BATCH_PAUSE = 1.0
NO_STATUS = len(b"{}")
_NODE_INDEX = "node"
_PODS_AND_THEIR_OWNERS = ("Pod", "Job", "JobSet")


def job_source(kind: JobKind) -> Source[StoredJob]:
    """Optional, so that a kind whose CRD is absent does not stop the others."""
    return Source(kind.resource, StoredJob, optional=True)


class Watches:
    def __init__(self, manager: Manager, kind: JobKind, controller: Controller) -> None:
        informer = manager.informers.get
        self.jobs = informer(job_source(kind))
        sources = (*kind.children, *kind.descendants)
        self.children = {source.resource: informer(source) for source in sources}
        self._manager, self._resource, self._controller = manager, kind.resource, controller
        self._expectations = controller.expectations
        self._sync_states: dict[str, JobSyncState] = {}
        self._sharing: dict[str, Key] = {}
        self._by_kind: dict[str, Informer[Any]] = {}
        self.jobs.subscribe(self._job_changed)
        self.jobs.on_rollback(self._forget_writes)
        for source in sources:
            self._by_kind[source.resource.kind] = informer(source)
            informer(source).subscribe(partial(self._child_changed, source))
            informer(source).on_availability(self._wake_all)
        if PODS in self.children:
            self.children[PODS].add_index(_NODE_INDEX, _node_of)
        for reference in kind.references:
            controller.watch_mapped(
                informer(reference.source),
                partial(self._jobs_that_use, reference),
                predicate=lambda change: not change.initial,  # Every job is queued at the start.
                after=MIN_PAUSE,
                priority=LOW,
            )
            informer(reference.source).on_availability(self._wake_all)

    def sync_state(self, uid: str) -> JobSyncState:
        if (sync_state := self._sync_states.get(uid)) is None:
            sync_state = self._sync_states[uid] = JobSyncState()
        return sync_state

    def has_more_pods(self, key: Key, count: int) -> bool:
        """Whether the job has more pods and batch Jobs than `count`, at any depth."""
        job = self.jobs.get(key)
        owners = [job.metadata.uid] if job else []
        for _ in range(MAX_DEPTH):
            found = [
                child
                for resource, informer in self.children.items()
                if resource.kind in _PODS_AND_THEIR_OWNERS
                for owner in owners
                for child in informer.owned_by(owner)
            ]
            count -= len(found)
            if count < 0:
                return True
            owners = [child.metadata.uid for child in found if not isinstance(child, Pod)]
        return False

    def has_pod(self, job: Meta, name: str, uid: str) -> bool:
        pod = self.children[PODS].get(Key(job.namespace, name))
        owner = self._job_of(pod.metadata) if pod and pod.metadata.uid == uid else None
        return owner is not None and owner.uid == job.uid

    def watch_shared_children(self, job: Meta) -> None:
        if job.uid in self._sync_states:
            self._sharing[job.uid] = job.key

    def wake_jobs_on(self, nodes: Iterable[str]) -> None:
        for node in nodes if PODS in self.children else ():
            for pod in self.children[PODS].by_index(_NODE_INDEX, node):
                if owner := self._job_of(pod.metadata):
                    key = Key(pod.metadata.namespace, owner.name)
                    self._controller.enqueue(key, after=MIN_PAUSE)

    def _job_changed(self, change: Change[StoredJob]) -> None:
        old, new = change.old, change.new
        if new is None:
            assert old
            self._sync_states.pop(old.metadata.uid, None)
            self._sharing.pop(old.metadata.uid, None)
            self._expectations.forget(old.metadata.uid)
            self._controller.forget(old.metadata.key)
            return
        meta = new.metadata
        sync_state = self._sync_states.get(meta.uid)
        report = _progress_report(new) if sync_state and old else None
        if sync_state and old and report and report != _progress_report(old):
            sync_state.keep_metrics(report, datetime.now(UTC))
            if mailbox := sync_state.mailbox:
                mailbox.note_progress(report, datetime.now(UTC))  # A standby may have stored it.
        if old is None or sync_state is None:
            # After a restart, jobs that were running anyway give way to new ones.
            old_news = change.initial and len(new.status) > NO_STATUS
            self._controller.enqueue(meta.key, priority=LOW if old_news else 0)
        elif old.metadata.generation != meta.generation:
            sync_state.forget_refusal()
            sync_state.interference.repeats.clear()
            self._controller.enqueue(meta.key)
        elif sync_state.blocked_since:
            self._controller.enqueue(meta.key)
        elif not sync_state.can_ignore(meta.resource_version):
            self._controller.enqueue(meta.key, after=sync_state.pause)
        if sync_state:
            sync_state.ignores_own_write = False

    def _child_changed(self, source: Source[Any], change: Change[Object]) -> None:
        if change.initial:  # The initial list queues every job anyway.
            return
        old, new = change.old, change.new
        child = new or old
        assert child
        owner = self._job_of(child.metadata)
        if new is None:
            self._shared_child_deleted(source.resource, child.metadata)
        if old and new and old.metadata.owner_references != new.metadata.owner_references:
            if former := self._job_of(old.metadata):
                self._controller.enqueue(Key(old.metadata.namespace, former.name))
            old = None
        if owner is None:
            return
        meta = child.metadata
        key = Key(meta.namespace, owner.name)
        job = self.jobs.get(key)
        if job is None or self._manager.standby:
            return
        sync_state = self.sync_state(job.metadata.uid)
        if job.metadata.uid != owner.uid:
            if new is None:  # A child of an earlier job of this name is gone.
                sync_state.retry_at = 0
                self._controller.enqueue(key, after=MIN_PAUSE)
            return
        if new is None and sync_state.mailbox:
            sync_state.mailbox.forget(meta.uid)
        if old is None:
            self._expectations.lower_create(owner.uid, (source.resource, meta.name))
        ours = False
        if new is None or meta.deletion_timestamp:
            ours = self._expectations.lower_delete(owner.uid, meta.uid)
            if not (ours or source.metadata_only) and (evidence := tombstone_of(old, new)):
                sync_state.keep_tombstone(source.resource, evidence)
        if old and not (ours or meta.deletion_timestamp):
            _note_interference(sync_state.interference, source, old, new)
        elif new is None:
            sync_state.interference.edited.pop((source.resource, meta.name), None)
        pause = sync_state.pause
        if sync_state.blocked_since and self._expectations.satisfied(owner.uid):
            pause = 0
        elif isinstance(new, Pod) and self._can_wait_for_siblings(new):
            pause = max(pause, BATCH_PAUSE)
        self._controller.enqueue(key, after=pause)

    def _can_wait_for_siblings(self, pod: Pod) -> bool:
        """Whether a batch Job's pod is healthy, and its siblings have yet to reach its phase."""
        parent, phase = self._parent_of(pod.metadata), pod.status.phase
        if not isinstance(parent, BatchJob) or pod.troubled:
            return False
        if phase == "Pending":
            return True
        siblings = self.children[PODS].owned_by(parent.metadata.uid)
        return len(siblings) < parent.size or any(each.status.phase != phase for each in siblings)

    def _shared_child_deleted(self, resource: Resource, meta: Meta) -> None:
        """Wakes the jobs that use an object which is not their own, so that they make it again."""
        if resource in (PODS, BATCH_JOBS):  # Never shared, and deleted by the thousand.
            return
        for uid, key in list(self._sharing.items()):
            unowned = self._sync_states[uid].unowned
            if key.namespace == meta.namespace and (resource, meta.name) in unowned:
                unowned.discard((resource, meta.name))
                self._controller.enqueue(key, after=MIN_PAUSE)

    def _job_of(self, meta: Meta) -> OwnerReference | None:
        """The job at the end of the object's chain of controllers."""
        for _ in range(MAX_DEPTH):
            owner = meta.controller
            if owner is None:
                return None
            if owner.is_a(self._resource):
                return owner
            if (parent := self._parent_of(meta)) is None:
                return None
            meta = parent.metadata
        return None

    def _parent_of(self, meta: Meta) -> Object | None:
        """The object's controller, if that is one of the jobs' children."""
        owner = meta.controller
        if owner is None or (informer := self._by_kind.get(owner.kind)) is None:
            return None
        parent: Object | None = informer.get(Key(meta.namespace, owner.name))
        return parent if parent and parent.metadata.uid == owner.uid else None

    def _jobs_that_use(self, reference: Reference, changed: Object) -> list[Key]:
        meta = changed.metadata
        if reference.job_names:
            keys = (Key(meta.namespace, name) for name in reference.job_names(meta))
            jobs = [job for key in keys if (job := self.jobs.get(key))]
        else:
            jobs = self.jobs.in_namespace(meta.namespace) if meta.namespace else self.jobs.all()
        return [job.metadata.key for job in jobs if reference.concerns(job, meta)]

    def _forget_writes(self) -> None:
        """After a restore of etcd, the caches will never show the writes that it has undone."""
        for uid, sync_state in self._sync_states.items():
            sync_state.written = ""
            sync_state.unowned.clear()
            self._expectations.forget(uid)
        self._wake_all()

    def _wake_all(self) -> None:
        for job in self.jobs.all():
            self._controller.enqueue(job.metadata.key, priority=LOW)


def _node_of(pod: Pod) -> list[str]:
    return [pod.spec.node_name] if pod.spec.node_name else []


def _progress_report(job: StoredJob) -> TrainerStatus | None:
    return decode_leniently(job.status, ProgressReport).trainer_status


def _note_interference(
    noted: Interference, source: Source[Any], old: Object, new: Object | None
) -> None:
    child = source.resource, old.metadata.name
    if new is None:
        noted.edited.pop(child, None)
        noted.removed(child)
        # Any other child is found, and labelled, by the attempt to create it again.
        if source.label_selector and source.resource in (PODS, BATCH_JOBS):
            noted.vanished[child] = old.metadata.uid
    elif source.resource in KEPT_AS_WRITTEN:
        assert isinstance(old, ChildObject) and isinstance(new, ChildObject)
        # A changed content hash is either the operator's own write, or the planner will notice it.
        if child in noted.edited or old.metadata.annotations == new.metadata.annotations:
            noted.edited[child] = new.metadata.resource_version


def tombstone_of(old: Object | None, new: Object | None) -> Object | None:
    """The state of a departing child that this change reveals, or is about to erase.

    Only its state before the delete, or its first grace period, tells whether a pod ended before
    others deleted it, or because.
    """
    if isinstance(old, Pod) and old.finished and old.metadata.deletion_timestamp is None:
        return old
    if old is None or new is None or old.metadata.deletion_timestamp is None:
        return new or old
    return old if old.metadata.deletion_timestamp != new.metadata.deletion_timestamp else None

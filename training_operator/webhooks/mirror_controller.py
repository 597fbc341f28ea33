"""Copies to a job's annotations what would otherwise get lost, with one patch each.

- The fields of jobs that the mutating webhook did not see. Those are all jobs of a manager without
  webhooks, and jobs that an earlier release stored.
- The fact that a job has ended, since a restore from a backup drops the status.
"""

import msgspec

from training_operator.controller.job_controller import MAX_BACKOFF
from training_operator.controller.job_kind import JobKind
from training_operator.controller.job_shape import END_STATES
from training_operator.controller.watches import job_source
from training_operator.kube.errors import Conflict, Invalid, NotFound
from training_operator.kube.objects import Json, Key, Object
from training_operator.model.origin import ENDED, ended_mark
from training_operator.model.snapshot import StoredJob
from training_operator.runtime.controller import Controller, TerminalError
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Change
from training_operator.runtime.manager import Manager
from training_operator.webhooks.mirror import Changes, mirror

WORKERS = 2


class MirrorController:
    def __init__(self, manager: Manager, kind: JobKind) -> None:
        """Registers with the manager."""
        self._manager, self._kind = manager, kind
        self._unwritten: dict[Key, Changes] = {}
        name = f"{kind.resource.kind.lower()}-mirror"
        self._controller = Controller(
            manager, name, self._sync, workers=WORKERS, max_backoff=MAX_BACKOFF
        )
        self._jobs = manager.informers.get(job_source(kind))
        self._jobs.subscribe(self._job_changed)

    def _job_changed(self, change: Change[StoredJob]) -> None:
        """The changes are worked out here, since the field may be erased before the sync runs."""
        old, new = change.old, change.new
        if new is None:
            assert old
            self._unwritten.pop(old.metadata.key, None)
            return
        if self._manager.standby or new.metadata.deletion_timestamp:
            return
        key, after = new.metadata.key, new.metadata.annotations
        state = self._kind.state
        ends = old is not None and state(new) in END_STATES and state(old) not in END_STATES
        if old and (old.spec, old.metadata.annotations) == (new.spec, after) and not ends:
            return
        before = old.metadata.annotations if old else {}
        # An annotation that has been written since, by anyone, is newer than what waits here.
        waiting = self._unwritten.pop(key, {})
        changes = {name: v for name, v in waiting.items() if before.get(name) == after.get(name)}
        changes |= mirror(self._kind.own_fields, _manifest(new), _manifest(old) if old else None)
        if ends:
            changes[ENDED] = ended_mark(self._kind.resource, new.metadata)
        if changes:
            self._unwritten[key] = changes
            self._controller.enqueue(key)

    async def _sync(self, key: Key) -> None:
        job, changes = self._jobs.get(key), self._unwritten.get(key)
        if job is None or changes is None:
            return
        # No resourceVersion: the patch has to land even after an update that erased the field.
        patch = {"metadata": {"uid": job.metadata.uid, "annotations": changes}}
        resource = self._kind.resource
        try:
            await self._manager.client.patch(resource, *key, patch, into=Object, metadata_only=True)
        except (NotFound, Conflict):
            pass  # The job is gone.
        except Invalid as error:
            message = f"cannot copy the job's settings to its annotations: {error}"
            event = Event("FailedUpdateJob", message, warning=True)
            component = self._kind.controller_name
            self._manager.events.record(resource, job.metadata, event, component=component)
            raise TerminalError(message) from None
        if self._unwritten.get(key) is changes:
            del self._unwritten[key]


def _manifest(job: StoredJob) -> Json:
    metadata = {"annotations": job.metadata.annotations}
    return {"metadata": metadata, "spec": msgspec.json.decode(job.spec)}

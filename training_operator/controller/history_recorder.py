"""Records the history of the jobs of one kind."""

import logging

from training_operator.controller.job_kind import JobKind
from training_operator.controller.sync_state import JobSyncState
from training_operator.history.log_keeper import keep_log
from training_operator.history.metrics import GoodputMetrics
from training_operator.kube.objects import Meta
from training_operator.lifecycle.planner import JobPlan
from training_operator.model.children import Owner
from training_operator.model.snapshot import StoredJob
from training_operator.runtime.informer import Informer
from training_operator.runtime.manager import Manager

log = logging.getLogger(__name__)


class HistoryRecorder:
    def __init__(self, manager: Manager, kind: JobKind, jobs: Informer[StoredJob]) -> None:
        self._manager, self._kind = manager, kind
        self._metrics = GoodputMetrics(manager, kind.framework, jobs)

    async def record(self, job: Meta, plan: JobPlan, sync_state: JobSyncState) -> None:
        """Call it after the plan's status is stored, and before its deletes destroy a log."""
        kind, wanted = self._kind, plan.history.log
        for record in plan.history.records:
            fields = {"event": record.event, "kind": kind.resource.kind, "uid": job.uid}
            log.info("job %s", record.event, extra={"fields": fields | dict(record.fields)})
        self._metrics.count(job, plan.history, plan.milestones)
        # Asked once only, or a slow kubelet would hold up each sync of the restart.
        if wanted and sync_state.kept_log != (wanted.attempt, wanted.pod):
            sync_state.kept_log = wanted.attempt, wanted.pod
            owner = Owner(kind.resource, job, kind.controller_name)
            await keep_log(self._manager.client, owner, wanted)

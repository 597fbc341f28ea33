"""One TrainJob, as the life cycle sees it."""

import msgspec
from msgspec.structs import replace

from training_operator.backends.batch_jobs.backend import BatchJobsBackend
from training_operator.backends.batch_jobs.sources import CHILD_JOB_SOURCE
from training_operator.backends.jobset.backend import JobSetBackend
from training_operator.backends.jobset.sources import JOBSET_SOURCE
from training_operator.backends.workload import Workload
from training_operator.model.children import Owner
from training_operator.model.decision import Decision
from training_operator.model.defaults import ClusterDefaults
from training_operator.model.origin import without_ttl_if_tracked
from training_operator.model.snapshot import Snapshot
from training_operator.model.spec import JobDefaults
from training_operator.model.state import FailureCause, Phase
from training_operator.runtime.events import Event
from training_operator.schema.model import decode_leniently
from training_operator.trainjob.admission.job_validation import check_reference
from training_operator.trainjob.api.common import TRAIN_JOBS
from training_operator.trainjob.api.status import Execution, JobsStatus, TrainJobStatus
from training_operator.trainjob.policies.plugin import Policies
from training_operator.trainjob.sources import CONTROLLER_NAME, SUPPORT_SOURCES
from training_operator.trainjob.translation.preparation import Preparation, jobset_template, prepare
from training_operator.trainjob.translation.status import to_state, with_state
from training_operator.trainjob.translation.to_model import Controls, to_model


class TrainJobTranslation:
    def __init__(
        self, snapshot: Snapshot, controls: Controls, defaults: ClusterDefaults, policies: Policies
    ) -> None:
        meta = snapshot.job.metadata
        self._snapshot = snapshot
        self._stored = stored = decode_leniently(snapshot.job.status, TrainJobStatus)
        self.owner = Owner(TRAIN_JOBS, meta, CONTROLLER_NAME)
        self.state = to_state(stored, None if controls.suspend else meta.creation_timestamp)
        begun_in = stored.execution or self._execution_so_far()
        # A job takes its defaults when it gets its execution, or else when it ends.
        self._keeps_defaults = begun_in is not None or self.state.ended
        offered = stored.defaults if self._keeps_defaults else defaults.offered_in(meta.namespace)
        offered, skips = without_ttl_if_tracked(offered, meta)
        self._found = found = self._prepare(controls, begun_in, offered, policies)
        self.skips = () if self._keeps_defaults or not found.execution else (*skips, *found.skips)
        template = jobset_template(found.builder) if found.builder else None
        workload = Workload(found.spec, template, found.objects, SUPPORT_SOURCES)
        # A job that was restored with its status may have begun again in the other execution.
        execution = (self._execution_so_far() if self.state.ended else None) or found.execution
        self.model = to_model(
            snapshot, controls, found, execution, skips_agent=bool(stored.skipped_agent)
        )
        backend = JobSetBackend if execution == "JobSet" else BatchJobsBackend
        self.backend: JobSetBackend | BatchJobsBackend = backend(
            snapshot, self.owner, self.model, workload, self.state
        )

    def to_status(self, decision: Decision) -> tuple[TrainJobStatus | None, list[Event]]:
        stored, job, end = self._stored, self._found.job, decision.terminal_condition
        if (
            end
            and self.model.validation_error
            and job
            and any(check_reference(job.spec.runtime_ref))
        ):
            end = replace(end, cause=FailureCause.RUNTIME_NOT_SUPPORTED)
            decision = replace(decision, terminal_condition=end)
        status, events = with_state(stored, decision, self._snapshot.timestamp)
        if not decision.previous.ended:
            status.execution = self._found.execution
            status.backoff_limit = self.model.backoff_limit
        if not self._keeps_defaults:
            status.defaults = self._found.defaults
        if (counts := self.backend.job_counts(decision)) is not None:
            status.jobs_status = [JobsStatus(**msgspec.structs.asdict(each)) for each in counts]
        return status.if_changed(stored, self._snapshot.job.metadata.generation), events

    def _prepare(
        self,
        controls: Controls,
        execution: Execution | None,
        offered: JobDefaults | None,
        policies: Policies,
    ) -> Preparation:
        found = prepare(self._snapshot, execution, offered, policies)
        running = self.state.phase is Phase.RUNNING and not controls.suspend
        if found.blocked_reason and running and self._snapshot.owned(JOBSET_SOURCE):
            return replace(found, blocked_reason=None)  # A running JobSet needs no runtime.
        return found

    def _execution_so_far(self) -> Execution | None:
        """Until a status is stored, the children themselves show how the job is executed."""
        if self._snapshot.owned(JOBSET_SOURCE):
            return "JobSet"
        return "BuiltIn" if self._snapshot.owned(CHILD_JOB_SOURCE) else None

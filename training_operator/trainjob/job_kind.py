"""TrainJob, as JobController runs it."""

from collections.abc import Iterable
from typing import Any

from training_operator.agent.inbox import EMPTY_INBOX, Inbox
from training_operator.agent.reporting import StatusEndpoint
from training_operator.backends.batch_jobs.sources import CHILD_JOB_SOURCE, POD_SOURCE
from training_operator.backends.jobset.sources import JOB_REFUSALS, JOBSET_SOURCE
from training_operator.controller.job_kind import Admission, JobKind
from training_operator.controller.job_shape import STATES
from training_operator.kube.objects import Json, Meta, Projection
from training_operator.lifecycle.gangs import GANG_REFERENCES
from training_operator.lifecycle.planner import JobPlan, plan_job, with_events
from training_operator.model.defaults import NO_DEFAULTS, ClusterDefaults
from training_operator.model.reported_events import MOUNT_FAILURES, POD_REFUSALS
from training_operator.model.snapshot import Caches, Reference, Snapshot, StoredJob
from training_operator.schema.model import decode_leniently
from training_operator.trainjob import sources
from training_operator.trainjob.admission import webhooks
from training_operator.trainjob.api.crds import crds
from training_operator.trainjob.api.job import CONTROLLER
from training_operator.trainjob.policies.plugin import MLPolicy
from training_operator.trainjob.shape import TrainJobShape
from training_operator.trainjob.translation.to_model import Controls
from training_operator.trainjob.translation.translation import TrainJobTranslation


class _State(Projection, frozen=True):
    state: str = ""


def _may_use(job: StoredJob, runtime: Meta) -> bool:
    """Whether the job's spec mentions the runtime. A false match only costs a sync."""
    return f'"{runtime.name}"'.encode() in bytes(job.spec)


class TrainJobKind(TrainJobShape, JobKind):
    framework = "trainjob"
    children = (JOBSET_SOURCE, CHILD_JOB_SOURCE, *sources.SUPPORT_SOURCES)
    descendants = (POD_SOURCE,)
    references = (
        *(Reference(source, _may_use) for source in sources.RUNTIME_SOURCES.values()),
        POD_REFUSALS,
        JOB_REFUSALS,
        MOUNT_FAILURES,
        *GANG_REFERENCES,
    )

    def __init__(
        self,
        status_endpoint: StatusEndpoint | None = None,
        defaults: ClusterDefaults = NO_DEFAULTS,
        policies: Iterable[MLPolicy[Any]] = (),
    ) -> None:
        """With `status_endpoint`, trainers are told where to report their progress."""
        self._status_endpoint, self._defaults = status_endpoint, defaults
        self._policies = {policy.name: policy for policy in policies}

    def plan(self, snapshot: Snapshot, inbox: Inbox = EMPTY_INBOX) -> JobPlan:
        controls = decode_leniently(snapshot.job.spec, Controls)
        if controls.managed_by != CONTROLLER:
            return JobPlan()
        translation = TrainJobTranslation(snapshot, controls, self._defaults, self._policies)
        plan = plan_job(translation, snapshot, inbox, self._status_endpoint)
        return with_events(plan, translation.skips)

    def crds(self) -> list[Json]:
        return crds()

    def admissions(self, caches: Caches) -> list[Admission]:
        return webhooks.admissions(caches, self._policies)

    def state(self, job: StoredJob) -> str:
        status = job.status_as(_State)
        # Only the condition tells a job that was cancelled from one that has failed.
        if status and status.state in STATES and status.state != "Failed":
            return status.state
        return super().state(job)

    def retries_for_ever(self, snapshot: Snapshot) -> bool:
        controls = decode_leniently(snapshot.job.spec, Controls)
        model = TrainJobTranslation(snapshot, controls, self._defaults, self._policies).model
        unlimited = model.backoff_limit is None and model.active_deadline_seconds is None
        # Without a recovery block, each batch Job has a limit of its own.
        return unlimited and model.recovery is not None and model.blocked_reason is None

    def shipped_runtimes(self) -> list[Json]:
        # Imported late, since the manager does without YAML.
        from training_operator.trainjob.runtimes import shipped_runtimes

        return shipped_runtimes()

"""What the operator caches of JobSets."""

from training_operator.backends.batch_jobs.sources import JobCounts
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.kube.objects import Projection
from training_operator.model.children import ChildObject
from training_operator.model.pods import ObjectCondition
from training_operator.model.reported_events import reported
from training_operator.runtime.informer import Source


class _Named(Projection, frozen=True):
    name: str = ""


class _JobSpec(Projection, frozen=True):
    backoff_limit: int | None = None


class _JobTemplate(Projection, frozen=True):
    spec: _JobSpec = _JobSpec()


class _ReplicatedJob(_Named, frozen=True):
    replicas: int = 1
    template: _JobTemplate = _JobTemplate()


class _JobSetSpec(Projection, frozen=True):
    suspend: bool = False
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()


class _JobSetStatus(Projection, frozen=True):
    conditions: tuple[ObjectCondition, ...] = ()
    replicated_jobs_status: tuple[JobCounts, ...] = ()
    restarts: int = 0
    restarts_count_towards_max: int = 0


class JobSet(ChildObject, frozen=True):
    spec: _JobSetSpec = _JobSetSpec()
    status: _JobSetStatus = _JobSetStatus()


# There is no label selector, so a JobSet that Trainer made is seen without being changed.
JOBSET_SOURCE = Source(JOBSETS, JobSet, optional=True)

# Only an event tells that the JobSet controller was refused a Job.
JOB_REFUSALS = reported("reason=JobCreationFailed,involvedObject.kind=JobSet")

"""What the operator caches of a JobSet's batch Jobs and their pods, whoever made them."""

import msgspec

from training_operator.backends.jobset_spec import ATTEMPT_LABEL, NAME_LABEL
from training_operator.kube.objects import Projection
from training_operator.kube.resources import BATCH_JOBS, CLAIMS, PODS, SERVICES
from training_operator.model.children import ChildMeta, child_source
from training_operator.model.pods import BatchJob, Pod
from training_operator.runtime.informer import Source


class _ChildJobLabels(Projection, frozen=True):
    attempt: str = msgspec.field(default="", name=ATTEMPT_LABEL)


class _ChildJobMeta(ChildMeta, frozen=True):
    labels: _ChildJobLabels = _ChildJobLabels()


class ChildJob(BatchJob, frozen=True):
    """A batch Job of a TrainJob, whether the operator or the JobSet controller made it."""

    metadata: _ChildJobMeta

    @property
    def attempt(self) -> int:
        attempt = self.metadata.labels.attempt
        return int(attempt) if attempt.isdecimal() and len(attempt) < 10 else 0

    @property
    def stopping(self) -> bool:
        """Whether the Job is suspended, deleted or ending, so that its pods stop on purpose."""
        deleted = self.metadata.deletion_timestamp
        ending = self.status.holds("FailureTarget") or self.status.holds("SuccessCriteriaMet")
        return bool(self.spec.suspend or deleted or ending or self.finished)


class JobCounts(Projection, frozen=True):
    """The Jobs of one replicated job, counted."""

    name: str = ""
    ready: int = 0
    succeeded: int = 0
    failed: int = 0
    active: int = 0
    suspended: int = 0


# Selected by JobSet's label rather than the operator's, so that the Jobs and pods of a job which
# Trainer started are seen without being touched.
CHILD_JOB_SOURCE = Source(BATCH_JOBS, ChildJob, label_selector=NAME_LABEL)
POD_SOURCE = Source(PODS, Pod, label_selector=NAME_LABEL)
SERVICE_SOURCE = child_source(SERVICES)
CLAIM_SOURCE = child_source(CLAIMS)

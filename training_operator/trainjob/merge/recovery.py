"""A TrainJob's recovery settings: its own, or else its runtime's."""

import msgspec

from training_operator.model.settings import effective
from training_operator.model.spec import Recovery
from training_operator.trainjob.api.job import TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec


def recovery_of(job: TrainJob, runtime: RuntimeSpec | None) -> Recovery | None:
    """Merges field by field, so that a job can add a time-out and keep its runtime's scope."""
    default = runtime.recovery if runtime else None
    if job.recovery is None:
        return effective(default)
    return effective(msgspec.convert(msgspec.to_builtins(default or {}) | job.recovery, Recovery))


def backoff_limit_of(job: TrainJob, runtime: RuntimeSpec | None) -> int | None:
    if job.backoff_limit is not None or runtime is None:
        return job.backoff_limit
    policy = runtime.template.spec.failure_policy
    if runtime.backoff_limit is None and policy and recovery_of(job, runtime):
        # Asking for recovery must not turn the runtime's bounded restarts into unlimited ones.
        return policy.max_restarts
    return runtime.backoff_limit

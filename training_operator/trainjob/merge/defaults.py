"""Which of the cluster's defaults a TrainJob and its runtime leave room for."""

import msgspec
from msgspec.structs import replace

from training_operator.backends.batch_jobs.retries import states_retries
from training_operator.model.settings import TTL
from training_operator.model.spec import Agent, JobDefaults, Recovery
from training_operator.trainjob.api.job import TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.merge.recovery import backoff_limit_of


def applicable(offered: JobDefaults, job: TrainJob, runtime: RuntimeSpec | None) -> JobDefaults:
    """The defaults that the job and its runtime leave unset. A TrainJob has only three of them."""
    recovery, limit = offered.recovery, offered.backoff_limit
    if backoff_limit_of(job, runtime) is not None:
        limit = None
    if job.recovery is not None:
        recovery = None
    elif runtime and runtime.recovery:
        recovery = recovery and _additions(recovery, runtime.recovery)
    elif runtime and keeps_own_retries(job, runtime):
        recovery = limit = None  # Either would replace the runtime's own retries.
    has_ttl = job.spec.ttl_seconds_after_finished is not None or TTL in job.metadata.annotations
    ttl = None if has_ttl else offered.ttl_seconds_after_finished
    return JobDefaults(ttl_seconds_after_finished=ttl, backoff_limit=limit, recovery=recovery)


def keeps_own_retries(job: TrainJob, runtime: RuntimeSpec) -> bool:
    """Whether the job is retried as its runtime's failurePolicy or Job templates say."""
    unset = job.recovery is None and runtime.recovery is None
    return unset and states_retries(runtime.template.spec)


def with_cluster_defaults(job: TrainJob, taken: JobDefaults) -> TrainJob:
    """`taken` must come from `applicable`."""
    if taken.recovery:
        job = replace(job, recovery=msgspec.to_builtins(taken.recovery))
    return job if taken.backoff_limit is None else replace(job, backoff_limit=taken.backoff_limit)


def _additions(offered: Recovery, own: Recovery) -> Recovery | None:
    """The optional features that a runtime lacks. It keeps its restartScope and its rules."""
    unset = [name for name, value in msgspec.structs.asdict(own).items() if value is None]
    added = Recovery(**{name: getattr(offered, name) for name in unset})
    if offered.agent and own.agent and own.agent.enabled:
        # The runtime's `agent: {}` must not take away the cluster's hangTimeoutSeconds.
        fields = {**msgspec.to_builtins(offered.agent), **msgspec.to_builtins(own.agent)}
        agent = msgspec.convert(fields, Agent)
        added = replace(added, agent=None if agent == own.agent else agent)
    return None if added == Recovery() else added

"""A JobSet's failurePolicy, applied to the batch Jobs that have failed."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from training_operator.backends.batch_jobs import patterns
from training_operator.backends.jobset_spec import FailurePolicy, FailureRule
from training_operator.model.failures import Scope, Verdict
from training_operator.model.pods import ObjectCondition
from training_operator.model.state import FailureCause

# A rule's patterns are tried on the first few Jobs to fail, since each try can take 40 ms.
MAX_SEARCHED = 5


class FailedJob(NamedTuple):
    name: str
    replicated_job: str
    condition: ObjectCondition

    def __str__(self) -> str:
        return f"Job {self.name} failed ({self.condition.reason}): {self.condition.message}"


def judge_failed_jobs(policy: FailurePolicy | None, failed: Sequence[FailedJob]) -> Verdict:
    """The first rule that matches any of them decides. `failed` is in the order of failing."""
    if policy is None:
        return _fail(FailureCause.FAILED_JOBS, failed[0])
    matches = ((rule.action, job) for rule in policy.rules for job in _matching(rule, failed))
    action, job = next(matches, ("RestartJobSet", failed[0]))
    if action == "FailJobSet":
        return _fail(FailureCause.FAIL_JOB_SET_ACTION, job)
    if action == "RestartJobSetAndIgnoreMaxRestarts":
        return Verdict(action="RetryForFree", scope=Scope.JOB, message=str(job))
    cause, limit = FailureCause.REACHED_MAX_RESTARTS, policy.max_restarts
    return Verdict(
        action="Retry", scope=Scope.JOB, message=str(job), cause=cause, max_restarts=limit
    )


def _fail(cause: FailureCause, job: FailedJob) -> Verdict:
    return Verdict(action="FailJob", scope=Scope.JOB, message=str(job), cause=cause)


def _matching(rule: FailureRule, failed: Sequence[FailedJob]) -> Iterator[FailedJob]:
    names, reasons = rule.target_replicated_jobs, rule.on_job_failure_reasons
    candidates = (
        job
        for job in failed
        if (not names or job.replicated_job in names)
        and (not reasons or job.condition.reason in reasons)
    )
    if not (texts := rule.on_job_failure_message_patterns):
        return candidates
    return (
        job
        for job in islice(candidates, MAX_SEARCHED)
        if any(patterns.found(text, job.condition.message) for text in texts)
    )

"""Expresses `restartScope: Job` in the failure policies of a JobSet and of its Jobs."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from training_operator.backends.batch_jobs.retries import NO_LIMIT, clear_retries
from training_operator.backends.jobset_spec import FailurePolicy, FailureRule, JobSetSpec
from training_operator.kube.objects import Json
from training_operator.model.failures import action_by_rules
from training_operator.model.spec import Action, Recovery
from training_operator.model.status import Failure
from training_operator.schema.model import FieldError

# A podFailurePolicy holds 20 rules, and one is for disruptions.
MAX_RULES = 19

_JobSetAction = Literal["FailJobSet", "RestartJobSet", "RestartJobSetAndIgnoreMaxRestarts"]
# Free retries come first: a disruption fails peers too, and JobSet takes the first matching rule.
_ACTIONS: dict[Action, _JobSetAction] = {
    "RetryForFree": "RestartJobSetAndIgnoreMaxRestarts",
    "FailJob": "FailJobSet",
    "Retry": "RestartJobSet",
}
_ANY_DISRUPTION = Failure("", "", datetime.min.replace(tzinfo=UTC), disrupted=True)


def unsupported(recovery: Recovery | None) -> Iterator[FieldError]:
    """Names each setting that JobSet has no way to express."""
    if recovery is None:
        return
    if recovery.force_delete_after_seconds is not None:
        path = "spec.recovery.forceDeleteAfterSeconds"
        yield FieldError(path, "has no effect under JobSet, whose Jobs wait for their pods to end")
    if recovery.avoid_node_after is not None:
        path = "spec.recovery.avoidNodeAfter"
        yield FieldError(path, "cannot be used under JobSet, whose pods' affinity cannot change")
    if recovery.restart_scope != "Job" or recovery.agent:
        return  # The operator judges each failure itself.
    if recovery.node_loss_seconds is not None:
        message = "needs the agent under JobSet, whose Jobs wait for their pods to end"
        yield FieldError("spec.recovery.nodeLossSeconds", message)
    if len(recovery.failure_rules) > MAX_RULES:
        message = f"can have at most {MAX_RULES} entries under JobSet with restartScope Job"
        yield FieldError("spec.recovery.failureRules", message)
    for index, rule in enumerate(recovery.failure_rules):
        if rule.reasons or rule.categories:
            field = "reasons" if rule.reasons else "categories"
            message = "cannot be used under JobSet with restartScope Job; match exitCodes instead"
            yield FieldError(f"spec.recovery.failureRules[{index}].{field}", message)


def leave_restarts_to_jobset(
    spec: JobSetSpec, recovery: Recovery, backoff_limit: int | None
) -> JobSetSpec:
    """Any failed pod fails its Job, whose message names the podFailurePolicy rule that matched."""
    patterns: dict[tuple[Action, str], list[str]] = defaultdict(list)
    for job in spec.replicated_jobs:
        rules = list(_pod_failure_rules(recovery, job.name))
        clear_retries(job)
        policy = {"rules": [{"action": "FailJob", **match} for _, match in rules]}
        job.template["spec"].update(backoffLimit=0, podFailurePolicy=policy)
        for index, (action, _) in enumerate(rules):
            patterns[action, job.name].append(f"rule at index {index}$")
    jobset_rules = [
        FailureRule(
            action=_ACTIONS[action],
            on_job_failure_reasons=["PodFailurePolicy"],
            on_job_failure_message_patterns=patterns[action, job.name],
            target_replicated_jobs=[job.name],
        )
        for action in _ACTIONS
        for job in spec.replicated_jobs
        if (action, job.name) in patterns
    ]
    jobset_rules.append(
        FailureRule(action="FailJobSet", on_job_failure_reasons=["DeadlineExceeded"])
    )
    failure_policy = FailurePolicy(
        max_restarts=NO_LIMIT if backoff_limit is None else backoff_limit,
        restart_strategy="BlockingRecreate",
        rules=jobset_rules,
    )
    return replace(spec, failure_policy=failure_policy)


def _pod_failure_rules(recovery: Recovery, role: str) -> Iterator[tuple[Action, Json]]:
    on_disruption = action_by_rules(recovery, role, _ANY_DISRUPTION) or "RetryForFree"
    yield on_disruption, {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    for rule in recovery.failure_rules:
        if rule.roles and role not in rule.roles:
            continue
        if not rule.exit_codes:
            yield rule.action, {"onExitCodes": {"operator": "NotIn", "values": [0]}}
        elif codes := sorted(set(rule.exit_codes) - {0}):
            yield rule.action, {"onExitCodes": {"operator": "In", "values": codes}}

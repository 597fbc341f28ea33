"""What a job's restart policies and failure rules make of one failure."""

from training_operator.model.failures import describe
from training_operator.model.job import JobModel, Replica, ReplicaGroup
from training_operator.model.observation import PodFailure, Restarts, Scope, UncountedFailure
from training_operator.model.spec import Action, FailureRule, Recovery, RestartPolicy
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure

# From here up, an exit code tells of a signal and not of the program's own choice.
FIRST_SIGNAL_CODE = 128


def judges_every_failure(recovery: Recovery | None, restart_group: str = "") -> bool:
    """Whether each failure needs a decision, so that the kubelet must not retry first."""
    if restart_group:
        return True
    return recovery is not None and (
        recovery.restart_scope == "Job" or bool(recovery.failure_rules or recovery.avoid_node_after)
    )


def pod_restart_policy(
    recovery: Recovery | None, policy: RestartPolicy, restart_group: str = ""
) -> str:
    if policy == "ExitCode" or (
        policy == "OnFailure" and judges_every_failure(recovery, restart_group)
    ):
        return "Never"
    return policy


def judge_failure(
    model: JobModel, replica: Replica, evidence: PodFailure, scope: Scope
) -> UncountedFailure | None:
    """None if the job goes on without the replica. `scope` is the least that has to be replaced."""
    group, failure = model.groups[replica.role], evidence.failure
    cause = FailureCause.REPLICA_FAILED
    action: Action | None
    if failure.container in model.waiters and group.restart_policy != "Never":
        # The pod never started, so no peer can have noticed.
        action = "RetryForFree"
    else:
        scope = scope if scope is Scope.JOB else _together(model, group) or scope
        action = action_by_rules(model.recovery, replica.role, failure)
    if action is None:
        end = evidence.pod.end_of(group.main_container) if evidence.pod else None
        # The agent knows the exit code of the rank, where the container has that of its launcher.
        in_main = failure.container == group.main_container
        code = failure.exit_code if in_main else end.exit_code if end else None
        action = _action_by_policy(group.restart_policy, failure, code)
        if evidence.gave_up and action != "RetryForFree":
            action, cause = "FailJob", evidence.gave_up
        elif action == "FailJob" and model.rules.tolerates(replica, failure):
            return None
    return UncountedFailure(
        action=action,
        scope=scope,
        message=describe(failure),
        evidence=evidence,
        replica=replica,
        cause=cause,
        uid=evidence.pod.metadata.uid if evidence.pod and scope is Scope.POD else "",
        restart_group=group.restart_group,
    )


def judge_restarts(
    model: JobModel, replica: Replica, restarts: Restarts, counted: int
) -> UncountedFailure:
    """For the retries that others have made since `counted`."""
    latest = restarts.latest
    action = latest and action_by_rules(model.recovery, replica.role, latest.failure)
    group = model.groups[replica.role]
    spreads = None if restarts.only_init_containers else _together(model, group)
    return UncountedFailure(
        action=action or "Retry",
        scope=spreads or Scope.NOTHING,
        message=describe(latest.failure) if latest else "a batch Job replaced a pod",
        evidence=latest,
        replica=replica,
        count=1 if spreads else restarts.count - counted,
        restart_group=group.restart_group,
    )


def _together(model: JobModel, group: ReplicaGroup) -> Scope | None:
    """What restarts with a replica of this role, if anything does."""
    if model.restarts_whole_job:
        return Scope.JOB
    return Scope.GROUP if group.restart_group else None


def action_by_rules(recovery: Recovery | None, role: str, failure: Failure) -> Action | None:
    """The action of the first failure rule that matches."""
    for rule in recovery.failure_rules if recovery else ():
        if _matches(rule, role, failure):
            return "RetryForFree" if failure.disrupted and rule.action == "Retry" else rule.action
    return None


def _action_by_policy(policy: RestartPolicy, failure: Failure, exit_code: int | None) -> Action:
    if policy == "Never":
        return "FailJob"
    if failure.disrupted:
        return "RetryForFree"
    if policy == "ExitCode" and exit_code in range(FIRST_SIGNAL_CODE):
        return "FailJob"
    return "Retry"


def _matches(rule: FailureRule, role: str, failure: Failure) -> bool:
    # torchrun answers SIGTERM by exiting with 1. A rule against bugs must not catch a preemption.
    if failure.disrupted and rule.action == "FailJob" and rule.exit_codes and not rule.reasons:
        return False
    return (
        (not rule.exit_codes or failure.exit_code in rule.exit_codes)
        and (not rule.roles or role in rule.roles)
        and (not rule.reasons or failure.reason in rule.reasons)
    )

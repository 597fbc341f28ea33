"""What a job's restart policies and failure rules make of one failure."""

from datetime import datetime

from training_operator.agent.assess.causes import with_last_words
from training_operator.lifecycle.failures import container_failure
from training_operator.lifecycle.replicas.containers import container_restarts
from training_operator.model.failures import (
    FIRST_SIGNAL_CODE,
    ObservedFailure,
    Scope,
    Verdict,
    action_by_rules,
    describe,
    precedence,
)
from training_operator.model.job import JobModel, Replica, ReplicaGroup
from training_operator.model.observation import ObservedReplica
from training_operator.model.pods import Pod
from training_operator.model.spec import Action, RestartPolicy
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure


def judge_failure(
    model: JobModel, replica: Replica, observed: ObservedFailure, scope: Scope
) -> Verdict | None:
    """None if the job tolerates the failure. `scope` is the least that a retry has to replace."""
    group, failure = model.groups[replica.role], observed.failure
    cause = FailureCause.REPLICA_FAILED
    action: Action | None
    if failure.container in model.waiters and group.restart_policy != "Never":
        # The pod never started, so no peer can have noticed.
        action = "RetryForFree"
    else:
        scope = scope if scope is Scope.JOB else _together(model, group) or scope
        action = action_by_rules(model.recovery, replica.role, failure)
    if action is None:
        end = observed.pod.end_of(group.main_container) if observed.pod else None
        # The agent knows the exit code of the rank, where the container has that of its launcher.
        in_main = failure.container == group.main_container
        code = failure.exit_code if in_main else end.exit_code if end else None
        action = _action_by_policy(group.restart_policy, failure, code)
        if observed.gave_up and action != "RetryForFree":
            action, cause = "FailJob", observed.gave_up
        elif action == "FailJob" and model.rules.tolerates(replica, failure):
            return None
    return Verdict(
        action=action,
        scope=scope,
        message=describe(failure),
        observed=observed,
        replica=replica,
        cause=cause,
        uid=observed.pod.metadata.uid if observed.pod and scope is Scope.POD else "",
        restart_group=group.restart_group,
    )


def judge_restarts(
    model: JobModel, replica: Replica, found: ObservedReplica, counted: int, now: datetime
) -> Verdict:
    """For the retries that the kubelet or a batch Job has made beyond the `counted` ones."""
    crashes = (
        _latest_crash(pod, found.attempt, now)
        for pod in found.pods
        if container_restarts(pod, model.waiters)
    )
    latest = max(crashes, key=lambda each: precedence(each.failure), default=None)
    action = latest and action_by_rules(model.recovery, replica.role, latest.failure)
    group = model.groups[replica.role]
    # No peer notices the restart of an init container.
    noticed = found.replaced_pods or any(
        each.restart_count for pod in found.pods for each in pod.status.container_statuses
    )
    spreads = _together(model, group) if noticed else None
    new_pod = latest is not None and latest.needs_new_pod and group.pods_per_replica == 1
    return Verdict(
        action=action or ("RetryForFree" if latest and latest.failure.disrupted else "Retry"),
        scope=spreads or (Scope.REPLICA if new_pod else Scope.NOTHING),
        message=describe(latest.failure) if latest else "a batch Job replaced a pod",
        observed=latest,
        replica=replica,
        count=1 if spreads else found.restarts - counted,
        restart_group=group.restart_group,
    )


def _latest_crash(pod: Pod, attempt: int, now: datetime) -> ObservedFailure:
    observed = ObservedFailure(container_failure(pod, now), pod, attempt)
    for each in pod.status.container_statuses:
        if each.name == observed.failure.container and each.last_state.terminated:
            return with_last_words(observed, each.last_state.terminated.message)
    return observed


def _together(model: JobModel, group: ReplicaGroup) -> Scope | None:
    """What restarts with a replica of this role, if anything does."""
    if model.restarts_whole_job:
        return Scope.JOB
    return Scope.GROUP if group.restart_group else None


def _action_by_policy(policy: RestartPolicy, failure: Failure, exit_code: int | None) -> Action:
    if policy == "Never":
        return "FailJob"
    if failure.disrupted:
        return "RetryForFree"
    if policy == "ExitCode" and exit_code in range(FIRST_SIGNAL_CODE):
        return "FailJob"
    return "Retry"

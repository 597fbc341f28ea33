"""A job's runPolicy and restart policies, as the settings of a TrainJob and its runtime."""

from collections.abc import Iterator
from typing import Any

import msgspec

from training_operator.backends.batch_jobs.retries import NO_LIMIT
from training_operator.conversion.layout import Layout, Part, role_path
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job
from training_operator.frameworks.api.spec import RunPolicy, SchedulingPolicy
from training_operator.frameworks.mpi.spec import DEFAULT_BACKOFF_LIMIT
from training_operator.kube.objects import Json
from training_operator.model.failures import FIRST_SIGNAL_CODE
from training_operator.model.job import needs_every_failure
from training_operator.model.schedulers import GangScheduler, Volcano
from training_operator.model.spec import MULTIKUEUE
from training_operator.schema.model import FieldError

_PATH = "spec.runPolicy"


def job_retries(part: Part, policy: RunPolicy) -> tuple[str, int]:
    """The restart policy of the part's pods, and the backoffLimit of its batch Jobs."""
    group = part.groups[0]
    if group.restart_policy in ("Never", "ExitCode"):
        return "Never", 0
    default = DEFAULT_BACKOFF_LIMIT if group.role.batch else NO_LIMIT
    return "OnFailure", default if policy.backoff_limit is None else policy.backoff_limit


def controls(policy: RunPolicy, layout: Layout) -> Json:
    """The fields of the TrainJob's spec that stand for the run policy."""
    deadline = policy.active_deadline_seconds
    fields: Json = {
        "suspend": policy.suspend or None,
        "managedBy": MULTIKUEUE if policy.managed_by == MULTIKUEUE else None,
        "activeDeadlineSeconds": None if deadline is None else max(1, deadline),
        "ttlSecondsAfterFinished": policy.ttl_seconds_after_finished,
    }
    if _operator_retries(policy, layout):
        fields |= {"backoffLimit": policy.backoff_limit, "recovery": _recovery(policy, layout)}
    return {name: value for name, value in fields.items() if value is not None}


def _operator_retries(policy: RunPolicy, layout: Layout) -> bool:
    """Whether the operator must retry: batch Jobs share no limit, and count disruptions too."""
    groups = [part.groups[0] for part in layout.parts]
    retried = [each for each in groups if each.restart_policy != "Never" and not each.role.batch]
    return (
        policy.recovery is not None
        or any(each.restart_policy == "ExitCode" for each in retried)
        or (policy.backoff_limit is not None and bool(retried))
    )


def _recovery(policy: RunPolicy, layout: Layout) -> Json:
    """A TrainJob retries what no rule matches, so the restart policies become its last rules."""
    recovery: Json = msgspec.json.decode(msgspec.json.encode(policy.recovery or {}))
    names = {group.role.name: part.name for part in layout.parts for group in part.groups}
    rules = []
    for rule in recovery.pop("failureRules", ()):
        if not rule.get("roles"):
            rules.append(rule)
        elif roles := [names[role] for role in rule["roles"] if role in names]:
            rules.append(rule | {"roles": roles})
    fatal: dict[str, Json] = {
        "Never": {},
        "ExitCode": {"exitCodes": list(range(1, FIRST_SIGNAL_CODE))},
    }
    for restart, match in fatal.items():
        if roles := [p.name for p in layout.parts if p.groups[0].restart_policy == restart]:
            rules.append({"action": "FailJob", "roles": roles, **match})
    if not any(part.trainer for part in layout.parts):
        recovery.pop("agent", None)
    return recovery | ({"failureRules": rules} if rules else {})


def pod_group_policy(scheduling: SchedulingPolicy, scheduler: GangScheduler) -> Json:
    if isinstance(scheduler, Volcano):
        return {"volcano": {}}
    timeout = scheduling.schedule_timeout_seconds
    return {"coscheduling": {"scheduleTimeoutSeconds": timeout} if timeout else {}}


def run_policy_losses(
    framework: Framework[Any], job: Job[Any], layout: Layout, scheduler: GangScheduler | None
) -> Iterator[FieldError]:
    policy: RunPolicy = job.spec.run_policy
    yield from _retry_losses(framework, policy, layout)
    if policy.clean_pod_policy in ("All", "None"):
        message = "a TrainJob that ends stops its running pods, and keeps the finished ones"
        yield FieldError(f"{_PATH}.cleanPodPolicy", message)
    if policy.active_deadline_seconds is not None:
        message = "counts from the TrainJob's creation or resume, even while it waits for a gang"
        yield FieldError(f"{_PATH}.activeDeadlineSeconds", message)
    if policy.services == "PerReplica":
        yield FieldError(f"{_PATH}.services", "a TrainJob has one Service for all its pods")
    if policy.recovery and policy.recovery.agent and not any(p.trainer for p in layout.parts):
        message = "is left out: the agent needs the pods to be the nodes of an ML policy"
        yield FieldError(f"{_PATH}.recovery.agent", message)
    if policy.recovery and policy.recovery.force_delete_after_seconds is not None:
        message = "is refused in a cluster that has JobSet"
        yield FieldError(f"{_PATH}.recovery.forceDeleteAfterSeconds", message)
    yield from _gang_losses(policy.scheduling_policy, scheduler)


def _retry_losses(
    framework: Framework[Any], policy: RunPolicy, layout: Layout
) -> Iterator[FieldError]:
    replaces = _operator_retries(policy, layout) and not needs_every_failure(policy.recovery)
    for group in (group for part in layout.parts for group in part.groups):
        path = f"{role_path(framework, group)}.restartPolicy"
        if group.restart_policy == "Always":
            yield FieldError(path, "a container that exits with 0 is not started again")
        if replaces and group.restart_policy in ("Always", "OnFailure"):
            yield FieldError(path, "a retry makes a new pod, with empty emptyDir volumes")


def _gang_losses(
    given: SchedulingPolicy | None, scheduler: GangScheduler | None
) -> Iterator[FieldError]:
    path = f"{_PATH}.schedulingPolicy"
    if not (fields := msgspec.to_builtins(given or {})):
        return
    if scheduler is None:
        yield FieldError(path, "is left out; to keep the gang, pass --gang-scheduler-name")
        return
    instead = {
        "minAvailable": "the gang is all the pods that start together",
        "minResources": "the gang asks for what its pods request",
        "priorityClass": "the gang has the priorityClassName of its pods",
    }
    for name in (name for name in instead if name in fields):
        yield FieldError(f"{path}.{name}", f"is left out: {instead[name]}")

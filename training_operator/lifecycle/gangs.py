"""Gang scheduling: which pods must start together, and whether they are admitted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

from training_operator.kube.objects import Json, Key, Object
from training_operator.kube.quantity import format_quantity
from training_operator.kube.requests import pod_requests
from training_operator.kube.resources import (
    LIMIT_RANGES,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
)
from training_operator.model.decision import GangState
from training_operator.model.job import Gang, JobModel, Progress
from training_operator.model.snapshot import Reference, Snapshot
from training_operator.model.waiting import Waiting, WaitingReason
from training_operator.runtime.informer import Source


class _LimitRange(Object, frozen=True):
    spec: Json = {}


class _PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False


class _RuntimeClass(Object, frozen=True):
    overhead: Json = {}


LIMITS = Source(LIMIT_RANGES, _LimitRange)
PRIORITIES = Source(PRIORITY_CLASSES, _PriorityClass, optional=True)
OVERHEADS = Source(RUNTIME_CLASSES, _RuntimeClass, optional=True)
GANG_REFERENCES = (Reference(LIMITS), Reference(PRIORITIES), Reference(OVERHEADS))


def gang_state(model: JobModel, progress: Progress, snapshot: Snapshot) -> GangState:
    """The gang of a job that should be running."""
    if (gang := model.gang) is None or model.blocked_reason:
        return GangState()
    scheduler, name = gang.scheduler, snapshot.job.metadata.name
    if missing := scheduler.missing(snapshot):
        return GangState(waiting=missing, holds_pods=True)
    roles, size = gang_size(model, gang, progress)
    resources = gang.min_resources
    if resources is None:
        # The user's minAvailable may reach beyond the roles that count.
        ordered = dict.fromkeys([*roles, *(gang.roles or model.groups)])
        members = [(gang.pod_spec(r), pods) for r in ordered if (pods := model.groups[r].pods)]
        resources = _min_resources(snapshot, members, size)
    existing = snapshot.owned(scheduler.source).get(name)
    group = scheduler.group(name, size, resources, gang.options, existing)
    leaving = existing is not None and existing.metadata.deletion_timestamp is not None
    if scheduler.admitted(existing) and not leaving:
        return GangState(group)
    message = f"{scheduler.name} has not admitted PodGroup {name} of {size} pods"
    waiting = Waiting(WaitingReason.GANG_NOT_ADMITTED, message)
    return GangState(group, waiting, holds_pods=leaving or gang.holds_pods)


def gang_size(model: JobModel, gang: Gang, progress: Progress) -> tuple[Sequence[str], int]:
    """The roles that count, and how many pods must fit before any starts.

    A gang that counted pods which are created only after others have run could never fill.
    """
    roles = gang.roles or _startable_together(model, progress.succeeded)
    if not gang.roles and roles != _startable_together(model, {}):
        # A later stage has begun, and the scheduler does not count pods that have succeeded.
        roles = [r for r in roles if len(progress.succeeded[r]) < model.groups[r].count] or roles
    size = sum(model.groups[role].pods for role in roles)
    return roles, size if gang.min_member is None else gang.min_member


def _startable_together(model: JobModel, succeeded: Mapping[str, set[int]]) -> list[str]:
    """The roles whose pods can all be created while none of them runs."""
    progress = model.rules.no_progress()
    progress.succeeded.update(succeeded)
    roles: list[str] = []
    while more := [role for role in model.may_start(progress) if role not in roles]:
        roles += more
        progress.created.update({role: set(range(model.groups[role].count)) for role in more})
    return roles


def _min_resources(
    snapshot: Snapshot, members: Sequence[tuple[Json, int]], min_member: int
) -> dict[str, str]:
    """What the first `min_member` pods will request once admitted, highest priority first.

    `members` pairs each pod spec with the number of pods that have it.
    """
    caches = snapshot.caches
    ranges = caches.get(LIMITS).in_namespace(snapshot.job.metadata.namespace)
    limits = [entry.spec for entry in sorted(ranges, key=lambda entry: entry.metadata.name)]
    classes = list(caches.get(PRIORITIES).in_namespace(""))
    priorities = {entry.metadata.name: entry.value for entry in classes}
    default = min((entry.value for entry in classes if entry.global_default), default=0)

    def priority(member: tuple[Json, int]) -> int:
        return priorities.get(member[0].get("priorityClassName", ""), default)

    total: dict[str, Fraction] = defaultdict(Fraction)
    for spec, count in sorted(members, key=priority, reverse=True):
        count = min(count, min_member)
        min_member -= count
        runtime = caches.get(OVERHEADS).get(Key("", spec.get("runtimeClassName") or ""))
        overhead = runtime.overhead.get("podFixed") if runtime else None
        for name, amount in pod_requests(spec, limit_ranges=limits, overhead=overhead).items():
            total[name] += amount * count
    return {name: format_quantity(amount, name) for name, amount in sorted(total.items()) if amount}

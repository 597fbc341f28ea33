"""Turns failures into retries, or into the reason why the job fails.

A retry waits for a back-off, with these exceptions. A restart in place after an attempt that got
further does not wait. A running pod that is evicted or deleted, or whose node is lost or has a
warning, always waits 1 s, and not at all under minReplicas.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from training_operator.lifecycle.recovery.restart_groups import restart_groups
from training_operator.model.failures import ObservedFailure, Scope, Verdict
from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import Ledger
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.status import Failure
from training_operator.runtime.workqueue.backoff import doubled

MAX_DELAY = timedelta(minutes=5)
MAX_STREAK = 10  # Enough doublings to reach MAX_DELAY.
# A pod that ran this long resets the back-off, as it does the kubelet's.
HEALTHY_AFTER = timedelta(minutes=10)
# Bounds the list of causes, since restart counts come from statuses that others write.
_MAX_CAUSES = 1000


class Retry(Struct, frozen=True):
    state: JobState
    causes: tuple[str, ...] = ()
    """For each retry that the state now counts: `failure` or `disruption`."""
    restarting_because: str = ""
    """The message of the failure, if pods are replaced."""
    terminal_condition: TerminalCondition | None = None
    """Set if the job has run out of retries."""


def permanent_failure(failures: Iterable[Verdict]) -> TerminalCondition | None:
    for each in failures:
        if each.action == "FailJob":
            return TerminalCondition(Phase.FAILED, each.cause, each.message, each.failure)
    return None


def retry(
    model: JobModel,
    state: JobState,
    failures: Sequence[Verdict],
    present: Iterable[Replica],
    restart_job: Callable[[Ledger], Ledger],
    previous_failure: Failure | None,
    snapshot: Snapshot,
    *,
    got_further: bool = False,
) -> Retry:
    """Counts the retries, and marks for deletion what they replace, unless too few are left.

    `restart_job` marks what a restart of the whole job replaces.
    """
    # The kubelet has made these retries already, whatever the limit.
    made = [each for each in failures if each.scope is Scope.NOTHING]
    asked = [each for each in failures if each.scope is not Scope.NOTHING]
    state = _counted(state, made)
    if exhausted := _exhausted(model, state, made, asked):
        return Retry(state, _causes(made), terminal_condition=exhausted)
    if not asked:
        return Retry(state, _causes(made))

    first, ledger = asked[0], state.ledger
    replaced = {each.replica for each in asked if each.replica and each.scope is Scope.REPLICA}
    ledger = replace(
        ledger.replacing(replaced, (each.uid for each in asked if each.uid)),
        job_restarts=ledger.job_restarts + (first.max_restarts is not None),
    )
    if groups := {each.restart_group for each in asked if each.scope is Scope.GROUP}:
        ledger = restart_groups(model, groups, present, ledger)
    if first.scope is Scope.JOB:
        attempt = ledger.attempt + sum(each.count for each in asked)
        ledger = replace(restart_job(ledger), attempt=attempt)
    # The Job controller has its own back-off, and a verdict without a failed pod gets none.
    if got_further and ledger.in_place and first.failure and not first.failure.disrupted:
        # The job is no crash loop, and a restart in place asks nothing of the cluster.
        ledger = replace(ledger, streak=0)
    elif model.min_pods and ledger.in_place and first.observed and _was_well(first.observed):
        pass  # The other pods go on at once, and a new pod joins only after a wait of its own.
    elif first.observed and first.scope is not Scope.POD:
        ledger = _backed_off(ledger, first.observed, previous_failure, snapshot)
    ledger = replace(
        ledger,
        starting_since=ledger.backoff_until or snapshot.now,
        refundable=_refundable(first),
    )
    state = replace(_counted(state, asked), ledger=ledger, phase=Phase.RESTARTING)
    return Retry(state, _causes(failures), first.message)


def _refundable(first: Verdict) -> int | None:
    """None if no later evidence can change the cause, as for a disruption that names its pod."""
    failure = first.failure
    if first.scope is not Scope.JOB or failure is None or (failure.disrupted and failure.pod):
        return None
    return first.count if first.action == "Retry" else 0


def _exhausted(
    model: JobModel,
    state: JobState,
    made: Sequence[Verdict],
    asked: Sequence[Verdict],
) -> TerminalCondition | None:
    for each in asked:
        if each.max_restarts is not None and state.ledger.job_restarts >= each.max_restarts:
            message = f"maxRestarts ({each.max_restarts}) is used up, and {each.message}"
            return TerminalCondition(Phase.FAILED, each.cause, message)
    if (limit := model.backoff_limit) is None:
        return None
    made, asked = ([each for each in some if each.action == "Retry"] for some in (made, asked))
    # As under the Go operator, restarts in place fail a job as soon as they reach the limit.
    if (asked and state.restarts + sum(each.count for each in asked) > limit) or (
        made and state.restarts >= limit
    ):
        first = (asked or made)[0]
        message = f"it has reached its backoffLimit of {limit}: {first.message}"
        cause = FailureCause.BACKOFF_LIMIT_EXCEEDED
        return TerminalCondition(Phase.FAILED, cause, message, first.failure)
    return None


def _counted(state: JobState, failures: Sequence[Verdict]) -> JobState:
    spent = sum(each.count for each in failures if each.action == "Retry")
    free = sum(each.count for each in failures) - spent
    return replace(state, restarts=state.restarts + spent, free_restarts=state.free_restarts + free)


def _causes(failures: Sequence[Verdict]) -> tuple[str, ...]:
    def cause(each: Verdict) -> str:
        disrupted = each.failure.disrupted if each.failure else each.action == "RetryForFree"
        return "disruption" if disrupted or each.follows_disruption else "failure"

    return tuple(cause(each) for each in failures for _ in range(min(each.count, _MAX_CAUSES)))


def _was_well(observed: ObservedFailure) -> bool:
    """Whether someone has stopped a running pod, which is no reason to expect another failure."""
    pod = observed.pod
    return observed.failure.disrupted and pod is not None and pod.status.phase == "Running"


def _backed_off(
    ledger: Ledger, observed: ObservedFailure, previous: Failure | None, snapshot: Snapshot
) -> Ledger:
    # Peers that fail during the wait do not prolong it, or a large job might never get its pods.
    if ledger.backoff_until:
        return ledger
    now = snapshot.now
    if _was_well(observed):
        return replace(
            ledger, backoff_until=now + timedelta(seconds=snapshot.first_backoff_seconds)
        )
    # A pod that is restarted in place is older than its attempt.
    began = previous.time if previous and (ledger.in_place or not observed.created) else None
    since = began or observed.created or now
    streak = 0 if now - since > HEALTHY_AFTER else ledger.streak
    streak = max(1, min(streak + 1, MAX_STREAK))
    delay = doubled(snapshot.first_backoff_seconds, streak - 1, MAX_DELAY.total_seconds())
    return replace(ledger, streak=streak, backoff_until=now + timedelta(seconds=delay))

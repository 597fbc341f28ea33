"""Under restartScope Replica, the crashes that follow a disruption are part of it, and are free.

A crash is free if its exit code is below 128, or 134, no failure rule matches it, and one of these
holds. Unlike under restartScope Job, a retry that was spent is never given back.
- It comes after the disruption, and at most a minute after all pods have started again.
- Its process ran before the disruption, as one does that waits for NCCL's watchdog.
- A node of the job is not ready.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from signal import SIGABRT

from msgspec.structs import replace

from training_operator.lifecycle.recovery.root_cause import CASCADE_WINDOW
from training_operator.model.failures import (
    FIRST_SIGNAL_CODE,
    ObservedFailure,
    Scope,
    Verdict,
    action_by_rules,
)
from training_operator.model.job import JobModel, RetriedBy
from training_operator.model.ledger import Ledger
from training_operator.model.timers import due

# A process notices a lost peer at its collective's time-out at the latest, which is 30 minutes in
# gloo. This also bounds the free retries of a job whose pods never all start again.
LONGEST_AFTERMATH = timedelta(minutes=35)
# A process that has lost a peer exits with an ordinary code, or NCCL's watchdog aborts it.
_AFTER_A_LOST_PEER = {*range(1, FIRST_SIGNAL_CODE), FIRST_SIGNAL_CODE + SIGABRT}


def with_aftermath(
    model: JobModel, ledger: Ledger, failures: Sequence[Verdict], *, node_is_silent: bool
) -> tuple[Ledger, list[Verdict]]:
    """Notes a new disruption in the ledger, and excuses the crashes that follow the latest one."""
    if model.restarts_whole_job:
        return ledger, list(failures)
    times = [each.failure.time for each in failures if each.failure and each.failure.disrupted]
    if times:
        ledger = replace(ledger, disrupted_at=min(times), replaced_at=None)
    return ledger, [
        replace(each, action="RetryForFree", follows_disruption=True)
        if each.observed
        and _may_be_an_echo(model, each, each.observed)
        and (node_is_silent or _follows(ledger, each.observed))
        else each
        for each in failures
    ]


def with_replacement(ledger: Ledger, now: datetime) -> Ledger:
    """Notes when all pods have started again after a disruption."""
    if ledger.disrupted_at and not (ledger.replaced_at or ledger.starting_since):
        return replace(ledger, replaced_at=now)
    return ledger


def _may_be_an_echo(model: JobModel, verdict: Verdict, observed: ObservedFailure) -> bool:
    """A failure rule that matches holds, and so does the agent's word that it began there."""
    failure, replica = observed.failure, verdict.replica
    if verdict.action != "Retry" or verdict.scope is Scope.JOB or replica is None:
        return False
    return (
        model.groups[replica.role].retried_by is not RetriedBy.JOB
        and observed.certainty != "Cause"
        and failure.exit_code in _AFTER_A_LOST_PEER
        and action_by_rules(model.recovery, replica.role, failure) is None
    )


def _follows(ledger: Ledger, observed: ObservedFailure) -> bool:
    since, time = ledger.disrupted_at, observed.failure.time
    # Times have whole seconds, and come from the clocks of two nodes.
    if since is None or not timedelta(seconds=-1) <= time - since <= LONGEST_AFTERMATH:
        return False
    settled_at = due(ledger.replaced_at, CASCADE_WINDOW.total_seconds())
    if settled_at is None or time <= settled_at:
        return True
    # Later on, only a process that ran beside the lost pod can still be waiting for it.
    return any(
        end and end.finished_at == time and end.started_at and end.started_at <= since
        for each in (observed.pod.status.container_statuses if observed.pod else ())
        for end in (each.state.terminated, each.last_state.terminated)
    )

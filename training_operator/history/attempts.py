"""Keeps `status.attempts`: when each attempt began and ended, and why.

Peers that the first failure takes down get no entry. Under restartScope Replica their retries still
count, so the numbers can have gaps.
"""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.state import FailureCause, Phase
from training_operator.model.status import Attempt, Failure
from training_operator.model.waiting import shorten

MAX_ATTEMPTS = 10
# Ten of these are in every status write. The latest failure is in `lastFailure` at full length.
MAX_ATTEMPT_MESSAGE = 256
RESTARTED = "Restarted"
"""The cause of a retry for which no pod is to blame, as after a resize."""
RESIZED = "Resized"
"""The cause of a restart that only changes how many of the job's pods train."""

_NOT_BY_A_POD = (
    FailureCause.DEADLINE_EXCEEDED,
    FailureCause.START_TIMEOUT,
    FailureCause.CANCELLED,
    FailureCause.INVALID_SPEC,
)


def next_attempts(
    model: JobModel, decision: Decision, now: datetime
) -> tuple[tuple[Attempt, ...], Attempt | None]:
    """The job's attempts after this decision, and the one that the decision ends, if any."""
    previous, state = decision.previous, decision.state
    attempts, ended = list(previous.attempts), None
    before = previous.attempt_number
    number = state.attempt_number
    idle = state.ended or state.phase is Phase.SUSPENDED
    was_active = not previous.ended and previous.phase not in (Phase.NEW, Phase.SUSPENDED)
    # The first pods are created before the first status is stored, and may end before that.
    ended_early = previous.phase is Phase.NEW and _has_outcome(decision)
    if (was_active or ended_early) and not attempts:
        # An active job lists no attempt if an earlier release, or another operator, began it.
        attempts.append(Attempt(before, previous.start_time or now))
    unlisted = was_active and not (_is_open(attempts) or previous.at_barrier)
    crashed = (cause := root_cause(decision)) and cause.rank is not None
    if unlisted and (crashed or _succeeded_just_now(decision)):
        # Another controller made the attempt's pods, and its ranks ran, while no manager did.
        attempts.append(Attempt(before, attempts[-1].end_time or now))
    if attempts and (failure := root_cause(decision)):
        # Between two attempts, a new pod's failure belongs to neither.
        if _is_open(attempts) or attempts[-1].failure is None:
            attempts[-1] = _with_failure(attempts[-1], failure)
    elif attempts and (failure := _answered_by_others(decision)):
        index = _index_of(attempts, failure)
        attempts[index] = _with_failure(attempts[index], failure)
    if _is_open(attempts) and (idle or number != before):
        if idle or decision.new_failure is None or root_cause(decision):
            attempts[-1] = ended = _ended(attempts[-1], decision, now)
        else:
            # The peers that a failure takes down would push that failure out of the list.
            attempts[-1] = replace(attempts[-1], number=number)
    if not (idle or _is_open(attempts) or _is_between_attempts(decision)):
        # A job that is suspended before it has started keeps its number.
        pods = model.agent_pods - len(state.ledger.absent) if state.ledger.absent else None
        attempts = [each for each in attempts if each.number != number]
        attempts.append(Attempt(number, now, pods=pods))
    kept = attempts[-MAX_ATTEMPTS:]
    return tuple([_with_start(each, decision) for each in kept] if decision.starts else kept), ended


def root_cause(decision: Decision) -> Failure | None:
    """The failure that the decision answers, unless an earlier one caused it."""
    return decision.new_failure if decision.new_failure == decision.state.last_failure else None


def ended_by_failure(attempt: Attempt) -> bool:
    return attempt.failure is not None and attempt.cause == attempt.failure.reason


def _has_outcome(decision: Decision) -> bool:
    return decision.state.last_failure is not None or _succeeded_just_now(decision)


def _succeeded_just_now(decision: Decision) -> bool:
    """A JobSet can also complete with pods of the attempt before, which do not count here."""
    replicas = decision.replicas.progress.succeeded.values()
    return decision.state.phase is Phase.SUCCEEDED and any(replicas)


def _is_between_attempts(decision: Decision) -> bool:
    """An attempt is listed only once it may start, since the job can end or pause before that."""
    state = decision.state
    restarting = state.phase is Phase.RESTARTING and not state.ledger.in_place
    if state.ledger.absent:
        return state.at_barrier  # The members wait for no old pod.
    held = decision.on_hold and (restarting or bool(state.ledger.pending_deletion))
    old_jobs_left = bool(state.ledger.counted_uids) and not state.ledger.in_place
    return state.at_barrier or (state.restarts_whole_job and (held or old_jobs_left))


def _answered_by_others(decision: Decision) -> Failure | None:
    """A failure that has just come to light, and that a batch Job or a JobSet retries."""
    last = decision.state.last_failure
    tolerated = any(each.failure == last for each in decision.replicas.tolerated)
    return None if tolerated or last == decision.previous.last_failure else last


def _index_of(attempts: Sequence[Attempt], failure: Failure) -> int:
    """The cache may show a failed pod only after another controller has restarted the job."""
    before = attempts[-2] if len(attempts) > 1 else None
    late = before is not None and before.end_time is not None and failure.time <= before.end_time
    return len(attempts) - 1 - late


def _is_open(attempts: Sequence[Attempt]) -> bool:
    return bool(attempts) and attempts[-1].end_time is None


def _with_failure(attempt: Attempt, failure: Failure) -> Attempt:
    brief = replace(failure, message=shorten(failure.message, MAX_ATTEMPT_MESSAGE))
    explains = attempt.cause == RESTARTED or ended_by_failure(attempt)
    return replace(attempt, failure=brief, cause=failure.reason if explains else attempt.cause)


def _with_start(attempt: Attempt, decision: Decision) -> Attempt:
    """One cold pod makes the attempt cold, since all ranks wait for the last."""
    told = [(kind, why) for number, kind, why in decision.starts if number == attempt.number]
    if attempt.start == "Cold" or not told:
        return attempt
    kind, why = min(told, key=lambda each: (each[0] != "Cold", each[1]))
    return replace(attempt, start=kind, cold_reason=why)


def _ended(attempt: Attempt, decision: Decision, now: datetime) -> Attempt:
    state, failure = decision.state, attempt.failure
    if state.phase is Phase.FAILED:
        cause, by_a_pod = str(state.failure_cause), state.failure_cause not in _NOT_BY_A_POD
    elif state.phase in (Phase.SUCCEEDED, Phase.SUSPENDED):
        cause, by_a_pod = state.phase.value, root_cause(decision) is not None
    else:
        cause, by_a_pod = RESIZED if state.ledger.resizing else RESTARTED, True
    end = state.completion_time or now
    if failure and by_a_pod:
        cause, end = failure.reason, min(failure.time, end)
    return replace(attempt, cause=cause, end_time=max(end, attempt.start_time))

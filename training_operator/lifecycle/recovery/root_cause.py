"""Tells the failure that came first from those of the peers that it took down."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.agent.assess.causes import with_last_words
from training_operator.model.failures import (
    FIRST_SIGNAL_CODE,
    ObservedFailure,
    Scope,
    Verdict,
    precedence,
)
from training_operator.model.observation import Observation
from training_operator.model.state import JobState

# Containers that are restarted in place this soon after a peer are taken to have gone down with it.
CASCADE_WINDOW = timedelta(minutes=1)
# A kubelet reports a crash a second or two late, and pods that ended together in any order.
ROOT_CAUSE_WAIT = timedelta(seconds=3)
_SIGTERM = FIRST_SIGNAL_CODE + 15


def failures_to_answer(failures: Sequence[Verdict]) -> list[Verdict]:
    """The failures to count, root cause first. A restart of a job or a group counts only one."""
    of_pods = sorted(
        (each for each in failures if each.observed),
        key=lambda each: _cause_first(each.observed) if each.observed else (),
    )
    others = [each for each in failures if not each.observed]
    return (
        [each for each in of_pods if each.scope is Scope.JOB][:1]
        or [each for each in others if each.scope is Scope.JOB]
        or _first_of_each_group(of_pods + others)
    )


def _first_of_each_group(failures: Sequence[Verdict]) -> list[Verdict]:
    first = {each.restart_group: each for each in reversed(failures) if each.scope is Scope.GROUP}
    return [each for each in failures if first.get(each.restart_group, each) is each]


def _cause_first(observed: ObservedFailure) -> tuple[object, ...]:
    """Peers' connection errors sort last, whatever their time: the cause may be raised later."""
    failure = observed.failure
    unexplained = observed.certainty == "Unknown" and failure.exit_code in range(FIRST_SIGNAL_CODE)
    doubt = 2 if observed.certainty == "Echo" else int(unexplained or observed.may_be_a_neighbours)
    return doubt, *precedence(failure), observed.reported_at or failure.time


def root_cause_due(
    first: Verdict, observation: Observation, now: datetime, agents_due: datetime | None
) -> datetime | None:
    """Until when a restart of a job or a group waits for an earlier failure to be reported.

    A process that loses a peer exits with an ordinary code, and the kubelet says only afterwards
    why it sent SIGTERM. Any other signal, or a disruption, is a cause in itself.
    """
    observed = first.observed
    if first.scope not in (Scope.JOB, Scope.GROUP) or observed is None or observed.pod is None:
        return None
    failure, end = observed.failure, observed.pod.end_of(observed.failure.container)
    ordinary = failure.exit_code in (*range(FIRST_SIGNAL_CODE), _SIGTERM)
    ordinary |= observed.may_be_a_neighbours
    echo = observed.certainty == "Echo"
    if observed.certainty == "Cause" or (not echo and (failure.disrupted or not ordinary)):
        return None
    if agents_due and (echo or observed.reported_at):
        return agents_due
    if observed.reported_at:
        return observed.reported_at + ROOT_CAUSE_WAIT
    # A node whose clock is ahead must not hold the job up.
    if not (end and end.finished_at and end.finished_at <= now):
        return None
    running = (pod for pod in observation.pods() if pod.status.phase == "Running")
    if not any(pod is not observed.pod or failure.exit_code == _SIGTERM for pod in running):
        return None
    return end.finished_at + ROOT_CAUSE_WAIT


def record_first_failure(
    state: JobState,
    new: Verdict | None,
    handled: Iterable[ObservedFailure],
    tolerated: Iterable[ObservedFailure],
    now: datetime,
) -> JobState:
    """Keeps in `last_failure` the first failure of the latest try.

    Only this sync sees `new`. Every sync sees the other failures again while their pods exist.
    One of those with no timestamp gets the current time, so it must not pass for a later failure.
    """
    seen_again = [(with_last_words(each), False) for each in handled]
    seen_again += [(each, True) for each in tolerated]
    seen_again.sort(key=lambda pair: (pair[0].attempt, precedence(pair[0].failure)))
    for each, independent in seen_again:
        last = state.last_failure
        later = last is not None and last.time < each.failure.time < now
        same_pod = last is not None and last.pod == each.pod_name
        state = _consider(state, each, begins_try=later and (independent or same_pod))
    if new and new.observed:
        state = _consider(state, new.observed, begins_try=_is_no_cascade(state, new))
    return state


def _is_no_cascade(state: JobState, new: Verdict) -> bool:
    last, observed = state.last_failure, new.observed
    if not (last and observed) or new.scope is Scope.JOB or observed.pod_name == last.pod:
        return True
    all_started = state.ledger.starting_since is None
    in_place = new.scope is Scope.NOTHING
    return all_started and (not in_place or observed.failure.time - last.time > CASCADE_WINDOW)


def _consider(state: JobState, candidate: ObservedFailure, *, begins_try: bool) -> JobState:
    last, ledger, failure = state.last_failure, state.ledger, candidate.failure
    created = candidate.created
    if last is None:
        began = None
    elif begins_try:
        began = failure.time
    elif ledger.try_began and failure.time < ledger.try_began:
        return state
    elif candidate.attempt > ledger.failure_attempt or (created and created > last.time):
        began = created
    elif candidate.pod_name == last.pod:
        # A pod that was being deleted has since ended, and has an exit code.
        learnt_more = last.exit_code is None and failure.exit_code is not None
        return replace(state, last_failure=failure) if learnt_more else state
    else:
        # The cache may have shown the effect before the cause. An echo names no pod, and is last.
        earlier = (not failure.pod, precedence(failure)) < (not last.pod, precedence(last))
        return replace(state, last_failure=failure) if earlier else state
    ledger = replace(ledger, failure_attempt=candidate.attempt, try_began=began)
    return replace(state, last_failure=failure, ledger=ledger)

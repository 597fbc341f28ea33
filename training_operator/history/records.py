"""What a sync records once its status is stored: a kept log, log lines, and the job's usage.

docs/progress.md lists the fields of the log lines.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from training_operator.history.attempts import ended_by_failure
from training_operator.history.bad_nodes import node_to_blame
from training_operator.history.devices import Held, held_by
from training_operator.history.kept_logs import KeepLog, log_to_keep, logs_of_stopping_pods
from training_operator.history.phases import Phases
from training_operator.model.decision import Decision
from training_operator.model.failures import FailureReason
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.state import JobState, Phase
from training_operator.model.status import Attempt, Failure

# A reason is copied from the pod, where anything may stand, so metrics name only these.
_METRIC_REASONS = {
    *FailureReason,
    *("StartError", "ContainerCannotRun", "ContainerStatusUnknown"),
    *("PreemptionByScheduler", "EvictionByEvictionAPI", "DeletionByTaintManager"),
    *("DeletionByPodGC", "DeadlineExceeded"),
}

_Fields = Mapping[str, str | int | bool | None]


class Record(Struct, frozen=True):
    """One line of the manager's log. It outlives the job."""

    event: Literal["failure", "verdict"]
    fields: Mapping[str, str | int | bool]
    reason: str = ""
    """The `reason` label of a failure. It is one of a fixed set."""
    node: str = ""
    """The node that a failure counts against, if any."""


class Usage(Struct, frozen=True):
    """What a job has used so far."""

    accelerators: int
    seconds: Callable[[datetime], Mapping[Any, float]]
    """The seconds of each phase, up to a given time."""


class History(Struct, frozen=True):
    log: KeepLog | None = None
    records: Sequence[Record] = ()
    usage: Usage | None = None
    stopping_pods: Mapping[str, str] = {}
    """The pods whose logs are followed to their end and kept, each with its container."""
    held: Held | None = None


def _records(model: JobModel, decision: Decision) -> Iterator[Record]:
    previous, state = decision.previous, decision.state
    if state.attempts != previous.attempts:
        known = {each.number for each in previous.attempts if ended_by_failure(each)}
        for attempt in state.attempts:
            if attempt.failure and ended_by_failure(attempt) and attempt.number not in known:
                yield _failure(_size(model, state), attempt, attempt.failure)
    if state.ended and not previous.ended:
        yield _verdict(_size(model, state), state)


def _failure(size: _Fields, attempt: Attempt, failure: Failure) -> Record:
    duration = (attempt.end_time or failure.time) - attempt.start_time
    fields = {
        **size,
        "attempt": attempt.number,
        "durationSeconds": int(duration.total_seconds()),
        **_cause(failure),
    }
    reason = failure.reason if failure.reason in _METRIC_REASONS else "Other"
    return Record("failure", _set(fields), reason, node_to_blame(failure))


def _verdict(size: _Fields, state: JobState) -> Record:
    spent, end = state.time_spent, state.completion_time
    seconds = spent.seconds(end) if spent and end else {}
    failed = state.phase is Phase.FAILED and not state.cancelled
    last = state.attempts[-1] if state.attempts and failed else None
    fields = {
        **size,
        "outcome": state.phase.value,
        "cause": str(state.failure_cause),
        "restarts": state.restarts,
        "freeRestarts": state.free_restarts,
        "durationSeconds": sum(seconds.values()),
        **{f"{phase}Seconds": total for phase, total in seconds.items()},
        **(_cause(last.failure) if last and last.failure and ended_by_failure(last) else {}),
    }
    return Record("verdict", _set(fields))


def _size(model: JobModel, state: JobState) -> _Fields:
    return {
        "pods": sum(group.pods for group in model.groups.values()),
        "accelerators": state.time_spent.accelerators if state.time_spent else 0,
    }


def _cause(failure: Failure) -> _Fields:
    """The failure's fields, without its message, which is the user's text and may be long."""
    return {
        "reason": failure.reason if failure.reason.isalnum() else "Other",
        "category": failure.category,
        "pod": failure.pod,
        "node": failure.node,
        "rank": failure.rank,
        "exitCode": failure.exit_code,
        "disrupted": failure.disrupted,
    }


def _set(fields: _Fields) -> dict[str, str | int | bool]:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def _usage(state: JobState) -> Usage | None:
    spent, timeline = state.time_spent, state.timeline
    if spent is None:
        return None
    return Usage(spent.accelerators, lambda now: Phases.read(spent, timeline, now).seconds(now))


def history_to_record(
    model: JobModel, decision: Decision, observation: Observation, *, deletes: bool
) -> History:
    return History(
        log_to_keep(model, decision, observation, deletes=deletes),
        list(_records(model, decision)),
        _usage(decision.state),
        logs_of_stopping_pods(model, decision, observation),
        held_by(decision.state, observation),
    )

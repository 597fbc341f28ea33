"""Translates between a TrainJob's status and the job's state."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.ledger import Ledger
from training_operator.model.state import FailureCause, JobState, Phase
from training_operator.model.status import common_fields
from training_operator.model.waiting import shorten
from training_operator.runtime.events import Event
from training_operator.trainjob.api.status import Condition, TrainJobLedger, TrainJobStatus

_LEDGER_VERSION = 2


def to_state(status: TrainJobStatus, start: datetime | None) -> JobState:
    """`start` is when the deadline began to run, if the status does not say."""
    ledger, end = Ledger.read(status.ledger), status.terminal_condition
    if status.ledger.version < _LEDGER_VERSION:
        # Release 0.1.0 counted nothing but the restarts of a failurePolicy.
        ledger = replace(
            ledger,
            attempt=status.restarts + status.free_restarts,
            job_restarts=status.restarts,
            free_job_restarts=status.free_restarts,
        )
    # Trainer records a resume as a condition, and stores no state.
    resumed = status.condition("Suspended", "False")
    start = resumed.last_transition_time if resumed else status.start_time or start
    ran = status.ledger.has_run if status.state else any(each.ready for each in status.jobs_status)
    phase = _phase(status)
    return JobState(
        phase=phase,
        has_run=ran,
        start_time=status.start_time if end else None if phase is Phase.SUSPENDED else start,
        completion_time=status.completion_time or (end.last_transition_time if end else None),
        failure_cause=end.reason if end and phase is Phase.FAILED else "",
        ledger=ledger,
        **common_fields(status),
    )


def with_state(
    stored: TrainJobStatus, decision: Decision, now: datetime
) -> tuple[TrainJobStatus, list[Event]]:
    state, previous = decision.state, decision.previous
    name = "Complete" if state.phase is Phase.SUCCEEDED else str(state.phase)
    conditions, events = stored.conditions, []
    active = not (state.ended or state.phase is Phase.SUSPENDED)
    if decision.resumed:
        events.append(Event("Resumed", "TrainJob is resumed"))
    if entered := _new_condition(decision, name, now):
        conditions = [entered]
        warning = name == "Failed" and not state.cancelled
        events.append(Event(entered.reason, entered.message, warning=warning))
    elif active:
        conditions = []  # The SDK reports Running only for a job that has no condition.
    if decision.restarting_because:
        message = shorten(f"the job is restarting because {decision.restarting_because}")
        events.append(Event("Restarting", message, warning=True))
    elif state.phase is Phase.RUNNING and previous.phase is not Phase.RUNNING:
        events.append(Event("Running", "the job's pods are running"))
    status = replace(
        stored,
        state=name,
        conditions=conditions,
        # As under Trainer, the deadline runs from the resume even while the job is queued.
        start_time=state.start_time or (now if active else None),
        completion_time=state.completion_time,
        ledger=stored.ledger if previous.ended else _stored_ledger(state),
        **common_fields(state),
    )
    return status, events


def _phase(status: TrainJobStatus) -> Phase:
    if end := status.terminal_condition:
        return Phase.FAILED if end.type == "Failed" else Phase.SUCCEEDED
    if status.condition("Suspended"):
        return Phase.SUSPENDED
    if status.state in (Phase.RUNNING, Phase.RESTARTING):
        return Phase(status.state)
    return Phase.NEW if status == TrainJobStatus() else Phase.CREATED


def _new_condition(decision: Decision, name: str, now: datetime) -> Condition | None:
    if end := decision.terminal_condition:
        reason = end.cause or ("AllJobsCompleted" if end.phase is Phase.SUCCEEDED else name)
        message = shorten(end.message) or ("the success policy is met" if not end.cause else "")
        if end.cause == FailureCause.DEADLINE_EXCEEDED:
            message = "TrainJob exceeded its active deadline"
        return Condition(name, "True", reason, message, end.time or now)
    if decision.state.phase is Phase.SUSPENDED and decision.previous.phase is not Phase.SUSPENDED:
        return Condition(name, "True", "Suspended", "TrainJob is suspended", now)
    return None


def _stored_ledger(state: JobState) -> TrainJobLedger:
    return TrainJobLedger(
        **msgspec.structs.asdict(state.ledger.write()),
        has_run=state.has_run,
        version=_LEDGER_VERSION if state.restarts or state.free_restarts else 1,
    )

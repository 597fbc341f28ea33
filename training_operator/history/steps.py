"""The steps that the planner calls to keep a job's history."""

from msgspec.structs import replace

from training_operator.history.attempts import next_attempts
from training_operator.history.kept_logs import log_to_keep
from training_operator.history.records import History, Usage, records
from training_operator.history.time_spent import next_time_spent
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.plan import Plan
from training_operator.model.snapshot import Snapshot


def with_history(model: JobModel, decision: Decision, snapshot: Snapshot) -> Decision:
    """Brings the attempts and the time spent up to date. The rest of the state must be final."""
    now, created = snapshot.timestamp, snapshot.job.metadata.creation_timestamp
    attempts, ended = next_attempts(decision, now)
    spent = next_time_spent(model, decision, ended, created, now)
    return replace(decision, state=replace(decision.state, attempts=attempts, time_spent=spent))


def history_to_record(
    model: JobModel, decision: Decision, observation: Observation, plan: Plan
) -> History:
    spent = decision.state.time_spent
    return History(
        log_to_keep(model, decision, observation, deletes=bool(plan.deletes)),
        list(records(model, decision)),
        Usage(spent.accelerators, spent.seconds) if spent else None,
    )

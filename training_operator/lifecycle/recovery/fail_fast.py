"""`agent.failFast`: a bug that stops two attempts before their first step would stop all others."""

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.model.failures import Verdict, gist
from training_operator.model.state import JobState


def is_early_bug(state: JobState, agents: Assessment, verdict: Verdict) -> bool:
    """Whether a job that fails fast has had a Program fault before the attempt's first step."""
    model, observed = agents.model, verdict.observed
    if not (model.agent and model.agent.fail_fast and model.restarts_whole_job and observed):
        return False
    early = observed.before_first_step and not agents.inbox.has_progress_report(state)
    return early and observed.failure.category == "Program"


def failing_fast(state: JobState, agents: Assessment, failures: list[Verdict]) -> list[Verdict]:
    """A rule that retries for free holds, since its author expects the fault to repeat."""
    if not (failures and state.ledger.failed_early and state.last_failure):
        return failures
    first = failures[0]
    same = first.failure and gist(first.failure) == gist(state.last_failure)
    if not (same and first.action == "Retry" and is_early_bug(state, agents, first)):
        return failures
    message = f"the same error came twice before any step: {first.message}"
    return [replace(first, action="FailJob", message=message)]

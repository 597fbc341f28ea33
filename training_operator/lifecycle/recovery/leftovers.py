"""A restart in place keeps the pods' files, and a command such as `git clone` may fail on those.

A job that did not ask for the agent would have had new pods, so it gets them, and pays no retry.
"""

from msgspec.structs import replace

from training_operator.agent.assess.assessment import Assessment
from training_operator.model.failures import FailureReason, Verdict, gist
from training_operator.model.state import JobState


def may_be_leftovers(state: JobState, agents: Assessment, verdict: Verdict) -> bool:
    """Whether an attempt that began in place has failed in a new way, before it got anywhere."""
    observed, before = verdict.observed, state.last_failure
    in_place = state.ledger.in_place and not state.at_barrier
    if not (agents.model.agent_is_optional and in_place and observed and before):
        return False
    failure = observed.failure
    own = failure.reason == FailureReason.ERROR and observed.certainty in ("Cause", "Unknown")
    early = observed.before_first_step or failure.rank is None
    advanced = any(each.report.advanced for each in agents.agents)
    same = (failure.exit_code, gist(failure)) == (before.exit_code, gist(before))
    return own and early and not (advanced or same)


def excusing_leftovers(
    state: JobState, agents: Assessment, failures: list[Verdict]
) -> list[Verdict]:
    if failures and may_be_leftovers(state, agents, failures[0]):
        return [replace(failures[0], action="RetryForFree"), *failures[1:]]
    return failures

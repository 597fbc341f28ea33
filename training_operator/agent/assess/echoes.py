"""Looks for the cause of an echo, which is a rank's error in talking to a peer.

The peer may have left with an exit code that has failed nothing yet, or with none, or be stuck. So
all agents are asked. If they know of nothing, the echo is the failure, and blames nobody. If one
has fallen silent, it is a disruption.

The wait for a cause is 3 s, up to 10 s while an agent has yet to answer, and 25 s while one has yet
to reach a new manager. For a time-out, the ranks are also looked at as for a hang.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.assess.causes import agents_failure, excused_if_echo, last_words
from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.assess.suspects import blame_hang
from training_operator.agent.protocol import left_early
from training_operator.model.failures import ObservedFailure
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.state import JobState
from training_operator.model.waiting import shorten

# The agents have this long to look into their ranks, and to answer.
ANSWER_WAIT = timedelta(seconds=10)
# An agent that has reported more lately than this is only slow to answer.
_MISSING = ANSWER_WAIT / 2


class Inquiry(Struct, frozen=True):
    observation: Observation
    """With what has been found."""
    probe: int = 0
    """Nonzero while an echo has no certain cause; asks the agents for what they know."""
    due: datetime | None = None
    """Until then, an agent may still answer."""


def inquire(
    model: JobModel,
    state: JobState,
    observation: Observation,
    agents: Sequence[AgentPod],
    now: datetime,
) -> Inquiry:
    failures = list(observation.new_failures(state.ledger)) if model.restarts_whole_job else []
    echoes = [each for each in failures if each.certainty == "Echo"]
    if not echoes or state.at_barrier or any(each.failure.disrupted for each in failures):
        return Inquiry(observation)
    echo = min(echoes, key=lambda each: (not each.timed_out, each.failure.time))
    observation = _with_ranks_that_left(state, observation, agents, echo)
    # This value stays the same while more echoes arrive. A hang's probe is never so low.
    probe = state.attempt_number + 1
    since = echo.reported_at or echo.failure.time
    # A pod that was made after the echo knows nothing of it, and 0.2.0's agents tell nothing.
    asked = [
        each
        for each in agents
        if (each.pod.metadata.creation_timestamp or since) <= since and each.report.version != 1
    ]
    answered = [each for each in asked if each.has_begun and _has_answered(each, probe)]
    silent = [each for each in asked if each.is_live and not _has_answered(each, probe)]
    due = max((max(since, each.expected_since) + ANSWER_WAIT for each in silent), default=now)
    if now < due:
        return Inquiry(observation, probe, due)
    explained = any(each.certainty != "Echo" for each in observation.new_failures(state.ledger))
    if not explained and any(e.received and e.received.time < now - _MISSING for e in silent):
        # An agent that was in touch is missing, and its rank is the likeliest cause.
        return Inquiry(_excused(observation))
    if explained or not (echo.timed_out and answered):
        return Inquiry(observation, probe)
    line = echo.failure.message.partition("\n")[0]
    replica, hang = blame_hang(state, answered, since, "a collective timed out", line)
    return Inquiry(_with(observation, replica, hang), probe)


def _excused(observation: Observation) -> Observation:
    replicas = {
        replica: replace(
            found,
            failure=found.failure and excused_if_echo(found.failure),
            failed_pods=list(map(excused_if_echo, found.failed_pods)),
        )
        for replica, found in observation.replicas.items()
    }
    return replace(observation, replicas=replicas)


def _has_answered(agent: AgentPod, probe: int) -> bool:
    return agent.report.probe == probe and agent.report.stacks is not None


def _with_ranks_that_left(
    state: JobState, observation: Observation, agents: Sequence[AgentPod], echo: ObservedFailure
) -> Observation:
    """Adds the ranks whose pods have succeeded, and gives words to those that left with none."""
    for agent in agents:
        succeeded = agent.pod.status.phase == "Succeeded" and not agent.leaving
        if succeeded and (found := last_words(agent.pod, agent.container)):
            left = agents_failure(state, agent, found, echo.reported_at or echo.failure.time)
            observation = _with(observation, agent.replica, left)

    def worded(observed: ObservedFailure) -> ObservedFailure:
        failure = observed.failure
        if failure.message or not observed.reported_at or failure.exit_code != 0:
            return observed
        message = shorten(left_early(failure.rank, echo.failure.message))
        return replace(observed, failure=replace(failure, message=message))

    replicas = {
        replica: replace(found, failed_pods=list(map(worded, found.failed_pods)))
        for replica, found in observation.replicas.items()
        if found.failed_pods
    }
    return replace(observation, replicas={**observation.replicas, **replicas})


def _with(observation: Observation, replica: Replica, failure: ObservedFailure) -> Observation:
    found = observation.replicas[replica]
    found = replace(found, failed_pods=[*found.failed_pods, failure])
    return replace(observation, replicas={**observation.replicas, replica: found})

"""The evidence that an agent leaves in its container's termination message."""

import msgspec

from training_operator.agent.inbox import AgentFailure

_PREFIX = "training-agent: "


def read_termination(message: str) -> AgentFailure | None:
    """The first line is JSON after a prefix, and the rest is the failure's own message."""
    if not message.startswith(_PREFIX):
        return None
    head, _, text = message.removeprefix(_PREFIX).partition("\n")
    try:
        failure = msgspec.json.decode(head, type=AgentFailure)
    except (msgspec.DecodeError, RecursionError):
        return None
    failure.message = text
    return failure

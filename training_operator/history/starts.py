"""Notes in the present attempt whether it has started warm, and why not."""

from msgspec.structs import replace

from training_operator.model.decision import Decision
from training_operator.model.status import Attempt


def with_start(attempts: tuple[Attempt, ...], decision: Decision) -> tuple[Attempt, ...]:
    """One cold pod makes the attempt cold, since all ranks wait for the last."""

    def noted(attempt: Attempt) -> Attempt:
        told = [(kind, why) for number, kind, why in decision.starts if number == attempt.number]
        if attempt.start == "Cold" or not told:
            return attempt
        kind, why = min(told, key=lambda each: (each[0] != "Cold", each[1]))
        return replace(attempt, start=kind, cold_reason=why)

    return tuple(map(noted, attempts)) if decision.starts else attempts

"""Tells from the ranks of a job that stands still which of them the others wait for.

Who does not answer and the collectives' counters come first. Stacks come last, since a rank that
waits under NCCL may stand at any line.

These signs narrow the suspects down, in this order:
- The rank gives no stack, is stopped, or is blocked in the kernel.
- It has enqueued fewer collectives than another rank, or has none pending while another has.
- It is handling an exception.
- It is not waiting in a collective, in backward() or for its device. If no rank waits, its stack is
  the rarest.

If all ranks that still run are waiting, the suspect is one that has ended. A pod and a node are
named only if they hold all suspects.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from training_operator.agent.assess.causes import blameless, failure_in
from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.program.places import places
from training_operator.agent.protocol import Stack
from training_operator.model.failures import FailureReason, ObservedFailure
from training_operator.model.job import Replica
from training_operator.model.ledger import format_ranges
from training_operator.model.state import JobState
from training_operator.model.waiting import some

# The innermost frame of a rank that waits for its peers. One that writes a checkpoint does not.
_IN_COLLECTIVE = re.compile(
    r"torch/distributed/(?!elastic|run|launch|checkpoint)|/mpi4py/|/horovod/|/deepspeed/comm/"
    r"|/multihost_utils\.py|/jax/_src/distributed\.py"
)
# A rank there may be waiting for its peers, or be stuck in work of its own.
_MAY_WAIT = re.compile(
    r" in _engine_run_backward$|torch/nn/parallel/distributed\.py|/jax/_src/|/torch/cuda/"
    r"| in (item|synchronize)$"
)
_STATES = {"D": "is blocked in the kernel (state D)", "T": "is stopped by a signal (state T)"}
_MAX_STACKS_TEXT = 32_768


class _Rank(NamedTuple):
    agent: AgentPod
    stack: Stack


def blame_hang(
    state: JobState,
    agents: Sequence[AgentPod],
    since: datetime,
    headline: str,
    time_out: str | None = None,
) -> tuple[Replica, ObservedFailure]:
    """`time_out` is the error of a rank that has given up waiting, if one has."""
    agents = sorted(agents, key=lambda each: each.pod.metadata.name)
    ranks = [_Rank(agent, stack) for agent in agents for stack in agent.report.stacks or ()]
    suspects = _suspects(ranks, timed_out=time_out is not None)
    groups: dict[tuple[tuple[str, ...], str], list[_Rank]] = defaultdict(list)
    for each in (*suspects, *(each for each in ranks if not _is_in(each, suspects))):
        groups[each.stack.frames, _doing(each.stack)].append(each)
    told = [f"{_named(members)} {doing}" for (_, doing), members in groups.items()]
    message = "\n".join(filter(None, ["; ".join([headline, *told[:3]]), time_out]))

    agent = suspects[0].agent if suspects else agents[0]
    failure = failure_in(agent, FailureReason.HANG, since, message)
    if len(suspects) == 1:
        failure.rank = suspects[0].stack.rank
    if suspects and all(each.stack.state == "D" for each in suspects):
        failure.category = "Node"
    if len({each.agent.pod.metadata.uid for each in suspects}) != 1:
        failure = blameless(failure)
    stacks = ("\n  ".join([f"{_named(group)}:", *key[0]]) for key, group in groups.items())
    evidence = ObservedFailure(
        failure,
        agent.pod,
        state.ledger.attempt,
        certainty="Cause",
        reported_at=since,
        log="\n\n".join(stacks)[:_MAX_STACKS_TEXT],
    )
    return agent.replica, evidence


def _suspects(ranks: Sequence[_Rank], *, timed_out: bool) -> list[_Rank]:
    """Each sign narrows the suspects down. One that all ranks show, or none, tells nothing."""
    ended = [each for each in ranks if each.stack.state == "X"]
    ranks = [each for each in ranks if each.stack.state != "X"]
    if ended and ranks and all(_waits(each.stack) for each in ranks):
        return ended
    if len(ranks) == 1 and not timed_out:
        return ranks
    candidates = [each for each in ranks if not each.stack.echoed]
    suspects: list[_Rank] = []
    for sign in _signs([each.stack for each in ranks], timed_out=timed_out):
        shown = [each for each in suspects or candidates if sign(each.stack)]
        if shown and (timed_out or len(shown) < len(ranks)):
            suspects = shown
    return suspects


def _signs(stacks: Sequence[Stack], *, timed_out: bool) -> Iterator[Callable[[Stack], bool]]:
    yield lambda stack: bool(stack.state) or not stack.frames
    most = max((each.collectives or 0 for each in stacks), default=0)
    yield lambda stack: _is_idle(stack) and (stack.collectives or 0) < most
    if timed_out or any(each.pending for each in stacks):
        yield _is_idle
    if not all(each.exception for each in stacks):
        yield lambda stack: bool(stack.exception)
    if timed_out or any(map(_waits, stacks)):
        yield lambda stack: not _waits(stack)
    elif len(counts := Counter(each.frames for each in stacks).most_common()) > 1:
        rarest, fewest = counts[-1]
        if fewest < counts[-2][1]:
            yield lambda stack: stack.frames == rarest


def _is_idle(stack: Stack) -> bool:
    """Whether the counters show that the rank waits in no collective. They miss gloo's recv()."""
    return stack.collectives is not None and not (stack.pending or _stands(stack, _IN_COLLECTIVE))


def _waits(stack: Stack) -> bool:
    known = stack.pending or stack.echoed or stack.waits_for_device
    return known or _stands(stack, _IN_COLLECTIVE) or _stands(stack, _MAY_WAIT)


def _stands(stack: Stack, where: re.Pattern[str]) -> bool:
    return any(map(where.search, stack.frames[-1:]))


def _is_in(rank: _Rank, ranks: Sequence[_Rank]) -> bool:
    return any(rank is each for each in ranks)


def _doing(stack: Stack) -> str:
    if stack.state == "X":
        return f"has left ({stack.exception or 'with no error'})"
    words = [_STATES.get(stack.state, ""), *(f"at {each}" for each in places(stack.frames, 1))]
    if any("/torch/utils/data/" in each and " in _try_get_data" in each for each in stack.frames):
        words.append("waiting for its data loader's workers")
    if stack.exception and not stack.echoed:
        words.append(f"handling {stack.exception}")
    return " ".join(filter(None, words)) or ("gave up" if stack.echoed else "gave no stack")


def _named(members: Sequence[_Rank]) -> str:
    ranks = {each.stack.rank for each in members if each.stack.rank is not None}
    if not ranks:
        return f"pod {some((each.agent.pod.metadata.name for each in members), 1)}"
    return f"rank{'s' if len(ranks) > 1 else ''} {format_ranges(ranks)}"

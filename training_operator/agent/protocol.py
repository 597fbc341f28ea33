"""What an agent and the operator say to each other. Both ends run this file.

An agent posts a Report with its whole state, and the answer is a Directive. The server holds the
answer back until it has a directive that the agent lacks, for at most HOLD_SECONDS. An agent with
news abandons its open request and posts again.

A job keeps its agents while the operator is upgraded. So messages only gain fields, each with a
default, and both ends ignore the fields that they do not know. Version 1 is release 0.2.0's: it
has no sequence numbers, and neither Wait nor End.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal

VERSION = 2
HOLD_SECONDS = 10
MAX_BODY = 64 * 1024
# A directive can hold words of the job's command, and the API server stores no larger job.
MAX_DIRECTIVE = 4 * 1024 * 1024
MAX_STACKS = 256
MAX_PROFILES = 16
MAX_REASON = 200
TERMINATION_PREFIX = "training-agent: "
MAX_TERMINATION_MESSAGE = 4096

_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")

MAX_NUMBER = 2**31 - 1
_MAX_FRAMES = 100
_PARTS, _MAX_PLACES, _MAX_LINE = 3, 10, 200


Certainty = Literal["Cause", "Unknown", "Echo"]
Category = Literal["Program", "OutOfMemory", "Device", "Network", "Node", "Unknown"]


@dataclass(frozen=True)
class Directive:
    """What the operator wants of an agent.

    Run: start `attempt` unless it has run here. A restart in place may follow.
    Exit: the same, but exit when the command does.
    Stop: end the attempts before `attempt`, and start nothing.
    Wait: start nothing, and leave a running command alone.
    End: the job is over. Start nothing, and exit when no command runs.
    """

    action: Literal["Run", "Exit", "Stop", "Wait", "End"]
    attempt: int = 0
    sigterm: bool = False
    """With Stop, every rank gets SIGTERM. Otherwise a rank is killed once it cannot be saving."""
    suspects: tuple[int, ...] = ()
    """The ranks that are suspected of a hang."""
    after_crash: bool = False
    """With Wait or End, a SIGTERM will only clear up after a crash, so a save may finish first."""
    probe: int = 0
    """A new value asks for a report at once, with stacks after so many seconds of silence."""
    stacks_after_seconds: float = 0
    peer_failed: bool = False
    """With a probe, a rank has failed with an echo, so whatever could explain that is a failure."""
    replaced: bool = False
    """With Stop, the job has gone on without this pod. Kill the ranks, unsaved, and exit."""
    step_overdue: bool = False
    """The job's next step is overdue. An agent that sees no steps is to look at its ranks too."""
    hang_said: bool = False
    """The job's status says that it hangs."""
    has_stepped: bool = False
    """The attempt has shown a step in a way that other pods may not, such as a printed line."""
    variables: tuple[tuple[str, str], ...] = ()
    """In an attempt with fewer pods, the names and values to set, in order. Each is expanded."""
    words: tuple[tuple[int, str], ...] = ()
    """The same for the words of the command, by their positions."""


@dataclass(frozen=True)
class Failure:
    """Why an attempt failed in one pod."""

    certainty: Certainty = "Unknown"
    """Cause is a rank's own exception or signal, and Echo an error in talking to a peer."""
    rank: int | None = None
    exit_code: int = 1
    message: str = ""
    age_seconds: float = 0
    log_tail: str = ""
    attempt: int | None = None
    """Version 1 leaves it out."""
    gave_up: bool = False
    """The agent exits because it has waited too long for the operator, with no fault of its own."""
    category: Category = "Unknown"
    oom_killed: bool = False
    timed_out: bool = False
    """The echo is a time-out, so the peer at fault may be stuck and not gone."""
    before_first_step: bool = False
    elsewhere: bool = False
    """The rank ran in another pod, as mpirun's do."""

    def __post_init__(self) -> None:
        _check(rank=self.rank, ageSeconds=self.age_seconds, attempt=self.attempt)
        _check(255, exitCode=self.exit_code)


@dataclass(frozen=True)
class Stack:
    rank: int | None = None
    frames: tuple[str, ...] = ()
    """`file:line in function`, innermost last. There are none if the rank did not answer."""
    state: str = ""
    """D if the kernel has held the rank throughout, T if it is stopped, and X if it has ended."""
    collectives: int | None = None
    """How many it has enqueued in the default process group."""
    pending: bool = False
    """A collective of its own has yet to complete, in any group."""
    waits_for_device: bool = False
    echoed: bool = False
    """It has failed in talking to a peer, so it was waiting for one."""
    exception: str = ""
    """The one that it is handling, or what it has ended with."""

    def __post_init__(self) -> None:
        _check(rank=self.rank)
        _check(_MAX_FRAMES, frames=len(self.frames))


@dataclass(frozen=True)
class Steps:
    """The steps that one attempt has made in one pod. The ages are those of their ends."""

    source: Literal["Optimizer", "ProgressPattern"]
    first: int
    last: int
    numbering: int = 0
    """With 0 they count from 1. Otherwise they are the whole run's, and a higher value is surer."""
    first_age: float = 0
    last_age: float = 0
    longest_gap: float = 0
    seconds_per_step: float = 0
    """This and the gap are 0 until the second step."""
    ended_age: float | None = None
    """Set once the scripts of all the pod's ranks have ended, and Python only exits."""

    def __post_init__(self) -> None:
        _check(first=self.first, last=self.last, firstAge=self.first_age, lastAge=self.last_age)
        _check(longestGap=self.longest_gap, secondsPerStep=self.seconds_per_step)
        _check(endedAge=self.ended_age)


@dataclass(frozen=True)
class Place:
    """A line of own code at which a rank spends time other than waiting for its peers."""

    phase: Literal["", "loading", "forward", "backward", "optimizer"]
    line: str
    seconds: float
    """In each step."""
    asleep: bool = False
    """Whether it mostly sleeps there, as for I/O."""

    def __post_init__(self) -> None:
        _check(seconds=self.seconds)
        _check(_MAX_LINE, line=len(self.line))


@dataclass(frozen=True)
class Profile:
    """How a rank has spent some thirty steps. Each figure is the median of a third of them."""

    rank: int
    work: str
    """Ranks can be compared if this is the same."""
    seconds: tuple[float, ...]
    """The time of a step."""
    own: tuple[float, ...]
    """The part of that time in which the rank did not wait for its peers."""
    places: tuple[Place, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.seconds) == len(self.own) == _PARTS:
            raise ValueError(f"a profile has {_PARTS} parts")
        for seconds in (*self.seconds, *self.own):
            _check(seconds=seconds)
        _check(rank=self.rank)
        _check(_MAX_PLACES, places=len(self.places))
        _check(_MAX_LINE, work=len(self.work))


@dataclass(frozen=True)
class Report:
    attempt: int
    """The latest attempt that ran in the pod. While Waiting, the one that the pod was made for."""
    state: Literal["Waiting", "Running", "Stopped"]
    """Running means that some process of the command is left."""
    version: int = 1
    sequence: int = 0
    """It grows with each report, so that a late one cannot replace a newer one."""
    answered: int = 0
    """The sequence number of the latest report whose answer the agent has acted on."""
    silent_seconds: float = 0
    progressed: bool = False
    advanced: bool = False
    """The attempt's output shows a step that the attempt before did not end on."""
    interrupted: bool = False
    """The agent has ended the command for a Stop, or is doing so."""
    in_grace_period: bool = False
    """The command is being stopped, and its time is not up yet."""
    terminating: bool = False
    """The agent got SIGTERM, so its container is about to end."""
    container_restarts: int = 0
    failure: Failure | None = None
    stacks: tuple[Stack, ...] | None = None
    probe: int = 0
    """The latest one that the agent has answered."""
    steps: Steps | None = None
    profiles: tuple[Profile, ...] = ()
    """Only those that are new."""
    findings: int = 0
    """It grows when a profile differs from the rank's earlier ones."""
    stands_still: bool = False
    """The next step is overdue, and `stacks` do not move."""
    start: Literal["", "Warm", "Cold"] = ""
    """Whether a restart's processes have found their standbys."""
    cold_reason: str = ""
    final: bool = False
    """The agent is about to exit, and only tells its last steps. It needs no directive."""
    directive: Directive | None = field(default=None, repr=False)
    """Version 1 repeats its latest directive in place of `answered`."""

    def __post_init__(self) -> None:
        _check(attempt=self.attempt, silentSeconds=self.silent_seconds)
        _check(MAX_STACKS, stacks=len(self.stacks or ()))
        _check(MAX_PROFILES, profiles=len(self.profiles))
        _check(MAX_REASON, coldReason=len(self.cold_reason))


def encode(message: Directive | Report) -> bytes:
    return json.dumps({"version": VERSION, **_to_json(message)}).encode()


def decode_directive(body: bytes) -> Directive:
    """Raises ValueError or TypeError. The server checks reports by type, as it cannot trust one."""
    given = snake_case(json.loads(body))
    known = {each.name: given[each.name] for each in fields(Directive) if each.name in given}
    pairs = {name: tuple(map(tuple, known.get(name, ()))) for name in ("variables", "words")}
    return Directive(**{**known, **pairs, "suspects": tuple(known.get("suspects", ()))})


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replaces `$(NAME)` as a kubelet does. An unknown name stays, and `$$` stands for `$`."""
    return _REFERENCE.sub(
        lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text
    )


def termination_message(failure: Failure) -> bytes:
    """A line of JSON after a prefix, and then the failure's own message."""
    head = _to_json(failure)
    del head["message"], head["logTail"]
    head["ageSeconds"] = round(failure.age_seconds)
    text = f"{TERMINATION_PREFIX}{json.dumps(head)}\n{failure.message}"
    return text.encode()[:MAX_TERMINATION_MESSAGE]


def restart_notice(attempt: int) -> str:
    """The agent prints this before an attempt that follows another in the same container."""
    return f"restarting in place, attempt {attempt}"


def left_early(rank: int | None, echo: str) -> str:
    """The message for a rank that ended with no error, while its peers still needed it."""
    who = "a rank" if rank is None else f"rank {rank}"
    # Nothing shows which of the two is the bug, as both end in the same way.
    why = "or does not call the collective in which a peer then failed"
    return f"{who} left early with no error, {why}: {echo}"


def valid_rank(number: int | None) -> int | None:
    """A rank is read from a variable such as RANK, which a user may have set to anything."""
    return number if number is not None and 0 <= number <= MAX_NUMBER else None


def snake_case(value: Any) -> Any:
    """Renames the keys of a decoded message to the names of the fields above."""
    if isinstance(value, dict):
        return {_snake_case_name(k): snake_case(v) for k, v in value.items()}
    return [snake_case(each) for each in value] if isinstance(value, list) else value


def _snake_case_name(name: str) -> str:
    return _known_name(name) if len(name) < _MAX_LINE else name


@lru_cache(maxsize=256)
def _known_name(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()


@lru_cache(maxsize=256)
def _camel_case_name(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def _to_json(message: Directive | Report | Failure) -> dict[str, Any]:
    def camel_case(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {_camel_case_name(name): value for name, value in pairs}

    return asdict(message, dict_factory=camel_case)


def _check(most: int = MAX_NUMBER, **numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 <= number <= most:
            raise ValueError(f"{name} must be from 0 to {most}")

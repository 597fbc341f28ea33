"""Works out why an attempt failed, from exceptions, exit codes and the last output."""

from __future__ import annotations

import re
import signal
from time import monotonic

from ..protocol import Certainty, Failure, valid_rank
from .output import MAX_TAIL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json

# An exception in a process that is no rank explains the command's exit only this soon after it.
EXCEPTION_EXPIRES_SECONDS = 30.0
MAX_MESSAGE = 1000

# From the least to the most certain.
CERTAINTIES: tuple[Certainty, ...] = ("Echo", "Unknown", "Cause")
ECHO, UNKNOWN, CAUSE = CERTAINTIES
# What a rank says when a peer has failed.
COMMUNICATION_ERROR = re.compile(
    r"Dist(Backend|Network|Store)Error|Rendezvous(Connection|Closed|Timeout)Error"
    r"|gloo/transport|Gloo \w[\w -]* failed|Connection closed by (remote )?peer"
    r"|NCCL (error|communicator was aborted)|nccl(Remote|System)Error|collective operation timeout"
    r"|JAX distributed service detected|CoordinationServiceError|HorovodInternalError"
)
# How mpirun names the rank that ended the job. Its ranks run in other pods, beyond the hook.
MPIRUN_RANK = re.compile(
    r"MPI_ABORT was invoked on rank (\d+)|noticed that process rank (\d+)"
    r"|Process name: \[(?:\[\d+,\d+\]|\S+@\d+),(\d+)\]"
)
PRINTED_EXCEPTION = re.compile(r"Traceback \(most recent call last\):\n((?: .*\n)+)(\w.*)")


def shell_code(code: int) -> int:
    """An exit code as a shell gives it: 128+N for signal N, which Python gives as -N."""
    return code if code >= 0 else 128 - code


class Finding:
    """One explanation of the attempt's failure. The most certain one is reported."""

    def __init__(
        self, certainty: Certainty, rank: int | None, code: int, message: str, traceback: str = ""
    ) -> None:
        self.certainty, self.rank, self.code = certainty, valid_rank(rank), code % 256
        self.message, self.traceback = message[:MAX_MESSAGE], traceback
        self.at = monotonic()

    @property
    def weight(self) -> int:
        return CERTAINTIES.index(self.certainty)

    def report(self, tail: str) -> Failure:
        # The hook speaks before Python prints the traceback.
        if self.traceback.rstrip().rpartition("\n")[2] not in tail:
            tail += self.traceback
        tail = tail.encode(errors="replace")[-MAX_TAIL:].decode(errors="ignore")
        age = monotonic() - self.at
        return Failure(self.certainty, self.rank, self.code, self.message, age, tail)


def exception_message(summary: str, frames: list[str]) -> str:
    lines = [summary, *(f"  {frame}" for frame in frames)]
    while len(lines) > 2 and len("\n".join(lines)) > MAX_MESSAGE:
        del lines[1]
    # A name that is not valid UTF-8 reaches Python as surrogates, which the server would refuse.
    return "\n".join(lines)[:MAX_MESSAGE].encode(errors="replace").decode()


def exception_failure(event: Json) -> Finding:
    """The first exception of a chain decides: cleaning up after it often fails as well."""
    first, last = event["first"], event["last"]
    echo = COMMUNICATION_ERROR.search(first["summary"])
    shown = first if COMMUNICATION_ERROR.search(last["summary"]) else last
    message = exception_message(shown["summary"], shown["frames"])
    return Finding(ECHO if echo else CAUSE, event["rank"], 1, message, event["traceback"])


def exit_failure(certainty: Certainty, rank: int | None, code: int, tail: str) -> Finding:
    """For a process that left no exception. NCCL and JAX abort when a peer has gone."""
    if code in (1, 128 + signal.SIGABRT) and COMMUNICATION_ERROR.search(tail[-4096:]):
        certainty = ECHO
    names = {128 + number: number.name for number in signal.Signals}
    message = f"killed by {names[code]}" if code in names else f"exited with code {code}"
    # After a launcher's verdict, the last lines are the launcher's own.
    if certainty != CAUSE:
        last_lines = "\n".join(tail.strip().splitlines()[-10:])
        message = f"{message}\n{last_lines[len(message) + 1 - MAX_MESSAGE :]}".strip()
    return Finding(certainty, rank, code, message)


def mpirun_failure(rank: int, code: int, tail: str) -> Finding:
    """The rank's exception is known only from what it has printed."""
    failure = exit_failure(CAUSE, rank, code, "")
    if printed := PRINTED_EXCEPTION.search(tail):
        found = re.findall(r'File "(.*)", line (\d+), in (.*)', printed[1])[-5:]
        frames = [f"{file}:{line} in {function}" for file, line, function in found]
        failure.message = exception_message(printed[2], frames)
    return failure


class Evidence:
    """What is known of why one attempt failed."""

    def __init__(self) -> None:
        self.failure: Finding | None = None
        # A helper's exception may be expected, and torchrun may retry a rank. So an exception
        # waits here, by rank, until a launcher's verdict or the command's exit confirms it.
        self._raised: dict[int | None, Finding] = {}

    def add_exception(self, event: Json, command_pid: int, tail: str) -> None:
        if "children" in event:
            # torchrun also lists the ranks that it ended itself, after the first had failed.
            children = event["children"]
            children = [each for each in children if each[1] != -signal.SIGTERM] or children
            for rank, code in children:
                raised = self._recent(rank) if code in (1, -signal.SIGABRT) else None
                self._keep(raised or exit_failure(CAUSE, rank, shell_code(code), tail))
            return
        failure = self._raised[event["rank"]] = exception_failure(event)
        if event["fatal"] or event["pid"] == command_pid:
            self._keep(failure)

    def add_exit(self, code: int, tail: str) -> None:
        if self.failure:
            return  # The exit only follows from it, and must not turn an echo into more.
        raised = [each for each in map(self._recent, self._raised) if each and code == 1]
        if raised:
            self._keep(max(raised, key=lambda each: (each.weight, each.at)))
        elif named := MPIRUN_RANK.search(tail):
            self._keep(mpirun_failure(int(named[named.lastindex or 0]), code, tail))
        else:
            self._keep(exit_failure(UNKNOWN, None, code, tail))

    def _recent(self, rank: int | None) -> Finding | None:
        raised = self._raised.get(rank)
        return raised if raised and monotonic() < raised.at + EXCEPTION_EXPIRES_SECONDS else None

    def _keep(self, failure: Finding) -> None:
        if self.failure is None or failure.weight > self.failure.weight:
            self.failure = failure

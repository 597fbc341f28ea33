"""Reads a finding from how one process has ended, or from the output where the hook saw none."""

from __future__ import annotations

import os
import re

from .explain import ECHO, RELAYED, explain
from .finding import ABORTED, MAX_MESSAGE, Finding, bare_exit, best
from .membership import JOINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .members import Member
    from .transcript import PrintedError, PrintedErrors

# How mpirun names the rank that ended the job. Its ranks run in other pods, beyond the hook.
_MPIRUN_RANK = (
    r"MPI_ABORT was invoked on rank (\d+)|noticed that process rank (\d+)"
    r"|Process name: \[(?:\[\d+,\d+\]|\S+@\d+),(\d+)\]"
)
# torchrun's summary often names a victim, but no victim dies of another signal than these two.
_TORCHRUN_RANK = r"Root Cause.*\n(?:.*\n){3} *rank +: (\d+) .*\n *exitcode +: -(?!15|6\b)(\d+)"


def of_member(member: Member, printed: PrintedErrors) -> Finding | None:
    """None if the process has not failed or left, or was only killed by its launcher."""
    code, lines = member.own_code, native_lines(member, printed)
    if not (member.is_hooked or lines) and (lines := _its_traceback(member, printed)):
        code = 1
    raised = explain(member.error, member.rank, member.directory) if member.error else None
    if found := best([raised, *(_explained(each, member.directory) for each in lines)]):
        if lines:
            code = code or ABORTED
        elif code is None and member.left:
            code = 1  # It is still on its way out.
        if found.certainty == "Cause" and not code:
            found.certainty = "Unknown"
    elif code:
        found = bare_exit("Cause", code, announced=code == member.announced_code)
    elif member.level == JOINED and member.left:
        found = Finding("Unknown", "Program", "")
    else:
        return None
    found.rank, found.code = member.rank, 1 if member.raised else code or 0
    found.at = min([member.failed_at or found.at, *(each.at for each in lines)])
    found.stepped = member.stepped or not member.error
    return found


def native_lines(member: Member, printed: PrintedErrors) -> list[PrintedError]:
    """What native code has printed for the process. Some such lines do not name their rank."""
    lines = [each for each in printed.since(member.started_at) if each.native]
    named = [each for each in lines if member.is_rank and each.rank == member.rank is not None]
    if named or member.error or member.left or member.own_code not in (1, ABORTED):
        return named
    recent = printed.before(member.failed_at)
    return [each for each in lines[::-1] if each.rank is None and each in recent]


def of_output(code: int, tail: str, printed: PrintedErrors) -> Finding:
    """For a command whose ranks are beyond the hook."""
    by_mpirun, by_torchrun = re.search(_MPIRUN_RANK, tail), re.search(_TORCHRUN_RANK, tail)
    rank = int(by_mpirun[by_mpirun.lastindex or 0]) if by_mpirun else None
    if by_torchrun:
        rank, code = int(by_torchrun[1]), 128 + int(by_torchrun[2])
    # An exit by another signal has nothing to do with what was printed.
    errors = printed.before(None) if code < 128 or code == ABORTED else []
    errors = [each for each in errors if each.native or code == 1 or by_mpirun]
    # Ranks' own uncaught exceptions come first. Of all others, the last is the likeliest.
    errors.sort(key=lambda each: (not each.uncaught, each.at if each.uncaught else -each.at))
    if found := best(_explained(each, os.getcwd()) for each in errors if not _is_relayed(each)):
        found.rank = rank if found.rank is None else found.rank
        if found.rank is None and found.certainty == "Cause":
            found.certainty = "Unknown"
    elif rank is not None:
        found = bare_exit("Cause", code)
        found.rank = rank
    else:
        found = bare_exit("Unknown", code)
        last_lines = "\n".join(tail.strip().splitlines()[-10:])
        found.message = f"{found.message}\n{last_lines[len(found.message) + 1 - MAX_MESSAGE :]}"
        found.message = found.message.strip()
        if code in (1, ABORTED) and re.search(ECHO, tail[-4096:]):
            found.certainty, found.category = "Echo", "Network"
    found.code, found.elsewhere = code, bool(by_mpirun)
    return found


def _its_traceback(member: Member, printed: PrintedErrors) -> list[PrintedError]:
    errors = [each for each in printed.before(member.failed_at) if not _is_relayed(each)]
    named = [each for each in errors if each.rank == member.rank]
    if member.own_code == 1:
        return (named or [each for each in errors if each.rank is None])[-1:]
    # Its launcher may have killed it on its way out.
    killed = member.own_code is None and (member.code or 0) > 128
    return [each for each in named if each.uncaught and killed][-1:]


def _explained(error: PrintedError, directory: str) -> Finding:
    found = explain(error.links, error.rank, directory, "Unknown" if error.native else "Program")
    found.rank, found.is_from_traceback = error.rank, not error.native
    return found


def _is_relayed(error: PrintedError) -> bool:
    return bool(re.match(RELAYED, error.links[-1].line))

"""Tells whether the command can survive a process's failure, as `torchrun a || torchrun b` does.

A launcher takes seconds to stop its other ranks and exit. Where every process above the failed one
is sure to fail in its turn, the agent need not wait for that.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

from .processes import Process, parent_of, read
from .termination import SHELLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .members import Members

# These programs exit with an error when their child does.
_PASSES_ON = r"timeout|time|tini|dumb-init|uv|poetry|pixi|conda|accelerate|deepspeed(\.launcher.*)?"
_MAX_SCRIPT = 256 * 1024


def ends_command(pid: int, command: int, members: Members, *, through_pipes: bool) -> bool:
    """False wherever there is doubt. The command's own exit then decides."""
    while pid != command:
        member = members.by_pid.get(pid)
        parent = parent_of(pid) or (member.parent if member else 0)
        if parent in (0, 1, os.getpid()):
            return False
        above = members.by_pid.get(parent)
        if Process(parent).program in SHELLS:
            if not _shell_ends(parent, pid, through_pipes=through_pipes):
                return False
        elif not ((member and member.is_launched) or (above and above.is_rank)):
            names = map(os.path.basename, _arguments(parent)[:4])
            if not any(re.fullmatch(_PASSES_ON, name) for name in names):
                return False
        pid = parent
    return True


def _shell_ends(shell: int, child: int, *, through_pipes: bool) -> bool:
    # A pod whose ranks never fail does not pay for this module.
    from .shell_scripts import ends_with

    words = _arguments(shell)[1:]
    is_option = [
        each.startswith(("-", "+")) or bool(re.fullmatch(r"[-+]\w*[oO]", before))
        for before, each in zip(["", *words], words)
    ]
    if all(is_option):
        return False  # The script comes from standard input.
    options, script = words[: is_option.index(False)], words[is_option.index(False)]
    if not any(re.fullmatch(r"-\w*c\w*", each) for each in options):
        script = _open_file(shell, os.path.basename(script))
    return ends_with(script, options, _arguments(child), through_pipes=through_pipes)


def _open_file(pid: int, name: str) -> str:
    """The script may have changed its directory, but the shell keeps the file open."""
    with suppress(OSError):
        for path in (f"/proc/{pid}/fd/{each}" for each in os.listdir(f"/proc/{pid}/fd")):
            is_script = os.path.basename(os.readlink(path)) == name and os.path.isfile(path)
            if is_script and os.path.getsize(path) < _MAX_SCRIPT:
                return os.fsdecode(read(path))
    return ""


def _arguments(pid: int) -> list[str]:
    with suppress(OSError):
        return os.fsdecode(read(f"/proc/{pid}/cmdline")).split("\0")[:-1]
    return []

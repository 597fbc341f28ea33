"""Tells whether a process is a rank, and which. It runs inside the process, as a part of the hook.

A rank is a process that joins a process group, or that torchrun or mpirun has started. Variables
such as RANK prove nothing, since every helper inherits them.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType

# What a process has shown itself to be, from the least to the most like a rank.
PYTHON, USES_FRAMEWORK, LAUNCHED, JOINED = range(4)

_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PADDLE_TRAINER_ID",
    "RANK",
    "JAX_PROCESS_ID",
    "PROCESS_ID",
)
_LAUNCHER_VARIABLES = ("TORCHELASTIC_RUN_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
# A rank sets this as it joins, so the processes that it starts later know that they are helpers.
RANK_PID = "TRAINING_AGENT_RANK_PID"
# In an attempt with fewer pods, this is how many the job has asked for.
ALL_PODS = "TRAINING_AGENT_ALL_PODS"


class Membership:
    def __init__(self, forked: bool = False) -> None:
        self.pid = os.getpid()
        self.rank_pid = os.environ.get(RANK_PID, str(self.pid))
        self.is_helper = self.rank_pid != str(self.pid)
        given = set() if forked or self.is_helper else _variables_from_parent()
        self.is_launched = bool(given.intersection(_LAUNCHER_VARIABLES))
        self.level = LAUNCHED if self.is_launched else PYTHON
        self.was_given_rank = bool(given)
        """Whether its parent has set a rank for it, as launchers do."""
        self._number: int | None = None
        # The children of multiprocessing all inherit their parent's rank.
        self._inherits_rank = forked or "--multiprocessing-fork" in getattr(sys, "argv", ())
        self._rank_at_start = _rank_in_variables()

    def join(self, number: int | None) -> None:
        self.level, self._number = JOINED, number
        os.environ[RANK_PID] = str(self.pid)

    def number(self, frames: Iterable[FrameType] = ()) -> int | None:
        """The global rank. Before the process has joined, its frames show it, innermost last."""
        for frame in frames if self.level < JOINED else ():
            name = frame.f_code.co_name
            if name == "init_process_group" and frame.f_locals.get("rank", -1) >= 0:
                self._number = int(frame.f_locals["rank"])
            if name == "_wrap" and frame.f_code.co_filename.endswith("/multiprocessing/spawn.py"):
                nodes = os.environ.get("PET_NNODES") or os.environ.get("WORLD_SIZE", "1")
                self._number = frame.f_locals.get("i") if nodes == "1" else None
        if self._number is not None:
            return self._number
        number = _rank_in_variables()
        return None if self._inherits_rank and number == self._rank_at_start else number


def is_retried() -> bool:
    """Whether torchrun will start this rank again if it fails."""
    get = os.environ.get
    return int(get("TORCHELASTIC_RESTART_COUNT", 0)) < int(get("TORCHELASTIC_MAX_RESTARTS", 0))


def _rank_in_variables() -> int | None:
    values = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    number = next((int(value) for value in values if value.isdecimal()), None)
    # Lightning sets LOCAL_RANK alone, and leaves the pod's RANK as it is.
    local = os.environ.get("LOCAL_RANK", "")
    return None if number is not None and local.isdecimal() and number < int(local) else number


def _variables_from_parent() -> set[str]:
    """The names of those that the parent has set for this process, and did not start with."""
    names = [each for each in (*_LAUNCHER_VARIABLES, "RANK", "LOCAL_RANK") if each in os.environ]
    try:
        with open(f"/proc/{os.getppid()}/environ", "rb") as file:
            inherited = file.read().split(b"\0")
    except OSError:
        return set()
    return {name for name in names if os.fsencode(f"{name}={os.environ[name]}") not in inherited}

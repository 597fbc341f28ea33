"""Where a Python process begins in the hook: as a standby, as a proxy, or cold."""

from __future__ import annotations

import os
import sys

from .conditions import describe_start, key_of
from .events import send
from .proxies import DIRECTORY, proxy_of, real_parent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json
    from .watch import Watch

SLOTS = os.path.join(os.path.dirname(__file__), DIRECTORY)


def begin(watch: Watch) -> Json | None:
    """Returns the start to write a journal for, unless the process is to have no standby."""
    pid = os.getpid()
    # A process that has had a standby's place may since have executed another program.
    if os.path.exists(f"{SLOTS}/{pid}/taken"):
        watch.act_for(proxy_of(pid))
        return describe_start()
    start = describe_start()
    # mpirun gives each launch variables of its own, so no standby would ever fit.
    is_mpi = {"OMPI_COMM_WORLD_RANK", "PMI_RANK"} & start["variables"].keys()
    if sys.argv[0] in ("", "-") or "other" in start["inherited"]["standard streams"] or is_mpi:
        return None
    if slot := _claim(key_of(start)):
        from .proxy import hand_over

        announce_cold_start(hand_over(slot, start))
    return start


def announce_cold_start(why: str) -> None:
    send("cold", program=os.path.basename(sys.argv[0]), why=why)


def _claim(key: str) -> str:
    for name in sorted(os.listdir(SLOTS)):
        try:
            if os.readlink(f"{SLOTS}/{name}/key") == key:
                os.rename(f"{SLOTS}/{name}/socket", f"{SLOTS}/{name}/claimed")
                return f"{SLOTS}/{name}"
        except OSError:
            pass
    return ""


def take_parent_of(proxy: int) -> None:
    """A standby's real parent is the agent. The program must see the one that has started it."""
    pid, real = os.getpid(), _real_getppid

    def getppid() -> int:
        return (os.getpid() == pid and real_parent(proxy)) or real()

    os.getppid = getppid


_real_getppid = os.getppid

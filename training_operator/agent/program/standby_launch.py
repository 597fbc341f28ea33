"""Becomes a standby: python3 -I -S standby_launch.py DIRECTORY RECIPE AGENT KEY

It takes on what the journal's process had inherited, and then executes that one's command line.
RECIPE and AGENT are descriptors: of a file, and of a pipe that ends with the agent.
"""

from __future__ import annotations

import os
import resource
import signal
import subprocess
import sys
from ast import literal_eval
from contextlib import suppress

_HAS_HOOK = "import sys; sys.exit('_training_agent_hook.watch' not in sys.modules)"


def join_new_group() -> None:
    """The group has no leader, so that the program can still call setsid()."""
    if not (leader := os.fork()):
        os.setpgid(0, 0)
        os._exit(0)
    os.waitid(os.P_PID, leader, os.WEXITED | os.WNOWAIT)
    os.setpgid(0, leader)
    os.waitpid(leader, 0)


def set_limits(table: str) -> None:
    """The table is that of /proc/PID/limits."""
    for kind, row in enumerate(table.splitlines()[1:]):
        soft, hard = (-1 if each == "unlimited" else int(each) for each in row[26:].split()[:2])
        resource.setrlimit(kind, (soft, hard))


def main() -> None:
    with open("/proc/self/comm", "w") as file:
        file.write("agent-standby")
    # Under cgroup v1, the kernel then kills this process first.
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    directory, recipe = sys.argv[1], int(sys.argv[2])
    given = literal_eval(os.pread(recipe, os.fstat(recipe).st_size, 0).decode())
    start, helper = given["start"], given["as helper"]
    inherited, variables = start["inherited"], start["variables"]
    os.chdir(inherited["directory"])
    # Only the hook keeps the standby from running the program.
    probe = [start["program"][0], "-c", _HAS_HOOK]
    subprocess.run(
        probe, executable=inherited["interpreter"], env={**variables, **helper}, check=True
    )
    join_new_group()
    os.umask(int(inherited["Umask"], 8))
    set_limits(inherited["resource limits"])
    os.sched_setaffinity(0, inherited["CPU affinity"])
    os.nice(inherited["priority"] - os.nice(0))
    for number in signal.valid_signals():
        with suppress(OSError):
            ignored = inherited["SigIgn"] >> (number - 1) & 1
            signal.signal(number, signal.SIG_IGN if ignored else signal.SIG_DFL)
    blocked = [each for each in signal.valid_signals() if inherited["SigBlk"] >> (each - 1) & 1]
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    os.makedirs(slot := f"{directory}/{os.getpid()}")
    os.symlink(" ".join(sys.argv[2:4]), f"{slot}/descriptors")
    os.symlink(sys.argv[4], f"{slot}/key")
    os.execve(inherited["interpreter"], [*start["program"], *start["arguments"]], variables)


if __name__ == "__main__":
    main()

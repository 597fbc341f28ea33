"""What `training-operator stacks` runs in an MPI worker: python3 -I show_worker_stacks.py

It prints the stacks of the ranks in which worker_hook.py waits, as JSON.
"""

import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module

VARIABLE = "TRAINING_AGENT_WORKER_DIR"
# faulthandler writes no more than these.
MAX_FRAMES = 100


def holds(pid: int, name: str, text: str) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsencode(text) in file.read()
    return False


if __name__ == "__main__":
    # As in agent.py, this script stands for both `agent` and `agent.program`.
    __path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules["__main__.program"] = sys.modules["__main__"]
    processes = import_module("__main__.program.processes")
    stacks = import_module("__main__.program.stacks")
    # The processes of other containers may be visible too. The daemon vouches for a rank whose
    # variables cannot be read, as after setproctitle.
    ours = f"{VARIABLE}={os.environ[VARIABLE]}\0"
    marked = {pid for pid in processes.all_pids() if holds(pid, "environ", ours)}
    roots = [pid for pid in sorted(marked) if processes.parent_of(pid) not in marked]
    pids = [pid for root in roots for pid in processes.descendants(root)]
    found = filter(None, (stacks.Traceable.find(pid, "worker-stacks") for pid in pids))
    # Wrappers and helpers have their rank's number too. The rank is the first that uses MPI.
    by_rank: dict = {}  # type: ignore[type-arg]
    for each in sorted(found, key=lambda each: not holds(each.pid, "maps", "/libmpi")):
        by_rank.setdefault(each.rank, each)
    answers = stacks.answers_of(list(by_rank.values()), MAX_FRAMES)
    print(json.dumps([asdict(stack) for stack in answers.values()]))

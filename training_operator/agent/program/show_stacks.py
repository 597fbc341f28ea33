"""What `training-operator stacks` runs beside the agent: python3 -I show_stacks.py

It prints the ranks' stacks as JSON. It takes them itself, so the agent has nothing to do.
"""

import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module

HERE = os.path.dirname(os.path.abspath(__file__))
# faulthandler writes no more than these.
MAX_FRAMES = 100


def is_our_agent(pid: int) -> bool:
    """The agents of other containers are visible too if they share the process namespace."""
    with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        is_agent = file.read().split(b"\0")[2:3] == [os.fsencode(f"{HERE}/agent.py")]
        return is_agent and os.readlink(f"/proc/{pid}/ns/mnt") == os.readlink("/proc/self/ns/mnt")
    return False


if __name__ == "__main__":
    # As in agent.py, this script stands for both `agent` and `agent.program`.
    __path__ = [HERE]
    sys.modules["__main__.program"] = sys.modules["__main__"]
    agents = sorted(filter(is_our_agent, import_module("__main__.program.processes").all_pids()))
    if not agents:
        sys.exit("its agent is not running")
    stacks = import_module("__main__.program.stacks").take_stacks(agents[0], MAX_FRAMES)
    print(json.dumps([asdict(stack) for stack in stacks]))

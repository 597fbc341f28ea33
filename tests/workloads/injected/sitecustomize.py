"""Asks the harness for leave whenever a rank enters one of the functions that it watches.

Every Python process of a job imports this from PYTHONPATH, so the project knows nothing of it. It
patches nothing: `sys.monitoring` reports the calls, and is switched off for all other functions.
"""

import json
import os
import select
import socket
import sys

TOOL = 4  # An ID that no debugger or profiler has by convention.
SETTINGS = json.loads(os.environ["WORKLOAD_HARNESS"])


def entered(code, offset):
    for place, function in SETTINGS["places"].items():
        if f"{code.co_filename}:{code.co_qualname}".endswith(function):
            return ask(place)
    return sys.monitoring.DISABLE


def ask(place):
    rank = int(os.environ.get("RANK") or os.environ["JAX_PROCESS_ID"])
    call = {"place": place, "rank": rank, "pid": os.getpid()}
    with socket.socket(socket.AF_UNIX) as harness, harness.makefile("rwb", buffering=0) as stream:
        harness.connect(SETTINGS["socket"])
        stream.write(json.dumps(call).encode() + b"\n")
        # Python runs a signal's handler only between two calls, if another thread got the signal.
        while not select.select([harness], [], [], 0.5)[0]:
            pass
        if error := stream.read():
            raise OSError(error.decode())


sys.monitoring.use_tool_id(TOOL, "workload harness")
sys.monitoring.register_callback(TOOL, sys.monitoring.events.PY_START, entered)
sys.monitoring.set_events(TOOL, sys.monitoring.events.PY_START)

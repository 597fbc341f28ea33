"""Notes the end of each step in the file `clock`, and does what other files ask for.

At a file `crash`, rank 1 raises. At a file `ballast`, each rank takes as many bytes as that says.
"""

import json
import os
import time

SAVE_EVERY = 10
# A step waits this long, as it would for a GPU.
DEVICE_SECONDS = float(os.environ["DEVICE_SECONDS"])
_STARTED, _BALLAST = time.time(), []


def note(what, rank, step):
    with open("clock", "a") as file:
        file.write(json.dumps([time.time(), what, rank, step, _STARTED]) + "\n")


def step_ended(rank, step):
    note("step", rank, step)
    time.sleep(DEVICE_SECONDS)
    if not _BALLAST and os.path.exists("ballast"):
        with open("ballast") as file:
            _BALLAST.append(b"x" * int(file.read()))
        note("ballast", rank, step)
    if rank == 1 and os.path.exists("crash"):
        os.unlink("crash")
        note("fault", rank, step)
        raise OSError("shard 17 of the data set is unreadable")

"""Runs in a test's pods: training in which rank 1 has one of the arguments' faults in each attempt.

Nothing in it is written for the agent. Its checkpoint is in the container, and so is lost with it.
"""

import atexit
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

CHECKPOINT = Path("/tmp/latest.pt")
CRASH_AT = Path("/tmp/crash-at")
FAULTS = sys.argv[1:]
ATTEMPT = int(os.environ["TRAINING_ATTEMPT"])
FAULT = FAULTS[ATTEMPT] if len(FAULTS) > ATTEMPT else None


def fail():
    if FAULT == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif FAULT == "exit":
        sys.exit(75)
    elif FAULT == "hang":
        time.sleep(3600)
    raise ValueError(f"bad batch ({FAULT})")


def go_on_until_told():
    """Takes steps until the time that the test writes into rank 1's file."""
    while rank != 1 or not CRASH_AT.exists() or time.time() < float(CRASH_AT.read_text() or "inf"):
        dist.barrier()
        print(f"step {step} goes on")
        time.sleep(0.1)


dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
state = [torch.load(CHECKPOINT) if rank == 0 and CHECKPOINT.exists() else (0, torch.zeros(size))]
dist.broadcast_object_list(state, src=0)
[(start, weights)] = state
print(f"attempt {ATTEMPT} starts at step {start}")
if FAULT == "teardown" and rank == 1:
    atexit.register(time.sleep, 5)

# Each rank has the data for one weight only.
target = torch.arange(1.0, size + 1)
try:
    for step in range(start + 1, start + 21):
        weights.requires_grad_()
        ((weights[rank] - target[rank]) ** 2).backward()
        dist.all_reduce(weights.grad)
        weights = (weights - 0.25 * weights.grad).detach()
        if FAULT and step == start + 10:
            if rank == 0:
                torch.save((step, weights), CHECKPOINT)
            dist.barrier()
            if FAULT == "told":
                go_on_until_told()
            if rank == 1:
                fail()
finally:
    if FAULT == "teardown":
        dist.destroy_process_group()

torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
print(f"rank {rank} of {size} learned from every replica")
dist.barrier()
dist.destroy_process_group()

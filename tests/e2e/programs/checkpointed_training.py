"""Runs in a test's pods: training that saves every ten steps, and then waits to be interrupted."""

import os
import signal
from pathlib import Path

import torch
import torch.distributed as dist

CHECKPOINT = Path("/checkpoints/latest.pt")
STEPS = 30
PAUSES = (10, 20)

Path("/tmp/train.pid").write_text(str(os.getpid()))
dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
state = [torch.load(CHECKPOINT) if rank == 0 and CHECKPOINT.exists() else (0, torch.zeros(size))]
dist.broadcast_object_list(state, src=0)
[(start, weights)] = state
print(f"attempt {os.environ['TRAINING_ATTEMPT']} starts at step {start}", flush=True)

# Each rank has the data for one weight only. Without the checkpoints, the weights miss the target.
target = torch.arange(1.0, size + 1)
for step in range(start + 1, STEPS + 1):
    weights.requires_grad_()
    ((weights[rank] - target[rank]) ** 2).backward()
    dist.all_reduce(weights.grad)
    weights = (weights - 0.125 * weights.grad).detach()
    if step in PAUSES:
        if rank == 0:
            torch.save((step, weights), CHECKPOINT)
            print(f"saved step {step}", flush=True)
        signal.pause()

torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
print(f"rank {rank} of {size} learned from every replica", flush=True)
dist.barrier()
dist.destroy_process_group()

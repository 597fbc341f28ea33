"""Trains until the step at which each rank does what its argument names. Usage: WHAT WHAT"""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

rank = int(os.environ["RANK"])
what = sys.argv[1 + rank]
SECONDS = float(os.environ.get("WRITE_SECONDS", "4"))


class SlowDisk:
    def __reduce__(self):
        print("writing")
        time.sleep(SECONDS)
        return int, ()


class SlowWriter(dcp.FileSystemWriter):
    def finish(self, metadata, results):
        print("writing")
        time.sleep(SECONDS)
        super().finish(metadata, results)


def on_sigterm(*_):
    signals.append(1)


def train_once(model):
    for (batch,) in batches:
        model(batch).sum().backward()
        optimizer.step()
        break


if what == "rendezvous":
    print("ready", os.getpid())
elif what == "late":
    time.sleep(600)
dist.init_process_group("gloo")
net = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
parallel = torch.nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(net.parameters(), lr=1e-6)
data = torch.utils.data.TensorDataset(torch.randn(4096, 256))
workers = int(os.environ.get("WORKERS", "1"))
batches = torch.utils.data.DataLoader(data, 64, num_workers=workers, persistent_workers=workers > 0)
alone = dist.new_group([0], backend="gloo")
signals = []
signal.signal(signal.SIGTERM, on_sigterm)
train_once(parallel)
train_once(parallel)
print("ready", os.getpid())

if what == "save":
    torch.save([net.state_dict(), SlowDisk()], "checkpoint.tmp")
    Path("checkpoint.tmp").rename("checkpoint")
elif what in ("dcp", "async"):
    start = dcp.save if what == "dcp" else dcp.async_save
    start(net.state_dict(), storage_writer=SlowWriter("."), process_group=alone)
elif what == "collective":
    dist.barrier()
elif what == "stuck":
    time.sleep(600)
elif what == "alone":
    with parallel.no_sync():
        while True:
            train_once(parallel)
elif what == "sigterm":
    stop = torch.zeros(1)
    while not stop.item():
        train_once(parallel)
        stop += len(signals)
        dist.all_reduce(stop)
    dcp.save(net.state_dict(), storage_writer=SlowWriter("../collective"))
    train_once(parallel)
    print(f"saved after {len(signals)} signal")
    sys.exit()
while True:
    train_once(parallel)

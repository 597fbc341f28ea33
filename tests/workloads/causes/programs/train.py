"""Two ranks of plain PyTorch. A launcher or the pod gives each its RANK."""

import os
import socket
import time
from datetime import timedelta
from pathlib import Path

import faults
import nccl
import torch
import torch.distributed as dist
import torch_faults  # noqa: F401
from faults import CASE, RANKS, STEPS


def join(rank):
    options = {"rank": rank, "world_size": RANKS}
    if CASE.timeout and not CASE.link:
        # A short time-out must not expire while a peer is still importing.
        Path(f"ready-{rank}").touch()
        while len(list(Path().glob("ready-*"))) < RANKS:
            time.sleep(0.05)
        options["timeout"] = timedelta(seconds=CASE.timeout)
    if CASE.device == "cuda":
        # NCCL refuses two ranks on one device, unless it takes them for two hosts.
        os.environ["NCCL_HOSTID"] = f"host-{rank}"
    dist.init_process_group("nccl" if CASE.device == "cuda" else "gloo", **options)


def all_reduce(tensor):
    dist.all_reduce(tensor)
    return tensor


def train(rank):
    model = torch.nn.Linear(8, 1, device=CASE.device)
    if CASE.ddp:
        model = torch.nn.parallel.DistributedDataParallel(model)
    reduce = nccl.start() if CASE.link else all_reduce
    for step in STEPS:
        faults.strike(rank, step)
        loss = model(torch.randn(4, 8, device=CASE.device)).square().mean()
        loss.backward()
        total = reduce(loss.detach())
        print(f"step {step} loss {total.item():.3f}")
    faults.strike(rank, STEPS[-1] + 1)


def main(rank):
    if CASE.fault == "port_in_use" and rank == CASE.culprit:
        _taken = socket.create_server(("", int(os.environ["MASTER_PORT"])))
    join(rank)
    try:
        train(rank)
    finally:
        # A tidy rank closes its connections first, so its peer's error comes before its own.
        if CASE.last and rank == CASE.culprit and not CASE.link:
            dist.destroy_process_group()
            time.sleep(0.1)


if __name__ == "__main__":
    faults.run(main, int(os.environ["RANK"]))

"""Starts a pod's ranks with torch.multiprocessing. They all inherit the pod's RANK."""

import os

import faults
import torch.multiprocessing
import train

PER_POD = int(os.environ["PET_NPROC_PER_NODE"])


def worker(local_rank):
    faults.run(train.main, int(os.environ["PET_NODE_RANK"]) * PER_POD + local_rank)


if __name__ == "__main__":
    torch.multiprocessing.spawn(worker, nprocs=PER_POD)

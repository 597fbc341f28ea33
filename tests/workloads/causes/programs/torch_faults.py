"""Faults in which PyTorch itself raises or waits."""

import fcntl
import os
import signal

import faults
import torch
import torch.distributed as dist
from faults import CASE, fault

_held = []


@fault
def wrong_shape():
    torch.ones(4, 7) @ torch.ones(8, 1)


@fault
def huge_allocation():
    torch.empty(2**50, dtype=torch.uint8, device=CASE.device)


@fault
def token_out_of_range():
    """On a GPU, this is a device-side assert."""
    table = torch.ones(8, 4, device=CASE.device)
    torch.nn.functional.embedding(torch.tensor([9], device=CASE.device), table).sum().item()


@fault
def full_disk():
    """torch.save raises an error of its own, about a position, as it handles the OSError."""
    with open("/dev/full", "wb") as file:
        torch.save(torch.ones(2**16), file)


@fault
def take_memory_then_fail_once():
    """A rank of the attempt before would still hold the lock, and its share of the device."""
    take_memory()
    dist.barrier()
    if os.environ["TRAINING_ATTEMPT"] == "0":
        faults.unreadable_shard()


@fault
def take_memory_then_wait():
    take_memory()
    dist.barrier()


def take_memory():
    _held.append(os.open(f"memory-{dist.get_rank()}", os.O_CREAT | os.O_RDWR))
    fcntl.flock(_held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
    if CASE.device == "cuda":
        size = torch.cuda.mem_get_info()[1] * 2 // 5
        _held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))


def _load_with_worker(read):
    class Samples(torch.utils.data.Dataset):
        def __len__(self):
            return 1

        def __getitem__(self, index):
            return read()

    list(torch.utils.data.DataLoader(Samples(), num_workers=1, multiprocessing_context="fork"))


@fault
def worker_raises():
    _load_with_worker(faults.unreadable_shard)


@fault
def worker_out_of_shared_memory():
    _load_with_worker(lambda: os.kill(os.getpid(), signal.SIGBUS))


def _save(before_writing):
    import torch.distributed.checkpoint as dcp

    class Writer(dcp.FileSystemWriter):
        def write_data(self, plan, planner):
            before_writing()
            return super().write_data(plan, planner)

    dcp.save({"weights": torch.ones(8)}, storage_writer=Writer("checkpoint"))


@fault
def save_together():
    _save(lambda: None)


@fault
def save_together_to_full_disk():
    """Every rank raises CheckpointException, which is no Exception, and names this one."""
    _save(lambda: os.write(os.open("/dev/full", os.O_WRONLY), b"weights"))


@fault
def save_together_to_dead_server():
    """This rank stands in torch/distributed, as its peer does, yet waits for no peer."""
    _save(lambda: os.mkfifo(f"checkpoint/__{dist.get_rank()}_0.distcp"))

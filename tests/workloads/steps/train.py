"""Data-parallel training that knows nothing of the agent, with faults that SCRIPT describes.

It writes the time of each step and fault to clock-RANK.jsonl, which is its own account.
"""

import json
import os
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

SCRIPT = json.loads(os.environ["SCRIPT"])
RANK, ATTEMPT = int(os.environ["RANK"]), int(os.environ.get("TRAINING_ATTEMPT", 0))
STYLE, DEVICE, WIDTH = SCRIPT["style"], SCRIPT["device"], SCRIPT["width"]
CLOCK = open(f"clock-{RANK}.jsonl", "a", buffering=1)  # noqa: SIM115
CHECKPOINT = Path("checkpoint.pt")
step, usual_seconds = 0, 0.0


def note(what, **more):
    print(json.dumps({"what": what, "time": time.time(), "step": step, **more}), file=CLOCK)


def delay(place):
    """Strikes wherever the script says, in this attempt and this rank."""
    for fault in SCRIPT["faults"]:
        chosen = (fault["place"], fault["rank"], fault["attempt"]) == (place, RANK, ATTEMPT)
        if chosen and fault["step"] <= step < fault["step"] + fault["steps"]:
            if step == fault["step"]:
                note(fault["kind"], place=place)
            globals()[fault["kind"]](fault["amount"])


def crash(_):
    raise RuntimeError("a shard is unreadable")


def sleep(seconds):
    time.sleep(seconds)


def wait_for_data(seconds):
    time.sleep(seconds / SCRIPT["micro_batches"])


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass  # fmt: skip # noqa: E701


def slow_sleep(share):
    sleep(share * usual_seconds / SCRIPT["micro_batches"])


def slow_compute(share):
    end, matrix = time.monotonic() + share * usual_seconds / SCRIPT["micro_batches"], torch.eye(64)
    while time.monotonic() < end:
        matrix @ matrix


def evaluate(seconds):
    end = time.monotonic() + seconds
    with torch.no_grad():
        while time.monotonic() < end:
            spare(torch.randn(256, WIDTH, device=DEVICE)).sum().item()


def save(seconds):
    """Writes to a disk that takes 10 MB a second."""
    with open(f"large-{RANK}.pt", "wb") as file:
        for _ in range(int(seconds * 10)):
            file.seek(0)
            file.write(bytes(1_000_000))
            time.sleep(0.1)


def compile_anew(_):
    torch._dynamo.reset()
    torch.compile(lambda x: (x * step).sin().sum())(torch.ones(step + 2, device=DEVICE))


class DelayInBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        delay("backward")
        return gradient


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = blocks(), blocks()

    def forward(self, x):
        x = self.first(x)
        delay("forward")
        return self.last(DelayInBackward.apply(x))


class SignDescent(torch.optim.Optimizer):
    """Unlike PyTorch's own optimizers, it can be compiled as one graph."""

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.sub_(parameter.grad.sign(), alpha=1e-4)


def blocks():
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(3)))


def load_batch():
    delay("loading")
    return torch.randn(SCRIPT["batch"] // SCRIPT["micro_batches"], WIDTH, device=DEVICE)


class Shards(torch.utils.data.Dataset):
    def __len__(self):
        return SCRIPT["steps"]

    def __getitem__(self, index):
        time.sleep(SCRIPT["loader_seconds"][RANK])
        return index


def log_for_ever():
    while True:
        print("the heartbeat thread is alive")
        time.sleep(0.3)


def distributed(model):
    if STYLE == "fsdp":
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        mesh = init_device_mesh(DEVICE, (dist.get_world_size(),))
        for part in (model.first, model.last, model):
            fully_shard(part, mesh=mesh)
        return model
    if STYLE == "compile":
        model.first.compile()
        model.last.compile()
    return DistributedDataParallel(model, bucket_cap_mb=1)


def optimizers_of(model):
    if STYLE == "sgd":
        return [torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)]
    if STYLE == "whole-graph":
        return [SignDescent(model.parameters(), {})]
    parts = (model.first, model.last) if STYLE == "two-optimizers" else (model,)
    return [torch.optim.AdamW(part.parameters(), fused=STYLE == "amp" or None) for part in parts]


def main():
    global step, usual_seconds, spare
    # NCCL refuses two ranks on one device, unless it takes them for two hosts.
    os.environ["NCCL_HOSTID"] = f"host-{RANK}"
    dist.init_process_group("gloo" if DEVICE == "cpu" else "nccl")
    model, spare = Model().to(DEVICE), blocks().to(DEVICE)
    wrapped = distributed(model)
    optimizers = optimizers_of(model)
    if SCRIPT["resumes"] and CHECKPOINT.exists():
        step, weights, states = torch.load(CHECKPOINT, weights_only=True)
        model.load_state_dict(weights)
        for optimizer, state in zip(optimizers, states):  # noqa: B905
            optimizer.load_state_dict(state)
    if SCRIPT["logs_in_thread"]:
        threading.Thread(target=log_for_ever, daemon=True).start()
    scaler = torch.amp.GradScaler(DEVICE, enabled=STYLE == "amp")

    def update():
        for optimizer in optimizers:
            scaler.step(optimizer) if STYLE == "amp" else optimizer.step()

    if STYLE in ("compile", "whole-graph"):
        update = torch.compile(update, backend="eager", fullgraph=STYLE == "whole-graph")
    durations = []
    if SCRIPT["loader_seconds"]:
        shards = iter(torch.utils.data.DataLoader(Shards(), num_workers=1))
    while step < SCRIPT["steps"]:
        step, began = step + 1, time.monotonic()
        if SCRIPT["loader_seconds"]:
            next(shards)
        for left in reversed(range(SCRIPT["micro_batches"])):
            with wrapped.no_sync() if left else nullcontext():
                batch = load_batch()
                with torch.autocast(DEVICE, torch.bfloat16, enabled=STYLE == "amp"):
                    loss = wrapped(batch).float().square().mean()
                scaler.scale(loss).backward()
        update()
        scaler.update()
        wrapped.zero_grad()
        note("step", seconds=time.monotonic() - began, cpu=time.process_time())
        if len(durations) < 15:
            durations.append(time.monotonic() - began)
            usual_seconds = sorted(durations)[len(durations) // 2]
        delay("loop")
        value = loss.item()
        if RANK == 0 and step % 5 == 0:
            print(f"step {step} loss {value:.4f}")
        if RANK == 0 and SCRIPT["save_every"] and step % SCRIPT["save_every"] == 0:
            torch.save((step, model.state_dict(), [o.state_dict() for o in optimizers]), "new.pt")
            os.replace("new.pt", CHECKPOINT)
    dist.destroy_process_group()


main()

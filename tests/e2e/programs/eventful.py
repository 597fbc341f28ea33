"""Trains a small network. It crashes once, and later one rank's data gets slow.

It trains until its directory has a file called `enough`, and then prints the time by its own clock.
"""

import json
import os
import ssl
import time
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

STEPS, SAVE_EVERY, CRASH_AT, SLOW_FROM = 2000, 150, 240, 380
CHECKPOINT = Path("checkpoint.pt")


def report(step, **metrics):
    status = {
        "lastUpdatedTime": datetime.now(UTC).isoformat(),
        "progressPercentage": 100 * step // STEPS,
        "metrics": [{"name": k, "value": str(v)} for k, v in {"step": step, **metrics}.items()],
    }
    token = Path(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text()
    request = urllib.request.Request(
        os.environ["KUBEFLOW_TRAINER_SERVER_URL"],
        json.dumps({"trainerStatus": status}).encode(),
        {"Authorization": f"Bearer {token}"},
    )
    context = ssl.create_default_context(cafile=os.environ["KUBEFLOW_TRAINER_SERVER_CA_CERT"])
    urllib.request.urlopen(request, context=context, timeout=30).close()


def load_batch(step):
    if rank == 1 and step == CRASH_AT and os.environ["TRAINING_ATTEMPT"] == "0":
        raise OSError("shard 17 is unreadable")
    time.sleep(0.16 if rank == 1 and step >= SLOW_FROM else 0.1)
    inputs = torch.randn(256, 32, generator=torch.Generator().manual_seed(2 * step + rank))
    return inputs, (inputs @ teacher).argmax(1)


dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
torch.set_num_threads(1)
teacher = torch.randn(32, 10)
model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 10))
model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
saved, trained = 0, 0.0
if CHECKPOINT.exists():
    saved, trained, weights, moments = torch.load(CHECKPOINT)
    model.load_state_dict(weights)
    optimizer.load_state_dict(moments)

for step in range(saved + 1, STEPS + 1):
    began = time.monotonic()
    inputs, labels = load_batch(step)
    scores = model(inputs)
    loss = nn.functional.cross_entropy(scores, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    enough = torch.tensor(Path("enough").exists(), dtype=torch.int)
    if step % 10 == 0:
        dist.broadcast(enough, 0)
    if rank == 0 and step % 10 == 0:
        print(f"step {step} loss {loss.item():.3f}")
        report(step, loss=loss.item(), accuracy=(scores.argmax(1) == labels).float().mean().item())
    trained += time.monotonic() - began
    if rank == 0 and step % SAVE_EVERY == 0:
        torch.save((step, trained, model.state_dict(), optimizer.state_dict()), CHECKPOINT)
    if step % 10 == 0 and enough:
        break
if rank == 0:
    print(f"the steps that were kept took {trained:.1f} s")
dist.destroy_process_group()

import itertools
import os

import clock
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
rank, width = dist.get_rank(), int(os.environ["WIDTH"])
device = os.environ.get("DEVICE", "cpu")
layers = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)).to(device)
model = nn.parallel.DistributedDataParallel(layers)
optimizer, done = torch.optim.Adam(model.parameters()), 0
if os.path.exists("latest.pt"):
    done, weights, moments = torch.load("latest.pt")
    model.load_state_dict(weights)
    optimizer.load_state_dict(moments)

for step in itertools.count(done + 1):
    optimizer.zero_grad()
    model(torch.randn(width, width, device=device)).square().mean().backward()
    optimizer.step()
    if rank == 0 and step % clock.SAVE_EVERY == 0:
        torch.save((step, model.state_dict(), optimizer.state_dict()), "new.pt")
        os.replace("new.pt", "latest.pt")
    clock.step_ended(rank, step)

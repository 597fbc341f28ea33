"""Runs in a test's pods: training that stops halfway until /tmp/go exists on rank 0."""

import json
import os
import ssl
import time
import urllib.request
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 20


def report_progress(percent):
    """Only a TrainJob's pods are told where to."""
    if url := os.environ.get("KUBEFLOW_TRAINER_SERVER_URL"):
        token = Path(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text()
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        body = {"trainerStatus": {"progressPercentage": percent, "lastUpdatedTime": now}}
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        tls = ssl.create_default_context(cafile=os.environ["KUBEFLOW_TRAINER_SERVER_CA_CERT"])
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        urllib.request.urlopen(request, context=tls).close()


dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
# Each rank has the data for one weight only.
target, weights = torch.arange(1.0, size + 1), torch.zeros(size)
for step in range(STEPS):
    if step == STEPS // 2 and rank == 0:
        report_progress(50)
        print("halfway", flush=True)
        while not Path("/tmp/go").exists():
            time.sleep(0.2)
        report_progress(100)
    weights.requires_grad_()
    ((weights[rank] - target[rank]) ** 2).backward()
    dist.all_reduce(weights.grad)
    weights = (weights - 0.25 * weights.grad).detach()

torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
print(f"rank {rank} of {size} learned from every replica", flush=True)
dist.barrier()
dist.destroy_process_group()

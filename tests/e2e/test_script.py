"""From a directory with a training script to a finished job, with no YAML written."""

import json
import re
import subprocess

import pytest
from playwright.async_api import expect

from tests.e2e import environments
from tests.e2e.manager import COMMAND
from training_operator.trainjob.runtimes import shipped_runtimes

HELPER = """
import torch

def batch(rank):
    '''Each node has the data for one weight only.'''
    return torch.eye(2)[rank], rank + 1.0
"""
SCRIPT = """
import argparse, os, time
from pathlib import Path

import torch
import torch.distributed as dist

from data import batch

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
args = parser.parse_args()
assert not Path(".env").exists() and not Path("big.bin").exists()

dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
checkpoint, first = Path("checkpoint.pt"), 0
if checkpoint.exists():
    first, weights = torch.load(checkpoint)
    model.load_state_dict(weights)
print(f"rank {rank} begins at step {first}")
for step in range(first, 40):
    if step == 10 and first == 0:
        if rank == 0:
            torch.save((step, model.state_dict()), checkpoint)
        dist.barrier()
        print(f"rank {rank} has saved")
        while rank == 1 and not Path("/tmp/crash").exists():
            time.sleep(0.1)
        if rank == 1:
            raise OSError("shard 17 is unreadable")
    inputs, target = batch(rank)
    optimizer.zero_grad()
    ((model(inputs) - target) ** 2).backward()
    optimizer.step()
print(f"rank {rank} has weights", model.module.weight.round(decimals=3).tolist())
dist.destroy_process_group()
"""


@pytest.fixture
def manager(installed):
    """The agents need the installed operator's report server."""


async def test_a_script_is_submitted_followed_through_a_crash_and_awaited(
    jobs, start, page, screenshots, tmp_path
):
    torch = [r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed"]
    jobs.apply(torch, environments.PYTORCH)
    jobs.add_workspace()
    (project := tmp_path / "project").mkdir()
    files = {"train.py": SCRIPT, "data.py": HELPER, ".env": "A=b", ".gitignore": "*.bin\n"}
    for file, text in (files | {"big.bin": "x"}).items():
        (project / file).write_text(text)
    flags = [f"--kubeconfig={jobs.cluster.kubeconfig}", "-n", jobs.namespace]

    def cli(verb, *args):
        command = [COMMAND, verb, *flags, *args]
        result = subprocess.run(command, cwd=project, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    name = cli("run", "--detach", "--nodes", "2", "train.py", "--", "--lr", "0.5").strip()

    following = [COMMAND, "logs", *flags, "-f", name]
    with subprocess.Popen(following, stdout=subprocess.PIPE, text=True) as logs:
        try:
            shown = ""
            while "[node-1] rank 1 has saved" not in shown:
                shown += (line := logs.stdout.readline())
                assert line, shown
            await jobs.until(lambda: re.search(r"State: +Running", cli("status", name)))

            await page.goto(await (await start("dashboard", *flags)).url())
            await expect(page.locator("#jobs tr", has_text=name)).to_contain_text("Running")
            await page.get_by_role("link", name=name).click()
            await expect(page.locator(".grid .running")).to_have_count(2)
            await expect(page.locator("#logs .live")).to_contain_text("rank 1 has saved")

            cli("exec", name, "--replica", "node-1", "--", "touch", "/tmp/crash")
            shown += logs.stdout.read()
            assert logs.wait() == 0
        finally:
            logs.kill()
    for rank in (0, 1):
        for text in ("begins at step 0", "begins at step 10", "has weights [[1.0, 2.0]]"):
            line = rf"(?m)^\[node-{rank}\] .*rank {rank} {re.escape(text)}"
            assert len(re.findall(line, shown)) == 1, shown

    cli("wait", name, "--timeout", "1m")
    status = json.loads(cli("status", name, "-o", "json"))
    assert (status["state"], status["restarts"]) == ("Complete", 1)
    assert status["lastFailure"]["rank"] == 1 and 0 < status["goodput"] <= 1
    assert "OSError: shard 17 is unreadable" in cli("status", name)
    assert "OSError: shard 17 is unreadable" in cli("logs", name, "--previous")
    last = cli("logs", name, "--replica", "node-0", "--tail", "20").splitlines()
    assert 0 < len(last) <= 20 and all(line.startswith("[node-0] ") for line in last)

    # The page has not been loaded again since before the crash.
    await expect(page.locator("h1 .badge")).to_have_text("Complete")
    await expect(page.locator("#timeline")).to_contain_text("Attempt 1")
    await expect(page.locator("#failure-0 summary")).to_contain_text(f"rank 1 in {name}-node-0-1-")
    await expect(page.locator("#failure-0 .log")).to_contain_text("OSError: shard 17 is unreadable")
    await expect(page.locator(".grid .suspect")).to_have_attribute("title", re.compile("^node-1"))
    await expect(page.locator("#logs .live div", has_text="has weights")).to_have_count(2)
    await screenshots("job")
    await page.get_by_role("link", name="Jobs", exact=True).click()
    await expect(page.locator("#jobs [data-label=Restarts]")).to_have_text("1")
    await expect(page.locator("#nodes [data-label=Failures]")).to_have_count(0)  # It was a bug.

    assert f"{name}-code" in jobs.kubectl("get", "secrets")
    jobs.kubectl("delete", "trainjob", name)
    await jobs.until(lambda: f"{name}-code" not in jobs.kubectl("get", "secrets"))

"""What the agent costs a pod, and how soon its command begins again on a real kubelet."""

import asyncio
import os
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from benchmarks.contenders import Peers
from benchmarks.scenarios.jobset_in_place import apply_jobset, jobset_controller
from tests.e2e.faulty_jobs import RANKS, apply_pytorch_job, crash, torchrun
from tests.e2e.installation import installation
from tests.e2e.jobs import Jobs
from tests.e2e.node import real_node
from tests.support.agent_program import scripted_operator

REST_SECONDS = 30
OUTPUT_BYTES = 500_000_000
LINE = "2025-01-01 12:00:00 INFO loaded a batch of 512 samples from shard 17"
# From telling the rank to its crash. The benchmark keeps still meanwhile, and for as long after.
QUIET_SECONDS = 5
HANG_SECONDS = 15
BEGINS = "the command begins"
ANNOUNCE = ["sh", "-c", f'echo {BEGINS}; exec "$@"', "sh"]
CRASHING = [*ANNOUNCE, *torchrun("told")]


async def agent() -> dict[str, float]:
    """Every line of the output is searched for a pattern that it lacks, the costliest case."""
    script = f"read x; yes '{LINE}' | head -c {OUTPUT_BYTES}"
    with tempfile.TemporaryDirectory() as directory:
        async with scripted_operator(Path(directory)) as operator:
            running = await operator.start(
                "sh", "-c", script, as_shipped=True, TRAINING_AGENT_PROGRESS_PATTERN=r"step \d+"
            )
            await operator.report(state="Running")
            process = psutil.Process(running.process.pid)
            process.cpu_percent()
            await asyncio.sleep(REST_SECONDS)
            cpu, memory = process.cpu_percent() / 100, process.memory_info()
            figures = {
                "cpu": cpu,
                "memory": memory.rss / 2**20,
                "own memory": (memory.rss - memory.shared) / 2**20,
            }
            start, used = time.monotonic(), _children_cpu()
            await running.process.communicate(b"\n")
            seconds = time.monotonic() - start
            assert Path(directory, "stdout").stat().st_size == OUTPUT_BYTES
    share = 50e6 / OUTPUT_BYTES
    return figures | {"50 MB": seconds * share, "50 MB cpu": (_children_cpu() - used) * share}


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


async def restart(peers: Peers) -> dict[str, float]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = stack.enter_context(real_node(scratch, None))
        stack.enter_context(installation(node))
        jobs, figures = Jobs(node, "default", None), {}
        for name, agent in {"in place": {"agent": {}}, "new pods": {}}.items():
            policy = {"restartScope": "Job"} | agent
            job = apply_pytorch_job(jobs, CRASHING, policy, name.replace(" ", "-"))
            figures[name] = await _restart(jobs, job)
        figures["hang"] = await _hang(jobs)
        if peers.jobset_agent:
            async with jobset_controller(node, peers, scratch):
                job = apply_jobset(jobs, peers.jobset_agent, CRASHING, "jobset")
                figures["JobSet"] = await _restart(jobs, job)
        return figures


async def _restart(jobs: Jobs, job: str) -> float:
    """From a rank's exception until the command has begun again in every pod."""
    pods = await _pods(jobs)
    await jobs.prints(pods[1], "goes on")
    fault = time.time() + QUIET_SECONDS
    crash(jobs, pods[1], fault)
    assert time.time() < fault, "the machine is too busy to measure on"
    await asyncio.sleep(fault + QUIET_SECONDS - time.time())
    began = await _printed(jobs, pods, BEGINS, after=fault)
    jobs.kubectl("delete", job, "--cascade=foreground")
    return began - fault


async def _hang(jobs: Jobs) -> float:
    """From a hang's time-out until the command has begun again in every pod."""
    progress = "starts at step"
    agent = {
        "hangTimeoutSeconds": HANG_SECONDS,
        "firstProgressSeconds": 600,
        "progressPattern": progress,
    }
    policy = {"restartScope": "Job", "agent": agent}
    job = apply_pytorch_job(jobs, [*ANNOUNCE, *torchrun("hang")], policy, "hang")
    pods = await _pods(jobs)
    time_out = await _printed(jobs, pods, progress) + HANG_SECONDS
    await asyncio.sleep(time_out + QUIET_SECONDS - time.time())
    began = await _printed(jobs, pods, BEGINS, after=time_out)
    assert jobs.get(job)["status"]["lastFailure"]["reason"] == "Hang"
    jobs.kubectl("delete", job, "--cascade=foreground")
    return began - time_out


async def _pods(jobs: Jobs) -> list[str]:
    """Their names, in the order of the ranks."""

    def names() -> list[str]:
        found = sorted(pod["metadata"]["name"] for pod in jobs.get("pods")["items"])
        assert len(found) == RANKS, found
        return found

    return await jobs.until(names)


async def _printed(jobs: Jobs, pods: list[str], text: str, after: float = 0) -> float:
    """When the last of the pods first printed the text, by the container runtime's stamps."""

    def first(pod: str) -> float:
        lines = jobs.kubectl("logs", "--timestamps", pod).splitlines()
        stamps = [line.split()[0] for line in lines if text in line]
        times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]
        return next((each for each in times if each > after), 0)

    return max([await jobs.until(partial(first, pod)) for pod in pods])


# These bring their own cluster, or need none. JobSet is measured on the node of our own run.
SELF_CONTAINED = {"agent": lambda peers: agent(), "restart": restart}

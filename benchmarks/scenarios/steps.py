"""What the agent sees of steps: hangs, slow ranks, pauses, its cost, and goodput.

Each run has two ranks in two pods, under the real agent, report server and planner.
"""

import asyncio
import math
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from itertools import cycle, pairwise
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

from benchmarks.trial import Figures
from tests.workloads import catalog
from tests.workloads.steps import trial
from tests.workloads.steps.trial import PLACES, Fault, Run, Script, light

T = TypeVar("T")

SLOWDOWN, SLOW_FROM_STEP = 0.2, 45
HEALTHY_RUNS, PAUSES = 30, 100
# A compiled model takes a minute to start, so only the tests have one.
STYLES = [each for each in trial.STYLES if each != "compile"]
# Two ranks that compute leave no core of two idle, and standbys that load would slow either down.
NO_STANDBYS = {"warmStart": False}


async def _in(run: Callable[[Path], Awaitable[T]]) -> T:
    with tempfile.TemporaryDirectory(prefix="steps-") as directory:
        return await run(Path(directory))


async def _run(script: Script, agent: dict[str, int] | None) -> Run:
    run = await _in(lambda directory: trial.run(script, directory, agent))
    assert run.verdict == "Succeeded", run.log[-3000:]
    return run


async def _two_at_a_time(runs: Iterable[Awaitable[T]]) -> list[T]:
    turns = asyncio.Semaphore(2)

    async def one(run: Awaitable[T]) -> T:
        async with turns:
            return await run

    return await asyncio.gather(*map(one, runs))


def _say(text: str) -> None:
    print(f"  {text}", file=sys.stderr)


async def hangs() -> Figures:
    """From the moment that a rank gets stuck to the status that names it. There is no setting."""

    def judge(name: str, run: Run, began: float, wanted: str) -> tuple[float, bool]:
        time, message = next((each for each in run.hangs if each[0] > began), (math.inf, ""))
        _say(f"{name}: {time - began:.1f} s, {message}")
        return time - began, bool(re.match(rf"no step after step \d+; {wanted}", message))

    async def in_script(style: str, place: str, kind: str, rank: int) -> tuple[float, bool]:
        fault = Fault(kind, 30, 9, place, rank)
        run = await _run(light(31, fault, style=style, logs_in_thread=True), {})
        wanted = rf"rank {rank} at train\.py:\d+ in {kind};"
        return judge(f"{style}, {place}", run, run.noted(kind)[0]["time"], wanted)

    async def in_project(project: catalog.Project) -> tuple[float, bool]:
        agent = {"progressPattern": r"^step \d+"} if project is catalog.JAX else {}
        run, began = await _in(lambda path: trial.run_stuck_project(project, path, agent))
        return judge(project.name, run, began, r"rank 1 at sitecustomize\.py:\d+ in ask")

    kinds = ("sleep", "sleep", "spin", "sleep")
    cases = zip((STYLES * 3)[:16], cycle(PLACES), cycle(kinds), cycle((1, 0)))
    projects = (catalog.TRAINER, catalog.LIGHTNING, catalog.HYDRA_DDP, catalog.JAX)
    found = await _two_at_a_time([*(in_script(*e) for e in cases), *map(in_project, projects)])
    seconds = sorted(each for each, _ in found)
    return {
        "runs": len(found),
        "median": median(seconds),
        "95%": seconds[math.ceil(0.95 * len(seconds)) - 1],
        "wrong": sum(not right for _, right in found),
    }


async def slow_ranks() -> Figures:
    """One rank's steps become 20% longer, by sleeping or by computing."""
    kinds = ("slow_sleep", "slow_compute")
    cases = [("ddp", place, kind) for place in PLACES for kind in kinds]
    cases += zip(STYLES[1:], cycle(PLACES), cycle(kinds))
    steps, wrong = [], 0
    for (style, place, kind), rank in zip(cases, cycle((1, 1, 0))):
        fault = Fault(kind, SLOW_FROM_STEP, SLOWDOWN, place, rank, steps=1000)
        run = await _run(Script(SLOW_FROM_STEP + 65, (fault,), style), NO_STANDBYS)
        time, slow = next(iter(run.slowdowns), (math.inf, {}))
        steps.append(run.steps_between(run.noted(kind)[0]["time"], time))
        wrong += (slow.get("rank"), slow.get("phase")) != (rank, place)
        # A delay may overlap with a collective, and then costs a step less than its own time.
        seconds = [each["seconds"] for each in run.clocks[0] if each["what"] == "step"]
        longer = median(seconds[SLOW_FROM_STEP:]) / median(seconds[:SLOW_FROM_STEP]) - 1
        _say(f"{style}, {kind} in {place} of rank {rank}, {longer:+.0%}: {steps[-1]} steps, {slow}")
    return {"runs": len(cases), "steps": median(steps), "most steps": max(steps), "wrong": wrong}


async def healthy_ranks() -> Figures:
    """In every fifth run, rank 0 does more in each step, as for logging or an evaluation."""
    other_work = cycle((("slow_sleep", 0.3), ("slow_compute", 0.3), ("evaluate", 0.03)))
    named = 0
    for number, style in zip(range(HEALTHY_RUNS), cycle(STYLES)):
        faults = ()
        if number % 5 == 4:
            kind, amount = next(other_work)
            faults = (Fault(kind, 1, amount, "loop", rank=0, steps=1000),)
        # A CPU computes in bfloat16 far more slowly.
        script = Script(45, faults, style, batch=32 if style == "amp" else Script.batch)
        run = await _run(script, NO_STANDBYS)
        named += bool(run.slowdowns)
        _say(f"{style} {faults}: {run.status['steps']}")
    return {"named": named}


async def pauses() -> Figures:
    """Evaluations and saves outlast hangTimeoutSeconds, so only their work keeps the job alive."""
    jobs, kinds = 4, ("evaluate", "save", "save", "save", "compile_anew", *["save"] * 5)

    def script(job: int) -> Script:
        faults = [
            Fault(kinds[(job + n) % len(kinds)], 5 * (n + 1), 8, "loop", n % 2)
            for n in range(PAUSES // jobs)
        ]
        return light(5 * len(faults) + 5, *faults, logs_in_thread=True)

    agent = {"hangTimeoutSeconds": 7, "firstProgressSeconds": 600} | NO_STANDBYS
    runs = await asyncio.gather(*(_run(script(job), agent) for job in range(jobs)))
    for run in runs:
        _say(f"{run.status.get('lastFailure')}, {run.hangs}")
    return {
        "pauses": sum(len(run.noted(*kinds)) for run in runs),
        "restarts": sum(len(run.status["attempts"]) - 1 for run in runs),
        "hangs said": sum(len(run.hangs) for run in runs),
    }


async def step_cost() -> Figures:
    """The same job with and without the agent, side by side, over two periods of sampling."""
    runs = await asyncio.gather(*(_run(light(1300, seconds=0.097), each) for each in ({}, None)))

    def per_step(run: Run, key: str) -> float:
        steps = [[each for each in clock if each["what"] == "step"][45:] for clock in run.clocks]
        return fmean(b[key] - a[key] for rank in steps for a, b in pairwise(rank))

    seconds, cpu = (per_step(runs[0], key) - per_step(runs[1], key) for key in ("time", "cpu"))
    return {"seconds": seconds, "cpu": cpu, "share": seconds / per_step(runs[1], "time")}


async def goodput() -> Figures:
    """Jobs of about a minute. The script's own clock counts the last run of each step."""
    crash, hang = Fault("crash", 140), Fault("sleep", 290, 600, attempt=1)
    no_steps = (Fault("crash", 1), Fault("crash", 1, attempt=1))
    scripts = {
        "a crash and a hang": light(400, crash, hang, seconds=0.1, save_every=100),
        "the same under SGD": light(400, crash, hang, seconds=0.1, save_every=100, style="sgd"),
        "two attempts with no step": light(300, *no_steps, seconds=0.1),
        "it does not resume": light(300, crash, seconds=0.1, resumes=False),
        "a hang that clears": light(400, Fault("sleep", 200, 15), seconds=0.1),
    }
    timeout = {"hangTimeoutSeconds": 20, "firstProgressSeconds": 600}
    runs = await _two_at_a_time(_run(script, timeout) for script in scripts.values())
    for name, run in zip(scripts, runs, strict=True):
        _say(f"{name}: {run.goodput:.1%}, and {run.true_goodput:.1%} by the script's clock")
    return {"worst": max(abs(run.goodput - run.true_goodput) for run in runs)}


_SCENARIOS = (hangs, slow_ranks, healthy_ranks, pauses, step_cost, goodput)
SELF_CONTAINED = {
    each.__name__.replace("_", "-"): lambda *_, each=each: each() for each in _SCENARIOS
}

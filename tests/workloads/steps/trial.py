"""Runs train.py on two pods under the real agent and planner, and compares their accounts."""

import asyncio
import json
import re
import shutil
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from tests.e2e.environments import PYTORCH, Environment
from tests.support.local_job import LocalJob
from tests.workloads.catalog import Project
from tests.workloads.causes.launchers import Launcher, of_project
from tests.workloads.causes.trial import VARIABLES, injecting
from training_operator.sandbox.node.machine import Machine
from training_operator.testing import eventually

PATIENCE = 1500
STUCK_AT_STEP = 33
STYLES = ("ddp", "sgd", "accumulation", "two-optimizers", "amp", "compile", "fsdp")
PLACES = ("loading", "forward", "backward")


@dataclass(frozen=True)
class Fault:
    kind: str
    """A function of train.py, which gets `amount`."""
    step: int
    amount: float = 0
    place: str = "loading"
    rank: int = 1
    steps: int = 1
    attempt: int = 0


@dataclass(frozen=True)
class Script:
    steps: int
    faults: tuple[Fault, ...] = ()
    style: str = "ddp"
    width: int = 512
    batch: int = 512
    """With this width, a step takes about 100 ms of one core."""
    loader_seconds: tuple[float, ...] = ()
    """By rank, the time that a data loader's worker takes for a batch."""
    save_every: int = 0
    resumes: bool = True
    logs_in_thread: bool = False
    device: str = "cpu"


def light(steps: int, *faults: Fault, seconds: float = 0.05, **more) -> Script:
    """A small model whose steps mostly wait for data, so that several can share the machine."""
    waits = [
        Fault("wait_for_data", 1, seconds, rank=rank, steps=steps, attempt=attempt)
        for rank in range(2)
        for attempt in range(1 + max((each.attempt + 1 for each in faults), default=0))
    ]
    return Script(steps, (*waits, *faults), width=64, batch=32, **more)


@dataclass(frozen=True)
class Run:
    verdict: str
    statuses: list[tuple[float, dict]] = field(repr=False)
    events: list[str]
    """Their reasons."""
    clocks: list[list[dict]] = field(repr=False)
    """What each rank has noted."""
    log: str = field(repr=False)

    @property
    def status(self):
        return self.statuses[-1][1]

    def noted(self, *kinds):
        return sorted(
            (
                each | {"rank": rank}
                for rank, clock in enumerate(self.clocks)
                for each in clock
                if each["what"] in kinds
            ),
            key=lambda each: each["time"],
        )

    @property
    def hangs(self):
        """The time and the message of each hang that the status has begun to show."""
        found, before = [], None
        for at, status in self.statuses:
            waiting = status.get("waiting") or {}
            if waiting.get("reason") == "Hang" and waiting != before:
                found.append((at, waiting["message"]))
            before = waiting
        return found

    @property
    def slowdowns(self):
        """Each slow rank that a status has named, after that status's time."""
        return [
            (time, each)
            for time, status in self.statuses
            for each in status.get("steps", {}).get("slowdowns", ())
        ]

    def steps_between(self, start, end):
        return sum(
            each["what"] == "step" and start < each["time"] <= end for each in self.clocks[0]
        )

    @property
    def goodput(self):
        """By the status, from 0 to 1."""
        spent = self.status["timeSpent"]
        phases = ("starting", "running", "recovering", "redone")
        return spent.get("running", 0) / sum(spent.get(each, 0) for each in phases)

    @property
    def true_goodput(self):
        """By rank 0's clock: the time of each step's last run, of the time since the pods came."""
        steps = [each for each in self.clocks[0] if each["what"] == "step"]
        # A hang that has cleared lies within a step, and was no training.
        limit = 10 * median(each["seconds"] for each in steps)
        kept = {each["step"]: min(each["seconds"], limit) for each in steps}
        return sum(kept.values()) / (self.statuses[-1][0] - self.statuses[0][0])


async def run(
    script: Script, directory: Path, agent: dict | None, environment: Environment | None = PYTORCH
) -> Run:
    """With no `environment`, the programs come from PATH."""
    (code := directory / "code").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("train.py"), code)
    settings = asdict(script) | {"micro_batches": 4 if script.style == "accumulation" else 1}
    launcher = Launcher("torchrun", "torchrun train.py", environment)
    job = _job(launcher, directory, agent, {"SCRIPT": json.dumps(settings)})
    return await _finish(job, directory)


async def check_steps(style: str, directory: Path, environment, device: str = "cpu") -> None:
    """Rank 1 is slow in `backward` throughout, and rank 0 gets stuck for a while near the end."""
    slow = Fault("sleep", 1, 0.08, "backward" if device == "cpu" else "loading", steps=80)
    script = light(80, slow, Fault("spin", 75, 20, rank=0), style=style, device=device)
    found = await run(script, directory, {}, environment)

    assert (found.verdict, len(found.status["attempts"])) == ("Succeeded", 1), found.log
    steps, (attempt,) = found.status["steps"], found.status["attempts"]
    assert (attempt["firstStep"], steps["step"], steps["slowRanks"]) == (1, 80, [1])
    assert steps["slowdowns"][0]["phase"] == slow.place
    assert re.fullmatch(r"train\.py:\d+ in sleep", steps["slowdowns"][0]["place"])
    assert re.match(r"no step after step 74; rank 0 at train\.py:\d+ in spin;", found.hangs[-1][1])


async def run_stuck_project(project: Project, directory: Path, agent: dict) -> tuple[Run, float]:
    """Holds rank 1 of an unmodified project until a hang is said. Also returns when it began to."""
    shutil.copytree(project.directory, directory / "code")
    held_at = []

    async def hold(call):
        if not held_at:
            held_at.append(time.time())
            await eventually(
                lambda: job.status.get("waiting", {}).get("reason") == "Hang", timeout=120
            )

    async with injecting(project, 1, STUCK_AT_STEP, hold) as variables:
        job = _job(of_project(project), directory, agent, variables)
        return await _finish(job, directory), held_at[0]


def _job(launcher: Launcher, directory: Path, agent: dict | None, variables: dict) -> LocalJob:
    recovery = {"restartScope": "Job"} | ({} if agent is None else {"agent": agent})
    programs = [launcher.environment.install() / "bin"] if launcher.environment else []
    return LocalJob(
        launcher.framework(),
        launcher.manifest(2, directory / "code", {"backoffLimit": 6, "recovery": recovery}),
        Machine(directory / "node", programs, VARIABLES | variables),
    )


async def _finish(job: LocalJob, directory: Path) -> Run:
    try:
        await asyncio.wait_for(job.run(), PATIENCE)
    finally:
        log = "\n".join(f"[{pod}] {line}" for pod, line in job.log)
        (directory / "log").write_text(log)
    files = sorted(directory.glob("code/clock-*"))
    clocks = [list(map(json.loads, path.read_text().splitlines())) for path in files]
    return Run(job.verdict, job.statuses, [each.reason for each in job.events], clocks, log)

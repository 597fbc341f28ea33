"""Runs train.py on two pods under the real agent and planner, and compares their accounts."""

import asyncio
import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tests.e2e.environments import PYTORCH, Environment
from tests.support.local_job import LocalJob
from tests.workloads.causes.launchers import Launcher
from tests.workloads.causes.trial import VARIABLES
from training_operator.sandbox.node.machine import Machine

PATIENCE = 1500
STYLES = ("ddp", "sgd", "accumulation", "two-optimizers", "amp", "compile", "fsdp")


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
    save_every: int = 0
    resumes: bool = True
    logs_in_thread: bool = False
    device: str = "cpu"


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
        for time, status in self.statuses:
            waiting = status.get("waiting") or {}
            if waiting.get("reason") == "Hang" and waiting != before:
                found.append((time, waiting["message"]))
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
        kept = {each["step"]: each["seconds"] for each in self.clocks[0] if each["what"] == "step"}
        return sum(kept.values()) / (self.statuses[-1][0] - self.statuses[0][0])


async def run(
    script: Script,
    directory: Path,
    agent: dict | None,
    environment: Environment | None = PYTORCH,
) -> Run:
    """With no `environment`, the programs come from PATH."""
    (code := directory / "code").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("train.py"), code)
    settings = asdict(script) | {"micro_batches": 4 if script.style == "accumulation" else 1}
    recovery = {"restartScope": "Job"} | ({} if agent is None else {"agent": agent})
    launcher = Launcher("torchrun", "torchrun train.py", environment)
    programs = [environment.install() / "bin"] if environment else []
    job = LocalJob(
        launcher.framework(),
        launcher.manifest(2, code, {"backoffLimit": 6, "recovery": recovery}),
        Machine(directory / "node", programs, VARIABLES | {"SCRIPT": json.dumps(settings)}),
    )
    try:
        await asyncio.wait_for(job.run(), PATIENCE)
    finally:
        log = "\n".join(f"[{pod}] {line}" for pod, line in job.log)
        (directory / "log").write_text(log)
    clocks = [
        list(map(json.loads, path.read_text().splitlines()))
        for path in sorted(code.glob("clock-*"))
    ]
    return Run(job.verdict, job.statuses, [each.reason for each in job.events], clocks, log)

"""From a rank's crash to the next finished step, on two pods."""

import asyncio
import json
import os
import shlex
import shutil
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.contenders import FT_LAUNCHER, OURS, Peers
from benchmarks.trial import Figures
from tests.e2e import environments
from tests.e2e.environments import Environment
from tests.e2e.installation import installation
from tests.e2e.jobs import Jobs
from tests.e2e.node import Node, real_node
from tests.support.running import RUN, write
from tests.support.standbys import loaded_standbys
from training_operator.kube.objects import Json

COLD, TORCHRUN, NEW_PODS = "cold", "torchrun", "new pods"
PROGRAMS = Path(__file__).parents[1] / "programs"
FAULTS, RANKS = 10, 2
FAULT_EVERY_SECONDS = 60
WATCH_SECONDS = 120
PATIENCE_SECONDS = 600

_FT_LAUNCHER = (
    "PYTHONPATH=nvrx exec python -m nvidia_resiliency_ext.fault_tolerance.launcher"
    " --max-restarts=1000 --ignore-missing-fault-tol-cfg --monitor-interval=0.1 --rdzv-backend=c10d"
    " --rdzv-endpoint=$MASTER_ADDR:$MASTER_PORT --rdzv-conf=is_host=$((RANK == 0))"
)
_RECOVERY = {
    OURS: {"restartScope": "Job", "agent": {}},
    COLD: {"restartScope": "Job", "agent": {"warmStart": False}},
    NEW_PODS: {"restartScope": "Job"},
}


class Contender(NamedTuple):
    name: str
    scale: float = 1
    peers: Peers = Peers()


@dataclass(frozen=True)
class Workload:
    script: str
    environment: Environment
    behind_shell: bool = False
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def is_jax(self) -> bool:
        return self.environment is environments.JAX


DDP = Workload("train_ddp.py", environments.PYTORCH)
TRAINER = Workload("train_trainer.py", environments.PYTORCH_LIBRARIES, behind_shell=True)
LIGHTNING = Workload("train_lightning.py", environments.PYTORCH_LIBRARIES, behind_shell=True)
JAX = Workload("train_jax.py", environments.JAX)
# Its ranks compute all the time, so that whatever a standby takes, it takes from them.
BUSY = Workload(DDP.script, DDP.environment, variables={"WIDTH": "768", "DEVICE_SECONDS": "0"})


class Note(NamedTuple):
    time: float
    what: str
    rank: int
    step: int
    started: float
    """When the rank's script began."""


class Training:
    """A job that trains in a directory, seen through its `clock`."""

    def __init__(self, directory: Path, is_alive: Callable[[], bool] = lambda: True) -> None:
        self.directory, self._is_alive = directory, is_alive

    def notes(self, what: str) -> list[Note]:
        clock = self.directory / "clock"
        lines = clock.read_text().split("\n")[:-1] if clock.exists() else []
        return [note for line in lines if (note := Note(*json.loads(line))).what == what]

    async def next_step(self, after: float = 0, ranks: int = RANKS) -> float:
        """When the last of the ranks that began after that time has ended its first step."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(1)
            firsts = {e.rank: e.time for e in self.notes("step")[::-1] if e.started > after}
            if len(firsts) == ranks:
                return max(firsts.values())
        raise AssertionError("the job has made no step")

    async def is_prepared(self, who: Contender, ranks: int = RANKS) -> None:
        """Waits for our standbys. The others have nothing to prepare."""
        if who.name == OURS:
            await loaded_standbys(self.directory, at_least=ranks)
        else:
            await asyncio.sleep(2)

    async def crash(self) -> float:
        """The seconds from the exception to the next step."""
        told = time.time()
        (self.directory / "crash").touch()
        stepped = await self.next_step(told)
        return stepped - self.notes("fault")[-1].time


Start = Callable[[Workload, Contender], AbstractAsyncContextManager[Training]]


def prepare(workload: Workload, who: Contender, parent: str | Path) -> tuple[Path, Json]:
    """The job's directory and its manifest."""
    directory = shutil.copytree(PROGRAMS, Path(parent, "code"))
    restarts = ["--max-restarts=1000"] if who.name == TORCHRUN else []
    command = ["python" if workload.is_jax else "torchrun", *restarts, workload.script]
    if who.peers.ft_launcher and who.name == FT_LAUNCHER:
        shutil.copytree(who.peers.ft_launcher.parents[1], directory / "nvrx")
        command = ["sh", "-c", f"{_FT_LAUNCHER} {workload.script}"]
    if workload.behind_shell:
        (directory / "run.sh").write_text(f"set -e\nmkdir -p output\n{shlex.join(command)}\n")
        command = ["sh", "run.sh"]
    variables = {
        "WIDTH": "64",
        "DEVICE_SECONDS": "0.05",
        "OMP_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        # Without a GPU, the Trainer would load checkpoints to "cpu:0", which torch refuses.
        "ACCELERATE_TORCH_DEVICE": "cpu",
    } | workload.variables
    if who.name in (TORCHRUN, FT_LAUNCHER):
        # Otherwise the restarted ranks find their predecessors' addresses in the store.
        variables["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    if share := os.environ.get("TRAINING_AGENT_STANDBY_CPU"):
        variables["TRAINING_AGENT_STANDBY_CPU"] = share
    container = {
        "name": "jax" if workload.is_jax else "pytorch",
        "image": "none",
        "command": command,
        "workingDir": str(directory),
        "env": [{"name": key, "value": value} for key, value in variables.items()],
    }
    template = {"spec": {"containers": [container]}}
    workers = {"Worker": {"replicas": RANKS, "restartPolicy": "OnFailure", "template": template}}
    policy = {"backoffLimit": 1000} | (
        {"recovery": _RECOVERY[who.name]} if who.name in _RECOVERY else {}
    )
    spec = {"nprocPerNode": "1", "pytorchReplicaSpecs": workers}
    return directory, {
        "apiVersion": "kubeflow.org/v1",
        "kind": "JAXJob" if workload.is_jax else "PyTorchJob",
        "metadata": {"name": "recovery"},
        "spec": ({"jaxReplicaSpecs": workers} if workload.is_jax else spec) | {"runPolicy": policy},
    }


@asynccontextmanager
async def in_sandbox(workload: Workload, who: Contender) -> AsyncIterator[Training]:
    path = f"{workload.environment.install() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w+") as log:
        directory, job = prepare(workload, who, scratch)
        process = await asyncio.create_subprocess_exec(
            *RUN,
            write(Path(scratch), job),
            cwd=directory,
            env=os.environ | {"PATH": path},
            stdout=log,
            stderr=log,
        )
        try:
            yield Training(directory, lambda: process.returncode is None)
        except Exception as error:
            error.add_note(Path(log.name).read_text()[-4000:])
            raise
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()


def with_directory(job: Json, directory: Path) -> Json:
    """Real pods see the job's directory under the same path."""
    pod = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]
    pod["volumes"] = [{"name": "code", "hostPath": {"path": str(directory)}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "code", "mountPath": str(directory)}]
    return job


@asynccontextmanager
async def on_node(jobs: Jobs, workload: Workload, who: Contender) -> AsyncIterator[Training]:
    with tempfile.TemporaryDirectory() as scratch:
        directory, manifest = prepare(workload, who, scratch)
        job = jobs.apply([with_directory(manifest, directory)], workload.environment)
        try:
            yield Training(directory)
        finally:
            jobs.kubectl("delete", job, "--cascade=foreground")


async def next_step(workload: Workload, start: Start, who: Contender) -> Figures:
    faults, seconds = max(round(FAULTS * who.scale), 1), []
    # New pods come after a back-off that doubles, so each of their faults is its job's first.
    for count in [1] * faults if who.name == NEW_PODS else [faults]:
        async with start(workload, who) as training:
            await training.next_step()
            for _ in range(count):
                await training.is_prepared(who)
                seconds.append(await training.crash())
    return {"seconds": statistics.median(seconds), "slowest": max(seconds)}


@contextmanager
def installed_node() -> Iterator[Node]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = stack.enter_context(real_node(scratch, None))
        stack.enter_context(installation(node))
        yield node


async def next_step_on_node(who: Contender) -> Figures:
    with installed_node() as node:
        return await next_step(DDP, partial(on_node, Jobs(node, "default", None)), who)


async def lost_time(who: Contender) -> Figures:
    """The faults come on time, whether or not the standbys have loaded."""
    async with in_sandbox(DDP, who) as training:
        began = await training.next_step()
        for count in range(1, max(round(FAULTS * who.scale), 1) + 1):
            await asyncio.sleep(began + count * FAULT_EVERY_SECONDS - time.time())
            await training.crash()
        steps = [each for each in training.notes("step") if each.rank == 0]
    usual = statistics.median(b.time - a.time for a, b in pairwise(steps))
    return {"seconds": steps[-1].time - steps[0].time - usual * (steps[-1].step - steps[0].step)}


async def step_time(who: Contender) -> Figures:
    """The mean time of a step, while standbys load and once they are idle."""

    async def while_waiting(waiting: Awaitable[object]) -> float:
        began = time.time()
        await waiting
        steps = [each for each in training.notes("step") if each.rank == 0 and each.time > began]
        return (steps[-1].time - steps[0].time) / (len(steps) - 1)

    async with in_sandbox(BUSY, who) as training:
        await training.next_step()
        watch, began = partial(asyncio.sleep, WATCH_SECONDS * who.scale), time.monotonic()
        loading = await while_waiting(
            loaded_standbys(training.directory) if who.name == OURS else watch()
        )
        loaded_after = time.monotonic() - began
        return {"loading": loading, "idle": await while_waiting(watch()), "load": loaded_after}


_PEERS = (OURS, TORCHRUN, FT_LAUNCHER, NEW_PODS)
SCENARIOS: dict[str, tuple[Callable[[Contender], Awaitable[Figures]], tuple[str, ...]]] = {
    "recovery": (partial(next_step, DDP, in_sandbox), _PEERS),
    "recovery-node": (next_step_on_node, _PEERS),
    "recovery-trainer": (partial(next_step, TRAINER, in_sandbox), _PEERS),
    "recovery-lightning": (partial(next_step, LIGHTNING, in_sandbox), _PEERS),
    "recovery-jax": (partial(next_step, JAX, in_sandbox), (OURS, COLD)),
    "lost-time": (lost_time, (OURS, TORCHRUN, FT_LAUNCHER)),
    "standbys": (step_time, (OURS, COLD)),
}

"""Faults, each of which strikes while a rank is held in a function that the harness watches."""

import asyncio
import contextlib
import os
import signal
from dataclasses import dataclass

from tests.workloads.catalog import is_whole_torch_file
from tests.workloads.harness import PATIENCE, Call, Fault, Trial
from training_operator.testing import eventually


@dataclass(frozen=True)
class Raise(Fault):
    message = "shard 17 is unreadable"

    async def strike(self, trial: Trial, call: Call) -> None:
        call.raise_error(self.message)


@dataclass(frozen=True)
class Kill(Fault):
    """The rank gets SIGKILL, as from the kernel when memory runs out."""

    async def strike(self, trial: Trial, call: Call) -> None:
        os.kill(call.pid, signal.SIGKILL)
        await call.died()


@dataclass(frozen=True)
class Hang(Fault):
    """The rank waits for ever, as on a dead file server."""

    timeout = 15
    agent = {
        "hangTimeoutSeconds": timeout,
        "firstProgressSeconds": PATIENCE,
        "progressPattern": "loss",
    }

    async def strike(self, trial: Trial, call: Call) -> None:
        # The frameworks' own time-outs are half an hour, so the control is given up on.
        try:
            await asyncio.wait_for(call.died(), PATIENCE if trial.agent else 2 * self.timeout)
        except TimeoutError:
            trial.give_up()
            await call.died()


@dataclass(frozen=True)
class CrashDuringSave(Fault):
    """Rank 1 is killed while rank 0 writes a checkpoint to slow storage."""

    step: int = 40
    rank: int = 0
    place = "save"
    seconds = 4
    """How long the save goes on after the operator has answered the crash."""

    async def strike(self, trial: Trial, call: Call) -> None:
        if name := trial.project.peer_file:
            path = trial.output / name.format(step=self.step)
            await eventually(lambda: is_whole_torch_file(path), timeout=PATIENCE)
        before = trial.status.get("lastFailure")
        os.kill(trial.pids[1], signal.SIGKILL)
        await eventually(lambda: trial.status.get("lastFailure") != before, timeout=PATIENCE)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(call.died(), self.seconds)


@dataclass(frozen=True)
class Evict(Fault):
    """The rank's pod is evicted, as by `kubectl drain`."""

    retries = 0

    async def strike(self, trial: Trial, call: Call) -> None:
        # A rank may need to go on to answer SIGTERM. At a real model's pace, it cannot finish.
        trial.seconds_per_step[call.pid] = 2
        await trial.evict(self.rank)

"""Finds a job's standbys among this machine's processes, by their working directory."""

import asyncio
from contextlib import suppress
from pathlib import Path

import psutil

from training_operator.agent.program.proxies import STANDBY

PATIENCE = 600
# With this, standbys load at full speed, however busy the machine is.
HURRY = {"TRAINING_AGENT_STANDBY_CPU": "100"}


def standbys_in(directory: Path) -> dict[psutil.Process, float]:
    """The CPU time of each."""
    found = {}
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if each.name() == STANDBY and each.cwd() == str(directory):
                found[each] = sum(each.cpu_times()[:2])
    return found


async def loaded_standbys(directory: Path, at_least: int = 1) -> list[psutil.Process]:
    """Waits until they have stopped working."""
    before = None
    async with asyncio.timeout(PATIENCE):
        while len(now := standbys_in(directory)) < at_least or now != before:
            before = now
            await asyncio.sleep(2)
    return list(now)

"""Real projects end with the same loss, bit for bit, after a warm start as after a cold one."""

from dataclasses import dataclass

import pytest

from tests.support.standbys import HURRY, loaded_standbys
from tests.workloads.catalog import HYDRA_DDP, JAX, LIGHTNING, SAVE_EVERY, TRAINER
from tests.workloads.faults import Raise
from tests.workloads.harness import NODES, Trial

pytestmark = pytest.mark.timeout(1800)


@dataclass(frozen=True)
class RaiseCold(Raise):
    agent = {"warmStart": False}


@dataclass(frozen=True)
class RaiseWarm(Raise):
    variables = HURRY

    async def strike(self, trial, call):
        launchers = 0 if trial.project is JAX else NODES
        await loaded_standbys(trial.code, at_least=NODES + launchers)
        await super().strike(trial, call)


@pytest.mark.parametrize("project", [TRAINER, LIGHTNING, HYDRA_DDP, JAX], ids=lambda e: e.name)
async def test_the_loss_is_the_same_warm_and_cold(project, tmp_path):
    warm = await Trial(project, tmp_path / "warm", [RaiseWarm()], agent=True).run()
    restart = warm.status["attempts"][1]
    assert (restart.get("start"), restart.get("coldReason")) == ("Warm", None)

    cold = await Trial(project, tmp_path / "cold", [RaiseCold()], agent=True).run()

    assert cold.status["attempts"][1]["start"] == "Cold"
    for outcome in (warm, cold):
        assert (outcome.verdict, outcome.retries) == ("Succeeded", 1)
        assert outcome.resumed_from == SAVE_EVERY
    assert warm.loss == cold.loss

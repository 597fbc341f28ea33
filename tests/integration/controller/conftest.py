import asyncio

import pytest

from tests.integration.controller.kinds import samples
from tests.support.namespaces import new_namespace
from training_operator.testing.plugin_trial import PluginTrial


@pytest.fixture
def every_kind(crds, client):
    """Runs a scenario for all built-in kinds at once, each with its own namespace and operator."""

    async def run_one(scenario, sample):
        trial = PluginTrial(sample, client, await new_namespace(client))
        try:
            await scenario(trial)
        except Exception as error:
            error.add_note(f"for {sample.resource.kind} {sample.resource.version}")
            raise
        finally:
            await trial.stop_operator()

    async def run(scenario, only=lambda sample: True):
        chosen = list(filter(only, samples()))
        assert chosen
        async with asyncio.TaskGroup() as group:
            for sample in chosen:
                group.create_task(run_one(scenario, sample))

    return run

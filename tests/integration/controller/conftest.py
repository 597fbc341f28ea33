import asyncio

import pytest

from tests.integration.controller.kinds import samples
from tests.support.memory_trial import memory_trial
from tests.support.namespaces import new_namespace
from training_operator.testing.plugin_trial import PluginTrial


def _always_on_cluster(sample):
    return sample.resource.kind == "PyTorchJob" or sample.resource.version == "v2beta1"


@pytest.fixture
def every_kind(crds, client):
    """Runs a scenario for all built-in kinds at once, each with its own namespace and operator.

    PyTorch, and MPI with its batch Job, run on a cluster. The others run in memory, unless the
    scenario is about what the API server answers: `on_cluster` says so.
    """

    async def run_one(scenario, sample):
        trial = PluginTrial(sample, client, await new_namespace(client))
        try:
            await scenario(trial)
        except Exception as error:
            error.add_note(f"for {sample.resource.kind} {sample.resource.version}")
            raise
        finally:
            await trial.stop_operator()

    async def run(scenario, only=lambda sample: True, *, on_cluster=False):
        chosen = list(filter(only, samples()))
        assert chosen
        real = [sample for sample in chosen if on_cluster or _always_on_cluster(sample)]
        for sample in chosen:
            if sample not in real:
                print("In memory:", sample.resource.kind)  # pytest shows it if the test fails.
                with memory_trial(sample) as trial:
                    await scenario(trial)
        async with asyncio.TaskGroup() as group:
            for sample in real:
                group.create_task(run_one(scenario, sample))

    return run

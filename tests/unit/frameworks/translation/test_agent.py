"""The agent works for every v1 kind, and for a plugin that says nothing of it."""

import pytest

from tests.integration.controller.kinds import samples
from tests.integration.webhooks.test_mirror import DASK
from tests.support.agent_job import send_report
from tests.support.trainjobs import within
from tests.support.world import World
from tests.unit.frameworks.samples import manifest
from training_operator.agent.pod_edit import own_command
from training_operator.agent.protocol import Failure
from training_operator.plugins.loading import load_plugins
from training_operator.testing.sample import Sample


def dask():
    [plugin] = load_plugins([str(DASK)])
    job = manifest(plugin(), {"Driver": 1, "Scheduler": 1, "Worker": 2})
    return Sample(plugin(), job | {"apiVersion": "example.com/v1"})


@pytest.mark.parametrize("sample", [*samples(), dask()], ids=lambda sample: sample.resource.kind)
def test_a_reported_exception_restarts_every_wrapped_command_in_its_pod(sample):
    job = within("ns", sample.manifest(recovery={"restartScope": "Job", "agent": {}}))
    for role in job["spec"][sample.framework.replicas_field].values():
        role["restartPolicy"] = "OnFailure"
        role["template"]["spec"]["containers"][0]["command"] = ["train"]
    world = World(job, sample.framework).start()
    uids = {name: world.uid(name) for name in world.pods}
    mains = {name: pod["spec"]["containers"][0] for name, pod in world.pods.items()}
    wrapped = [name for name, main in mains.items() if main["command"] != own_command(main)]
    assert wrapped == [n for n in uids if sample.resource.kind != "MPIJob" or "launcher" in n]

    def report(names, attempt, state, failure=None):
        for name in names:
            send_report(world, world.pods[name], state, attempt, failure=failure)
        directive = world.wait(1).plan().directives.default
        return directive.action, directive.attempt

    assert report(wrapped, 0, "Running") == ("Run", 0)
    assert report(wrapped[-1:], 0, "Running", Failure("Cause", rank=1)) == ("Stop", 1)
    assert report(wrapped, 0, "Stopped") == ("Run", 1)
    assert report(wrapped, 1, "Running") == ("Run", 1)

    failure = world.status["lastFailure"]
    assert (failure["pod"], failure["rank"]) == (wrapped[-1], 1)
    assert (world.state, world.retries, world.terminating_objects()) == ("Running", (1, 0), [])
    assert {name: world.uid(name) for name in world.pods} == uids

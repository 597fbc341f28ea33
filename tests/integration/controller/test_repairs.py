"""Whatever a neighbour does to a job's objects is repaired, or shows as a reason to wait."""

import json

import pytest

from tests.integration.controller.kinds import WORKER, samples, waits_for
from tests.support.trainjob_trial import TrainJobTrial
from tests.support.webhook import webhook
from training_operator.backends.jobset_spec import NAME_LABEL
from training_operator.controller.repairs.interference import FREE_REPEATS
from training_operator.kube.resources import CONFIG_MAPS, PODS, SERVICES
from training_operator.model.children import CONTENT_HASH, OPERATOR_NAME
from training_operator.testing.plugin_trial import PluginTrial
from training_operator.testing.trial import uids

WHOLE = {"restartScope": "Job"}


@pytest.fixture
async def trial(request, crds, client, namespace):
    if request.param == "TrainJob":
        trial = TrainJobTrial(client, namespace, "BuiltIn")
    else:
        sample = samples()[{"PyTorchJob": 0, "MPIJob": -1}[request.param]]
        trial = PluginTrial(sample, client, namespace)
    yield trial
    await trial.stop_operator()


@pytest.fixture
async def admission(control_plane, client, namespace):
    async with webhook(control_plane, client, namespace) as running:
        yield running


def kinds(*names):
    return pytest.mark.parametrize("trial", names, indirect=True)


def label_of(trial):
    return NAME_LABEL if isinstance(trial, TrainJobTrial) else OPERATOR_NAME


async def patch(trial, resource, name, change):
    return await trial.client.patch(resource, trial.namespace, name, change)


async def has_again(trial, resource, name, part, value):
    async def check():
        assert part(await trial.client.get(resource, trial.namespace, name)) == value
        return True

    await trial.until(check)


async def loses_label_and_runs_on(trial, *, operator_down):
    pods, label = await trial.start("OnFailure", recovery=WHOLE), label_of(trial)
    meta = pods[trial.victim()]["metadata"]
    await trial.idle()
    if operator_down:
        await trial.stop_operator()
    await patch(trial, PODS, meta["name"], {"metadata": {"labels": {label: None}}})
    if operator_down:
        trial.start_operator()
    await has_again(trial, PODS, meta["name"], lambda p: p["metadata"]["labels"], meta["labels"])
    await trial.idle()
    await trial.reaches("Running", restarts=None, freeRestarts=None, waiting=None)
    assert uids(*(await trial.pods()).values()) == uids(*pods.values())


@kinds("PyTorchJob", "MPIJob", "TrainJob")
@pytest.mark.parametrize("operator_down", [False, True])
async def test_a_healthy_pod_gets_its_label_back_and_nothing_restarts(trial, operator_down):
    await loses_label_and_runs_on(trial, operator_down=operator_down)


@kinds("PyTorchJob", "MPIJob", "TrainJob")
async def test_an_edit_of_a_selector_is_undone(trial):
    await trial.start()
    [service, *_] = await trial.client.list(SERVICES, trial.namespace)
    name, selector = service["metadata"]["name"], service["spec"]["selector"]
    await patch(trial, SERVICES, name, {"spec": {"selector": {"app": "other"}}})
    await has_again(trial, SERVICES, name, lambda found: found["spec"]["selector"], selector)
    await trial.idle()


@kinds("MPIJob")
async def test_an_edit_of_a_host_file_is_undone_and_a_harmless_one_stays(trial):
    await trial.start()
    await trial.idle()
    name = f"{trial.name}-config"
    for number in range(FREE_REPEATS + 2):
        edited = await patch(trial, CONFIG_MAPS, name, {"metadata": {"labels": {"n": str(number)}}})
        await trial.idle()
    await patch(trial, CONFIG_MAPS, name, {"data": {"hostfile": "elsewhere"}})
    await has_again(trial, CONFIG_MAPS, name, lambda found: found["data"], edited["data"])
    labels = edited["metadata"]["labels"]
    await has_again(trial, CONFIG_MAPS, name, lambda found: found["metadata"]["labels"], labels)
    await trial.reaches("Running", waiting=None)


@kinds("PyTorchJob")
async def test_a_neighbour_that_keeps_deleting_a_service_is_reported(trial):
    await trial.start()
    name = trial.job.host(*WORKER)

    async def delete_until_reported():
        status = await trial.reaches()
        if name in await trial.children(SERVICES):
            await trial.client.delete(SERVICES, trial.namespace, name)
        return status.get("waiting")

    waiting = await trial.until(delete_until_reported)
    assert waiting["reason"] == "WriteUndone" and f"Service {name}" in waiting["message"]
    await trial.reaches("Running", waiting=None)
    assert name in await trial.children(SERVICES)


@kinds("PyTorchJob")
async def test_a_pod_that_is_made_unreadable_is_named(trial):
    name = (await trial.start("OnFailure"))[WORKER]["metadata"]["name"]
    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    pod = await trial.client.get(PODS, trial.namespace, name)
    pod["metadata"]["managedFields"] = [entry | {"fieldsV1": "DEEP"}]
    body = json.dumps(pod).replace('"DEEP"', '{"f:a":' * 1200 + "{}" + "}" * 1200)
    await trial.client.request("PUT", PODS.path(trial.namespace, name), body=body.encode())
    await waits_for(trial, "WriteUndone", f"Pod {name}: cannot read")
    await trial.client.request("DELETE", PODS.path(trial.namespace, name))
    await trial.run()


@kinds("PyTorchJob", "TrainJob")
async def test_admission_that_drops_the_label_of_pods_is_named_until_it_stops(trial, admission):
    admission.removes(PODS, "labels", label_of(trial))
    await trial.create(trial.manifest())
    await waits_for(trial, "WriteUndone", f"admission removes the label {label_of(trial)}")
    admission.stop()
    await trial.run()
    await trial.reaches("Running", waiting=None, restarts=None)


@kinds("MPIJob")
async def test_admission_that_drops_a_config_maps_annotation_is_named_and_blocks_no_pod(
    trial, admission
):
    admission.removes(CONFIG_MAPS, "annotations", CONTENT_HASH)
    await trial.start()
    await waits_for(trial, "WriteUndone", f"ConfigMap {trial.name}-config")
    admission.stop()
    await trial.reaches("Running", waiting=None)

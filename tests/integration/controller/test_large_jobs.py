"""A job with many pods is planned in a thread, from a copy of the caches."""

import threading

import pytest

from tests.integration.controller.kinds import samples
from tests.support.trainjob_trial import TrainJobTrial
from training_operator.controller import job_controller
from training_operator.kube.resources import PODS
from training_operator.model.pods import POD_SOURCE
from training_operator.testing.plugin_trial import PluginTrial
from training_operator.testing.waiting import eventually


@pytest.fixture
async def trial(request, crds, client, namespace, monkeypatch):
    monkeypatch.setattr(job_controller, "MAX_PODS_ON_LOOP", 2)
    if request.param == "TrainJob":
        trial = TrainJobTrial(client, namespace, "BuiltIn")
    else:
        trial = PluginTrial(samples()[0], client, namespace)
    yield trial
    await trial.stop_operator()


def before_each_plan(trial, call):
    kind = trial.kind()
    plan = kind.plan
    kind.plan = lambda snapshot, inbox: (call(snapshot), plan(snapshot, inbox))[1]
    trial.kind = lambda: kind


@pytest.mark.parametrize("trial", ["PyTorchJob", "TrainJob"], indirect=True)
async def test_it_leaves_the_event_loop_once_it_has_its_pods_and_runs_to_its_end(trial):
    on_loop = []
    before_each_plan(
        trial, lambda _: on_loop.append(threading.current_thread() is threading.main_thread())
    )
    await trial.start()
    assert (on_loop[0], on_loop[-1]) == (True, False)
    await trial.finish()


@pytest.mark.parametrize("trial", ["PyTorchJob"], indirect=True)
async def test_its_caches_hold_still_while_the_event_loop_goes_on(trial):
    hold, held, go_on, counts = threading.Event(), threading.Event(), threading.Event(), []

    def wait(snapshot):
        if hold.is_set() and not held.is_set():
            held.set()
            go_on.wait(60)
            counts.append(len(snapshot.owned(POD_SOURCE)))

    before_each_plan(trial, wait)
    pods = await trial.start("OnFailure")
    hold.set()
    await trial.set_policy(backoffLimit=5)
    await eventually(held.is_set)
    victim = pods[trial.victim()]
    await trial.client.delete(PODS, trial.namespace, victim["metadata"]["name"], grace_seconds=0)
    await trial.gone(PODS, but={pod["metadata"]["name"] for pod in pods.values() if pod != victim})
    go_on.set()
    await trial.replaced(victim)
    assert counts == [len(pods)]

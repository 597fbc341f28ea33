"""A PyTorchJob pays for its own failures, and not for what its nodes do."""

from datetime import datetime, timedelta

import pytest

from tests.integration.controller.kinds import WORKER, samples
from training_operator.kube.resources import PODS
from training_operator.model.job import Replica
from training_operator.testing.plugin_trial import PluginTrial

MASTER = Replica("Master", 0)


@pytest.fixture
async def trial(crds, client, namespace):
    trial = PluginTrial(samples()[0], client, namespace)
    trial.first_backoff_seconds = 1  # As in production: a test below measures it.
    yield trial
    await trial.stop_operator()


@pytest.mark.parametrize("stop", ["shut_down", "evict"])
async def test_a_master_that_the_kubelet_stops_has_not_succeeded_by_exiting_with_0(trial, stop):
    pods = await trial.start("OnFailure", backoffLimit=0)
    stopped = await getattr(trial.kubelet, stop)(pods[MASTER], exit_code=0)
    assert (stopped["status"]["phase"], stopped["status"].get("reason")) == ("Succeeded", None)
    pods = await trial.replaced(stopped)
    status = await trial.reaches("Running", restarts=None, freeRestarts=1)
    assert status["lastFailure"]["reason"] == "TerminationByKubelet"
    await trial.kubelet.succeed(pods[MASTER])
    await trial.reaches("Succeeded")


async def test_a_shutdown_is_the_cause_although_a_peer_fails_before_its_condition(trial):
    recovery = {"restartScope": "Job", "failureRules": [{"action": "FailJob", "exitCodes": [1]}]}
    pods = await trial.start("OnFailure", backoffLimit=0, recovery=recovery)
    await trial.stop_operator()
    master = await trial.kubelet.fail(pods[MASTER], 1)
    worker = await trial.kubelet.shut_down(pods[WORKER], 143)
    (condition,) = [c for c in worker["status"]["conditions"] if c["type"] == "DisruptionTarget"]
    stamped = datetime.fromisoformat(condition["lastTransitionTime"])
    await end_at(trial, worker, stamped - timedelta(seconds=2))
    await end_at(trial, master, stamped - timedelta(seconds=1))
    trial.start_operator()
    await trial.replaced(*pods.values())
    status = await trial.reaches("Running", restarts=None, freeRestarts=1)
    assert status["lastFailure"]["pod"] == worker["metadata"]["name"]


async def test_an_eviction_for_the_pods_own_limit_spends_a_retry(trial):
    pods = await trial.start("OnFailure", backoffLimit=1)
    pods = await trial.replaced(await trial.kubelet.evict_over_limit(pods[WORKER]))
    await trial.reaches("Running", restarts=1, freeRestarts=None)
    await trial.kubelet.evict_over_limit(pods[WORKER])
    status = await trial.reaches("Failed", failureCause="BackoffLimitExceeded")
    assert status["lastFailure"]["reason"] == "Evicted"


async def test_rejections_at_admission_are_free_and_back_off(trial):
    await trial.create(trial.sample.manifest("OnFailure", backoffLimit=0))
    rejected = []

    async def new_master():
        pod = (await trial.pods()).get(MASTER)
        return pod if pod and pod["status"]["phase"] == "Pending" else None

    for reason in ("TopologyAffinityError", "OutOfcpu"):
        rejected.append(await trial.kubelet.reject(await trial.until(new_master), reason))
        status = await trial.reaches(freeRestarts=len(rejected), restarts=None)
        assert status["lastFailure"]["reason"] == reason
    master = (await trial.replaced(*rejected))[MASTER]
    created = datetime.fromisoformat(master["metadata"]["creationTimestamp"])
    assert created - datetime.fromisoformat(status["lastFailure"]["time"]) >= timedelta(seconds=2)


async def test_a_master_that_succeeded_long_before_a_drain_stays_a_success(trial, client):
    pods = await trial.start("OnFailure")
    await trial.stop_operator()
    master = await trial.kubelet.succeed(await trial.kubelet.bind(pods[MASTER]))
    name = master["metadata"]["name"]
    await end_at(trial, master, datetime.now().astimezone() - timedelta(hours=1))
    await client.patch(PODS, trial.namespace, name, {"metadata": {"finalizers": ["test.io/keep"]}})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    await client.request("POST", PODS.path(trial.namespace, name, "eviction"), body=eviction)
    trial.start_operator()
    await trial.reaches("Succeeded", freeRestarts=None, lastFailure=None)
    await client.patch(PODS, trial.namespace, name, {"metadata": {"finalizers": None}})


async def end_at(trial, pod, time):
    """Moves the end of the pod's only container to `time`."""
    (container,) = pod["status"]["containerStatuses"]
    container["state"]["terminated"]["finishedAt"] = time.isoformat()
    patch = {"status": {"containerStatuses": [container]}}
    name = pod["metadata"]["name"]
    await trial.client.patch(PODS, trial.namespace, name, patch, subresource="status")

"""The caches of batch Jobs and of their pods are filled by two watches, and either may be late."""

import pytest

from tests.support.trainjob_trial import TrainJobTrial
from training_operator.kube.resources import PODS


@pytest.fixture
async def trial(crds, proxied, namespace):
    trial = TrainJobTrial(proxied, namespace, "BuiltIn")
    yield trial
    await trial.stop_operator()


async def test_a_failed_pod_that_the_cache_has_yet_to_see_is_not_taken_for_lost(trial, proxy):
    async def created():
        return (await trial.pods()).get(trial.victim())

    with proxy.hold_watches(resource="pods"):
        await trial.create(trial.manifest("OnFailure", recovery={"restartScope": "Job"}))
        pod = await trial.kubelet.run(await trial.until(created))
        await trial.kubelet.fail(pod, exit_code=137)
        its_pods = (
            f"batch.kubernetes.io/controller-uid={pod['metadata']['ownerReferences'][0]['uid']}"
        )

        async def has_looked():
            lists = proxy.log(verb="list", resource="pods")
            return any(each.query.get("labelSelector") == its_pods for each in lists) or None

        await trial.until(has_looked)
    status = await trial.reaches(restarts=1, freeRestarts=None)
    assert status["lastFailure"]["exitCode"] == 137


async def test_a_pod_that_went_while_no_manager_ran_is_lost(trial):
    pods = await trial.start("OnFailure", recovery={"restartScope": "Job"})
    await trial.stop_operator()
    name = (await trial.kubelet.fail(pods[trial.victim()]))["metadata"]["name"]
    await trial.client.delete(PODS, trial.namespace, name)

    async def is_gone():
        return name not in await trial.children(PODS) or None

    await trial.until(is_gone)
    trial.start_operator()
    await trial.reaches(restarts=None, freeRestarts=1)

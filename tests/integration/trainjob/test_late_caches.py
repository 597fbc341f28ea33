"""The caches of batch Jobs and of their pods are filled by two watches, and either may be late."""

from collections import Counter
from functools import partial

import pytest

from tests.support.trainjob_trial import TrainJobTrial
from training_operator.controller.watches import Watches
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.testing.trial import uids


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


async def test_each_change_of_a_batch_job_is_handled_once_and_our_own_delete_is_no_failure(
    trial, monkeypatch
):
    changes, child_changed = Counter(), Watches._child_changed

    def counted(self, source, change):
        meta = (change.new or change.old).metadata
        if source.resource == BATCH_JOBS and meta.namespace == trial.namespace:
            changes[meta.uid, meta.resource_version, "changed" if change.new else "gone"] += 1
        child_changed(self, source, change)

    async def is_gone(uid):
        return any(key[::2] == (uid, "gone") for key in changes)

    monkeypatch.setattr(Watches, "_child_changed", counted)
    pods = await trial.start("OnFailure", recovery={"restartScope": "Job"})
    ours = uids(*(await trial.children(BATCH_JOBS)).values())
    await trial.kubelet.fail(pods[trial.victim()], exit_code=137)
    await trial.replaced(*pods.values())
    for uid in ours:
        await trial.until(partial(is_gone, uid))

    await trial.reaches(restarts=1, freeRestarts=None)
    assert len(ours) == 2 and set(changes.values()) == {1}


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

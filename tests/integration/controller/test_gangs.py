"""PodGroups of every kind, with the test in the scheduler's part."""

import dataclasses

import pytest

from tests.integration.controller.kinds import WORKER, pod_of, waits_for
from training_operator.kube.resources import CRDS, LIMIT_RANGES, PODS
from training_operator.model.schedulers import Volcano
from training_operator.schema.crd import Version, build_crd
from training_operator.schema.model import Model
from training_operator.testing.waiting import eventually


class GroupSpec(Model):
    min_member: int
    min_resources: dict[str, str] = {}
    queue: str = ""


class GroupStatus(Model):
    phase: str = ""


def volcano(group):
    """In an API group of its own, so that other tests may install and remove the real CRD."""
    resource = dataclasses.replace(Volcano.resource, group=group)
    scheduler = type("Scheduler", (Volcano,), {"resource": resource})("volcano")
    return scheduler, build_crd(resource, [Version(resource.version, GroupSpec, GroupStatus)])


@pytest.fixture
async def scheduler(client):
    scheduler, crd = volcano("gangs.test.example.com")
    if not await client.serves(scheduler.resource):
        await client.create(CRDS, crd)
        await eventually(lambda: client.serves(scheduler.resource))
    return scheduler


async def admit(trial, scheduler):
    await trial.until(lambda: trial.children(scheduler.resource))
    where = scheduler.resource, trial.namespace, trial.job.name
    return await trial.client.patch(*where, {"status": {"phase": "Inqueue"}}, subresource="status")


def is_held(sample):
    return sample.load(sample.manifest()).framework.wait_for_gang


async def test_pods_appear_once_the_group_is_admitted_with_no_other_change(every_kind, scheduler):
    async def scenario(trial):
        trial.start_operator(scheduler)
        await trial.create(trial.sample.manifest())
        await waits_for(trial, "GangNotAdmitted")
        await trial.idle()
        assert not await trial.children(PODS)
        await admit(trial, scheduler)
        await trial.run()
        await trial.reaches("Running", waiting=None)

    await every_kind(scenario, is_held)


async def test_a_group_asks_for_what_the_admitted_pods_will_request(every_kind, scheduler):
    async def scenario(trial):
        defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "1500m"}}]}
        meta = {"namespace": trial.namespace, "name": "defaults"}
        await trial.client.create(LIMIT_RANGES, {"metadata": meta, "spec": defaults})
        manifest = trial.sample.manifest()
        workers = trial.sample.replica_specs(manifest)["Worker"]["template"]["spec"]
        workers["containers"][0]["resources"] = {"limits": {"cpu": 4, "example.com/gpu": 2}}
        trial.start_operator(scheduler)
        await trial.create(manifest)
        spec = (await admit(trial, scheduler))["spec"]
        assert spec["minMember"] == trial.job.total
        assert spec["minResources"]["cpu"] == {2: "8", 3: "9500m"}[trial.job.total]
        assert spec["minResources"]["example.com/gpu"] == "4"

    await every_kind(scenario)


async def test_a_group_is_not_rewritten_and_goes_on_suspend_and_on_failure(every_kind, scheduler):
    async def scenario(trial):
        trial.start_operator(scheduler)
        await trial.create(trial.sample.manifest())
        group = await admit(trial, scheduler)
        await trial.run()
        await trial.idle()
        assert (await trial.children(scheduler.resource))["j"] == group
        await trial.update(runPolicy={"suspend": True})
        await trial.gone(scheduler.resource)
        await trial.gone(PODS)
        await trial.update(runPolicy={"suspend": False})
        await admit(trial, scheduler)
        await trial.kubelet.evict(await pod_of(trial, WORKER))
        await trial.reaches("Failed")
        await trial.gone(scheduler.resource)
        await trial.idle()

    await every_kind(scenario)


async def test_a_missing_pod_group_crd_shows_in_the_status_until_it_is_installed(every_kind):
    scheduler, crd = volcano("late.test.example.com")
    waiting = set()

    async def scenario(trial):
        waiting.add(trial)
        trial.start_operator(scheduler)
        await trial.create(trial.sample.manifest())
        await waits_for(trial, "PodGroupCRDMissing", scheduler.resource.name)
        waiting.remove(trial)
        if not waiting:
            await trial.client.create(CRDS, crd)
        await eventually(lambda: trial.client.serves(scheduler.resource))
        await admit(trial, scheduler)
        await trial.run()

    await every_kind(scenario, on_cluster=True)

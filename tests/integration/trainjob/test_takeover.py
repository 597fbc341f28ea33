"""TrainJobs as JobSets, ours and those that Trainer 2.3 left running.

The JobSet CRD changes how every TrainJob runs, so these tests have a control plane of their own.
They play the JobSet controller by writing its status.
"""

import pytest
import yaml

from tests.support.trainjobs import (
    crd_without_schema,
    manifests,
    pod_of,
    pod_patch,
    recording,
    runtime,
    train_job,
)
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.backends.workload import SCHEDULERS
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, SECRETS
from training_operator.operator import Settings
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import TRAIN_JOBS
from training_operator.trainjob.api.crds import crds

NEIGHBOURS = (JOBSETS, *(scheduler.resource for scheduler in SCHEDULERS))


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    directory = tmp_path_factory.mktemp("jobsets")
    installed = [*crds(), *map(crd_without_schema, NEIGHBOURS)]
    with ControlPlane(directory, controller_manager=False, crds=installed) as plane:
        yield plane


@pytest.fixture
def settings(namespace):
    return Settings(namespaces=[namespace], kinds=["TrainJob"])


async def restore(client, namespace):
    """Stores the recording again, under new UIDs."""
    resources = (TRAIN_JOBS, CONFIG_MAPS, SECRETS, *NEIGHBOURS)
    by_kind = {(each.api_version, each.kind): each for each in resources}
    uids = {}
    for obj in recording("trainer-running"):
        if resource := by_kind.get((obj["apiVersion"], obj["kind"])):
            meta = obj["metadata"]
            old_uid, meta["namespace"] = meta.pop("uid"), namespace
            for owner in meta.get("ownerReferences", ()):
                owner["uid"] = uids[owner["uid"]]
            if resource == SECRETS:
                obj["data"] = dict.fromkeys(obj["data"], "a2V5")
            created = await client.create(resource, obj, strict=True)
            uids[old_uid] = created["metadata"]["uid"]
            if "status" in obj:
                created["status"] = obj["status"]
                await client.replace(resource, created, subresource="status", strict=True)


async def by_name(client, resource, namespace, part):
    return {o["metadata"]["name"]: o.get(part) for o in await client.list(resource, namespace)}


async def end(client, namespace, name, condition):
    verdict = {"type": condition, "status": "True", "reason": "Why", "message": "because"}
    patch = {"status": {"conditions": [verdict]}}
    await client.patch(JOBSETS, namespace, name, patch, subresource="status")


async def test_trainers_jobs_go_on_untouched_and_end(client, namespace, settings, jobs):
    await restore(client, namespace)
    # Of the runtimes, one has changed since the jobs began, and the others are gone.
    await jobs.create(runtime(name="plain"))
    jobsets = await client.list(JOBSETS, namespace)
    data = [await by_name(client, each, namespace, "data") for each in (CONFIG_MAPS, SECRETS)]
    before = await by_name(client, TRAIN_JOBS, namespace, "status")
    states = dict.fromkeys(before, "Running") | {"queued": "Suspended", "torch-gpu": "Complete"}

    async with running_operator(client, settings):
        for name, state in states.items():
            status = await jobs.reaches(state, name)
            assert (status["jobsStatus"], status.get("waiting")) == (
                before[name]["jobsStatus"],
                None,
            )
            assert status.get("conditions") == (
                None if state == "Running" else before[name]["conditions"]
            )
        resumed = before["torch-cpu"]["conditions"][0]["lastTransitionTime"]
        assert (await jobs.status("torch-cpu"))["startTime"] == resumed
        running = [each for each in jobsets if not each["spec"]["suspend"]]
        now = await client.list(JOBSETS, namespace)
        assert [each for each in now if not each["spec"]["suspend"]] == running

        await jobs.edit(
            "queued", runtimePatches=[pod_patch(nodeSelector={"pool": "a"})], suspend=False
        )

        async def resumed_spec():
            spec = (await client.get(JOBSETS, namespace, "queued"))["spec"]
            return not spec["suspend"] and spec

        pod = pod_of((await eventually(resumed_spec))["replicatedJobs"][0])
        assert pod["nodeSelector"] == {"pool": "a", "disk": "ssd"}

        for name in states:
            await end(client, namespace, name, "Completed")
            await jobs.reaches("Complete", name)
        for scheduler in SCHEDULERS:
            await jobs.objects(scheduler.resource)

    assert [
        await by_name(client, each, namespace, "data") for each in (CONFIG_MAPS, SECRETS)
    ] == data
    assert await client.list(BATCH_JOBS, namespace) == []


async def test_trainer_would_find_what_it_left_itself(client, namespace, settings, jobs):
    """It looks its objects up by name and owner, and reads a snapshot as YAML."""

    def outline(objects):
        owners = ((o, o["metadata"]["ownerReferences"][0]) for o in objects)
        return {(o["metadata"]["name"], owner["kind"], owner["name"]) for o, owner in owners}

    def snapshots(objects):
        texts = {o["metadata"]["name"]: o["data"].get("runtime") for o in objects}
        found = {name: yaml.safe_load(text) for name, text in texts.items() if text}
        return {n: (r["apiVersion"], r["kind"], r["metadata"]["name"]) for n, r in found.items()}

    async with running_operator(client, settings):
        await jobs.create(*manifests())
        for resource in (JOBSETS, SECRETS, CONFIG_MAPS):
            theirs = [o for o in recording("trainer-running") if o["kind"] == resource.kind]
            ours = await jobs.objects(resource, *(each["metadata"]["name"] for each in theirs))
            assert outline(ours) == outline(theirs)
    assert snapshots(ours) == snapshots(theirs)


async def test_a_jobset_that_fails_and_is_deleted_at_once_is_not_run_again(
    client, namespace, settings, jobs
):
    async with running_operator(client, settings):
        await jobs.create(runtime(ttlSecondsAfterFinished=0), train_job())
        await jobs.objects(JOBSETS, "t")
        await end(client, namespace, "t", "Failed")
        await client.delete(JOBSETS, namespace, "t")
        await jobs.reaches("Failed")
        # By the time that a later job has its JobSet, this one would have had its own again.
        await jobs.create(train_job("later"))
        await jobs.objects(JOBSETS, "later")

"""Every kind runs under exactly the shipped roles, and every right in them is used."""

import json
import signal
import ssl
from base64 import b64decode
from contextlib import suppress

import aiohttp
import pytest

from tests.integration.deploy import grants, workloads
from tests.integration.deploy.installation import HOME, NAME, SECRET, foreign_crd, render
from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.manager import fetch
from tests.support.proxy import Duplicate
from tests.support.trainjobs import train_job
from training_operator.agent import reporting
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.kube import resources
from training_operator.kube.errors import AlreadyExists, ApiError
from training_operator.kube.objects import Key
from training_operator.model.children import CONTENT_HASH, OPERATOR_NAME
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.waiting import eventually

GANGS = "--gang-scheduler-name=scheduler-plugins"
KINDS = job_kinds(Settings())
CHILDREN = {source.resource for kind in KINDS for source in kind.children} - {JOBSETS}


@pytest.fixture
async def namespaced(installation, client):
    for name in ("team-a", "team-b"):
        with suppress(AlreadyExists):
            await client.create(resources.NAMESPACES, {"metadata": {"name": name}})
            account = {"metadata": {"namespace": name, "name": "default"}}
            await client.create(resources.SERVICE_ACCOUNTS, account)
    installation.install(render("overlays/namespaced/cluster") + render("overlays/namespaced"))
    return installation


async def test_standalone_grants_all_that_is_needed_and_no_more(standalone, client, namespace):
    requests = await use_every_feature(standalone, Workspace(client, namespace))

    assert refused(requests) == set()
    assert grants.unused(grants.granted(standalone.objects), requests) == []


async def test_namespaced_grants_all_that_is_needed_and_no_more(namespaced, client):
    requests = await use_every_feature(namespaced, Workspace(client, "team-a"))

    # What docs/install.md says it does without.
    assert refused(requests) == {
        "clustertrainingruntimes",
        "mutatingwebhookconfigurations",
        "nodes",
        "priorityclasses",
        "runtimeclasses",
        "validatingwebhookconfigurations",
    }
    rights = {right for right in grants.granted(namespaced.objects) if right.namespace != "team-b"}
    assert grants.unused(rights, requests) == []


async def test_namespaced_serves_its_list_and_says_what_it_cannot_do(namespaced, client, namespace):
    listed, unlisted = Workspace(client, "team-b"), Workspace(client, namespace)
    shared_runtime = train_job("shared")
    shared_runtime["spec"]["runtimeRef"] = {"name": "torch-distributed"}
    invalid = workloads.v1_job("invalid", "JAXJob", "jax", "misspelt", "Worker")

    async with namespaced.manager() as leader, namespaced.manager() as manager:
        await leader.exit(signal.SIGTERM)  # A standby can take over with these rights.
        await unlisted.create(job := pytorch("job"))
        await listed.create(job, shared_runtime, invalid)
        await listed.finish(job)
        assert "TrainingRuntime in team-b" in await listed.waits(
            shared_runtime, "RuntimeUnreadable"
        )
        status = await eventually(lambda: listed.status(invalid))
        assert "container" in status["conditions"][-1]["message"]

    assert {request.namespace for request in manager.proxy.requests} == {
        "",
        HOME,
        "team-a",
        "team-b",
    }
    assert await unlisted.status(job) == {}


def refused(requests):
    return {request.resource for request in requests if request.status == 403}


async def use_every_feature(installation, space):
    """Returns the manager's requests."""
    jobs = [*workloads.v1_jobs(), *workloads.train_jobs()]
    assert {job["kind"] for job in jobs} == {kind.resource.kind for kind in KINDS}

    async with installation.manager(GANGS) as first:
        # A create that runs into an existing object makes the manager look at who owns that.
        first.proxy.rules.append(repeat_creates)
        await space.create(*workloads.runtimes(), *jobs)
        await space.run(*jobs)
        await ask_for_metrics(installation, first)
        for kind in KINDS:
            name = next(j["metadata"]["name"] for j in jobs if j["kind"] == kind.resource.kind)
            await report_progress(space.client, first, kind.resource, Key(space.namespace, name))

    await age_children(space)
    await set_own_fields_unseen(installation, space, jobs)
    installation.kubectl("create", objects=[jobset_crd := foreign_crd(JOBSETS)])
    try:
        await eventually(lambda: space.client.serves(JOBSETS))
        async with installation.manager(GANGS) as second:
            second.proxy.rules.append(repeat_creates)
            await eventually(lambda: children_are_current(space))
            await eventually(lambda: fields_are_mirrored(space, jobs))
            await space.finish(*jobs)
            await delegate(space)
            await fail_a_pod(space, second)
            await expire(space, jobs)
    finally:
        installation.kubectl("delete", objects=[jobset_crd])
    return first.proxy.requests + second.proxy.requests


async def ask_for_metrics(installation, manager):
    authority = b64decode(installation.get("secret", SECRET)["data"]["ca.crt"]).decode()
    tls = ssl.create_default_context(cadata=authority)
    tls.check_hostname = False
    token = installation.kubectl("create", "token", NAME, f"--namespace={HOME}").strip()
    bearer = {"Authorization": f"Bearer {token}"}
    assert (await fetch(manager.metrics_port, "/metrics", tls, bearer))[0] == 403


def repeat_creates(request):
    return Duplicate() if request.verb == "create" and request.namespace not in ("", HOME) else None


async def report_progress(client, manager, resource, job):
    path = f"/api/v1/namespaces/{job.namespace}/serviceaccounts/default/token"
    wanted = {"spec": {"audiences": [reporting.audience(resource, job)]}}
    token = json.loads(await client.request("POST", path, body=wanted))["status"]["token"]
    keys = (await client.get(resources.SECRETS, HOME, SECRET))["data"]
    authority = b64decode(keys["ca.crt"]).decode()
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.post(
            f"https://{LOOPBACK}:{manager.status_port}{reporting.route(resource, job)}",
            json={"trainerStatus": {"lastUpdatedTime": "2030-01-01T00:00:00Z"}},
            headers={"Authorization": f"Bearer {token}"},
            ssl=ssl.create_default_context(cadata=authority),
            server_hostname=f"{NAME}.{HOME}.svc",
        )


async def set_own_fields_unseen(installation, space, jobs):
    """As an earlier release stored them: no webhook has copied them to annotations."""

    async def edited(job, spec):
        with suppress(ApiError):  # The API server takes a moment to forget the webhooks.
            await space.edit(job, spec=spec)
            return True

    hooks = [each for each in installation.objects if "webhooks" in each]
    if hooks:
        installation.kubectl("delete", objects=hooks)
    for job in jobs:
        modern = job["kind"] == "TrainJob"
        spec = {"ttlSecondsAfterFinished": 3600} if modern else {"runPolicy": {"recovery": {}}}
        await eventually(lambda job=job, spec=spec: edited(job, spec))
    if hooks:
        installation.kubectl("create", objects=hooks)


async def fields_are_mirrored(space, jobs):
    return all([(await space.get(job))["metadata"].get("annotations") for job in jobs])


async def children(space):
    """All that jobs own directly, each with its resource."""
    kinds = {kind.resource.kind for kind in KINDS}
    return [
        (resource, child)
        for resource in CHILDREN
        for child in await space.client.list(resource, space.namespace)
        if any(owner["kind"] in kinds for owner in child["metadata"].get("ownerReferences", ()))
    ]


async def age_children(space):
    """As another operator might have left them: unmarked, and with some that are not wanted."""
    client = space.client
    for resource, child in await children(space):
        meta = child["metadata"]
        owner = meta["ownerReferences"][0]["kind"]
        if (owner, resource) == ("TrainJob", resources.BATCH_JOBS):
            continue  # Those are found by JobSet's label.
        marks = {"labels": {OPERATOR_NAME: None}, "annotations": {CONTENT_HASH: None}}
        await client.patch(resource, space.namespace, meta["name"], {"metadata": marks})
        if owner == "MPIJob" and "spec" not in child:
            copied = {key: meta[key] for key in ("namespace", "labels", "ownerReferences")}
            unwanted = copied | {"name": meta["name"] + "-unwanted"}
            await client.create(resource, child | {"metadata": unwanted})


async def children_are_current(space):
    for resource, child in await children(space):
        meta = child["metadata"]
        assert OPERATOR_NAME in meta["labels"], (resource.kind, meta["name"])
        assert not meta["name"].endswith("-unwanted"), (resource.kind, meta["name"])
    return True


async def delegate(space):
    """With JobSet installed, a TrainJob creates one, resumes it, and deletes it at a deadline."""
    resumed = train_job("resumed", "jax", suspend=True)
    late = train_job("late", "jax", suspend=True, activeDeadlineSeconds=1)

    async def jobsets_are(**suspended):
        found = await space.client.list(JOBSETS, space.namespace)
        return {s["metadata"]["name"]: s["spec"].get("suspend") for s in found} == suspended

    await space.create(resumed, late)
    await eventually(lambda: jobsets_are(resumed=True, late=True))
    for job in (resumed, late):
        await space.edit(job, spec={"suspend": False})
    await eventually(lambda: jobsets_are(resumed=False))
    for job in (resumed, late):
        await space.client.delete(
            workloads.resource_of(job), space.namespace, job["metadata"]["name"]
        )


async def fail_a_pod(space, manager):
    """Its node does not exist, so the request for its log ends at the API server."""
    (job,) = await space.create(pytorch("broken", runPolicy={"backoffLimit": 0}))
    await space.run(job)
    kubelet = Kubelet(space.client, space.namespace)
    await kubelet.fail(await kubelet.bind("broken-worker-0"))

    async def asked():
        return any(request.status for request in manager.proxy.log(subresource="log"))

    await eventually(asked)
    await space.client.delete(workloads.resource_of(job), space.namespace, "broken")


async def expire(space, jobs):
    async def gone(job):
        return await space.get(job) is None

    async def claims_are_released():
        return not await space.client.list(resources.CLAIMS, space.namespace)

    await eventually(claims_are_released)
    ttl = {"ttlSecondsAfterFinished": 0}
    for job in jobs:
        await space.edit(job, spec=ttl if job["kind"] == "TrainJob" else {"runPolicy": ttl})
    for job in jobs:
        await eventually(lambda job=job: gone(job))

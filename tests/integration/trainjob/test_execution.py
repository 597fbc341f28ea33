"""TrainJobs under the built-in execution, with Kubernetes' own Job controller making the pods."""

import asyncio
from contextlib import suppress

import pytest
from kubeflow.trainer import KubernetesBackendConfig, TrainerClient

from tests.integration.deploy.workloads import claiming_runtime
from tests.support.trainjobs import mpi_runtime, pod_patch, replicated, runtime, train_job
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import Invalid, NotFound
from training_operator.kube.resources import (
    BATCH_JOBS,
    CLAIMS,
    CONFIG_MAPS,
    ROLE_BINDINGS,
    ROLES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Resource,
)
from training_operator.operator import Settings
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS
from training_operator.trainjob.job_kind import TrainJobKind

QUOTAS = Resource("", "v1", "ResourceQuota", "resourcequotas")
NO_RETRY = replicated(pod={"restartPolicy": "Never"}, job={"backoffLimit": 0})


@pytest.fixture
def settings(namespace):
    return Settings(namespaces=[namespace], kinds=["TrainJob"])


async def test_a_queued_job_takes_its_patch_and_the_sdk_sees_it_run(
    operator, jobs, kubelet, control_plane, namespace
):
    blueprint = runtime(policy={"torch": {}})
    blueprint["metadata"]["labels"] = {"trainer.kubeflow.org/framework": "torch"}
    await jobs.create(blueprint, train_job(suspend=True, trainer={"numNodes": 2}))
    await jobs.until(lambda status: status.get("jobsStatus", [{}])[0].get("suspended"))

    await jobs.edit(runtimePatches=[pod_patch(nodeSelector={"flavor": "a"})])
    await jobs.edit(suspend=False)
    pods = [await kubelet.run(pod) for pod in await kubelet.pods("t", count=2)]

    assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"flavor": "a"}] * 2
    assert [pod["spec"]["hostname"] for pod in pods] == ["t-node-0-0", "t-node-0-1"]
    await jobs.reaches("Running")
    config = KubernetesBackendConfig(config_file=str(control_plane.kubeconfig), namespace=namespace)
    assert (await asyncio.to_thread(lambda: TrainerClient(config).get_job("t"))).status == "Running"
    assert control_plane.kubectl("get", "trainjob", "-n", namespace).split()[-2] == "Running"

    await jobs.edit(suspend=True, ttlSecondsAfterFinished=0)
    await kubelet.pods("t", count=0)
    status = await jobs.until(lambda status: status["jobsStatus"][0]["active"] == 0)
    assert (status["state"], status.get("lastFailure")) == ("Suspended", None)


async def test_mpi_starts_its_launcher_late_stops_its_workers_and_expires(
    operator, jobs, kubelet, client, namespace
):
    await jobs.create(mpi_runtime(), train_job(trainer={"numNodes": 2}))
    (worker,) = await kubelet.pods("t", count=1)
    await jobs.objects(BATCH_JOBS, "t-node-0")
    await kubelet.run(worker)
    launcher, _ = await kubelet.pods("t", count=2)
    await kubelet.succeed(launcher)

    await jobs.reaches("Complete")
    await jobs.objects(BATCH_JOBS, "t-launcher-0")
    await kubelet.pods("t", count=1)

    await jobs.edit(ttlSecondsAfterFinished=1)
    for resource in (TRAIN_JOBS, BATCH_JOBS, SERVICES, SECRETS, CONFIG_MAPS):
        await jobs.objects(resource)


async def test_restarts_are_counted_across_operators_and_the_cause_is_kept(
    crds, settings, jobs, kubelet, client, namespace
):
    async with running_operator(client, settings):
        await jobs.create(runtime(NO_RETRY, failurePolicy={"maxRestarts": 1}), train_job())
        (first,) = await kubelet.pods("t", count=1)
        await kubelet.fail(first, 1)
        await jobs.until(lambda status: status.get("restarts") == 1)
    await client.delete(RUNTIMES, namespace, "runtime")

    async def replacement():
        pods = await kubelet.pods("t")
        assert len(pods) <= 1 or pytest.fail("two attempts overlap")
        return [pod for pod in pods if pod["metadata"]["uid"] != first["metadata"]["uid"]]

    async with running_operator(client, settings):
        (second,) = await eventually(replacement)
        await kubelet.fail(second, 137, "OOMKilled")
        status = await jobs.reaches("Failed")

    assert (status["restarts"], status["conditions"][0]["reason"]) == (1, "ReachedMaxRestarts")
    failure = status["lastFailure"]
    assert (failure["pod"], failure["reason"]) == (second["metadata"]["name"], "OOMKilled")


async def test_the_deadline_fires_on_a_quiet_job_under_a_new_operator(
    crds, settings, jobs, kubelet, client
):
    async with running_operator(client, settings):
        await jobs.create(runtime(), train_job(activeDeadlineSeconds=2))
        await jobs.until(lambda status: True)
    async with running_operator(client, settings):
        status = await jobs.reaches("Failed")
        await jobs.objects(BATCH_JOBS)
    assert status["conditions"][0]["reason"] == "DeadlineExceeded"
    assert await kubelet.pods("t") == []


async def test_a_job_says_what_it_waits_for_at_each_step(
    operator, jobs, kubelet, client, namespace
):
    quota = {"metadata": {"namespace": namespace, "name": "q"}, "spec": {"hard": {"pods": "0"}}}
    await client.create(QUOTAS, quota)
    await jobs.create(train_job())
    assert "no TrainingRuntime runtime" in await jobs.waits("RuntimeNotFound")

    await jobs.create(runtime())
    assert "quota: q" in await jobs.waits("QuotaExceeded")

    await client.delete(QUOTAS, namespace, "q")
    (pod,) = await kubelet.pods("t", count=1)
    await kubelet.wait_with(pod, "ImagePullBackOff", "no such image")
    assert pod["metadata"]["name"] in await jobs.waits("ImagePullBackOff")

    await kubelet.run(pod)
    await jobs.waits(None)


async def test_bad_jobs_say_why_and_trouble_no_other(operator, jobs, kubelet):
    gpu_request = {"resourcesPerNode": {"requests": {"nvidia.com/gpu": 1}}}
    await jobs.create(
        runtime(),
        train_job("n" * 60),
        train_job("unknown", runtimeRef={"name": "runtime", "kind": "Other"}),
        train_job("no-limit", trainer=gpu_request),
        train_job("good"),
    )
    await kubelet.pods("good", count=1)
    assert "at most 48" in (await jobs.reaches("Failed", "n" * 60))["conditions"][0]["message"]
    await jobs.reaches("Failed", "unknown")
    assert "Limit must be set" in await jobs.waits("InvalidSpec", "no-limit")


@pytest.mark.parametrize(
    ("resource", "name", "body"),
    [
        (CONFIG_MAPS, "t-runtime-snapshot", {"data": {"runtime": "private"}}),
        (SECRETS, "t-mpi-ssh-auth", {"stringData": {"key": "private"}}),
        (SERVICES, "t", {"spec": {"clusterIP": "None"}}),
    ],
)
async def test_an_object_of_someone_else_is_neither_used_nor_touched(
    operator, jobs, client, namespace, resource, name, body
):
    metadata = {"namespace": namespace, "name": name}
    foreign = await client.create(resource, {"metadata": metadata, **body})
    await jobs.create(mpi_runtime(), train_job())

    assert name in await jobs.waits("NameTaken")
    assert await client.list(BATCH_JOBS, namespace) == []
    assert await client.get(resource, namespace, name) == foreign


async def test_a_shared_service_and_a_retained_claim_are_made_again_by_a_job_that_owns_neither(
    operator, jobs, kubelet, client, namespace
):
    blueprint = claiming_runtime("runtime", retention="Retain", network={"subdomain": "shared"})
    await jobs.create(blueprint, train_job("first"))
    await kubelet.succeed(*await kubelet.pods("first", count=1))
    await jobs.reaches("Complete", "first")
    await jobs.create(train_job())
    await kubelet.run(*await kubelet.pods("t", count=1))
    await jobs.reaches("Running")

    for resource, name, *others in ((SERVICES, "shared"), (CLAIMS, "data-t", "data-first")):
        old = await client.get(resource, namespace, name)
        assert "t" not in [owner["name"] for owner in old["metadata"].get("ownerReferences", ())]
        await client.delete(resource, namespace, name)
        if resource == CLAIMS:
            # Its finalizer returns if it is removed before the delete.
            with suppress(NotFound):  # The pod is on no node, so its controller may be quicker.
                await client.patch(resource, namespace, name, {"metadata": {"finalizers": None}})
        found = await jobs.objects(resource, name, *others)
        assert old["metadata"]["uid"] not in [each["metadata"]["uid"] for each in found]


async def test_with_roles_only_a_job_runs_or_says_that_its_runtime_is_out_of_reach(
    crds, settings, jobs, kubelet, client, namespace, control_plane
):
    metadata = {"namespace": namespace, "name": "operator"}
    events = {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}
    binding = {
        "roleRef": {"kind": "Role", "name": "operator"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    await client.create(SERVICE_ACCOUNTS, {"metadata": metadata})
    await client.create(ROLES, {"metadata": metadata, "rules": [*TrainJobKind().rules(), events]})
    await client.create(ROLE_BINDINGS, {"metadata": metadata, **binding})
    config = load_config(control_plane.kubeconfig_for(namespace, "operator"))

    async with Client(config) as limited, running_operator(limited, settings):
        await jobs.create(mpi_runtime(), train_job(), train_job("c", runtimeRef={"name": "any"}))
        assert "Copy the runtime into a TrainingRuntime" in await jobs.waits(
            "RuntimeUnreadable", "c"
        )
        (launcher,) = await kubelet.pods("t", count=1)
        await kubelet.succeed(launcher)
        await jobs.reaches("Complete")


@pytest.mark.parametrize(
    "change",
    [
        {"runtimeRef": {"name": "other"}},
        {"trainer": {"numNodes": 3}},
        {"trainer": None},
        {"initializer": {}},
        {"managedBy": "kueue.x-k8s.io/multikueue"},
        {"runtimePatches": [pod_patch(serviceAccountName="other")]},
    ],
    ids=str,
)
async def test_what_shapes_a_job_cannot_change_even_without_webhooks(crds, jobs, change):
    patches = [pod_patch(serviceAccountName="me")]
    await jobs.create(train_job(trainer={"numNodes": 2}, runtimePatches=patches))
    with pytest.raises(Invalid, match="immutable"):
        await jobs.edit(**change)

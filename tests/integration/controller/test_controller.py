"""JobController's guarantees, with a proxy between it and the API server."""

import asyncio

import pytest

from tests.support.commands import command
from tests.support.proxy import LateRequest, LoseResponse, Status
from tests.unit.frameworks.samples import manifest
from training_operator import Settings
from training_operator.frameworks.api.definition import crd_of, resource_of
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.kube.resources import CONFIG_MAPS, CRDS, EVENTS, PODS, SERVICES
from training_operator.model.pods import POD_SOURCE
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

JOBS = resource_of(PyTorch())
WORKER = "j-worker-0"


class Loose(PyTorch):
    """Its CRD checks nothing, and it fails on request."""

    group, kind = "loose.example.com", "LooseJob"

    def customize(self, job, replica, pod):
        assert job.name != "raises", "the plugin has a bug"


class Outdated(PyTorch):
    group, kind = "outdated.example.com", "OutdatedJob"


@pytest.fixture
async def operator(crds, proxied, namespace):
    settings = Settings(namespaces=[namespace], kinds=["PyTorchJob"])
    async with running_operator(proxied, settings) as running:
        yield running


@pytest.fixture
def submit(client, namespace):
    async def create(name="j", workers=1, plugin=PyTorch, edit=lambda job: None, **spec):
        job = manifest(plugin, {"Master": 1, "Worker": workers}, name=name, **spec)
        job["apiVersion"], job["metadata"]["namespace"] = f"{plugin.group}/v1", namespace
        edit(job)
        return await client.create(resource_of(plugin()), job)

    return create


@pytest.fixture
def reaches(client, namespace):
    async def wait(state, name="j", plugin=PyTorch, **fields):
        async def check():
            status = (await client.get(resource_of(plugin()), namespace, name)).get("status", {})
            assert status and status["conditions"][-1]["type"] == state, status
            assert {key: status.get(key) for key in fields} == fields, status
            return status

        return await eventually(check)

    return wait


async def install(client, plugin, **schema):
    crd = crd_of(plugin())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object"} | schema
    await client.create(CRDS, crd)
    await eventually(lambda: client.serves(resource_of(plugin())))


def metric(operator, name, **labels):
    return operator.manager.registry.get_sample_value(f"training_operator_{name}", labels)


async def test_no_pod_is_deleted_until_its_failure_is_stored(
    operator, proxy, submit, reaches, kubelet
):
    await submit()
    await kubelet.pods("j", count=2)
    await reaches("Created")
    rule = proxy.inject(Status(500), times=None, subresource="status")
    before = len(proxy.log(subresource="status"))
    await kubelet.fail(WORKER)
    await eventually(lambda: len(proxy.log(subresource="status")) >= before + 3)
    assert not proxy.log(verb="delete")
    proxy.rules.remove(rule)
    await eventually(lambda: proxy.log(verb="delete", name=WORKER))
    await reaches("Restarting", restarts=1)


async def test_lost_responses_neither_double_a_pod_nor_a_retry(
    operator, proxy, submit, reaches, kubelet, client, namespace
):
    proxy.inject(LoseResponse(), times=2, verb="create", resource="pods")
    await submit()
    for pod in await kubelet.pods("j", count=2):
        await kubelet.run(pod)
    await reaches("Running")
    proxy.inject(LoseResponse(), subresource="status")
    proxy.inject(Status(409), verb="delete")
    proxy.inject(LoseResponse(), verb="delete")
    await kubelet.fail(WORKER)
    await reaches("Running", restarts=1)
    assert not await client.list(EVENTS, namespace, field_selector="reason=FailedCreatePod")


async def test_a_new_operator_does_not_take_an_exit_on_sigterm_for_success(
    crds, proxy, proxied, submit, reaches, kubelet, client, namespace
):
    settings = Settings(namespaces=[namespace], kinds=["PyTorchJob"])
    async with running_operator(proxied, settings):
        await submit()
        await kubelet.pods("j", count=2)
        master = await kubelet.run(await kubelet.bind("j-master-0"))
        await reaches("Running")
    await client.delete(PODS, namespace, "j-master-0")
    await kubelet.succeed(master)
    rule = proxy.inject(Status(500), times=None, subresource="status")
    async with running_operator(proxied, settings) as operator:
        await kubelet.finish_termination(master)
        await eventually(lambda: operator.manager.informers.get(POD_SOURCE).count() == 1)
        proxy.rules.remove(rule)
        await reaches("Restarting", freeRestarts=1)


async def test_a_success_counts_though_its_pod_is_deleted_in_the_same_second(
    operator, proxy, submit, reaches, kubelet, client, namespace
):
    await submit()
    await kubelet.pods("j", count=2)
    with proxy.hold_watches(resource="pods"):
        await kubelet.succeed("j-master-0")
        await client.delete(PODS, namespace, "j-master-0")
    await reaches("Succeeded")


async def test_a_lagging_pod_cache_causes_no_second_create(operator, proxy, submit, reaches):
    with proxy.hold_watches(resource="pods"):
        await submit(workers=3)
        await reaches("Created")
    await eventually(lambda: len(proxy.log(subresource="status")) == 2)
    assert len(proxy.log(verb="create", resource="pods")) == 4


async def test_a_refused_job_sends_one_request_for_each_try(operator, proxy, submit, reaches):
    proxy.inject(Status(403, message="exceeded quota"), times=None, verb="create", resource="pods")
    await submit(workers=1000)
    await reaches("Created", waiting={"reason": "QuotaExceeded", "message": "exceeded quota"})
    await eventually(lambda: len(proxy.log(verb="create", resource="pods")) >= 2)
    assert {r.json()["metadata"]["name"] for r in proxy.log(resource="pods", verb="create")} == {
        "j-master-0"
    }


async def test_a_job_that_is_held_up_in_a_request_holds_up_no_other(
    operator, proxy, submit, kubelet
):
    release = asyncio.Event()
    proxy.inject(LateRequest(release), verb="create", resource="pods")
    await submit("slow")
    await eventually(lambda: proxy.log(verb="create", resource="pods"))
    await submit()
    await kubelet.pods("j", count=2)
    release.set()
    await kubelet.pods("slow", count=2)


async def test_a_recreated_job_inherits_nothing_from_its_namesake(
    operator, submit, reaches, kubelet, client, namespace
):
    await submit()
    await kubelet.pods("j", count=2)
    old = await kubelet.restart_container(await kubelet.run(await kubelet.bind(WORKER)))
    await reaches("Created", restarts=1)
    await client.delete(JOBS, namespace, "j")
    job = await submit()
    taken = f"Pod {WORKER} exists, and does not belong to this job"
    await reaches("Created", restarts=None, waiting={"reason": "NameTaken", "message": taken})
    await kubelet.finish_termination(old)
    await reaches("Created", restarts=None, waiting=None)
    owners = {pod["metadata"]["ownerReferences"][0]["uid"] for pod in await kubelet.pods(count=2)}
    assert owners == {job["metadata"]["uid"]}


async def test_metrics_count_each_transition_once_and_a_new_operator_writes_nothing(
    crds, proxy, proxied, submit, reaches, kubelet, namespace
):
    settings = Settings(namespaces=[namespace], kinds=["PyTorchJob"])
    labels = {"job_namespace": namespace, "framework": "pytorch"}
    async with running_operator(proxied, settings) as first:
        await submit(runPolicy={"backoffLimit": 2, "cleanPodPolicy": "None"})
        for pod in await kubelet.pods("j", count=2):
            await kubelet.run(pod)
        await kubelet.restart_container(WORKER)
        await reaches("Running", restarts=1)
        await kubelet.restart_container(WORKER)
        await eventually(lambda: metric(first, "jobs", framework="pytorch", state="Failed") == 1)
    counters = ("created", "restarted", "failed", "successful")
    assert [metric(first, f"jobs_{n}_total", **labels) for n in counters] == [1, 2, 1, None]
    assert metric(first, "job_start_seconds_count", framework="pytorch") == 1
    assert metric(first, "job_restarts_total", framework="pytorch", cause="failure") == 2

    before = len(proxy.log())
    async with running_operator(proxied, settings) as second:
        synced = {"controller": "pytorchjob-controller", "result": "success"}
        read = second.manager.registry.get_sample_value
        await eventually(lambda: read("controller_runtime_reconcile_total", synced))
    assert {request.verb for request in proxy.log()[before:]} <= {"get", "list", "watch"}
    assert metric(second, "jobs_created_total", **labels) is None


async def test_objects_of_others_are_neither_fetched_nor_cached(crds, proxied, client, namespace):
    meta = {"metadata": {"namespace": namespace, "name": "foreign"}}
    await client.create(CONFIG_MAPS, meta | {"data": {"big": "x" * 200_000}})
    await client.create(PODS, meta | {"spec": {"containers": [{"name": "a", "image": "b"}]}})
    await client.create(SERVICES, meta | {"spec": {"clusterIP": "None"}})
    async with running_operator(proxied, Settings(namespaces=[namespace])) as operator:
        informers = [i for i in operator.manager.informers if i.source.resource.namespaced]
        assert {PODS, CONFIG_MAPS, SERVICES} <= {i.source.resource for i in informers}
        assert [obj for informer in informers for obj in informer.all()] == []


async def test_malformed_jobs_and_a_raising_plugin_harm_no_other_job(
    client, submit, reaches, kubelet, namespace
):
    def container(**fields):
        workers = lambda job: job["spec"]["pytorchReplicaSpecs"]["Worker"]  # noqa: E731
        return lambda job: workers(job)["template"]["spec"]["containers"][0].update(fields)

    await install(client, Loose, **{"x-kubernetes-preserve-unknown-fields": True})
    bad = {
        "number": (container(env=[{"name": "A", "value": 1}]), "env[0].value"),
        "boolean": (container(env=[{"name": "A", "value": True}]), "env[0].value"),
        "misspelt": (container(name="pytorhc"), "named pytorch"),
        "unread": (container(args="not a list"), "args"),
        "nothing": (lambda job: job.update(spec={}), "spec"),
    }
    for name, (edit, _) in bad.items():
        await submit(name, plugin=Loose, edit=edit)
    await submit("raises", plugin=Loose)
    settings = Settings(namespaces=[namespace], plugins=[Loose], kinds=["LooseJob"])
    for good in ("first", "second"):
        async with running_operator(client, settings):
            await submit(good, plugin=Loose)
            await kubelet.pods(good, count=2)
            for name, (_, field) in bad.items():
                assert field in (await reaches("Failed", name, Loose))["conditions"][-1]["message"]
                await kubelet.pods(name, count=0)
            await eventually(lambda: plugin_error(reaches))


async def plugin_error(reaches):
    waiting = (await reaches("Created", "raises", Loose)).get("waiting", {})
    return waiting.get("reason") == "PluginError" and "the plugin has a bug" in waiting["message"]


async def test_a_job_with_only_a_chief_is_valid(crds, client, kubelet, namespace):
    spec = manifest(TensorFlow, {"Chief": 1})["spec"]
    job = {"metadata": {"name": "j", "namespace": namespace}, "spec": spec}
    async with running_operator(client, Settings(namespaces=[namespace], kinds=["TFJob"])):
        await client.create(resource_of(TensorFlow()), job)
        assert (await kubelet.pods("j", count=1))[0]["metadata"]["name"] == "j-chief-0"


async def test_a_crd_that_would_drop_the_ledger_is_reported(
    control_plane, client, submit, namespace
):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    await install(client, Outdated, properties={"spec": anything, "status": {"type": "object"}})
    settings = Settings(namespaces=[namespace], plugins=[Outdated], kinds=["OutdatedJob"])
    async with running_operator(client, settings):
        await submit(plugin=Outdated)
        events = await eventually(
            lambda: client.list(EVENTS, namespace, field_selector="reason=OutdatedCRD")
        )
    assert "apply its CRDs" in events[0]["message"]
    job = "OutdatedJob/" + events[0]["involvedObject"]["name"]
    where = (f"--kubeconfig={control_plane.kubeconfig}", f"--namespace={namespace}")
    shown = await asyncio.to_thread(command, "status", job, *where)
    assert "OutdatedCRD" in shown.out and "kubectl apply -k crds" in shown.out, shown


async def test_kubectl_scales_the_workers_and_shows_why_a_job_waits(
    operator, control_plane, submit, reaches, kubelet, client, namespace
):
    async def kubectl(*args):
        return await asyncio.to_thread(control_plane.kubectl, "-n", namespace, *args)

    await submit()
    await kubectl("scale", "pytorchjob/j", "--replicas=2")
    await kubelet.pods("j", count=3)
    await kubelet.run(WORKER)
    await kubelet.wait_with("j-worker-1", "ImagePullBackOff", "no")
    await reaches(
        "Created", waiting={"reason": "ImagePullBackOff", "message": "pod j-worker-1: no"}
    )
    row = (await kubectl("get", "pytorchjobs", "--no-headers")).split()
    assert (row[1], row[-1]) == ("Created", "ImagePullBackOff")
    scale = (await client.get(JOBS, namespace, "j", subresource="scale"))["status"]
    selected = await client.list(PODS, namespace, label_selector=scale["selector"])
    assert (scale["replicas"], len(selected)) == (1, 2)

"""`training-operator manager` as a process."""

import json
import re
import signal

import pytest

from tests.support.manager import PYTORCH_JOBS, fetch, manager_process, pytorch_job
from tests.support.proxy import FaultProxy, LateRequest, Status
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.resources import CRDS, NAMESPACES, PODS, SERVICE_ACCOUNTS
from training_operator.plugins.loading import load_plugins
from training_operator.sandbox.ports import reserved_port
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.waiting import eventually

pytestmark = pytest.mark.usefixtures("crds")

THROTTLED = "rest_client_rate_limiter_duration_seconds_count"
NOT_NEEDED = {"rich", "yaml", "cryptography", "jwt", "kubernetes", "rattler", "pytest"}
PLUGIN = """
from training_operator import Framework, Port, Role


class Late(Framework):
    group = "{group}"
    kind = "LateJob"
    container = "main"
    port = Port("main", 1234)
    roles = (Role("Worker"),)
"""


async def last_words(kubeconfig, *flags):
    """The message of a manager that cannot start. All before it must be routine."""
    async with manager_process(kubeconfig, *flags) as manager:
        assert await manager.exit() == 1
    *before, last = manager.lines
    assert all(" INFO " in line for line in before), manager.log
    return last


@pytest.fixture
async def plugin(tmp_path, namespace):
    path = tmp_path / "late.py"
    path.write_text(PLUGIN.format(group=f"{namespace}.example.com"))
    return path


async def test_it_runs_a_job_with_few_imports_and_stops_cleanly(
    control_plane, client, namespace, kubelet
):
    flags = f"-namespace={namespace}", "--zap-encoder=json", "--zap-log-level=debug"
    async with manager_process(control_plane.kubeconfig, *flags, PYTHONPROFILEIMPORTTIME="1") as m:
        await m.ready()
        assert await fetch(m.probe_port, "/healthz") == (200, "ok")
        await client.create(PYTORCH_JOBS, pytorch_job(namespace, "logged"))
        for pod in await kubelet.pods("logged", count=2):
            await kubelet.succeed(pod)
        await eventually(lambda: m.metric("training_operator_jobs_successful_total"))
        assert await m.metric("rest_client_requests_total", code="201", method="POST") >= 4
        assert not await m.metric(THROTTLED)
        assert await m.metric("controller_runtime_reconcile_total", result="success")
        assert await m.metric("workqueue_adds_total", name="pytorchjob-controller")
        assert await m.exit(signal.SIGTERM) == 0

    imports = [line for line in m.lines if line.startswith("import time:")]
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports}
    assert "uvloop" in packages
    assert not packages & NOT_NEEDED
    entries = [json.loads(line) for line in m.lines if line not in imports]
    assert {entry["level"] for entry in entries} <= {"info", "debug"}
    assert (namespace, "logged") in {(e.get("namespace"), e.get("name")) for e in entries}


async def test_only_the_listed_namespaces_are_read_at_the_given_rate(
    control_plane, client, namespace
):
    second, unlisted = f"{namespace}-second", f"{namespace}-unlisted"
    for name in (second, unlisted):
        await client.create(NAMESPACES, {"metadata": {"name": name}})
        await eventually(lambda name=name: client.list(SERVICE_ACCOUNTS, name))
    flags = "--namespace", namespace, "--namespace", second, "--enable-scheme=pytorchjob"
    flags += ("--kube-api-qps=100",)
    async with FaultProxy(control_plane) as proxy, manager_process(proxy.kubeconfig, *flags) as m:
        for name in (unlisted, namespace, second):
            await client.create(PYTORCH_JOBS, pytorch_job(name))
        for name in (namespace, second):
            await Kubelet(client, name).pods("job", count=2)
        assert await m.metric(THROTTLED)
    read = {r.namespace for r in proxy.requests if r.resource not in ("", "nodes")}
    assert read == {namespace, second}
    assert await client.list(PODS, unlisted) == []
    for name in (second, unlisted):
        await client.delete(NAMESPACES, "", name)


async def test_a_missing_kubeconfig_gets_one_message(tmp_path):
    said = await last_words(tmp_path / "absent")
    assert re.fullmatch("error: cannot read the kubeconfig .*absent.*--kubeconfig.*", said)


async def test_an_unreachable_server_gets_one_message(control_plane):
    with reserved_port() as port:
        flags = f"--master=https://127.0.0.1:{port}", "--leader-elect"
        said = await last_words(control_plane.kubeconfig, *flags)
    assert re.fullmatch(f"error: cannot reach .*:{port}: Connection refused; check that .*", said)


async def test_a_forbidden_watch_gets_one_message(control_plane, namespace):
    said = await last_words(control_plane.kubeconfig_for(namespace, "default"))
    assert re.fullmatch("error: .* cannot list .*; grant it with a Role or ClusterRole", said)


async def test_a_cluster_without_any_crd_gets_one_message(control_plane):
    async with FaultProxy(control_plane) as proxy:
        proxy.rules.append(lambda request: "kubeflow.org" in request.path and Status(404))
        said = await last_words(proxy.kubeconfig)
    assert re.fullmatch("error: .* no kind of job.*training-operator crds.*", said)


async def test_a_scheme_without_its_crd_gets_one_message(control_plane, plugin):
    flags = f"--plugin={plugin}", "--enable-scheme=pytorchjob", "--enable-scheme=latejob"
    said = await last_words(control_plane.kubeconfig, *flags)
    assert re.fullmatch(r"error: .* not serve latejobs\.[^,]*training-operator crds.*", said)


async def test_a_kind_without_its_crd_stops_no_other_and_starts_when_it_appears(
    control_plane, client, namespace, kubelet, plugin
):
    flags = f"--plugin={plugin}", f"--namespace={namespace}"
    async with manager_process(control_plane.kubeconfig, *flags) as manager:
        await manager.ready()
        await client.create(PYTORCH_JOBS, pytorch_job(namespace))
        await kubelet.pods("job", count=2)

        kind = FrameworkKind(load_plugins([str(plugin)])[-1]())
        await client.create(CRDS, kind.crds()[0])
        await eventually(lambda: client.serves(kind.resource))
        template = {"spec": {"containers": [{"name": "main", "image": "none"}]}}
        job = pytorch_job(namespace, "late") | {"apiVersion": kind.resource.api_version}
        job |= {"kind": "LateJob", "spec": {"replicaSpecs": {"Worker": {"template": template}}}}
        await client.create(kind.resource, job)
        await kubelet.pods("late", count=1)
    await client.delete(CRDS, "", kind.resource.name)


async def test_it_stops_cleanly_while_the_server_does_not_answer(control_plane):
    async with FaultProxy(control_plane) as proxy:
        proxy.inject(LateRequest(3600), times=None)
        async with manager_process(proxy.kubeconfig) as manager:
            await eventually(lambda: proxy.requests)
            assert await manager.exit(signal.SIGTERM) == 0


async def test_a_context_that_is_not_there_gets_one_message(control_plane):
    said = await last_words(control_plane.kubeconfig, "--context=other")
    assert re.fullmatch("error: .* has no context 'other'; it has: sandbox", said)


async def test_readiness_follows_the_watches_and_liveness_does_not(control_plane, namespace):
    flags = f"--namespace={namespace}", "--enable-scheme=pytorchjob"
    async with FaultProxy(control_plane) as proxy, manager_process(proxy.kubeconfig, *flags) as m:
        await m.ready()
        proxy.inject(Status(403), times=None, resource="pods")
        proxy.cut_watches(resource="pods")

        async def unready():
            return await fetch(m.probe_port, "/readyz") == (
                500,
                f"pods in namespace {namespace}: failing",
            )

        await eventually(unready)
        assert await fetch(m.probe_port, "/healthz") == (200, "ok")
        proxy.rules.clear()
        await m.ready()

"""The programs in the manuals of earlier releases run unchanged, or after the changelog's steps."""

import ast
import asyncio
import contextlib
import inspect
import json
import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import kubernetes
import pytest
import yaml

import training_operator as op
from tests.support.commands import command, manifest, replicas
from tests.support.manager import PYTORCH_JOBS, pytorch_job
from tests.support.running import ROOT
from training_operator import Resource
from training_operator.kube.resources import CONFIG_MAPS, SECRETS
from training_operator.testing import SampleJob, eventually

SWEEPS = Resource("example.com", "v1", "SweepJob", "sweepjobs")
DASK = {"DASK_SCHEDULER_ADDRESS": "tcp://dask-example-scheduler-0:8786", "WORKER_THREADS": "2"}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """Works in a copy of 0.1.0's, with a job for the one kind that the manual shows none for."""
    copy = shutil.copytree(ROOT / "tests/fixtures/programs/release-0.1.0", tmp_path / "programs")
    roles = {"Learner": replicas(), "Actor": replicas(2)}
    job = manifest("ActorLearnerJob", "example.com/v1", replicaSpecs=roles)
    (copy / "actors.yaml").write_text(json.dumps(job))
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def suite(programs, monkeypatch):
    """What test_sweep.py defines. A pytest of its own would have to start another control plane."""
    monkeypatch.syspath_prepend(programs)
    yield runpy.run_path("test_sweep.py")
    del sys.modules["sweep_job"]


@pytest.fixture
def settings(suite, namespace):
    return inspect.unwrap(suite["settings"])(namespace)


def kubeconfig_for(control_plane, namespace, directory):
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (kubeconfig := directory / "kubeconfig").write_text(json.dumps(config))
    return kubeconfig


@contextlib.contextmanager
def running(*args, **variables):
    """Runs a program until the block ends, and requires that SIGTERM then ends it cleanly."""
    with subprocess.Popen([sys.executable, *args], env=variables) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("plugin", "job", "expected"),
    [
        ("readme_kind.py", "dask.yaml", [DASK] * 4),
        ("dask_job.py", "dask.yaml", [DASK | {"WORKER_COUNT": "2"}] * 4),
        ("sweep_job.py", "job.yaml", [{"RATE": "0.5"}, {"RATE": "0.25"}]),
        (
            "actor_learner.py",
            "actors.yaml",
            [{"LEARNER": "job-learner-0:7000", "ACTORS": "job-actor-0,job-actor-1"}] * 3,
        ),
    ],
)
def test_a_kind_gives_its_pods_their_variables(plugin, job, expected):
    pods = [o for o in command("render", "--plugin", plugin, job).objects if o["kind"] == "Pod"]
    for pod, wanted in zip(pods, expected, strict=True):
        variables = {v["name"]: v.get("value") for v in pod["spec"]["containers"][0]["env"]}
        assert wanted.items() <= variables.items()


async def test_a_kind_passes_its_own_test(suite, operator, client, namespace, kubelet):
    await suite["test_one_trial_can_be_enough"](operator, client, namespace, kubelet)


@pytest.mark.usefixtures("crds")
async def test_the_embedded_operator_runs_a_job(
    programs, control_plane, client, namespace, kubelet
):
    job = yaml.safe_load((programs / "job.yaml").read_text())
    job["metadata"]["namespace"] = namespace
    await client.create(SWEEPS, job)
    with running("embed.py", control_plane.kubeconfig):
        assert await kubelet.pods("sweep", count=2)


@pytest.mark.usefixtures("crds")
async def test_several_operators_run_in_one_process(control_plane, client, namespace, kubelet):
    job, stop = pytorch_job(namespace), asyncio.Event()
    await client.create(PYTORCH_JOBS, job)
    operate = runpy.run_path("operate.py")["operate"]
    names = [f"{namespace}-absent", namespace]
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(operate(control_plane.kubeconfig, names, stop))
        assert await kubelet.pods(job, count=2)
        stop.set()


async def test_the_plain_controller_deletes_what_has_expired(
    control_plane, client, namespace, tmp_path
):
    for name, seconds in {"brief": "0", "lasting": "3600"}.items():
        labels = {"example.com/lifetime-seconds": seconds}
        metadata = {"namespace": namespace, "name": name, "labels": labels}
        await client.create(CONFIG_MAPS, {"metadata": metadata})
    kubeconfig = kubeconfig_for(control_plane, namespace, tmp_path)

    async def only_lasting():
        left = await client.list(CONFIG_MAPS, namespace)
        return [each["metadata"]["name"] for each in left] == ["lasting"]

    with running("expiry.py", KUBECONFIG=str(kubeconfig)):
        await eventually(only_lasting)


def delete_hook(plugin):
    """Takes step 2 of "Upgrading from 0.2.0" in CHANGELOG.md, which deletes `@hook`."""
    plugin.write_text(re.sub(r"(?m)^ +(@hook|hook,)\n|, hook$", "", plugin.read_text()))


def fragment(name, **names):
    """The function of a fragment, which takes the package's public names as imported."""
    public = {each: getattr(op, each) for each in op.__all__}
    return runpy.run_path(f"{name}.py", public | {"op": op} | names)[name]


class TestRelease020:
    @pytest.fixture(autouse=True)
    def programs(self, tmp_path, monkeypatch):
        copy = shutil.copytree(ROOT / "tests/fixtures/programs/release-0.2.0", tmp_path / "0.2.0")
        monkeypatch.chdir(copy)
        monkeypatch.syspath_prepend(copy)
        yield copy
        for name in ("rl_job", "website"):
            sys.modules.pop(name, None)

    @pytest.mark.parametrize(
        ("plugin", "job"), [("rl_job.py", "rl.yaml"), ("ray_job.py", "ray.yaml")]
    )
    def test_a_plugin_loads_once_the_hook_that_crds_names_is_deleted(self, programs, plugin, job):
        assert "'hook'" in command("crds", "--plugin", plugin).err
        delete_hook(programs / plugin)
        assert any(
            name.startswith("Pod/") for name in command("render", "--plugin", plugin, job).names
        )

    def test_the_rl_kind_passes_its_own_tests(self, programs):
        delete_hook(programs / "rl_job.py")
        suite = runpy.run_path("test_rl.py")
        suite["test_only_the_trainers_have_ranks"]()
        suite["test_the_reward_is_shown_and_ends_the_job"]()

    def test_the_ray_kind_sets_commands_and_reports_its_status(self, programs):
        delete_hook(programs / "ray_job.py")
        ray = runpy.run_path("ray_job.py")["Ray"]
        *_, job = yaml.safe_load_all((programs / "ray.yaml").read_text())
        sample = SampleJob(ray, job)
        assert "--head" in sample.pod("Head")["spec"]["containers"][0]["command"]
        assert "submit" in sample.pod("Submitter")["spec"]["containers"][0]["command"]
        assert not ray().may_start(sample.job, "small", sample.progress())
        status = ray().status(sample.job, sample.progress(ready=["Head", "small"]))
        assert status.workers == 1 and status.dashboard_url.endswith(":8265")

    def test_the_cached_kind_starts_its_workers_after_its_deployment(self, programs):
        job = manifest("CachedJob", "example.com/v1", replicaSpecs={"Worker": replicas()})
        (programs / "cached.yaml").write_text(json.dumps(job))
        assert (
            "Deployment/job-cache"
            in command("render", "--plugin=cached_job.py", "cached.yaml").names
        )
        plugin = runpy.run_path("cached_job.py")
        cached, sample = plugin["Cached"](), SampleJob(plugin["Cached"], job)
        statuses = {(plugin["DEPLOYMENTS"], "job-cache"): {"availableReplicas": 1}}
        assert not cached.may_start(sample.job, "Worker", sample.progress())
        assert cached.may_start(sample.job, "Worker", sample.progress(child_statuses=statuses))

    def test_the_policy_names_the_peers(self):
        output = command("render", "--plugin=ring_policy.py", "ring.yaml").out
        assert "value: demo-node-0-0.demo:9000,demo-node-0-1.demo:9000" in output

    async def test_the_website_controller_passes_its_own_test_and_cleans_up(
        self, control_plane, client, namespace, tmp_path, monkeypatch
    ):
        suite = runpy.run_path("test_website.py")
        await suite["test_a_site_reports_its_ready_replicas"](control_plane, client, namespace)

        async def is_gone():
            return not await client.list(suite["WEBSITES"], namespace)

        monkeypatch.setenv("KUBECONFIG", str(kubeconfig_for(control_plane, namespace, tmp_path)))
        await client.delete(suite["WEBSITES"], namespace, "shop")
        async with asyncio.TaskGroup() as tasks:
            main = tasks.create_task(sys.modules["website"].main())
            await eventually(is_gone)
            main.cancel()
        assert not (await client.get(CONFIG_MAPS, namespace, "websites")).get("data")

    async def test_a_secret_wakes_the_site_that_its_label_names(self, client, namespace):
        manager, synced, stop = (
            op.Manager(client, namespaces=[namespace]),
            asyncio.Queue(),
            asyncio.Event(),
        )
        fragment("watch_secrets")(manager, op.Controller(manager, "site", synced.put))
        metadata = {"namespace": namespace, "name": "key", "labels": {"example.com/site": "shop"}}
        await client.create(SECRETS, {"metadata": metadata})
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(manager.run(stop))
            await eventually(synced.qsize)
            stop.set()
        assert synced.get_nowait() == (namespace, "shop")

    async def test_the_index_of_secrets_can_be_added(self, client, namespace):
        manager = op.Manager(client, namespaces=[namespace])
        sites, secrets = (
            manager.informers.get(op.Source(each, op.Object)) for each in (CONFIG_MAPS, SECRETS)
        )
        controller = op.Controller(manager, "site", asyncio.Queue().put)
        fragment("watch_named_secrets")(controller, sites, secrets)
        assert not sites.by_index("secret", op.Key(namespace, "key"))

    async def test_the_worker_retries_a_failed_key(self):
        queue, handled = op.WorkQueue("mine"), []

        async def handle(key):
            handled.append(key)
            if len(handled) == 1:
                raise op.Unreachable

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(fragment("work")(queue, handle))
            queue.add("a")
            await eventually(lambda: handled == ["a", "a"])
            queue.shut_down()

    async def test_a_model_is_created_through_the_users_own_client(
        self, control_plane, client, namespace
    ):
        def from_kubernetes(source, **options):
            """The fragment names the namespace `web`, and a test has to stay in its own."""
            return op.Client.from_kubernetes(source, **options | {"namespace": namespace})

        redirected = SimpleNamespace(from_kubernetes=from_kubernetes)
        create_settings = fragment("create_settings", kubernetes=kubernetes, Client=redirected)
        with kubernetes.config.new_client_from_config(str(control_plane.kubeconfig)) as api_client:
            await create_settings(api_client)
        assert (await client.get(CONFIG_MAPS, namespace, "settings"))["data"] == {"a": "b"}

    def test_the_pytest_plugin_keeps_its_name(self, pytestconfig):
        (name,) = runpy.run_path("conftest.py")["pytest_plugins"]
        assert pytestconfig.pluginmanager.has_plugin(name)

    @pytest.mark.parametrize("name", ["sdk.py", "report_progress.py"])
    def test_a_program_that_needs_running_pods_finds_its_imports(self, programs, name):
        module = ast.parse((programs / name).read_text())
        module.body = [
            each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)
        ]
        assert module.body
        exec(compile(module, name, "exec"), {})

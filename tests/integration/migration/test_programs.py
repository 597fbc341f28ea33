"""The programs in the manual of release 0.1.0 run unchanged."""

import asyncio
import contextlib
import inspect
import json
import runpy
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.commands import command, manifest, replicas
from tests.support.manager import PYTORCH_JOBS, pytorch_job
from tests.support.running import ROOT
from training_operator import Resource
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.testing import eventually

SWEEPS = Resource("example.com", "v1", "SweepJob", "sweepjobs")
DASK = {"DASK_SCHEDULER_ADDRESS": "tcp://dask-example-scheduler-0:8786", "WORKER_THREADS": "2"}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """Works in a copy, with a job for the one kind that the manual shows none for."""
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
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))

    async def only_lasting():
        left = await client.list(CONFIG_MAPS, namespace)
        return [each["metadata"]["name"] for each in left] == ["lasting"]

    with running("expiry.py", KUBECONFIG=str(kubeconfig)):
        await eventually(only_lasting)

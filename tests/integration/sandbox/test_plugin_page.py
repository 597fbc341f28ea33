"""Follows docs/plugins.md in an empty directory."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.running import ROOT
from tests.unit.frameworks.samples import valid
from training_operator import Resource
from training_operator.plugins.loading import load_plugins
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.testing import eventually

PAGE = (ROOT / "docs/plugins.md").read_text()
SWEEPS = Resource("example.com", "v1", "SweepJob", "sweepjobs")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep")
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (path / name).write_text(text)
    return path


def follow(section, directory, **variables):
    """Runs a section's commands, and returns their output."""
    commands = re.search(rf"## {section}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    path = [str(Path(sys.executable).parent), str(kubernetes_bin()), os.environ["PATH"]]
    env = os.environ | {"PATH": os.pathsep.join(path)} | {k: str(v) for k, v in variables.items()}
    result = subprocess.run(
        ["sh", "-ec", commands], cwd=directory, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_kind_renders_and_runs(directory):
    output = follow("Render and run", directory)
    assert "kind: Pod" in output
    assert "[trial-0] training at rate 0.5\n" in output
    assert "[trial-1] training at rate 0.25\n" in output


def test_the_kind_with_peers_names_them_as_its_comments_say(directory):
    plugin = load_plugins([str(directory / "actor_learner.py")])[0]()
    job = valid(plugin, {"Learner": 1, "Actor": 2}, name="job")
    values = list(plugin.env(job, next(job.replicas())).values())
    assert values == re.findall(r",  # (job-\S+)", PAGE)


def test_the_kind_passes_its_tests(directory):
    # One test stands for the conformance suite, all of which runs on the other kinds.
    chosen = "-k 'one_trial or replicas_succeed'"
    assert "= 2 passed, " in follow("Test", directory, PYTEST_ADDOPTS=chosen)


async def test_the_package_deploys_and_runs_embedded_with_the_printed_rights(
    directory, control_plane, client, namespace, kubelet, tmp_path
):
    installed = tmp_path / "installed"
    # pip reads this one backwards: 0 turns isolation off, so that nothing is fetched.
    offline = {"PIP_TARGET": installed, "PIP_NO_INDEX": 1, "PIP_NO_BUILD_ISOLATION": 0}
    assert "kind: Pod" in follow("Package", directory, PYTHONPATH=installed, **offline)

    account = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kubeflow"}},
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "training-operator", "namespace": "kubeflow"},
        },
    ]
    control_plane.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(account))
    cluster = {"KUBECONFIG": control_plane.kubeconfig, "KUBECACHEDIR": tmp_path / "cache"}
    follow("Deploy", directory, PYTHONPATH=installed, **cluster)
    await eventually(lambda: client.serves(SWEEPS))
    job = yaml.safe_load((directory / "job.yaml").read_text())
    job["metadata"]["namespace"] = namespace
    await client.create(SWEEPS, job)

    kubeconfig = control_plane.kubeconfig_for("kubeflow", "training-operator")
    with subprocess.Popen([sys.executable, "embed.py", kubeconfig], cwd=directory) as embedded:
        try:
            await kubelet.pods("sweep", count=2)
        finally:
            embedded.terminate()
    assert embedded.returncode == 0

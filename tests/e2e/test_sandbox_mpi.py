"""Open MPI in the sandbox. It needs no cluster, but is too slow to install for the other suites."""

import re

import pytest

from tests.e2e import environments
from tests.e2e.jobs import example
from tests.support.commands import mpi
from tests.support.running import run, write


@pytest.mark.parametrize("environment", [environments.MPI, environments.MPI5], ids=["4", "5"])
def test_each_api_runs_a_rank_in_each_pod(environment, tmp_path, monkeypatch):
    (train_job,) = example("trainjob/mpi.yaml")
    trainer = train_job["spec"]["trainer"]
    trainer["env"] = [{"name": "ROLE", "value": "Node"}]
    script = trainer["args"][0] + "import os; print(f'{rank} is {os.environ[\"ROLE\"]}')"
    trainer["args"] = [script]
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}}
    jobs = [mpi(version) | {"metadata": {"name": version}} for version in ("v1", "v2beta1")]
    for job in jobs:
        job["spec"]["runPolicy"] = {"cleanPodPolicy": "Running", "backoffLimit": 0}
        for role, replicas in job["spec"]["mpiReplicaSpecs"].items():
            pod = replicas["template"]["spec"]
            pod["volumes"] = [{"name": "code", "configMap": {"name": "code"}}]
            pod["containers"][0] |= {
                "env": [{"name": "ROLE", "value": role}],
                "volumeMounts": [{"name": "code", "mountPath": "/code"}],
            } | ({"command": ["mpirun", "python3", "/code/train.py"]} if role == "Launcher" else {})
    monkeypatch.setenv("PATH", str(environment.install() / "bin"), prepend=":")

    result = run(write(tmp_path, code | {"data": {"train.py": script}}, *jobs, train_job))

    assert result.returncode == 0, result.stdout + result.stderr
    learned = re.findall(
        r"rank (\d) of 2 learned from every replica on ([a-z0-9-]+-\d)", result.stdout
    )
    assert sorted(learned) == [
        ("0", "mpi-example-launcher-0-0"),
        ("0", "v1-worker-0"),
        ("0", "v2beta1-worker-0"),
        ("1", "mpi-example-node-0-0"),
        ("1", "v1-worker-1"),
        ("1", "v2beta1-worker-1"),
    ], result.stdout
    assert (result.stdout.count("is Worker"), result.stdout.count("is Node")) == (4, 2)

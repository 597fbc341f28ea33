"""Runs the command line in this process, and makes the manifests that its tests give it."""

import contextlib
import io
import re
from pathlib import Path
from typing import NamedTuple

import yaml

from training_operator.cli.main import main
from training_operator.client.manifests.documents import read_documents

SWEEP = """\
from training_operator import Framework, Role

class Sweep(Framework):
    group = "cli.example.org"
    kind = "SweepJob"
    roles = [Role("Worker"), Role("Prepare"), Role("Report")]
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        assert self.status == 0, self.err
        return list(yaml.load_all(self.out, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))

    @property
    def names(self):
        return [f"{obj['kind']}/{obj['metadata']['name']}" for obj in self.objects]


def command(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(arg) for arg in args])
    return Result(status, out.getvalue(), err.getvalue())


def recommended_defaults(directory):
    """Writes the manual's example to a file, and returns the flag that names it."""
    page = (Path(__file__).parents[2] / "docs/shared-cluster.md").read_text()
    file = directory / "recommended-defaults.yaml"
    file.write_text(re.search(r"```yaml\n(defaults:.*?)```", page, re.DOTALL)[1])
    return f"--job-defaults={file}"


def replicas(count=1, container="pytorch", **fields):
    template = {"spec": {"containers": [{"name": container, "image": "example.org/train"}]}}
    return {"replicas": count, "template": template, **fields}


def manifest(kind, api_version="kubeflow.org/v1", name="job", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def pytorch(workers=1, name="job", restart="Never", **run_policy):
    roles = {
        "Master": replicas(restartPolicy=restart),
        "Worker": replicas(workers, restartPolicy=restart),
    }
    return manifest("PyTorchJob", name=name, pytorchReplicaSpecs=roles, runPolicy=run_policy)


def mpi(version, workers=2, **spec):
    roles = {"Launcher": replicas(1, "mpi"), "Worker": replicas(workers, "mpi")}
    return manifest("MPIJob", f"kubeflow.org/{version}", mpiReplicaSpecs=roles, **spec)


def sweep(*roles, name="job"):
    specs = {role: replicas() for role in roles or ["Worker"]}
    return manifest("SweepJob", "cli.example.org/v1", name, replicaSpecs=specs)


def train_job(runtime="torch-distributed", name="job", **spec):
    api_version = "trainer.kubeflow.org/v1alpha1"
    return manifest("TrainJob", api_version, name, runtimeRef={"name": runtime}, **spec)


def read_manifests(path):
    return [document.object for document in read_documents(path)]

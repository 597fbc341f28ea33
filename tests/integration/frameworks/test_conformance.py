"""Every built-in kind passes the suite that outside plugins run.

PyTorch runs all of it on a cluster with bare pods, and MPI with a batch Job.
"""

import pytest

from tests.support.memory_trial import MostlyInMemory
from tests.support.world import configured
from tests.unit.frameworks.samples import manifest
from training_operator import Framework, JobSpec, Role
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.frameworks.mxnet import MXNet
from training_operator.frameworks.paddle import Paddle
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.frameworks.xgboost import XGBoost
from training_operator.testing import Conformance
from training_operator.testing.plugin_trial import PluginTrial
from training_operator.testing.sample import Sample


# All CRDs at once, which is quicker than one by one.
@pytest.mark.usefixtures("crds")
class TestPyTorch(Conformance):
    plugin = PyTorch
    sample = manifest(PyTorch, {"Master": 1, "Worker": 1})


class TestTensorFlow(MostlyInMemory):
    plugin = configured(TensorFlow(), cluster_domain="cluster.local")
    sample = manifest(TensorFlow, {"ps": 1, "worker": 1})


class TestXGBoost(MostlyInMemory):
    plugin = XGBoost
    sample = manifest(XGBoost, {"Master": 1, "Worker": 1})


class TestMXNet(MostlyInMemory):
    plugin = MXNet
    sample = manifest(MXNet, {"Scheduler": 1, "Server": 1, "Worker": 1}, jobMode="MXTrain")


class TestPaddle(MostlyInMemory):
    plugin = Paddle
    sample = manifest(Paddle, {"Worker": 2})


class TestJAX(MostlyInMemory):
    plugin = JAX
    sample = manifest(JAX, {"Worker": 2})


class TestMPIv1alpha2(MostlyInMemory):
    plugin = MPI
    sample = manifest(MPI, {"Launcher": 1, "Worker": 1}, version="v1alpha2")


class TestMPIv1(MostlyInMemory):
    plugin = MPI
    sample = manifest(MPI, {"Launcher": 1, "Worker": 2})


class TestMPIv2beta1(Conformance):
    plugin = MPI
    sample = manifest(
        MPI, {"Launcher": 1, "Worker": 2}, version="v2beta1", runLauncherAsWorker=True
    )


class Pipeline(Framework[JobSpec]):
    """Its roles run one after the other, and one of its variables is at times left out."""

    group = "kubeflow.org"
    kind = "PipelineJob"
    roles = (Role("Train"), Role("Eval"))

    def env(self, job, replica):
        return {"STAGE": replica.role, "SCORES": "/scores" if replica.role == "Eval" else None}

    def may_start(self, job, role, progress):
        return role == "Train" or len(progress.succeeded["Train"]) == job.count("Train")

    def succeeded(self, job, progress):
        return len(progress.succeeded["Eval"]) == job.count("Eval")


class TestRolesThatRunInTurn(MostlyInMemory):
    plugin = Pipeline
    sample = manifest(Pipeline, {"Train": 2, "Eval": 1})


class Broken(JAX):
    def customize(self, job, replica, pod):
        raise KeyError("typo")


async def test_a_plugin_that_raises_fails_the_suite_without_a_time_out(crds, client, namespace):
    trial = PluginTrial(Sample(Broken(), TestJAX.sample), client, namespace)
    try:
        with pytest.raises(RuntimeError, match="the plugin raised"):
            await trial.start()
    finally:
        await trial.stop_operator()


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (manifest(JAX, {"Master": 1}), "Master.: is not a role"),
        (manifest(JAX, {"Worker": 2}, version="v2"), "version must be one of v1"),
    ],
)
def test_a_sample_that_could_not_run_is_refused_with_the_reason(sample, message):
    with pytest.raises(ValueError, match=message):
        Sample(JAX(), sample)

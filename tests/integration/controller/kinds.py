"""A small job of each built-in kind, and steps that work on any of them."""

from functools import cache

from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.frameworks.mxnet import MXNet
from training_operator.frameworks.paddle import Paddle
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.frameworks.xgboost import XGBoost
from training_operator.kube.resources import EVENTS
from training_operator.model.job import Replica
from training_operator.testing.sample import Sample

WORKER = Replica("Worker", 1)
"""Every sample has it, and it leads none."""


@cache
def samples():
    return [
        Sample(plugin(), manifest(plugin, roles | {"Worker": 2}, **fields))
        for plugin, roles, fields in (
            (PyTorch, {"Master": 1}, {}),
            (TensorFlow, {}, {}),
            (XGBoost, {"Master": 1}, {}),
            (MXNet, {"Scheduler": 1}, {"jobMode": "MXTrain"}),
            (Paddle, {}, {}),
            (JAX, {}, {}),
            (MPI, {"Launcher": 1}, {}),
            (MPI, {"Launcher": 1}, {"version": "v2beta1"}),
        )
    ]


def has_exit_code_policy(sample):
    return bool(sample.allowed("ExitCode"))


async def restart_operator(trial, **run_policy):
    """The job gets this run policy while no operator runs."""
    await trial.stop_operator()
    await trial.update(runPolicy=run_policy)
    trial.start_operator()


async def pod_of(trial, replica):
    async def find():
        return (await trial.pods()).get(replica)

    return await trial.until(find)


async def waits_for(trial, reason, words=""):
    async def check():
        waiting = (await trial.read()).get("status", {}).get("waiting", {})
        assert waiting.get("reason") == reason, waiting
        assert words in waiting["message"], waiting
        return waiting

    return await trial.until(check)


async def event(trial, reason):
    async def find():
        selector = f"reason={reason},involvedObject.uid={trial.uid}"
        return await trial.client.list(EVENTS, trial.namespace, field_selector=selector)

    return (await trial.until(find))[0]


async def expires(trial):
    async def gone():
        return not await trial.client.list(trial.sample.resource, trial.namespace)

    await trial.until(gone)

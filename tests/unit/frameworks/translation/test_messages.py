"""Conditions are worded as the Go operator words them, for scripts that look for its words."""

import pytest

from tests.support.world import World
from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.tensorflow import TensorFlow


@pytest.mark.parametrize(
    ("plugin", "role", "name"),
    [(PyTorch(), "Master", "j"), (TensorFlow(), "Worker", "ns/j"), (JAX(), "Worker", "ns/j")],
)
def test_a_job_that_runs_and_succeeds(plugin, role, name):
    world = World(manifest(plugin, {role: 1}), plugin).start()
    world.exit(f"j-{role.lower()}-0", 0).settle()
    assert [condition["message"] for condition in world.status["conditions"]] == [
        f"{plugin.kind} j is created.",
        f"{plugin.kind} {name} is running.",
        f"{plugin.kind} {name} successfully completed.",
    ]

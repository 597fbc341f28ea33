"""The order and the times of conditions, from which clients read a job's state."""

import pytest

from tests.support.world import World, pytorch


def types(world):
    return [each["type"] for each in world.status["conditions"]]


def test_created_stays_first_through_a_suspend_and_a_resume():
    world = World(pytorch()).start().edit(suspend=True).finish_terminations().edit(suspend=False)
    assert (types(world), world.state) == (["Created", "Running", "Suspended"], "Created")
    assert (types(world.start()), world.state) == (["Created", "Suspended", "Running"], "Running")


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (lambda world: world, "Running"),
        (lambda world: world.edit(suspend=True), "Suspended"),
        (lambda world: world.exit("j-master-0", 1), "Failed"),
        (lambda world: world.exit("j-master-0", 0), "Succeeded"),
    ],
)
def test_the_newest_true_condition_is_the_state_even_in_the_first_second(step, state):
    world = step(World(pytorch(policy="Never")).start()).settle()
    true = [each for each in world.status["conditions"] if each["status"] == "True"]
    assert max(true, key=lambda each: each["lastTransitionTime"])["type"] == state

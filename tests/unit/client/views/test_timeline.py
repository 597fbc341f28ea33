import random
from collections import Counter

import pytest

from tests.support.stored_jobs import KIND, at, attempt, failure, stamp, stored
from tests.support.world import World, plain, pytorch
from training_operator.client.job import ClusterJob
from training_operator.client.views.fleet import fleet_job
from training_operator.client.views.timeline import timeline


def lanes(job, now):
    found = timeline(job, at(now)).lanes
    return {lane.label: [(s.phase, s.start, s.seconds) for s in lane.spans] for lane in found}


def test_one_failure_is_laid_out_exactly():
    spent = {"queued": 60, "starting": 30, "running": 910, "recovering": 45}
    job = stored(
        attempts=[attempt(0, 0, 1000, failure=failure(1000)), attempt(1, 1005)],
        timeSpent=spent | {"phase": "running", "since": stamp(1045)},
    )
    assert lanes(job, 2000) == {
        "Attempt 0": [("queued", 0, 60), ("starting", 60, 30), ("running", 90, 910)],
        "Attempt 1": [("recovering", 1000, 45), ("running", 1045, 955)],
    }


def test_a_suspended_job_waits_in_a_lane_of_its_own():
    job = stored(
        state="Suspended",
        attempts=[attempt(0, 0, 100, "Suspended")],
        timeSpent={"starting": 10, "running": 90, "phase": "queued", "since": stamp(100)},
    )
    assert lanes(job, 150) == {
        "Attempt 0": [("starting", 0, 10), ("running", 10, 90)],
        "Waiting": [("queued", 100, 50)],
    }


def test_a_failed_jobs_last_lane_goes_on_until_its_end():
    job = stored(
        state="Failed",
        completionTime=stamp(103),
        attempts=[attempt(0, 0, 100, failure=failure(100))],
        timeSpent={"running": 100, "recovering": 3},
    )
    assert lanes(job, 999) == {"Attempt 0": [("running", 0, 100), ("recovering", 100, 3)]}


def test_a_clock_that_is_behind_gives_empty_lanes():
    job = stored(attempts=[attempt(0, 0)], timeSpent={"phase": "starting", "since": stamp(0)})
    assert lanes(job, -30) == {"Attempt 0": []}


@pytest.mark.parametrize("seed", range(2))
def test_the_lanes_of_any_life_are_seamless_and_add_up_to_the_time_spent(seed):
    chance = random.Random(seed)
    world = World(pytorch(1, "OnFailure", backoffLimit=99, recovery={"restartScope": "Job"}))
    for _ in range(12):
        world.wait(chance.randrange(400)).start().wait(chance.randrange(700, 5000))
        if chance.random() < 0.25:
            world.edit(suspend=True).finish_terminations().wait(50).edit(suspend=False)
        else:
            world.exit("j-worker-0", 1).wait(10).finish_terminations()
        job = plain(world.job | {"status": world.status})
        seen = fleet_job(ClusterJob(KIND, KIND.resource, job))
        found = timeline(seen, world.now)
        totals, end = Counter(), 0
        for span in (span for lane in found.lanes for span in lane.spans):
            assert span.start == end and span.seconds > 0
            totals[span.phase] += span.seconds
            end += span.seconds
        assert end == found.seconds
        assert totals == Counter(seen.spent.seconds(world.now))
    assert found.lanes[0].label == "Earlier"

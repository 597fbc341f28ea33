"""Seeded schedules of faults keep the invariants, and break them when a guard is taken out."""

import pytest

from tests.simulation.schedule import BACKENDS, Schedule
from tests.simulation.world import Violation
from training_operator.agent.assess import barrier, directives
from training_operator.agent.protocol import Directive
from training_operator.lifecycle.recovery import between_attempts
from training_operator.model.state import Phase

SCHEDULES = 600


def seeds(backend):
    return range(BACKENDS.index(backend), SCHEDULES, len(BACKENDS))


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_schedule_breaks_an_invariant(backend):
    retries = 0
    for schedule in map(Schedule, seeds(backend)):
        try:
            retries += schedule.run().world.status.get("restarts", 0)
        except Violation as violation:
            violation.add_note(schedule.story())
            raise
    assert retries > len(seeds(backend)) / 3


def test_a_seed_always_tells_the_same_story():
    assert Schedule(7).run().story() == Schedule(7).run().story()


def broken_invariant(seed):
    try:
        Schedule(seed).run()
    except Violation as violation:
        return violation.invariant
    return None


def count_every_failed_pod(monkeypatch):
    monkeypatch.setattr(between_attempts, "from_earlier_attempt", lambda state, verdict: False)


def overlook_a_finished_pod(monkeypatch):
    monkeypatch.setattr(barrier, "_has_finished_pod", lambda model, state, agents: False)


def start_after_the_end(monkeypatch):
    told = directives._directive

    def exit_instead(model, state, agents, now):
        if state.ended or state.phase is Phase.SUSPENDED:
            return Directive("Exit", state.attempt_number)
        return told(model, state, agents, now)

    monkeypatch.setattr(directives, "_directive", exit_instead)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("mistake", "invariant"),
    [(count_every_failed_pod, 2), (overlook_a_finished_pod, 5), (start_after_the_end, 1)],
)
def test_the_simulation_finds_a_mistake(monkeypatch, backend, mistake, invariant):
    mistake(monkeypatch)
    assert invariant in map(broken_invariant, seeds(backend))


def test_a_pod_that_starts_during_a_suspend_joins_no_earlier_attempt():
    """This seed has two pods start unheard, one on each side of the suspend."""
    assert broken_invariant(2041) is None

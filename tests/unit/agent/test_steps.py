"""From steps and profiles to what a job's status says of them."""

from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest

from tests.support.agent_job import ALL_REDUCE, LOADING, Job
from tests.support.world import START
from training_operator.agent.program.pace import Announcements, Pace, step_number
from training_operator.agent.program.standstill import Standstill
from training_operator.agent.protocol import VERSION, Place, Profile, Report, Stack, Steps, encode
from training_operator.agent.server.mailbox import Mailbox, decode_report
from training_operator.model.steps import SeenSteps

BACKENDS = ["pods", "batch", "jobset"]


@pytest.mark.parametrize(
    ("line", "number"),
    [
        ("step 80 loss 0.1", 80),
        ("Iter [1,200/9,000]", 1200),
        ("{'loss': 2, 'step': 7}", 7),
        ("epoch 3 global_step=950", 950),
        ("epoch 3 step 35", None),
        ("step 0.35 s", None),
        ("12 ms/step 40", None),
    ],
)
def test_the_step_of_the_whole_run_is_read_from_a_line(line, number):
    assert step_number(line) == number


def test_announcements_of_every_tenth_step_give_the_time_of_one():
    found = Announcements()
    for time, number in [(0, None), (5, 110), (5.1, 110), (7, 120), (9, 130)]:
        found.add(time, number)

    assert (found.first, found.last, found.numbered) == (110, 130, True)
    assert (found.pace.seconds_per_step, found.pace.longest_gap) == (0.2, 2)


def test_an_evaluation_does_not_put_off_later_hangs():
    pace = Pace()
    for time in (0, 1, 3, 603, 604):
        pace.add(time)
    assert pace.usual_gap == 2


def test_only_a_standstill_of_the_whole_job_is_taken_for_a_pause_once_it_has_ended():
    for is_said, learnt in ((False, 0), (True, 19)):
        standstill = Standstill()
        for now in range(3, 21):
            standstill.update(now, 5, lambda: STUCK)
        if is_said:
            standstill.note_hang(20)
        standstill.update(21, 26, lambda: STUCK)
        assert standstill.longest_hang == learnt


def watch(look, overdue_at=5, until=30):
    """The times at which a standstill is found or cleared, and those of the looks."""
    standstill, now, changes, looks = Standstill(), 0, [], []
    while now < until:
        before = standstill.stacks
        wake_at = standstill.update(now, overdue_at, lambda at=now: looks.append(at) or look(at))
        changes += [now] * (standstill.stacks != before)
        now = wake_at
    return changes, looks


STUCK, ELSEWHERE = (Stack(0, LOADING),), (Stack(0, ALL_REDUCE),)


def test_ranks_that_stand_still_are_found_the_moment_that_the_step_is_overdue():
    changes, looks = watch(lambda now: STUCK)
    assert (changes, looks[0]) == ([5], 3)


@pytest.mark.parametrize(
    "look",
    [lambda now: None, lambda now: (), lambda now: (Stack(0, LOADING, collectives=int(now)),)],
    ids=["at work", "not to be asked", "counters move"],
)
def test_a_pause_is_no_standstill_and_is_looked_at_less_and_less(look):
    changes, looks = watch(look, until=600)
    assert not changes
    assert len(looks) < 80


def test_one_look_at_another_line_does_not_clear_a_standstill_but_work_does():
    assert watch(lambda now: ELSEWHERE if now == 6 else STUCK)[0] == [5]
    found, cleared = watch(lambda now: STUCK if now < 10 else None)[0]
    assert (found, 10 < cleared < 14) == (5, True)


def tell(mailbox, uid, after, first, last, numbering=0, attempt=0, **more):
    steps = Steps("Optimizer", first, last, numbering, first_age=after, seconds_per_step=1)
    report = Report(attempt, "Running", VERSION, sequence=after, steps=steps, **more)
    return mailbox.receive(uid, decode_report(encode(report)), START + timedelta(seconds=after))


def test_the_first_step_and_its_number_wake_the_job_and_later_steps_do_not():
    mailbox = Mailbox()
    assert [tell(mailbox, "b", after, 1, after + 1) for after in (0, 5)] == [True, False]
    assert tell(mailbox, "a", 6, 101, 107, numbering=2)
    assert not tell(mailbox, "b", 15, 1, 16)

    steps = mailbox.inbox(START).steps
    assert (steps.first_step, steps.last_step, steps.numbered) == (101, 116, True)


def test_an_agents_last_steps_outlive_its_pod_and_change_nothing_else():
    mailbox = Mailbox()
    tell(mailbox, "a", 0, 1, 1)
    assert tell(mailbox, "a", 7, 1, 8, final=True, terminating=True)
    assert not mailbox.inbox(START).reports["a"].report.terminating
    mailbox.forget("a")
    assert mailbox.inbox(START).steps.last_step == 8


def test_a_profile_is_sent_once_and_kept_for_its_attempt():
    mailbox = Mailbox()
    tell(mailbox, "a", 0, 1, 40, profiles=(profile(0),))
    tell(mailbox, "a", 10, 1, 140)
    assert mailbox.inbox(START).reports["a"].profiles == {0: profile(0)}
    tell(mailbox, "a", 20, 1, 1, attempt=1)
    assert mailbox.inbox(START).reports["a"].profiles == {}


@pytest.mark.parametrize(
    "field",
    [
        '"steps": {"source": "Optimizer", "first": 1, "last": 1, "lastAge": 1e300}',
        '"profiles": [{"rank": 0, "work": "", "seconds": [1], "own": [1, 1, 1]}]',
        '"profiles": [{"rank": 0, "work": "", "seconds": [1, 1, -1], "own": [1, 1, 1]}]',
    ],
)
def test_steps_and_profiles_that_cannot_be_are_refused(field):
    with pytest.raises(msgspec.DecodeError):
        decode_report(b'{"attempt": 0, "state": "Running", %s}' % field.encode())


def training(backend="pods", source="Optimizer", **agent):
    job = Job(backend, **agent)
    now = job.world.now
    job.world.steps = SeenSteps(0, source, 1, now, 41, now, True, 0.1)
    job.all_report("Running", steps=Steps("Optimizer", 1, 41) if source == "Optimizer" else None)
    return job


def stand_still(job, ranks=(0, 1, 2)):
    for rank in ranks:
        steps = job.world.agent_reports[job.pods[rank]["metadata"]["uid"]].report.steps
        stacks = (Stack(rank, LOADING if rank == 1 else ALL_REDUCE),)
        job.report(rank, "Running", steps=steps, stands_still=True, stacks=stacks)
    job.world.settle()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_hang_is_said_with_no_setting_restarts_nothing_and_clears(backend):
    job = training(backend)
    job.world.wait(5)
    stand_still(job, ranks=(0, 2))
    assert "waiting" not in job.world.status

    stand_still(job)
    waiting = job.world.status["waiting"]
    assert waiting["reason"] == "Hang"
    assert waiting["message"].startswith("no step after step 41; rank 1 at train.py:12 in load;")
    assert job.told() == ("Run", 0)

    job.all_report("Running", steps=Steps("Optimizer", 1, 42))
    assert "waiting" not in job.world.status


def test_where_only_one_pod_prints_the_steps_the_others_are_looked_at_too():
    job = training(source="ProgressPattern")
    job.report(0, "Running", steps=Steps("ProgressPattern", 1, 41))
    stand_still(job, ranks=(0,))
    assert job.directive().step_overdue
    assert "waiting" not in job.world.status
    stand_still(job)
    assert "; rank 1 at" in job.world.status["waiting"]["message"]
    assert job.directive().hang_said


def test_the_exit_after_a_success_is_not_running():
    job = training()
    job.world.wait(20)
    now = job.world.now
    job.world.steps = msgspec.structs.replace(job.world.steps, last_time=now, ended=now)
    job.world.wait(8)
    for rank in range(3):
        job.exit(rank, 0)
    spent = job.world.status["timeSpent"]
    assert (spent["running"], spent["starting"]) == (20, 8)


def test_a_rank_that_has_ended_is_a_hang_only_while_another_waits():
    job = training()

    def show(rank, **fields):
        steps, stacks = Steps("Optimizer", 1, 41), (Stack(rank, **fields),)
        job.report(rank, "Running", steps=steps, stands_still=True, stacks=stacks)
        job.world.settle()

    for rank in range(3):
        show(rank, state="X")
    assert "waiting" not in job.world.status
    show(0, frames=ALL_REDUCE)
    show(2, frames=ALL_REDUCE)
    assert "rank 1 has left" in job.world.status["waiting"]["message"]


def test_where_progress_reports_are_the_steps_the_agents_are_told_when_one_is_overdue():
    job = training(source="ProgressReport")
    assert not job.directive().step_overdue
    job.world.wait(3)
    assert job.directive().step_overdue
    stand_still(job)
    assert job.world.status["waiting"]["reason"] == "Hang"


FORWARD = Place("forward", "model.py:9 in forward", 0.095)


def profile(rank, own=(0.095,) * 3, extra=None, step=0.12, work="a"):
    return Profile(rank, work, (step,) * 3, own, (FORWARD, *filter(None, [extra])))


def slow(rank, phase="loading", asleep=True, **more):
    extra = Place(phase, "data.py:4 in read", 0.02, asleep)
    return replace(profile(rank, (0.115,) * 3, extra), **more)


def compared(job, *profiles):
    for each in profiles:
        uid = job.pods[each.rank]["metadata"]["uid"]
        reports = job.world.agent_reports
        reports[uid] = replace(reports[uid], profiles={each.rank: each})
    job.world.settle()
    return job.world.status["steps"].get("slowRanks", [])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_slow_rank_is_named_with_its_pod_its_share_and_its_place(backend):
    job = training(backend)
    assert compared(job, profile(0), slow(1), profile(2)) == [1]
    (found,) = job.world.status["steps"]["slowdowns"]
    assert found["pod"] == job.pods[1]["metadata"]["name"]
    assert (found["percent"], found["phase"], found["place"]) == (
        20,
        "loading",
        "data.py:4 in read",
    )

    assert compared(job, slow(1, own=(0.103,) * 3)) == [1]
    assert compared(job, profile(1)) == []


@pytest.mark.parametrize(
    "odd",
    [
        slow(1, own=(0.115, 0.095, 0.115)),
        slow(1, own=(0.103,) * 3),
        slow(1, work="another stage"),
        slow(1, seconds=(0.136,) * 3),
        slow(0, phase=""),
        slow(1, phase="", asleep=False),
    ],
    ids=["not for long", "a little", "other model", "nobody waits", "logs", "computes more"],
)
def test_a_rank_is_not_slow_for_being_different(odd):
    assert compared(training(), *(odd if odd.rank == n else profile(n) for n in range(3))) == []


@pytest.mark.parametrize(("source", "told"), [("ProgressPattern", True), ("Optimizer", False)])
def test_agents_learn_of_steps_that_only_one_pod_may_show(source, told):
    job = Job("pods")
    now = job.world.now
    job.world.steps = SeenSteps(0, source, 1, now, 1, now, False, None)
    assert job.directive(1).has_stepped is told

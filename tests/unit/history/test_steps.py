"""What the status keeps of a job's steps. The test plays what the agents' assessment has seen."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest
from msgspec import convert
from msgspec.structs import replace

from tests.support.agent_job import Job
from tests.support.world import START
from training_operator.agent.protocol import Failure
from training_operator.history.series import reported_metrics
from training_operator.lifecycle import planner
from training_operator.model.series import (
    MAX_METRICS,
    MAX_POINTS,
    MAX_SPANS,
    Series,
    not_finite_loss,
)
from training_operator.model.status import Failure as StoredFailure
from training_operator.model.status import Metric, TrainerStatus
from training_operator.model.steps import SeenSteps, Slowdown

each_backend = pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])
SLOW = Slowdown(1, "j-worker-0", "gpu-7", 35, "loading", "train.py:12 in load")


class Training:
    def __init__(self, monkeypatch, backend="pods", **options):
        self.seen = self.hang = None
        decide = planner.decide

        def with_steps(*arguments):
            decision, directives = decide(*arguments)
            return replace(decision, steps=self.seen, hang=self.hang), directives

        monkeypatch.setattr(planner, "decide", with_steps)
        self.job = Job(backend, limit=99, **options)
        self.world, self.attempt = self.job.world, 0

    def wait(self, seconds):
        self.world.now += timedelta(seconds=seconds)

    def step(self, first, last=None, each=0.25, **fields):
        """Makes these steps. As in a manager, only an attempt's first step causes a sync."""
        fields = {"numbered": True} | fields
        if not self.seen or self.seen.attempt != self.attempt:
            self.wait(each)
            now = self.world.now
            self.seen = SeenSteps(self.attempt, "Optimizer", first, now, first, now, **fields)
            self.sync()
            first += 1
        if last is not None:
            self.wait((last - first + 1) * each)
            now = self.world.now
            self.seen = replace(self.seen, last_step=last, last_time=now, seconds_per_step=each)

    def sync(self, **seen):
        self.seen = replace(self.seen, **seen) if seen else self.seen
        self.job.all_report("Running", self.attempt, acknowledged=False)
        return self.world.status

    def crash(self):
        self.job.fail(1, attempt=self.attempt)
        self.wait(1)
        self.job.all_report("Stopped", self.attempt)
        self.attempt += 1
        while self.job.told() != ("Run", self.attempt):
            self.wait(1)
            self.job.all_report("Stopped", self.attempt - 1)
        self.sync()

    def stand_still(self, seconds):
        self.wait(5)
        self.hang = StoredFailure("", "Hang", self.seen.last_time.replace(microsecond=0))
        assert self.sync()["waiting"]["reason"] == "Hang"
        self.wait(seconds - 5)

    def report(self, **metrics):
        now = self.world.now
        report = TrainerStatus(now, metrics=[Metric(k, str(v)) for k, v in metrics.items()])
        self.world.reports = [*self.world.reports[-63:], reported_metrics(report, now)]
        return self.sync()

    def spent(self):
        seconds = self.world.plan().history.usage.seconds(self.world.now)
        return {phase: round(total, 2) for phase, total in seconds.items() if total}

    def events(self, reason):
        return [each.message for each in self.world.recorded_events if each.reason == reason]

    @property
    def series(self):
        return convert(self.world.status["series"], Series)


@pytest.fixture
def training(monkeypatch):
    return Training(monkeypatch)


@each_backend
def test_starting_and_recovering_last_until_the_first_step_and_lost_steps_are_redone(
    monkeypatch, backend
):
    training = Training(monkeypatch, backend)
    training.wait(9.5)
    training.step(1, 100)
    training.crash()
    assert training.world.status["timeSpent"]["phase"] == "recovering"
    restarted = (training.world.now - START).total_seconds() - 34.5
    training.wait(8)
    training.step(61, 300)
    status = training.sync()
    assert training.spent() == {
        "starting": 9.5,
        "running": 75,
        "recovering": 8 + restarted,
        "redone": 10,
    }
    assert (status["timeSpent"]["running"], status["timeSpent"]["redone"]) == (15, 10)
    first, second = status["attempts"]
    assert (first["firstStep"], first["lastStep"]) == (1, 100)
    assert first["firstStepTime"] == f"{START + timedelta(seconds=9):%FT%TZ}"
    assert (second["firstStep"], second["lastStep"], second["redoneSteps"]) == (61, 300, 40)
    assert (status["steps"]["step"], status["steps"]["secondsPerStep"]) == (300, 0.25)
    assert not training.events("NotResuming")


@pytest.mark.parametrize("stepping", range(3))
def test_an_attempt_with_no_step_is_lost_before_or_after_one_that_has_some(training, stepping):
    for attempt in range(3):
        training.wait(20)
        if attempt == stepping:
            training.step(1, 40)
        training.crash()
    spent = training.spent()
    assert spent["running"] == 10
    assert spent["starting"] == 20


def test_a_hang_counts_from_the_last_step_until_the_next_one(training):
    training.step(1, 41)
    training.stand_still(100)
    assert training.spent() == {"running": 10.25, "recovering": 100}
    training.hang = None
    training.step(42, 61)  # The manager hears of it five seconds late.
    training.sync()
    assert training.spent() == {"running": 15.25, "recovering": 100}


@pytest.mark.parametrize("seed", range(4))
def test_goodput_is_that_of_the_scripts_own_clock(training, seed):
    rng = random.Random(seed)
    step, each = 0, rng.uniform(0.05, 0.9)
    for attempt in range(4):
        training.wait(rng.uniform(2, 6))
        saved = step
        for _ in range(2):
            training.step(step + 1, step := step + round(rng.uniform(4, 7) / each), each)
            if rng.random() < 0.3:
                training.stand_still(rng.uniform(6, 9))
                training.hang = None
                training.step(step + 1, step := step + 1, each)
                training.sync()
        if attempt < 3:
            training.wait(rng.random() * each)
            training.crash()
            step = rng.randint(saved, step)
    for rank in range(3):
        training.job.exit(rank, 0)
    spent, age = training.world.status["timeSpent"], training.world.now - START
    total = sum(spent.get(phase, 0) for phase in ("starting", "running", "recovering", "redone"))
    assert abs(total - age.total_seconds()) < 1
    assert spent["running"] / total == pytest.approx(step * each / age.total_seconds(), abs=0.015)


def test_a_job_that_trains_is_written_once_a_minute_however_often_it_is_planned(training):
    training.step(1)
    began, writes = training.world.now, []
    for second in range(2, 181, 2):
        stored = training.world.status
        training.step(4 * second - 6, 4 * second + 1)
        if training.report(loss=1 / second) != stored:
            writes.append(second)
    assert writes == [60, 120, 180]
    assert training.world.plan().wake_at == began + timedelta(seconds=240)
    assert len(training.series.metric_points("loss")) == MAX_POINTS
    training.wait(70)
    training.seen = replace(training.seen, last_time=training.seen.last_time + timedelta(seconds=1))
    assert training.world.plan().status is None


def test_a_slow_rank_is_said_once_and_outlives_a_managers_restart(training):
    training.step(1, 60)
    assert training.sync(slowdowns=(SLOW,))["steps"]["slowRanks"] == [1]
    stored = training.world.status
    assert training.sync(slowdowns=(replace(SLOW, percent=40),)) == stored
    training.step(61, 400)
    steps = training.sync(slowdowns=None)["steps"]
    assert (steps["step"], steps["slowRanks"], steps["slowdowns"][0]["node"]) == (400, [1], "gpu-7")
    assert "slowRanks" not in training.sync(slowdowns=())["steps"]
    assert training.events("SlowRank") == [
        "rank 1 in pod j-worker-0 on node gpu-7 is 35% slower than its peers, "
        "in loading at train.py:12 in load"
    ]


def test_a_retry_from_the_first_step_is_said_once_its_numbering_has_had_time(training):
    training.step(1, 100)
    training.crash()
    training.step(1)
    assert training.world.plan().wake_at == training.world.now + timedelta(seconds=5)
    training.step(2, 20)
    training.sync()
    assert not training.events("NotResuming")
    for last in (21, 500):
        training.step(training.seen.last_step + 1, last)
        training.sync()
        assert training.events("NotResuming") == [
            "attempt 1 began at step 1 again, so 100 steps are redone"
        ]
    assert training.spent()["redone"] == 25


@pytest.mark.parametrize("steps_before", [8, 40])
def test_the_scripts_own_numbers_correct_what_is_redone(training, steps_before):
    training.step(1, 100)
    training.crash()
    training.step(1, steps_before)
    training.sync()
    training.sync(first_step=81, last_step=80 + steps_before)
    training.wait(4)
    assert training.sync()["attempts"][1]["redoneSteps"] == 20
    assert training.spent()["redone"] == 5
    assert len(training.events("NotResuming")) == (steps_before == 40)


def test_a_job_that_tells_only_every_fiftieth_step_is_seen_to_start_over(training):
    for first, events in ((50, 0), (50, 1), (150, 1)):
        training.step(first, 200)
        training.crash()
        assert len(training.events("NotResuming")) == events


def test_the_optimizers_first_step_replaces_a_report_before_it_but_not_the_other_way(training):
    now = training.world.now
    training.seen = report = SeenSteps(0, "ProgressReport", 1, now, 1, now)
    training.sync()
    training.wait(30)
    training.seen = None
    training.step(501, 800)
    status = training.sync()
    assert (status["attempts"][0]["firstStep"], status["attempts"][0]["numbered"]) == (501, True)
    assert training.spent() == {"starting": 30, "running": 75}
    training.seen = report
    assert training.sync() == status


def test_steps_that_only_count_from_one_show_no_redone_work(training):
    training.step(1, 100, numbered=False)
    training.crash()
    training.step(1, 100, numbered=False)
    training.crash()
    assert training.spent()["running"] == 50
    assert not training.events("NotResuming")


def test_a_last_report_counts_after_the_attempt_or_the_job_has_ended(training):
    training.step(1, 40)
    stale = training.seen
    training.step(41, 60)
    final, training.seen = training.seen, stale
    training.job.fail(1, "Cause")
    training.seen = final
    training.crash()
    assert training.spent()["running"] == 15
    training.wait(3)
    stale, training.world.now = training.world.now, training.world.now + timedelta(seconds=10)
    ended = training.world.now
    for rank in range(3):
        training.job.exit(rank, 0)
    began = stale + timedelta(seconds=0.25)
    training.seen = SeenSteps(1, "Optimizer", 51, began, 90, ended, True, 0.25)
    status = training.world.settle().status
    assert (status["steps"]["step"], status["attempts"][1]["lastStep"]) == (90, 90)
    assert training.spent()["redone"] == 2.5
    assert training.spent()["running"] == pytest.approx(22.5, abs=1)
    assert training.world.plan().wake_at is None


def test_a_new_manager_that_knows_only_the_latest_reports_keeps_the_first_step(training):
    training.wait(5)
    training.step(1, 400)
    stored = training.sync()["attempts"][0]
    training.step(401, 800)
    status = training.sync(first_step=790, first_time=training.world.now - timedelta(seconds=2))
    assert status["attempts"][0]["firstStepTime"] == stored["firstStepTime"]
    assert (status["attempts"][0]["firstStep"], status["steps"]["step"]) == (1, 800)
    assert training.spent() == {"starting": 5, "running": 200}


def test_pods_that_outlive_a_peers_retry_go_on_with_their_steps(monkeypatch):
    training = Training(monkeypatch, scope="Replica")
    training.step(1, 40)
    training.job.exit(1, 137)
    training.world.finish_terminations().wait(6).start()
    training.job.pods = training.job.start_pods()
    training.step(41, 80)
    status = training.sync()
    assert [(each["firstStep"], each["lastStep"]) for each in status["attempts"]] == [
        (1, 40),
        (41, 80),
    ]
    assert training.spent() == {"running": 20, "recovering": 6}


def test_the_time_that_an_earlier_release_counted_is_not_taken_for_a_start(training):
    del training.world.job["status"]["timeline"]
    training.wait(5000)
    training.step(20000, 20039)
    training.sync()
    assert training.spent() == {"running": 5010}


def test_a_crash_while_no_manager_runs_is_dated_by_the_agent(training):
    training.wait(100)
    training.job.exit(1, 1, Failure("Cause", 1, age_seconds=15.2, attempt=0))
    assert training.job.failure["time"] == f"{START + timedelta(seconds=85):%FT%TZ}"
    assert training.spent() == {"running": 85, "recovering": 15}


def test_a_loss_that_is_not_finite_is_said_at_once_and_once(training):
    training.step(1, 10)
    for loss in (2.5, "nan", 2.4, "inf"):
        training.wait(1)
        training.report(grad_norm="inf", loss_scale="inf", loss=loss)
        assert len(training.events("LossNotFinite")) == (loss != 2.5)
    assert training.events("LossNotFinite") == ["the reported metric loss is not finite"]


def test_a_long_life_leaves_a_bounded_and_evenly_thinned_status(training):
    training.step(1)
    for hour in range(1, 41):
        training.step(training.seen.last_step + 1, 14400 * hour)
        training.report(**{f"m{n}": n * hour for n in range(20)}, loss=1 / hour, step=hour)
        training.stand_still(10)
        training.hang = None
        training.step(14400 * hour + 1, 14400 * hour + 1)
        training.sync()
    series = training.series
    assert [*series.metrics] == ["loss", *(f"m{n}" for n in range(MAX_METRICS - 1))]
    times = [point.seconds for point in series.step_points()]
    assert len(times) == MAX_POINTS
    assert max(b - a for a, b in pairwise(times)) < 3 * times[-1] / MAX_POINTS
    assert len(training.world.status["timeline"]["spans"].split()) == MAX_SPANS
    assert training.spent() == {"running": 144000.25, "recovering": 400}


def test_a_damaged_history_is_begun_anew(training):
    training.step(1, 40)
    status = training.world.job["status"]
    status["timeline"]["spans"] = "nan:running x 5:what"
    status["series"] |= {"steps": "1:2 inf:0:1:1 3:a:b:c", "metrics": {"loss": ":: 4"}}
    training.step(41, 400)
    training.report(loss=1)
    assert [point.step for point in training.series.step_points()] == [1, 400]
    assert training.spent()["running"] == pytest.approx(100, abs=1)


def test_a_loss_that_trainer_reports_as_zero_is_found_by_its_gradient():
    nan = float("nan")
    assert not_finite_loss({"loss": 0, "grad_norm": nan}) == "grad_norm"
    assert not not_finite_loss({"loss": 2.5, "grad_norm": nan})  # A scaler has skipped one step.

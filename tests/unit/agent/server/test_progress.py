"""The pace of writes, in virtual time."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import msgspec
import pytest

from tests.support.manager import PYTORCH_JOBS
from training_operator.agent.server.progress import ANSWER_SECONDS, MAX_TRIES, ReportWriter
from training_operator.kube.errors import Invalid, Unreachable
from training_operator.kube.objects import Meta
from training_operator.model.snapshot import StoredJob
from training_operator.model.status import Metric, TrainerStatus
from training_operator.runtime.clock import now

pytestmark = pytest.mark.looptime

JOB, OTHER = Meta("job", "a", "1"), Meta("other", "b", "2")


def report(percent):
    time = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=percent)
    return TrainerStatus(last_updated_time=time, progress_percentage=percent)


class Recorder:
    """Takes the client's place, and notes each patch."""

    def __init__(self):
        self.times, self.percents, self.errors, self.latency, self.cache = [], [], [], 0, {}
        self.writer = ReportWriter(self, PYTORCH_JOBS, self.cache)

    async def patch(self, resource, namespace, name, patch, **options):
        self.times.append(now())
        self.percents.append(patch["status"]["trainerStatus"]["progressPercentage"])
        await asyncio.sleep(self.latency)
        if self.errors:
            raise self.errors.pop()

    async def submit(self, *percents, job=JOB):
        for percent in percents:
            await self.writer.submit(job, report(percent))


@pytest.fixture
async def sent():
    recorder = Recorder()
    yield recorder
    await recorder.writer.close()


async def test_a_stream_of_reports_is_one_write_a_second_and_ends_with_the_last(sent):
    for percent in range(101):
        began = now()
        await sent.submit(percent)
        assert now() == began
        await asyncio.sleep(0.035)
    await asyncio.sleep(60)
    assert (len(sent.percents), sent.percents[0], sent.percents[-1]) == (5, 0, 100)
    assert [b - a for a, b in pairwise(sent.times)] == pytest.approx([1] * 4)


@pytest.mark.parametrize(
    ("attempts", "metric", "stored"),
    [(2, "total_steps", []), (1, "total_steps", [0]), (2, "current_step", [0])],
)
async def test_a_trainer_that_resumes_keeps_its_progress(sent, attempts, metric, stored):
    status = {
        "trainerStatus": report(40),
        "attempts": [{"number": n, "startTime": "2030-01-01T00:00:00Z"} for n in range(attempts)],
    }
    sent.cache[JOB.key] = StoredJob.from_json({"metadata": {}, "status": status})
    begins = msgspec.structs.replace(report(0), metrics=[Metric(metric, "500")])
    await sent.writer.submit(JOB, begins)
    assert sent.percents == stored


async def test_a_job_does_not_wait_for_anothers_turn(sent):
    await sent.submit(1, 2)
    await sent.submit(3, job=OTHER)
    assert sent.percents == [1, 3]


async def test_a_slow_server_gets_one_write_at_a_time_and_holds_up_no_training(sent):
    sent.latency, began = 10, now()
    await sent.submit(1, 2, 3)
    assert now() - began == pytest.approx(ANSWER_SECONDS)
    await asyncio.sleep(60)
    assert (sent.percents, sent.times[1] - sent.times[0]) == ([1, 3], pytest.approx(11))


async def test_a_failed_write_is_told_and_tried_again(sent):
    sent.errors = [Unreachable("down")]
    for percent in (1, 2):
        with pytest.raises(Unreachable):
            await sent.submit(percent)
    await asyncio.sleep(60)
    assert sent.percents == [1, 2]


async def test_a_write_that_keeps_failing_is_given_up(sent):
    sent.errors = [Unreachable("down")] * 100
    with pytest.raises(Unreachable):
        await sent.submit(1)
    await asyncio.sleep(600)
    assert sent.percents == [1] * MAX_TRIES


async def test_an_invalid_report_fails_alone(sent):
    sent.errors = [Invalid(422)]
    with pytest.raises(Invalid):
        await sent.submit(1)
    await sent.submit(2)
    await asyncio.sleep(60)
    assert sent.percents == [1, 2]


@pytest.mark.parametrize(("stored", "written"), [(100, [98]), (97, [98, 99])])
async def test_a_report_that_waited_does_not_replace_another_replicas_later_one(
    sent, stored, written
):
    await sent.submit(98, 99)
    status = {"trainerStatus": msgspec.to_builtins(report(stored))}
    sent.cache[JOB.key] = StoredJob.from_json({"metadata": {}, "status": status})
    await asyncio.sleep(60)
    assert sent.percents == written


async def test_a_manager_that_stops_writes_what_waits(sent):
    await sent.submit(99, 100)
    await sent.writer.close()
    assert sent.percents == [99, 100]

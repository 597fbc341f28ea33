"""A job that a release stored during its back-off waits it out, and the next one is longer."""

from datetime import datetime, timedelta

import pytest

from tests.integration.migration.stored import FIXTURES, TIME, uids
from training_operator.testing.running import running_operator

RELEASES = sorted(FIXTURES.glob("back-off-*.jsonl"))


def end_of_back_off(status):
    assert status.get("waiting", {}).get("reason") == "BackOff", status
    return datetime.fromisoformat(TIME.search(status["waiting"]["message"])[0])


@pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.stem)
async def test_the_wait_goes_on_and_doubles_and_the_limit_is_kept(jobs, settings, recording):
    # The recording's latest time is the end of its fourth back-off in a row, which lasts 8 s.
    await jobs.restore(recording, age=-5)
    stored = (await jobs.get("waiting"))["status"]
    peers = uids(await jobs.kubelet.pods(count=2))

    async with running_operator(jobs.client, settings):
        status = (await jobs.start("waiting"))["status"]
        assert (status["restarts"], status["lastFailure"]) == (4, stored["lastFailure"])
        (new,) = (p for p in await jobs.kubelet.pods() if p["metadata"]["name"] not in peers)
        created = datetime.fromisoformat(new["metadata"]["creationTimestamp"])
        assert created >= end_of_back_off(stored)

        await jobs.kubelet.fail(new, 137)
        job = await jobs.until("waiting", lambda s: s["restarts"] == 5 and end_of_back_off(s))
        assert end_of_back_off(job["status"]) >= created + timedelta(seconds=16)
        assert uids(await jobs.kubelet.pods(count=2)) == peers

        await jobs.kubelet.fail("waiting-worker-1", 137)
        status = (await jobs.reaches("waiting", "Failed"))["status"]

    assert (status["restarts"], status["lastFailure"]["exitCode"]) == (5, 137)

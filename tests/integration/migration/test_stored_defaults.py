"""A job keeps the defaults, the history and the bad nodes that a release stored for it."""

import pytest

from tests.integration.migration.stored import FIXTURES, uids
from training_operator.kube.resources import SERVICES
from training_operator.testing.running import running_operator

RELEASES = sorted(FIXTURES.glob("defaults-*.jsonl"))


@pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.stem)
async def test_it_goes_on_by_them_under_a_manager_that_has_no_defaults(jobs, settings, recording):
    await jobs.restore(recording)
    stored, pods = (await jobs.get("defaulted"))["status"], uids(await jobs.kubelet.pods())

    async with running_operator(jobs.client, settings):
        await jobs.kubelet.fail("defaulted-worker-1", 137)
        status = (await jobs.reaches("defaulted", "Failed"))["status"]

    assert (status["restarts"], status["failureCause"]) == (1, "BackoffLimitExceeded")
    assert [status[f] for f in ("defaults", "failedNodes")] == [
        stored["defaults"],
        stored["failedNodes"],
    ]
    assert status["attempts"][0] == stored["attempts"][0]
    # The job is restored a minute after its latest change, and that minute is counted.
    assert status["timeSpent"][stored["timeSpent"]["phase"]] >= 59
    assert uids(await jobs.kubelet.pods()) == pods
    assert list(uids(await jobs.client.list(SERVICES, jobs.namespace))) == ["defaulted"]

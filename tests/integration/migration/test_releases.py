"""Jobs that any release of this operator stored are opened whole, and go on from there."""

import json
import re
from importlib.metadata import version

import msgspec
import pytest

from tests.integration.migration.stored import FIXTURES, holds, uids
from tests.support.running import ROOT
from training_operator.frameworks.api.status import JobStatus
from training_operator.model.ledger import Ledger
from training_operator.testing.running import running_operator

RELEASES = sorted(FIXTURES.glob("release-*.jsonl"))
each_release = pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.stem)


def test_every_release_is_recorded():
    changelog = (ROOT / "CHANGELOG.md").read_text()
    released = re.findall(r"^## ([\d.]+)$", changelog, re.MULTILINE)
    series = ("release", "back-off", "defaults", "trainjobs", "with-agent")
    wanted = {f"{name}-{each}.jsonl" for name in series for each in released}
    # The first release had no cluster defaults, and jobs with the agent are recorded from 0.3.0 on.
    missing = {"defaults-0.1.0.jsonl", "with-agent-0.1.0.jsonl", "with-agent-0.2.0.jsonl"}
    assert wanted - {path.name for path in FIXTURES.iterdir()} == missing
    assert f"\n## {version('training-operator')}" in changelog


@pytest.mark.parametrize(
    "recording", [*RELEASES, *sorted(FIXTURES.glob("with-agent-*.jsonl"))], ids=lambda p: p.stem
)
def test_no_field_of_a_status_is_lost(recording):
    objects = map(json.loads, recording.read_text().splitlines())
    statuses = [each["status"] for each in objects if "ownerReferences" not in each["metadata"]]
    assert any("ledger" in status for status in statuses)
    for stored in statuses:
        status = msgspec.json.decode(json.dumps(stored), type=JobStatus)
        status.ledger = status.ledger and Ledger.read(status.ledger).write()
        assert json.loads(msgspec.json.encode(status)) == stored


@each_release
async def test_jobs_go_on_with_their_pods_and_their_counts(jobs, settings, recording):
    await jobs.restore(recording, "counted", "exec", "ssh", "failed", "suspended")
    pods, failed = uids(await jobs.kubelet.pods()), await jobs.get("failed")

    async with running_operator(jobs.client, settings):
        await jobs.kubelet.restart_container("counted-worker-0")
        await jobs.until("counted", lambda status: status["restarts"] > 1)
        counted = (await jobs.finish("counted"))["status"]
        await jobs.finish("exec")
        await jobs.finish("ssh")
        # Among them is no new pod for the worker that had succeeded and was deleted.
        assert uids(await jobs.kubelet.pods()) == pods
        await jobs.suspend("suspended", False)
        await jobs.start("suspended")

    assert (counted["restarts"], counted["replicaStatuses"]["Worker"]["succeeded"]) == (2, 2)
    assert await jobs.get("failed") == failed


@each_release
async def test_a_restart_that_was_under_way_is_completed_and_counted_once(
    jobs, settings, recording
):
    await jobs.restore(recording, "restarting")
    before = await jobs.get("restarting")
    assert holds(before, "Restarting")

    async with running_operator(jobs.client, settings):
        await jobs.kubelet.finish_termination("restarting-master-0")
        status = (await jobs.start("restarting"))["status"]

    assert (status["restarts"], status["lastFailure"]) == (1, before["status"]["lastFailure"])
    for pod in await jobs.kubelet.pods("restarting", count=3):
        assert pod["metadata"]["annotations"]["training.kubeflow.org/attempt"] == "1"

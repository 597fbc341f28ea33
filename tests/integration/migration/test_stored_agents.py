"""Jobs with the agent go on with the counts, the history and the logs that a release stored."""

import asyncio

import pytest

from tests.integration.migration.stored import FIXTURES, uids
from tests.integration.migration.stored_agents import LOGS, AgentJobs
from tests.support.commands import command

RELEASES = sorted(FIXTURES.glob("with-agent-*.jsonl"))
pytestmark = pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.stem)


@pytest.fixture
def jobs(crds, client, namespace):
    return AgentJobs(client, namespace)


def counts(status):
    return status.get("restarts", 0), status.get("freeRestarts", 0)


async def test_a_job_restarts_in_place_and_keeps_its_history_and_its_logs(
    jobs, settings, control_plane, recording
):
    await jobs.restore(recording, "trained")
    stored, pods = (await jobs.get("trained"))["status"], uids(await jobs.kubelet.pods())

    async with jobs.operator(settings):
        agents = await jobs.attach("trained", under_way=True, first=51, start="Warm")
        agents[0].fail(0, category="Network", logTail="no route\n")
        status = await jobs.attempt("trained", 3, "firstStep")

    assert (counts(stored), counts(status), status["ledger"]["inPlace"]) == ((2, 0), (3, 0), 3)
    assert uids(await jobs.kubelet.pods()) == pods
    *earlier, interrupted, _ = status["attempts"]
    assert earlier == stored["attempts"][:2]
    moving = {"lastStep": None, "lastStepTime": None}
    assert (stored["attempts"][2] | moving).items() <= (interrupted | moving).items()
    assert [each.get("start") for each in status["attempts"]] == [None, "Warm", "Cold", "Warm"]
    categories = [each["failure"]["category"] for each in status["attempts"][:3]]
    assert categories == ["Device", "Program", "Network"]
    assert status["series"]["steps"].startswith(stored["series"]["steps"] + " ")
    assert status["series"]["metrics"] == stored["series"]["metrics"]
    assert status["timeline"]["spans"].startswith(stored["timeline"]["spans"])
    assert status["timeSpent"]["redone"] >= stored["timeSpent"]["redone"] > 0
    where = "-n", jobs.namespace, f"--kubeconfig={control_plane.kubeconfig}"
    for number, log in enumerate((*LOGS, "no route\n")):
        shown = await asyncio.to_thread(command, "logs", "trained", f"--attempt={number}", *where)
        assert [line for line in log.splitlines() if line not in shown.out] == [], shown


async def test_the_others_go_on_by_their_ledgers(jobs, settings, recording):
    names = "shrunk", "regrown", "early", "disrupted", "handled", "skipped"
    await jobs.restore(recording, *names)
    stored = {name: (await jobs.get(name))["status"] for name in names}
    skipped_pods = uids(await jobs.kubelet.pods("skipped"))

    async with jobs.operator(settings):
        agents = {name: await jobs.attach(name, under_way=True) for name in names[:4]}
        agents["shrunk"][1].fail(1)
        agents["early"][0].fail_early()
        await jobs.lose("regrown-worker-0")
        shrunk = await jobs.attempt("shrunk", 4)
        regrown = await jobs.attempt("regrown", 3)
        early = (await jobs.reaches("early", "Failed"))["status"]
        disrupted = (await jobs.finish("disrupted"))["status"]
        skipped = (await jobs.finish("skipped"))["status"]

    # The job restarts without the pod that it had lost.
    assert [each.get("pods", 3) for each in shrunk["attempts"]] == [3, 2, 3, 2, 2]
    assert shrunk["attempts"][:3] == stored["shrunk"]["attempts"][:3]
    assert (counts(shrunk), shrunk["ledger"]["setbacks"]) == ((1, 3), 1)
    # A loss is a setback only because the ledger says when the job grew.
    assert (counts(regrown), regrown["ledger"]["setbacks"]) == ((0, 3), 1)
    # The job has retries left, and fails because the stored fault has come again.
    assert (counts(early), early["failureCause"]) == ((1, 0), "ReplicaFailed")
    assert (counts(disrupted), disrupted["attempts"][0]) == (
        (0, 1),
        stored["disrupted"]["attempts"][0],
    )
    assert skipped["skippedAgent"] == stored["skipped"]["skippedAgent"]
    assert uids(await jobs.kubelet.pods("skipped")) == skipped_pods
    assert "no space left" in stored["handled"]["handledException"]
    assert (await jobs.get("handled"))["status"] == stored["handled"]

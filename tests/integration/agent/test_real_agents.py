"""The agent's program of each release, as a process, under today's operator."""

import asyncio
import json
import sys
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests.integration.agent.test_agents import start
from tests.integration.migration.stored import FIXTURES
from training_operator.agent import inbox
from training_operator.agent.assess import pods as assessed_pods
from training_operator.agent.pod_edit import program_files
from training_operator.agent.server.mailbox import Mailbox
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.testing.waiting import eventually

PROGRAMS = {path.stem: json.loads(path.read_text()) for path in FIXTURES.glob("agent-*.json")}
PROGRAMS["today"] = program_files()
# It fails when it is sent a line.
TRAIN = "echo attempt $TRAINING_ATTEMPT step $TRAINING_ATTEMPT; read line; exit 3"


@pytest.fixture
async def run_agent(reporter, client, tmp_path):
    processes = []

    async def run(job, pod, program, token=None):
        directory = tmp_path / pod["metadata"]["name"]
        directory.mkdir()
        authority = await client.get(CONFIG_MAPS, reporter.namespace, "job-tls-config")
        token = token or await reporter.token(job, pod=pod)
        for name, text in {**program, **authority["data"], "token": token}.items():
            (directory / name).write_text(text)
        env = {each["name"]: each.get("value", "") for each in pod["spec"]["containers"][0]["env"]}
        env |= {
            "TRAINING_AGENT_DIR": str(directory),
            "TRAINING_AGENT_TERMINATION_LOG": str(directory / "termination-log"),
            "KUBEFLOW_TRAINER_SERVER_CA_CERT": str(directory / "ca.crt"),
            "KUBEFLOW_TRAINER_SERVER_TOKEN": str(directory / "token"),
        }
        command = sys.executable, "-I", directory / "agent.py", "/bin/sh", "-c", TRAIN
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        processes.append(await asyncio.create_subprocess_exec(*command, env=env, **pipes))
        return processes[-1]

    yield run
    for process in processes:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


@pytest.mark.parametrize("release", PROGRAMS)
async def test_agents_restart_in_place_and_then_fall_quiet(
    reporter, kubelet, run_agent, monkeypatch, release
):
    held, next_answer = set(), Mailbox.next_answer

    async def note_held_requests(self, uid, sequence):
        (held.discard if self.has_news(uid) else held.add)(uid)
        return await next_answer(self, uid, sequence)

    monkeypatch.setattr(Mailbox, "next_answer", note_held_requests)
    job, pods = await start(reporter, kubelet, workers=1)
    agents = [await run_agent(job, pod, PROGRAMS[release]) for pod in pods]
    for attempt in range(3):
        for agent in agents:
            assert await agent.stdout.readline() == b"attempt %d step %d\n" % (attempt, attempt)
        await reporter.until(job, lambda status: status["conditions"][-1]["type"] == "Running")
        await eventually(lambda: len(held) == 2)
        if attempt < 2:
            agents[attempt].stdin.write(b"\n")

    status = await reporter.status(job)
    assert (status["restarts"], status["lastFailure"]["exitCode"]) == (2, 3)
    assert [each["number"] for each in status["attempts"]] == [0, 1, 2]
    assert [agent.returncode for agent in agents] == [None, None]


async def test_a_job_says_why_an_agent_is_not_heard_until_it_is(
    reporter, kubelet, run_agent, monkeypatch, tmp_path
):
    monkeypatch.setattr(assessed_pods, "CONTACT_LOST_AFTER", inbox.CONTACT_LOST_AFTER / 2)
    job, (pod,) = await start(reporter, kubelet, workers=0)
    wrong = await reporter.token(job, pod=pod, audiences=["another"])
    agent = await run_agent(job, pod, PROGRAMS["today"], wrong)
    assert await agent.stdout.readline() == b"attempt 0 step 0\n"

    status = await reporter.until(job, lambda status: "refused" in str(status.get("waiting")))
    assert status["waiting"]["reason"] == "AgentNotHeard"
    assert status["waiting"]["message"].endswith("the token's audience is another job")
    (tmp_path / "job-master-0" / "token").write_text(await reporter.token(job, pod=pod))
    await reporter.until(job, lambda status: "waiting" not in status)


async def test_a_progress_report_is_dated_by_its_arrival_and_not_by_its_clock(
    reporter, kubelet, monkeypatch
):
    seen, make_inbox = [], Mailbox.inbox
    monkeypatch.setattr(Mailbox, "inbox", lambda *a: seen.append(make_inbox(*a)) or seen[-1])
    job, (pod,) = await start(reporter, kubelet, workers=0)
    await eventually(lambda: seen)
    report = {"trainerStatus": {"lastUpdatedTime": "2999-01-01T00:00:00Z"}}
    assert await reporter.send(job, await reporter.token(job, pod=pod), report) == 200
    arrived = await eventually(lambda: seen[-1].progress_reported_at)
    assert seen[-1].listening_since < arrived <= datetime.now(UTC)

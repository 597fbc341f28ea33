"""How the agent follows the report server, and what it does without one."""

import asyncio
import json
import os
import re
import signal

import pytest

from tests.support.agent_program import PYTHON, alive, python
from training_operator.agent.program.server import fit
from training_operator.agent.protocol import Failure, Report, Stack
from training_operator.testing.waiting import eventually

PRINT_ATTEMPT = ("sh", "-c", "echo $TRAINING_ATTEMPT; exec sleep 600")


async def test_a_restart_leaves_no_process_of_the_last_attempt(operator):
    script = """
    if [ $TRAINING_ATTEMPT = 1 ]; then echo again; exit; fi
    (trap '' TERM; setsid sleep 600 & echo $!)
    trap 'echo stale > termination-log; exit 0' TERM
    echo $$; sleep 600 & wait
    """
    agent = await operator.start("sh", "-c", script, TRAINING_AGENT_GRACE_SECONDS=1)
    pids = await agent.lines(2)
    operator.direct("Stop", 1)
    stopped = await operator.report(state="Stopped")
    assert (stopped["attempt"], stopped["failure"], stopped["progressed"]) == (0, None, True)
    assert not any(map(alive, pids))
    operator.direct("Run", 1)
    assert await agent.exit_code() == 0
    assert agent.stdout.endswith(b"again\n")
    assert not agent.termination_message


async def test_a_save_on_sigterm_gets_the_pods_grace_period(operator):
    script = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(1.5), print("saved"), sys.exit()))
print("ready")
time.sleep(600)
"""
    agent = await operator.start(*python(script))
    await agent.lines(1)
    operator.direct("Stop", 1)
    await operator.report(state="Stopped")
    assert await agent.lines(2) == ["ready", "saved"]


async def test_torchruns_traceback_is_left_out_only_when_the_agent_has_sent_the_signal(operator):
    script = """
import os, signal, time
class SignalException(Exception): pass
def stop(*_): raise SignalException("got signal 15")
signal.signal(signal.SIGTERM, stop)
print(os.getpid())
time.sleep(600)
"""
    agent = await operator.start(*python(script))
    await agent.lines(1)
    operator.direct("Stop", 1)
    await operator.report(state="Stopped")
    operator.direct("Run", 1)
    _, pid = await agent.lines(2)
    assert agent.stderr == b"training-agent: restarting in place, attempt 1\n"
    os.kill(int(pid), signal.SIGTERM)
    await eventually(lambda: agent.stderr.endswith(b"SignalException: got signal 15\n"))


async def test_a_restarted_container_does_not_run_its_attempt_again(operator):
    first = await operator.start(*PRINT_ATTEMPT)
    await first.lines(1)
    first.process.terminate()
    await first.exit_code()
    second = await operator.start(*PRINT_ATTEMPT)
    report = await operator.report("directive", containerRestarts=1)
    assert (report["state"], report["attempt"], second.stdout) == ("Stopped", 0, b"")
    operator.direct("Run", 1)
    assert await second.lines(1) == ["1"]


async def test_a_directive_with_a_field_of_a_later_version_is_followed(operator):
    operator.direct("Run", 0, version=3, peers={"count": 2})
    agent = await operator.start(*PRINT_ATTEMPT)
    assert await agent.lines(1) == ["0"]


async def test_a_new_pod_waits_at_the_barrier(operator):
    operator.direct("Stop", 3)
    agent = await operator.start(*PRINT_ATTEMPT, TRAINING_ATTEMPT=2)
    assert (await operator.report("directive"))["state"] == "Waiting"
    operator.direct("Run", 3)
    assert await agent.lines(1) == ["3"]


async def test_a_failure_is_repeated_until_the_next_attempt(operator):
    await operator.start("sh", "-c", "[ $TRAINING_ATTEMPT = 1 ] && exec sleep 600; exit 3")
    await operator.failure(state="Stopped")
    operator.direct("Stop", 1)
    stop = {"action": "Stop", "attempt": 1, "probe": 0, "stacksAfterSeconds": 0}
    assert (await operator.failure(directive=stop))["exitCode"] == 3
    operator.direct("Run", 1)
    assert (await operator.report(attempt=1))["failure"] is None


async def test_exit_lets_the_command_run_to_its_end(operator):
    operator.direct("Exit", 0)
    agent = await operator.start("sh", "-c", "read x; exit 3", limits={"VERDICT_SECONDS": 600})
    await operator.report(state="Running")
    await agent.process.communicate(b"\n")
    assert await agent.exit_code() == 3


async def test_a_stopped_command_never_counts_as_a_success(operator):
    agent = await operator.start("sh", "-c", "trap 'exit 0' TERM; echo; sleep 600 & wait")
    await agent.lines(1)
    operator.direct("Stop", 1)
    await operator.report(state="Stopped")
    operator.direct("End", 1)
    assert await agent.exit_code() == 143


async def test_without_a_verdict_the_agent_exits_with_the_evidence(operator):
    agent = await operator.start(*python("1 / 0"), limits={"VERDICT_SECONDS": 0.1}, RANK=4)
    assert await agent.exit_code() == 1
    assert re.sub(r'"ageSeconds": \d+, ', "", agent.termination_message) == (
        'training-agent: {"certainty": "Cause", "rank": 4, "exitCode": 1, "attempt": 0, '
        '"gaveUp": false, "category": "Program", "oomKilled": false, "timedOut": false, '
        '"beforeFirstStep": true, "elsewhere": false}\n'
        "ZeroDivisionError: division by zero\n  <string>:1 in <module>"
    )


async def test_a_stopped_agent_gives_up_when_the_server_stays_away(operator):
    agent = await operator.start(*PRINT_ATTEMPT, limits={"OUTAGE_SECONDS": 1})
    await agent.lines(1)
    operator.direct("Stop", 1)
    assert await agent.exit_code() == 143
    assert b"giving up, as the operator does not answer" in agent.stderr


async def test_training_outlasts_an_outage(operator):
    limits = {"FIRST_ANSWER_SECONDS": 0.1, "OUTAGE_SECONDS": 0, "VERDICT_SECONDS": 0}
    limits["TAKEOVER_SECONDS"] = 0.1
    operator.refusals = [503, 403, 404, 503, 500, 429]
    agent = await operator.start("sh", "-c", "read x", limits=limits)
    await operator.report("directive", state="Running")
    await agent.process.communicate(b"\n")
    assert await agent.exit_code() == 0


@pytest.mark.parametrize(
    ("refusal", "takeover", "alone"), [(503, 600, False), (503, 1, True), (403, 600, True)]
)
async def test_a_new_agent_waits_for_a_standby_to_take_over(operator, refusal, takeover, alone):
    # The pauses after ten refusals add up to more than 3 s.
    operator.refusals = [refusal] * 10
    limits = {"FIRST_ANSWER_SECONDS": 2, "TAKEOVER_SECONDS": takeover}
    agent = await operator.start("echo", "trained", limits=limits)
    assert await agent.lines(1) == ["trained"]
    assert (b"starting without the operator" in agent.stderr) == alone


async def test_a_new_agent_waits_for_a_manager_that_is_busy(operator):
    answer = operator.server.answer

    async def late(request):
        await asyncio.sleep(2.5)
        return await answer(request)

    operator.server.answer = late
    agent = await operator.start("echo", "trained", limits={"FIRST_ANSWER_SECONDS": 2})
    assert await agent.lines(1) == ["trained"]
    assert b"starting without the operator" not in agent.stderr


async def test_requests_share_a_connection_and_carry_the_newest_token(operator):
    await operator.start("sleep", "600")
    await operator.report(state="Running")
    (operator.directory / "token").write_text("second\n")
    operator.direct("Run", 0, probe=1, stacks_after=600)
    await operator.report(
        directive={"action": "Run", "attempt": 0, "probe": 1, "stacksAfterSeconds": 600}
    )
    requests = operator.server.requests
    assert operator.server.tokens == ["first", "first", "second"]
    assert {(each.path, each.protocol) for each in requests} == {
        ("/jobs/status/agent", requests[0].protocol)
    }


async def test_only_output_that_matches_the_pattern_is_progress(operator):
    script = "printf 'loading\\rste'; echo >&2; read x; echo p 1; read x"
    agent = await operator.start("sh", "-c", script, TRAINING_AGENT_PROGRESS_PATTERN=r"^step \d")
    await operator.report(state="Running")
    operator.direct("Run", 0, probe=1)
    assert not (await operator.report(stacks=[]))["progressed"]
    agent.process.stdin.write(b"\n")
    assert (await operator.report(progressed=True))["stacks"] is None


def test_a_report_is_cut_to_what_the_server_accepts():
    frames = tuple(f"{'x' * 180}:{line} in f" for line in range(30))
    stacks = tuple(Stack(rank, frames) for rank in range(64))
    body = fit(Report(0, "Running", failure=Failure(log_tail="\0" * 16380 + "end"), stacks=stacks))
    report = json.loads(body)
    assert len(body) <= 65536
    assert report["failure"]["logTail"].endswith("end")
    assert [stack["frames"][-1] for stack in report["stacks"]] == [frames[-1]] * 64


async def test_an_attempt_with_fewer_pods_gets_its_own_variables_and_words(operator):
    script = 'echo "$RANK $SHARD $1"; [ $TRAINING_ATTEMPT = 2 ] || exec sleep 600'
    agent = await operator.start("sh", "-c", script, "sh", "2", RANK=2, SHARD="2", DATA="d")
    await agent.lines(1)
    variables = [["RANK", "1"], ["SHARD", "$(DATA)/$(RANK)/$$(RANK)"]]
    for attempt, more in ((1, {"variables": variables, "words": [[4, "r$(RANK)"]]}), (2, {})):
        operator.direct("Stop", attempt)
        await operator.report(state="Stopped", attempt=attempt - 1)
        operator.direct("Run", attempt, **more)
        await agent.lines(attempt + 1)
    assert await agent.lines(3) == ["2 2 2", "1 d/1/$(RANK) r1", "2 2 2"]


async def test_torchruns_flag_for_all_pods_follows_an_attempt_with_fewer(operator):
    (operator.directory / "torchrun").write_text("import sys; print(*sys.argv[1:])")
    flags = ("--nnodes=3 a.py", "--nnodes 3 a.py --nnodes 3", "--nnodes=1 a.py")
    script = "; ".join(f"{PYTHON} torchrun {each}" for each in flags)
    operator.direct("Run", 0, variables=[["PET_NNODES", "2"], ["TRAINING_AGENT_ALL_PODS", "3"]])
    agent = await operator.start("sh", "-c", script, TRAINING_AGENT_WAIT="true")
    wanted = ["--nnodes=2 a.py", "--nnodes 2 a.py --nnodes 3", "--nnodes=1 a.py"]
    assert await agent.lines(3) == wanted

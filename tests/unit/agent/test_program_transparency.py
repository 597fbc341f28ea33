"""The command runs under the agent as it would without it."""

import ast
import json
import random
import signal
from pathlib import Path

import pytest

from tests.support.agent_program import PYTHON, alive, python
from training_operator.agent.pod_edit import program_files
from training_operator.testing.waiting import eventually

NO_SERVER = {"KUBEFLOW_TRAINER_SERVER_URL": None}


def test_the_program_and_its_hook_are_valid_in_python_3_8():
    for source in program_files().values():
        assert ast.parse(source, feature_version=(3, 8)).body


async def test_input_and_output_pass_byte_for_byte(operator):
    data = random.Random(0).randbytes(1_000_000)
    agent = await operator.start("sh", "-c", "cat; printf 'no newline' >&2")
    await agent.process.communicate(data)
    assert await agent.exit_code() == 0
    assert (agent.stdout, agent.stderr, agent.termination_message) == (data, b"no newline", "")


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (["sh", "-c", "echo last words; exit 7"], 7, "exited with code 7\nlast words"),
        (["sh", "-c", "kill -9 $$"], 137, "killed by SIGKILL"),
        (["missing"], 127, "missing: No such file or directory"),
        (["/"], 126, "/: Permission denied"),
    ],
)
async def test_the_exit_code_is_the_commands(operator, command, code, message):
    agent = await operator.start(*command, **NO_SERVER)
    assert await agent.exit_code() == code
    first, _, rest = agent.termination_message.partition("\n")
    summary = json.loads(first.removeprefix("training-agent: "))
    assert summary.items() >= {"certainty": "Unknown", "exitCode": code, "attempt": 0}.items()
    assert rest.endswith(message)


async def test_a_termination_message_of_the_commands_own_is_kept(operator):
    agent = await operator.start("sh", "-c", "echo mine > termination-log; exit 1", **NO_SERVER)
    assert await agent.exit_code() == 1
    assert agent.termination_message == "mine\n"


async def test_the_environment_gains_only_what_the_hook_needs(operator):
    agent = await operator.start(
        "env", PYTHONPATH="/mine", TRAINING_AGENT_GRACE_SECONDS=90, **NO_SERVER
    )
    await agent.exit_code()
    lines = agent.stdout.decode().splitlines()
    assert {line for line in lines if not line.startswith(("TRAINING_", "KUBEFLOW_", "PATH="))} == {
        f"PYTHONPATH={operator.directory}/hook:/mine",
        f"PYTHONUSERBASE={operator.directory}/hook/user",
        "PYTHONUNBUFFERED=1",
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=90",
    }


async def test_signals_are_forwarded_and_termination_is_no_failure(operator):
    script = """
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: print("usr1"))
signal.signal(signal.SIGTERM, lambda *_: 1 / 0)
print("ready")
time.sleep(600)
"""
    agent = await operator.start(*python(script))
    await agent.lines(1)
    agent.process.send_signal(signal.SIGUSR1)
    assert await agent.lines(2) == ["ready", "usr1"]
    agent.process.terminate()
    assert await agent.exit_code() == 1
    assert b"ZeroDivisionError" in agent.stderr
    assert agent.termination_message.endswith("exited with code 1 after SIGTERM")
    assert not any(report["failure"] for report in operator.reports)


async def test_a_script_that_signals_its_group_does_not_end_the_agent(operator):
    await operator.start("sh", "-c", "kill 0")
    assert (await operator.failure())["exitCode"] == 143


async def test_orphans_are_reaped_and_do_not_outlive_the_command(operator):
    script = "(true & echo $!); (setsid sleep 600 & echo $!); read line"
    agent = await operator.start("sh", "-c", script)
    ended, sleeping = await agent.lines(2)
    await eventually(lambda: not alive(ended))
    assert f"PPid:\t{agent.process.pid}\n" in Path(f"/proc/{sleeping}/status").read_text()
    await agent.process.communicate(b"\n")
    assert await agent.exit_code() == 0
    await eventually(lambda: not alive(sleeping))


async def test_the_images_own_sitecustomize_still_runs(operator, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\nNAME = 'theirs'\nsys.excepthook = lambda *_: print('their hook')"
    )
    script = "import sitecustomize; print(sitecustomize.NAME); 1 / 0"
    agent = await operator.start(*python(script), PYTHONPATH=tmp_path / "site")
    assert (await operator.failure())["message"].startswith("ZeroDivisionError")
    assert await agent.lines(2) == ["theirs", "their hook"]


async def test_a_hook_that_cannot_reach_the_agent_changes_nothing(operator):
    agent = await operator.start("sh", "-c", f"rm hook/exceptions; {PYTHON} -c 1/0", **NO_SERVER)
    assert await agent.exit_code() == 1
    assert agent.stderr.count(b"Traceback") == 1
    assert agent.stderr.count(b"ZeroDivisionError: division by zero\n") == 1


@pytest.mark.parametrize(
    ("variables", "notice"),
    [
        ({"TRAINING_AGENT_DIR": "/dev/null"}, b"exceptions and stacks will not be reported"),
        ({"TRAINING_AGENT_PROGRESS_PATTERN": "("}, b"progressPattern is not valid"),
        ({"KUBEFLOW_TRAINER_SERVER_CA_CERT": "missing"}, b"starting without the operator"),
        ({"KUBEFLOW_TRAINER_SERVER_TOKEN": "missing"}, b"starting without the operator"),
    ],
)
async def test_the_command_runs_whatever_the_agent_lacks(operator, variables, notice):
    limits = {"FIRST_ANSWER_SECONDS": 0.1}
    agent = await operator.start("echo", "trained", limits=limits, **variables)
    assert await agent.exit_code() == 0
    assert agent.stdout == b"trained\n"
    assert notice in agent.stderr


async def test_an_exit_with_0_after_sigterm_is_no_success(operator):
    agent = await operator.start("sh", "-c", "trap 'exit 0' TERM; echo ready; sleep 600 & wait")
    await agent.lines(1)
    agent.process.terminate()
    assert await agent.exit_code() == 143

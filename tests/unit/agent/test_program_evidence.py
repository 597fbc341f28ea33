"""What the agent says of a failure or a hang. The real launchers are in the end-to-end tests."""

import re

import pytest

from tests.support.agent_program import PYTHON, python
from training_operator.agent.program.evidence import Evidence
from training_operator.testing.waiting import eventually

GLOO = "RuntimeError('[gloo/transport/tcp/pair.cc:547] Connection closed by peer')"
# Starts a rank for each argument as torchrun does, and ends as torchrun ends.
LAUNCHER = """
import os, subprocess, sys, types
class ChildFailedError(Exception):
    failures = {}
ranks = [
    subprocess.Popen(
        [sys.executable, "-c", script], env=dict(os.environ, TORCHELASTIC_RUN_ID="x", RANK=str(n))
    )
    for n, script in enumerate(sys.argv[1:], 4)
]
for n, rank in enumerate(ranks, 4):
    if rank.wait():
        ChildFailedError.failures[n] = types.SimpleNamespace(timestamp=0, exitcode=rank.returncode)
if ChildFailedError.failures:
    raise ChildFailedError
"""


def launch(*scripts):
    return *python(LAUNCHER), *scripts


def killed(number):
    return f"import os; os.kill(os.getpid(), {number})"


async def test_an_exception_is_reported_before_its_process_ends(operator):
    script = "import atexit\natexit.register(input)\ndef step(): raise KeyError('label')\nstep()"
    await operator.start(*launch(script))
    failure = await operator.failure(state="Running")
    assert (failure["certainty"], failure["rank"], failure["exitCode"]) == ("Cause", 4, 1)
    assert failure["message"] == "KeyError: 'label'\n  <string>:4 in <module>\n  <string>:3 in step"
    assert failure["logTail"].endswith("KeyError: 'label'\n")


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ([f"raise {GLOO}", killed(9)], ("Cause", 5, 137, "killed by SIGKILL")),
        ([killed(15), "raise SystemExit(75)"], ("Cause", 5, 75, "exited with code 75")),
        ([killed(15), f"raise {GLOO}"], ("Echo", 5, 1, "RuntimeError")),
        ([f"raise {GLOO}", f"try: 1/0\nfinally: raise {GLOO}"], ("Cause", 5, 1, "ZeroDivision")),
        ([f"try: raise {GLOO}\nexcept Exception: raise OSError"], ("Echo", 4, 1, "OSError")),
        (["raise OSError('\\udc80' * 9000)"], ("Cause", 4, 1, "OSError: ???")),
    ],
)
async def test_the_rank_that_failed_by_itself_is_named(operator, ranks, expected):
    await operator.start(*launch(*ranks))
    failure = await operator.failure(state="Stopped")
    assert (failure["certainty"], failure["rank"], failure["exitCode"]) == expected[:3]
    assert failure["message"].startswith(expected[3])


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        (launch(f"import os; os.system('{PYTHON} -c 1/0'); print(); input()"), {}),
        (launch("1/0", "print(); input()"), {"TORCHELASTIC_MAX_RESTARTS": 1}),
        (("sh", "-c", f"{PYTHON} -c 'import optional' || echo; read x"), {"RANK": 0}),
    ],
    ids=["a rank's helper", "a rank that torchrun retries", "a script's probe"],
)
async def test_an_exception_that_the_command_survives_is_no_failure(operator, command, variables):
    agent = await operator.start(*command, **variables)
    # Output after the probe would make its stacks out of date.
    await eventually(lambda: re.search(rb"Error.*\n", agent.stderr) and agent.stdout)
    operator.direct("Run", 0, probe=1)
    await eventually(lambda: any(report["stacks"] is not None for report in operator.reports))
    assert not any(report["failure"] for report in operator.reports)


async def test_an_exception_under_a_shell_explains_the_exit(operator):
    await operator.start("sh", "-c", f"{PYTHON} -c 1/0; exit $?", PROCESS_ID=2)
    failure = await operator.failure()
    assert (failure["certainty"], failure["rank"]) == ("Cause", 2)


@pytest.mark.parametrize(
    ("code", "tail", "expected"),
    [
        (1, "  Process name: [[41150,1],2]\n  Exit code:    1\n", ("Cause", 2)),
        (1, "   Process name: [prterun-launcher-7@1,3]\n", ("Cause", 3)),
        (137, "mpirun noticed that process rank 0 with PID 0 on node a exited", ("Cause", 0)),
        (9, "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD", ("Cause", 1)),
        (134, "Watchdog caught collective operation timeout: WorkNCCL", ("Echo", None)),
        (134, "because the JAX distributed service detected fatal errors", ("Echo", None)),
        (137, "Connection closed by peer", ("Unknown", None)),
    ],
)
def test_the_last_lines_explain_an_exit_without_an_exception(code, tail, expected):
    evidence = Evidence()
    evidence.add_exit(code, tail)
    assert (evidence.failure.certainty, evidence.failure.rank) == expected


def test_the_exception_of_a_remote_mpi_rank_is_read_from_the_output():
    evidence = Evidence()
    evidence.add_exit(
        1,
        'Traceback (most recent call last):\n  File "train.py", line 7, in step\n    load()\n'
        "KeyError: 'label'\n-----\nMPI_ABORT was invoked on rank 1 in communicator\n",
    )
    assert evidence.failure.message == "KeyError: 'label'\n  train.py:7 in step"


async def test_a_probe_takes_the_stacks_of_the_ranks_alone(operator):
    rank = "import os\ndef {0}(): os.write(1, b'\\n'); input()\n{0}()"
    not_python = "import os; os.execvp('sh', ['sh', '-c', 'echo; read x'])"
    agent = await operator.start(*launch(rank.format("load"), rank.format("reduce"), not_python))
    await agent.lines(3)
    operator.direct("Run", 0, probe=1, stacks_after=600)
    await eventually(lambda: (operator.reports[-1]["directive"] or {}).get("probe"))
    assert operator.reports[-1]["stacks"] is None
    operator.direct("Run", 0, probe=2)
    assert (await operator.report("stacks"))["stacks"] == [
        {"rank": 4, "frames": ["<string>:3 in <module>", "<string>:2 in load"]},
        {"rank": 5, "frames": ["<string>:3 in <module>", "<string>:2 in reduce"]},
    ]
    await agent.process.communicate(b"\n" * 100_000)
    assert await agent.exit_code() == 0


async def test_a_rank_variable_that_is_out_of_range_does_not_break_the_agent(operator):
    await operator.start(*python("1 / 0"), RANK=2**40)
    failure = await operator.failure()
    assert (failure["rank"], failure["exitCode"]) == (None, 1)

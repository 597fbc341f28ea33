"""What the agent says of a failure or a hang. tests/workloads/causes has the real launchers."""

import os

import pytest

from tests.support.agent_program import PYTHON, python
from tests.support.stand_ins import FIRST_LINE, GLOO, GLOO_TIME_OUT, Project
from training_operator.agent.assess.causes import read_termination
from training_operator.agent.program import responder
from training_operator.testing.waiting import eventually

SHARD = "OSError: shard 17 is unreadable"
KILLED = "os.kill(os.getpid(), 9)"
ABORT = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()"
WATCHDOG = "[rank{}]:[E102 12:00:00.0 ProcessGroupNCCL.cpp:685] "
ECC = f"{WATCHDOG}Process group watchdog thread terminated with exception: CUDA error: "
ECC += "uncorrectable ECC error encountered"
TIME_OUT = f"{WATCHDOG}Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3)"
PEER = f"after('gone'); raise {GLOO}"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


async def last_words(operator, command, **variables):
    """The command's exit code, and what the agent leaves in the termination message."""
    agent = await operator.start("sh", "-c", command, KUBEFLOW_TRAINER_SERVER_URL=None, **variables)
    return await agent.exit_code(), read_termination(agent.termination_message)


async def test_an_exception_is_reported_before_its_process_ends(operator, project):
    await operator.start("sh", "-c", project.launch("atexit.register(stay)\nload()"))
    failure = await operator.failure(state="Running")
    assert (failure["certainty"], failure["rank"], failure["exitCode"]) == ("Cause", 0, 1)
    places = f"  rank0.py:{FIRST_LINE + 1} in <module>\n  rank0.py:5 in load"
    assert failure["message"] == f"{SHARD}\n{places}"
    assert (failure["category"], failure["beforeFirstStep"]) == ("Program", True)
    assert SHARD in failure["logTail"]


# Rank 0 is healthy. Rank 1 has this source, and gives this exit code and first line.
FAULTS = {
    "is killed": ("stay()", KILLED, 137, "killed by SIGKILL"),
    "exits": ("stay()", "sys.exit(75)", 75, "exited with code 75"),
    "exits with words": ("stay()", "sys.exit('the loss is nan')", 1, "the loss is nan"),
    "prints why it exits": (
        "stay()",
        "print('Loss is nan, stopping training'); sys.exit(1)",
        1,
        "Loss is nan",
    ),
    "logs": (
        "stay()",
        "try: load()\nexcept OSError: logging.exception('failed')\nraise SystemExit(3)",
        3,
        SHARD,
    ),
    "exits in its handler": ("stay()", "try: load()\nexcept OSError: sys.exit(1)", 1, SHARD),
    "has its own hook": ("stay()", "sys.excepthook = lambda *_: None; load()", 1, SHARD),
    "leaves, and cleans up": (
        PEER,
        "try: load()\nfinally: destroy_process_group(); done('gone'); stay()",
        1,
        SHARD,
    ),
    "prints, and cleans up": (
        PEER,
        "try: load()\nexcept OSError: traceback.print_exc()\ndone('gone'); stay()",
        0,
        SHARD,
    ),
    "leaves early": (PEER, "destroy_process_group(); done('gone')", 0, "rank 1 left early"),
    "has trained on since an error": (
        "stay()",
        "try: load()\nexcept OSError: traceback.print_exc()\nstep(); sys.exit(2)",
        2,
        "exited with code 2",
    ),
    "aborts, while its peer handles SIGTERM": (
        f"signal.signal(15, lambda *_: 0); native({TIME_OUT.format(0)!r}); done('late'); stay()",
        f"after('late'); native({ECC.format(1)!r}); {ABORT}",
        134,
        "CUDA error: uncorrectable ECC error",
    ),
    "aborts with no name": (
        "stay()",
        f"native('  what():  std::bad_alloc'); {ABORT}",
        134,
        "std::bad_alloc",
    ),
}


@pytest.mark.one_python
@pytest.mark.parametrize(("peer", "culprit", "code", "line"), FAULTS.values(), ids=FAULTS)
async def test_the_rank_that_failed_by_itself_is_named(
    operator, project, peer, culprit, code, line
):
    ready = f"done('0'); after('1')\n{peer}", f"done('1'); after('0')\n{culprit}"
    _, found = await last_words(operator, project.launch(*ready))
    assert (found.rank, found.exit_code, found.message[: len(line)]) == (1, code, line)
    assert found.certainty != "Echo"
    if line.startswith(("exited with", "killed by")):
        assert found.category == ("Unknown" if code > 128 else "Program")


@pytest.mark.one_python
async def test_an_exit_code_that_a_plain_script_has_chosen_is_the_programs_fault(operator):
    _, found = await last_words(operator, f"{PYTHON} -c 'import sys; sys.exit(2)'")
    assert (found.category, found.message) == ("Program", "exited with code 2")


async def test_a_launchers_own_kills_are_no_causes(operator, project):
    deaf = "signal.signal(15, lambda *_: 0); done('gone'); stay()"
    _, found = await last_words(operator, project.launch(deaf, PEER))
    assert (found.certainty, found.category) == ("Echo", "Network")


@pytest.mark.one_python
@pytest.mark.parametrize("joins", [True, False])
async def test_any_launchers_ranks_have_their_own_numbers_and_codes(operator, project, joins):
    command = project.launch("stay()", KILLED, kind="deepspeed", joins=joins)
    code, found = await last_words(operator, command, RANK=0)
    assert (code, found.rank, found.exit_code) == (247, 1, 137)


async def test_a_rank_that_starts_the_others_is_no_cause_of_their_deaths(operator, project):
    second = project.rank(3, KILLED).split()
    start = f"child = subprocess.Popen({second}); init_process_group(2)"
    wait = "os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)"
    first = project.rank(2, f"{start}; {wait}; raise {GLOO}", joins=False)
    _, found = await last_words(operator, first, RANK=1)
    assert (found.rank, found.message) == (3, "killed by SIGKILL")


@pytest.mark.parametrize(
    ("source", "code", "line"),
    [
        ("load()", 1, SHARD),
        (f"native({ECC.format(5)!r}); {ABORT}", 134, "CUDA error: uncorrectable ECC"),
        ("try: load()\nexcept OSError: logging.exception('caught')", 0, SHARD),
        ("try: load()\nexcept OSError: logging.exception('skipped')\nstep()", 0, ""),
    ],
    ids=["uncaught", "aborts", "logs", "trains on"],
)
async def test_behind_a_pipe_only_a_handled_exception_leaves_the_exit_code(
    operator, project, source, code, line
):
    command = f"export PYTHONPATH=/mine; {project.rank(5, source)} 2>&1 | cat"
    exit_code, found = await last_words(operator, command, RANK=0)
    assert (exit_code, found.rank, found.message[: len(line) or None]) == (code, 5, line)


async def test_nothing_but_a_rank_can_fail_the_attempt(operator, project):
    helper = project.rank(0, "load()").split()
    thread = "threading.Thread(target=load).start()"
    prints = "try: load()\nexcept OSError: sys.excepthook(*sys.exc_info())"
    rank = project.rank(1, f"subprocess.run({helper}); {thread}\n{prints}")
    probe = project.rank(2, "load()", joins=False)
    code, _ = await last_words(operator, f"{probe}; {PYTHON} -c 1/0; {rank}", RANK=1, LOCAL_RANK=0)
    assert code == 0


@pytest.mark.one_python
async def test_a_check_that_failed_before_training_does_not_explain_its_end(operator, project):
    check = project.rank(0, "sys.exit('the links are slow')")
    _, found = await last_words(operator, f"{check}; {project.rank(3, 'load()')}")
    assert (found.rank, found.message.partition("\n")[0]) == (3, SHARD)


@pytest.mark.one_python
async def test_an_evaluation_in_a_group_of_one_cannot_fail_the_attempt(operator, project):
    evaluation = project.rank(0, "init_process_group(0, size=1); load()", joins=False)
    code, _ = await last_words(operator, f"{project.rank(1, '')}; {evaluation} || echo ignored")
    assert code == 0


@pytest.mark.one_python
async def test_a_probe_that_the_script_has_survived_does_not_explain_its_end(operator):
    probe = f"{PYTHON} -c 'import flash_attn' 2> /dev/null"
    _, found = await last_words(operator, f"{probe} || sleep 2.5; cp absent .")
    assert "cp: cannot stat" in found.message and "flash_attn" not in found.message


@pytest.mark.one_python
async def test_a_probes_traceback_does_not_explain_another_programs_error(operator):
    _, found = await last_words(operator, f"{PYTHON} -c 'import flash_attn' || :; cp absent .")
    assert found.message.startswith("exited with code 1") and "cp: cannot stat" in found.message
    assert found.category == "Unknown"


@pytest.mark.one_python
@pytest.mark.parametrize(("words", "first"), [("loss is nan", "loss is nan"), ("Exiting", SHARD)])
async def test_words_that_follow_a_handled_exception_lead_if_they_are_a_reason(
    operator, project, words, first
):
    source = f"try: load()\nexcept OSError: logging.exception('')\nprint({words!r}); sys.exit(1)"
    _, found = await last_words(operator, project.rank(1, source))
    assert found.message.startswith(first) and words in found.message


@pytest.mark.one_python
@pytest.mark.parametrize(
    ("handler", "line"),
    [
        ("logging.exception('no shard, falling back')", ""),
        ("print('Retrying'); traceback.print_exc()", ""),
        ("print('Retrying'); traceback.print_exc(); print('Giving up')", SHARD),
        ("logging.exception('Retrying')\nprint('The upload has failed')", SHARD),
    ],
)
async def test_an_exception_that_the_program_goes_on_from_is_not_shown(
    operator, project, handler, line
):
    source = f"try: load()\nexcept OSError: {handler}"
    code, found = await last_words(operator, project.rank(1, source))
    assert (code, found.message.partition("\n")[0]) == (0, line)


async def test_a_rank_that_torchrun_retries_is_no_failure(operator, project):
    first, second = project.rank(0, "load()"), project.rank(1, "")
    command = f"export TORCHELASTIC_RUN_ID=x TORCHELASTIC_MAX_RESTARTS=1; {first}; {second}; :"
    code, found = await last_words(operator, command)
    assert (code, found.message) == (0, "")


@pytest.mark.parametrize(("then", "line"), [("exit $?", "ZeroDivision"), ("exit 7", "exited with")])
async def test_a_helper_may_explain_the_exit_but_has_no_rank(operator, then, line):
    _, found = await last_words(operator, f"{PYTHON} -c 1/0; {then}", RANK=2)
    assert (found.rank, found.message[: len(line)]) == (None, line)


@pytest.mark.one_python
async def test_without_the_hook_the_agent_reads_the_traceback_and_says_so(operator, project):
    _, found = await last_words(
        operator, project.launch("stay()", "load()", flags="-Es", joins=False)
    )
    assert (found.rank, found.message.partition("\n")[0]) == (1, SHARD)
    assert b"ran without the agent's hook" in operator.agents[0].stderr


@pytest.mark.one_python
async def test_without_the_hook_a_rank_that_is_killed_after_its_traceback_is_named(
    operator, project
):
    lines = ("Traceback (most recent call last):", '  File "a.py", line 1, in f', SHARD, "")
    printed = "\n".join(f"[rank1]: {line}" for line in lines)
    culprit = f"print({printed!r}, flush=True); done('gone'); stay()"
    _, found = await last_words(operator, project.launch(PEER, culprit, flags="-Es", joins=False))
    assert (found.rank, found.exit_code, found.message) == (1, 1, f"{SHARD}\n  a.py:1 in f")


async def test_a_failed_rank_does_not_linger_for_a_sleeping_thread(operator, project):
    source = "sys.modules['_training_agent_hook.responder'].LINGER_SECONDS = 0.2\n"
    source += "atexit.register(done, 'cleaned up'); threading.Thread(target=stay).start(); load()"
    code, _ = await last_words(operator, project.rank(0, source), TRAINING_AGENT_GRACE_SECONDS=600)
    assert code == 1 and (operator.directory / "cleaned up").exists()
    assert b"only idle threads keep alive" in operator.agents[0].stderr


async def test_a_probe_looks_into_the_ranks_alone(operator, project):
    helper = "subprocess.Popen([sys.executable, '-c', 'input()'])"
    waits = f"{helper}; all_reduce(); all_reduce(completes=False); print(); stay()"
    # The parent of a vfork is in state D until its child has opened the pipe.
    opens = "os.mkfifo('pipe'); opening = (os.POSIX_SPAWN_OPEN, 0, 'pipe', os.O_RDONLY, 0); print()"
    wedged = f"{opens}; os.posix_spawn('/bin/true', ['true'], {{}}, file_actions=[opening])"
    command = project.launch(waits, "all_reduce(); print(); stay()", wedged, kind="deepspeed")
    agent = await operator.start("sh", "-c", command)
    await agent.lines(3)
    operator.direct("Run", 0, probe=1, stacks_after=600)
    assert (await operator.report(probe=1))["stacks"] is None
    await eventually(lambda: (operator.directory / "pipe").exists())
    operator.direct("Run", 0, probe=2, stacks_after=0)
    stacks = (await operator.report("stacks"))["stacks"]
    (operator.directory / "pipe").write_text("")
    seen = [(each["rank"], each["collectives"], each["pending"], each["state"]) for each in stacks]
    assert seen == [(0, 2, True, ""), (1, 1, False, ""), (2, None, False, "D")]
    assert stacks[1]["frames"] == [f"rank1.py:{FIRST_LINE} in <module>", "rank1.py:6 in stay"]


@pytest.mark.one_python
@pytest.mark.parametrize(
    "gives_up", [f"raise {GLOO_TIME_OUT}", f"native({TIME_OUT.format(0)!r}); {ABORT}"]
)
async def test_a_time_out_keeps_the_stack_of_the_rank_that_is_then_killed(
    operator, project, gives_up
):
    await operator.start("sh", "-c", project.launch(f"after('1'); {gives_up}", "done('1'); stay()"))
    failure = await operator.failure(state="Stopped")
    assert (failure["certainty"], failure["timedOut"]) == ("Echo", True)
    operator.direct("Run", 0, probe=1, peerFailed=True)
    stacks = {each["rank"]: each for each in (await operator.report("stacks"))["stacks"]}
    assert (stacks[0]["echoed"], stacks[1]["echoed"]) == (True, False)
    assert stacks[1]["frames"][0] == f"rank1.py:{FIRST_LINE} in <module>"


async def test_a_rank_that_has_left_is_a_failure_only_once_a_peer_has_failed(operator, project):
    source = "try: load()\nfinally: destroy_process_group(); print(); stay()"
    agent = await operator.start("sh", "-c", project.rank(1, source))
    await agent.lines(1)
    operator.direct("Run", 0, probe=1, stacks_after=0)
    assert (await operator.report(probe=1))["failure"] is None
    operator.direct("Run", 0, probe=2, peerFailed=True)
    failure = await operator.failure()
    assert (failure["certainty"], failure["rank"]) == ("Cause", 1)


async def test_the_watchdogs_lines_are_no_progress(operator, project):
    agent = await operator.start(
        "sh", "-c", project.rank(0, f"native({TIME_OUT!r}.format(0)); stay()")
    )
    await eventually(lambda: agent.stderr.count(b"frame #") == 700)
    operator.direct("Run", 0, probe=1)
    assert not (await operator.report(probe=1))["progressed"]


async def test_a_rank_variable_that_is_out_of_range_does_not_break_the_agent(operator):
    await operator.start(*python("1 / 0"), RANK=2**40)
    failure = await operator.failure()
    assert (failure["rank"], failure["exitCode"]) == (None, 1)


async def test_the_functions_that_the_hook_watches_work_as_ever(operator):
    script = """
import copy, os, pickle, sys
class Holder: leave = sys.exit
assert pickle.loads(pickle.dumps(os.kill)) is copy.deepcopy(os.kill) is os.kill
assert (os.waitpid.__name__, sys.stdout.write("ok")) == ("waitpid", 2)
try: sys.stdout.write(b"bytes")
except TypeError: Holder().leave(5)
"""
    agent = await operator.start(*python(script), KUBEFLOW_TRAINER_SERVER_URL=None)
    assert (await agent.exit_code(), agent.stdout, agent.stderr) == (5, b"ok", b"")


def test_a_rank_that_starts_leaves_the_file_that_its_peer_is_renaming(tmp_path, monkeypatch):
    monkeypatch.setattr(responder, "DIRECTORY", str(tmp_path))
    alive = f"{os.getpid()}-{os.getpid()}"
    for name in (alive, f"{alive}.new", f"{os.getpid()}-0", f"{os.getpid()}-0.new"):
        (tmp_path / name).touch()
    responder._remove_files_of_ended_threads()
    assert {each.name for each in tmp_path.iterdir()} == {alive, f"{alive}.new"}

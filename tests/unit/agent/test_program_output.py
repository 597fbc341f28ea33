"""No pattern and no reader holds up the command or the agent, and no output is lost."""

import re
import subprocess

import pytest

from tests.support.agent_attempt import driven_attempt, wait_until
from tests.support.agent_program import alive, python
from training_operator.agent.program.matcher import judge
from training_operator.agent.program.output import step_counts

SILENCE = "time.monotonic() - attempt.progress_at"
# Prints what the test writes to the named pipe.
ECHO = ("sh", "-c", "mkfifo in; exec cat <> in")


@pytest.fixture
def attempt(tmp_path):
    with driven_attempt(tmp_path) as attempt:
        yield attempt


@pytest.fixture
def unread(tmp_path):
    with driven_attempt(tmp_path, stdout=subprocess.PIPE) as attempt:
        yield attempt


def echo(attempt, text):
    wait_until((attempt.directory / "in").exists)
    (attempt.directory / "in").write_text(text)
    wait_until(lambda: attempt("attempt.output.tail()").endswith(text[-100:]))


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("loading\n", ""),
        ("step 79\nrank 1 step  80 loss 0.0021\nValueError: no\n", "step 80"),
        ("12:00:01 iter: 12, 3.1 it/s", "iter 12"),
        ("{'loss': 2.1, 'learning_rate': 1e-05, 'epoch': 0.4}", "epoch 0.4"),
        ("Epoch [3/10] Batch 7, step 0.52s", "epoch 3 batch 7"),
        ("global_step=1,200, s/step 3", "step 1,200"),
        (" 6%| | 34/500 [00:10<02:20]\r 7%| | 35/500 [00:11<02:19, 3.3it/s]", "35/500"),
        ("| 8/500 [00:00<00:32]\n\rWriting model shards: 100%| | 1/1 [00:00<00:00]", "8/500"),
        ("batch_size 32, timestep 4, step 12:30:01, step: 120ms", ""),
        ('  File "train.py", line 7, in step\n    3 / 0', ""),
    ],
)
def test_the_position_is_the_last_count_of_steps(text, position):
    assert step_counts(text) == position


@pytest.mark.parametrize(
    ("pattern", "text", "position"),
    [
        (None, "step 1\nstep 2\nbye\n", "step 2"),
        ("loss", "step 1 loss 3\n10:00:01 step 2 loss 2 (1.2 it/s)\nstep 9\n", "step 2"),
        ("^.*shard", "2027-01-02 10:00:01,123 shard 17 done\nbye\n", "shard 17 done"),
    ],
)
def test_the_position_comes_from_the_output(attempt, pattern, text, position):
    attempt.start(*ECHO, pattern=pattern)
    echo(attempt, text)
    assert wait_until(lambda: attempt("attempt.output.position") == position)
    assert attempt("attempt.output.progressed")


@pytest.mark.parametrize(
    ("unfinished", "lines", "reply"),
    [
        ("ste", ["p 1", "other"], "+step 1"),
        ("step 1", ["2", ""], "-step 12"),
        ("step 1", [" step 2"], "+step 1 step 2"),
        ("", ["other", ""], "-"),
    ],
)
def test_a_line_that_comes_in_pieces_counts_once(unfinished, lines, reply):
    assert judge(re.compile(r"step \d"), unfinished, lines) == reply


def test_other_lines_are_no_progress(attempt):
    attempt.start(*ECHO, pattern=r"step \d")
    began = attempt("attempt.progress_at")
    echo(attempt, "waiting\n")
    attempt.kill()
    assert attempt("attempt.output._watch._progress_at, attempt.output.progressed") == (
        began,
        False,
    )


@pytest.mark.parametrize(("pattern", "length"), [(".*loss", 40_000), ("(x+)+loss", 99)])
def test_a_catastrophic_pattern_holds_nothing_up_and_is_no_hang(attempt, pattern, length):
    attempt.start(*ECHO, pattern=pattern)
    began = attempt("attempt.progress_at")
    for number in range(10):
        echo(attempt, f"{'x' * length}\n{number}\n")
    assert attempt("time.process_time()") < 1
    wait_until(lambda: attempt("attempt.progress_at") > began)
    attempt.wait_for("progressPattern is too slow")
    wait_until(lambda: echo(attempt, "xloss 1\n") or attempt("attempt.output.progressed"))


@pytest.mark.parametrize("number", [9, 19], ids=["killed", "paused"])
def test_any_output_is_progress_while_the_matcher_is_away(attempt, number):
    attempt.start(*ECHO, pattern="step")
    attempt(f"os.kill(attempt.output._watch._matcher.pid, {number})")
    began = attempt("attempt.progress_at")
    echo(attempt, "other\n")
    assert wait_until(lambda: attempt("attempt.progress_at") > began)


def test_the_matcher_ends_with_the_command(attempt):
    attempt.start("echo", "step 1", pattern="step")
    wait_until(lambda: not attempt("attempt.running"))
    assert attempt("attempt.output.progressed, attempt.output.position") == (True, "step 1")


def test_there_is_no_matcher_without_a_pattern(attempt):
    attempt.start("sleep", "600")
    assert attempt("len(processes.descendants()), '__main__.progress' in sys.modules") == (1, False)


def test_output_waits_for_a_late_reader_through_restarts(unread):
    expected = b""
    for letter in "abc":
        unread.start(*python(f"print('{letter}' * 60_000); print('done')"))
        expected += letter.encode() * 60_000 + b"\ndone\n"
        wait_until(lambda: not unread("attempt.running"))
        assert unread("attempt.output.tail()").endswith("done\n")
    unread.finish()
    with pytest.raises(subprocess.TimeoutExpired):
        unread.process.wait(0.5)
    assert unread.process.stdout.read() == expected


@pytest.mark.parametrize("pattern", [None, "step"])
def test_blocked_output_is_no_silence_and_does_not_block_the_agent(unread, pattern):
    unread.start("seq", "1000000", pattern=pattern)
    wait_until(lambda: unread("bool(attempt.output._blocked)"))
    assert unread(SILENCE) < 0.1
    assert unread("sinks.SINKS[1].put(b''), sinks.SINKS[1].backlog")[1] < 300_000
    expected = b"".join(b"%d\n" % number for number in range(1, 1_000_001))
    assert unread.process.stdout.read(len(expected)) == expected


def test_a_filter_passes_on_its_last_lines_after_a_kill(attempt):
    # sed keeps its output in a buffer until its input ends.
    attempt.start("sh", "-c", "(echo last words; echo ready >&2; exec sleep 600) | sed s/l/L/")
    attempt.wait_for("ready")
    attempt.kill()
    attempt.wait_for("Last words")


def test_a_daemon_that_keeps_forking_neither_delays_the_end_nor_survives(attempt):
    script = """
import os, time
os.write(1, b"%d\\n" % os.getpid())
for _ in range(2000):
    if os.fork():
        os._exit(0)
    os.setsid()
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(0.003)
time.sleep(600)
"""
    attempt.start(*python(script))
    attempt.wait_for("\n", 5)
    attempt.finish()
    attempt.process.wait(4)
    assert not any(map(alive, attempt.printed.split()))


def test_a_pipe_that_a_stranger_holds_does_not_delay_the_end(attempt):
    attempt.start("sh", "-c", "echo $$; exec sleep 600")
    attempt.wait_for("\n")
    with (attempt.directory / f"/proc/{int(attempt.printed)}/fd/1").open("w"):
        attempt.finish()
        assert attempt.process.wait(10) == 0

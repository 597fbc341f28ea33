"""`run` shows a failure's traceback once. The fixtures are the output of torchrun 2.14."""

from pathlib import Path

import pytest

from training_operator.client.condensed import MAX_HELD, Condensed
from training_operator.client.log_lines import LogLine

OUTPUT = Path(__file__).parents[2] / "fixtures" / "output"
TRACEBACK = ["Traceback (most recent call last):", '  File "train.py", line 2, in f', "    g()"]


class Shown(list):
    def say(self, message, tone):
        self.append(message)

    def show(self, line):
        self.append(line.text)


def condensed(lines):
    shown = Shown()
    display = Condensed(shown, "See all.")
    for line in lines:
        pod, text = line[1:].split("] ", 1) if line.startswith("[") else ("pod", line)
        display.show(LogLine(pod, "", text))
    display.say("The end", "failure")
    assert shown.pop() == "The end"
    return shown


def recorded(name):
    return (OUTPUT / f"torchrun-{name}.txt").read_text().splitlines()


def test_a_crash_keeps_its_own_traceback_and_one_line_of_each_echo_and_exit():
    shown = condensed(recorded("crash"))
    assert [line for line in shown if "Traceback" in line] == [f"[rank1]: {TRACEBACK[0]}"]
    assert '[rank1]:   File "torch/nn/modules/linear.py", line 134, in forward' in shown
    cause, hint, echo, *rest = shown[-6:]
    assert cause.startswith("[rank1]: RuntimeError: mat1 and mat2")
    assert hint == "Left out: the traceback of a rank that has lost its peer. See all."
    assert "Connection closed by peer" in echo
    assert ["failed (exitcode: 1)" in line for line in rest] == [True, False, True]


def test_a_stop_and_the_exit_barrier_leave_one_hint():
    shown = condensed(recorded("exit-barrier"))
    assert shown == ["done", "Left out: torchrun's reports as it stops. See all."]


def test_an_echo_is_shown_in_full_if_nothing_else_explains_the_failure():
    echo = [line for line in recorded("crash") if "[rank0]" in line]
    assert len(condensed(echo)) == len(echo) > 20


def test_a_repeated_traceback_shows_only_a_message_that_is_new():
    chain = ["", "During handling of the above exception, another exception occurred:", ""]
    first = [*TRACEBACK, "KeyError: 1", *chain, *TRACEBACK[:2], "OSError"]
    shown = condensed([*first, *first, "step 2", "", *TRACEBACK, "KeyError: 2"])
    hint = "Left out: a traceback that is shown above. See all."
    assert shown == [*first, hint, "step 2", "", "KeyError: 2"]


@pytest.mark.parametrize(
    "lines",
    [
        ["", "=" * 60, "  loss: 1", "Error", "frame #1 of the video", "=" * 60],
        [*TRACEBACK, *TRACEBACK[:2]],
        [TRACEBACK[0], *["  indented"] * 2 * MAX_HELD],
    ],
    ids=["ordinary", "cut short", "endless"],
)
def test_no_other_line_is_lost(lines):
    assert condensed(lines) == lines

"""Leaves out of a job's output what would bury the cause of a failure.

That is torchrun's own reports as it stops, and each traceback that has been shown before. A hint
says where lines were left out. Nothing else is dropped, and only a traceback's paths are changed.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from training_operator.agent.program.explain import ECHO
from training_operator.client.follow import Display, Tone
from training_operator.client.log_lines import LogLine
from training_operator.client.views.causes import with_short_paths

MAX_HELD = 500
"""A traceback is held back until its exception comes, or until it has this many lines."""

# PyTorch puts this before each line of a rank's traceback.
_RANK = re.compile(r"\[rank\d+\]: ?")
_TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(:( .*)?)?")
_TORCHRUN_EXCEPTION = re.compile(
    r"torch\.distributed\.elastic\.\S+\.(ChildFailedError|SignalException)"
)
_TORCHRUN_LOG = re.compile(r"[WE]\d{4} \S+ \d+ \S*torch/distributed/elastic/(\S+)\] (.*)")
_STOPPING = re.compile(
    r"Received \S+ death signal|Sending process \d+ closing|Error waiting on exit barrier"
)
_STORE_IS_GONE = re.compile(r"\[W\d+ \S+ TCPStore\.cpp:\d+\] \[c10d\] (recv|send)\w+ failed")
# What goes with a traceback before it: a link to the next one, or the frames of C++.
_SEQUEL = re.compile(
    r"$|During handling of|The above exception|Exception raised from|frame #\d|<omit"
)
_RULE = re.compile("={20,}")

_OF_TORCHRUN = "torchrun's reports as it stops"
_REPEATED = "a traceback that is shown above"
_ECHO = "the traceback of a rank that has lost its peer"


@dataclass
class _Process:
    """What the last lines of one process mean for its next one."""

    held: list[LogLine] = field(default_factory=list)
    was_left_out: bool = False
    rules_to_come: int = 0
    """torchrun's table of failures stands between two rules."""
    log_source: str = ""
    """torchrun puts the same file and line before each line of one message."""


class Condensed:
    """A display that passes the rest on to another. `see_all` says how to get every line."""

    def __init__(self, display: Display, see_all: str) -> None:
        self._display, self._see_all = display, see_all
        self._processes: dict[tuple[str, str, str], _Process] = defaultdict(_Process)
        self._stacks: set[int] = set()
        self._exceptions: set[int] = set()
        self._hinted: set[str] = set()

    def say(self, message: str, tone: Tone = "news") -> None:
        for process in self._processes.values() if tone in ("success", "failure") else ():
            self._release(process)
        self._hinted.clear()
        self._display.say(message, tone)

    def warn(self, message: str) -> None:
        self._display.warn(message)

    def show(self, line: LogLine) -> None:
        rank, text = _split(line)
        process = self._processes[line.pod, line.container, rank]
        if text == _TRACEBACK:
            self._release(process)
            process.held.append(line)
        elif process.held and text.startswith(" "):
            process.held.append(line._replace(text=with_short_paths(line.text)))
            if len(process.held) >= MAX_HELD:
                self._release(process)
        elif process.held and _EXCEPTION.fullmatch(text):
            self._end_traceback(process, line, text)
        elif _is_torchrun_noise(process, text):
            self._leave_out(process, _OF_TORCHRUN)
        elif not (process.was_left_out and _SEQUEL.match(text)):
            process.was_left_out = False
            self._display.show(line)

    def _end_traceback(self, process: _Process, line: LogLine, text: str) -> None:
        if found := _TORCHRUN_EXCEPTION.match(text):
            process.held.clear()
            process.rules_to_come = 2 if found[1] == "ChildFailedError" else 0
            self._leave_out(process, _OF_TORCHRUN)
            return
        # The first traceback is shown even if it is an echo, since a killed rank leaves none.
        is_echo = bool(self._stacks and re.search(ECHO, text))
        stack = hash(tuple(_split(each)[1] for each in process.held))
        # Each echo names other addresses.
        exception = hash(re.sub(r"\d+", "", text) if is_echo else text)
        if is_echo or stack in self._stacks:
            process.held.clear()
            self._leave_out(process, _ECHO if is_echo else _REPEATED)
        else:
            self._release(process)
            self._stacks.add(stack)
        if not (process.was_left_out and exception in self._exceptions):
            self._display.show(line)
        self._exceptions.add(exception)

    def _release(self, process: _Process) -> None:
        for line in process.held:
            self._display.show(line)
        process.held, process.was_left_out = [], False

    def _leave_out(self, process: _Process, what: str) -> None:
        process.was_left_out = True
        if what not in self._hinted:
            self._hinted.add(what)
            self._display.say(f"Left out: {what}. {self._see_all}".rstrip(), "hint")
            self._see_all = ""


def _split(line: LogLine) -> tuple[str, str]:
    rank = found[0] if (found := _RANK.match(line.text)) else ""
    return rank.rstrip(), line.text[len(rank) :]


def _is_torchrun_noise(process: _Process, text: str) -> bool:
    """Also moves `process` on by this line."""
    if process.rules_to_come:
        is_rule = bool(_RULE.fullmatch(text))
        in_table = is_rule or process.rules_to_come == 1
        process.rules_to_come = process.rules_to_come - is_rule if in_table else 0
        return in_table
    if logged := _TORCHRUN_LOG.match(text):
        if _STOPPING.match(logged[2]):
            process.log_source = logged[1]
        return logged[1] == process.log_source
    return bool(_STORE_IS_GONE.match(text))

"""Shows pods' output on standard output, and a command's own messages on standard error."""

import itertools
import sys

from rich.console import Console
from rich.text import Text

from training_operator.cli.terminal import note, printable
from training_operator.client.follow import Tone
from training_operator.client.log_lines import LogLine

_COLOURS = ("cyan", "magenta", "yellow", "blue", "green")
_STYLES = {"news": "bold", "hint": "dim", "success": "bold green", "failure": "bold red"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Screen:
    def __init__(self) -> None:
        self._out, self._err = (_Console(stderr=each, soft_wrap=True) for each in (False, True))
        self._palette = itertools.cycle(_COLOURS)
        self._labels: dict[str, str] = {}

    def say(self, message: str, tone: Tone = "news") -> None:
        self._err.print(Text(printable(message), _STYLES[tone]))

    def warn(self, message: str) -> None:
        note(message)

    def show(self, line: LogLine) -> None:
        # Rich is too slow for a long log, so it only colours each label, once.
        if (source := line.source) not in self._labels:
            with self._out.capture() as label:
                self._out.print(Text(printable(f"[{source}] "), next(self._palette)), end="")
            self._labels[source] = label.get()
        sys.stdout.write(f"{self._labels[source]}{printable(line.text)}\n")
        sys.stdout.flush()

"""Shows pods' output on standard output, and a command's own messages on standard error."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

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
        palette: Iterator[str] = itertools.cycle(_COLOURS)
        self._colours: dict[str, str] = defaultdict(lambda: next(palette))

    def say(self, message: str, tone: Tone = "news") -> None:
        self._err.print(Text(printable(message), _STYLES[tone]))

    def warn(self, message: str) -> None:
        note(message)

    def show(self, line: LogLine) -> None:
        label = printable(f"[{line.source}] ")
        if self._out.is_terminal:
            self._out.print(Text.assemble((label, self._colours[line.label]), printable(line.text)))
        else:  # Rich is too slow for a long log.
            print(label + printable(line.text), flush=True)

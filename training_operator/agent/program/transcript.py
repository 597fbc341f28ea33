"""Keeps the errors that the command prints, as they stream by.

The line that explains an abort in native code comes kilobytes before the end of the output. A
traceback counts only where the hook did not see its exception.
"""

from __future__ import annotations

import re
from collections import deque
from time import monotonic

from .tracebacks import Link, TracebackReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_ERRORS, MAX_LINE, MAX_MORE_LINES = 64, 1000, 8
# An error explains the end of a process only this soon after it.
EXPLAINS_SECONDS = 30.0
# Other processes may print so many lines between two of one traceback.
MAX_LINES_BETWEEN = 100

# Output with none of these is not read line by line. Each costs a pass over all output.
_MARKS = (
    *(b"Traceback (", b".cpp:", b".cc:", b".h:", b"frame #", b"(): ", b"Fatal Python"),
    *(b"Assertion", b"corrupt", b"LLVM ERROR", b"OMP: Error", b"panicked at"),
)
# torchrun's --tee adds the first prefix, mpirun's --tag-output the second, and PyTorch the third.
_PREFIX = (
    r"(?:\[default\d+\]:)?(?:\[[^\]\s]+,(\d{1,9})\]<std(?:out|err)>: ?)?"
    r"(?:\[rank(\d{1,9})\]: ?)?"
)
# Native code prints these before it ends the process. The group is the part that explains.
_FATAL = (
    r".*?watchdog thread terminated with exception: (.*)|.*?(Watchdog caught collective .*)"
    r"| *what\(\): +(.*)|F\d{4} [^\]]*\] (.*)|(Fatal Python error: (?!Aborted).*)"
    r"|(.*Assertion [`'].* failed.*)|((?:free|malloc|realloc|munmap_chunk)\(\): .*)"
    r"|((?:double free or corruption|corrupted \w+|LLVM ERROR: |OMP: Error).*)|(.* panicked at .*)"
)
# In any other process group, this number is not the global rank.
_RANK_IN_LINE = r"(?:\[|\[PG (?:ID )?0 [^\]]*)Rank (\d{1,9})\]"
# PyTorch's native code prints these about a job that stands still.
_COMPLAINT = (
    r"\[[EW]\d{0,4} [^\]]*\.cpp:\d+\]|frame #\d|Exception raised from |terminate called"
    r"|Stack trace of the failed collective|#\d+ \S+ from "
)


class PrintedError:
    def __init__(self, links: list[Link], rank: int | None, *, native: bool) -> None:
        self.links, self.rank, self.native = links, rank, native
        self.uncaught = False
        """PyTorch has put the rank before its lines, as it does for an uncaught exception."""
        self.at = monotonic()


class PrintedErrors(deque):  # type: ignore[type-arg]
    """The latest errors of both streams. Other threads add to them."""

    def __init__(self) -> None:
        super().__init__(maxlen=MAX_ERRORS)

    def since(self, moment: float) -> list[PrintedError]:
        return [each for each in list(self) if each.at >= moment]

    def without(self, unwanted: Callable[[PrintedError], bool]) -> PrintedErrors:
        others = PrintedErrors()
        others.extend(each for each in list(self) if not unwanted(each))
        return others

    def before(self, end: float | None) -> list[PrintedError]:
        """Those that may explain the end of a process at that time, or now."""
        return self.since((end or monotonic()) - EXPLAINS_SECONDS)


class Transcript:
    """Reads one stream."""

    def __init__(self, errors: PrintedErrors) -> None:
        self._errors = errors
        self._unfinished = b""
        self._readers: dict[int | None, TracebackReader] = {}
        self._open_lines = 0
        """How many more lines are read for an error that has begun."""

    def feed(self, chunk: bytes) -> bool:
        """Whether the output may be progress, as opposed to a framework's complaints."""
        data = self._unfinished + chunk
        self._unfinished = data[data.rfind(b"\n") + 1 :][-MAX_LINE:]
        # The search for a single byte is many times faster.
        if not (self._open_lines or any(mark[0] in data and mark in data for mark in _MARKS)):
            return True
        *lines, unfinished = data.decode(errors="replace").split("\n")
        progress, link, more = False, None, 0
        for whole in lines:
            # A progress bar leaves its line unfinished.
            prefix = re.match(_PREFIX, whole := whole[max(whole.find("[rank"), 0) :].rstrip("\r"))
            assert prefix
            line = whole[prefix.end() :][:MAX_LINE]
            complaint = re.match(_COMPLAINT, line)
            if found := self._read(line, prefix):
                link, more = found, MAX_MORE_LINES
            elif link and more and line and not (complaint or "Traceback" in line):
                # A message of several lines is written at once.
                link.text, more = f"{link.text}\n{line}", more - 1
            else:
                more = 0
                progress = progress or bool(line and not complaint)
        return progress or bool(unfinished and not re.match(f"{_PREFIX}({_COMPLAINT})", unfinished))

    def _read(self, line: str, prefix: re.Match[str]) -> Link | None:
        number = prefix[2] or prefix[1]
        rank = int(number) if number else None
        if len(self._readers) > MAX_ERRORS:
            self._readers.clear()
        reader = self._readers.setdefault(rank, TracebackReader())
        self._open_lines = max(self._open_lines - 1, 0)
        if link := reader.add(line):
            if len(reader.chain) == 1:
                self._errors.append(error := PrintedError(reader.chain, rank, native=False))
                error.uncaught = bool(prefix[2])
        elif reader.reading:
            if line.startswith(" ") or "Traceback" in line:
                self._open_lines = MAX_LINES_BETWEEN
        elif fatal := re.match(_FATAL, line):
            if rank is None and (named := re.search(_RANK_IN_LINE, line)):
                rank = int(named[1])
            link = Link(fatal[fatal.lastindex or 0], [])
            # Each thread of a CUDA kernel prints the same assertion.
            before = self._errors[-1].links[0].line if self._errors else ""
            if not (", thread: [" in line and before[-30:] == line[-30:]):
                self._errors.append(PrintedError([link], rank, native=True))
        return link

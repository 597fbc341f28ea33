"""Reads Python's tracebacks from text."""

from __future__ import annotations

import re

MAX_FRAMES, MAX_LINKS = 100, 5
_BEGINS = r"(Original )?Traceback \(most recent call last\):(?: \(RANK (\d{1,9})\))?"
_FRAME = r' +File "(.*)", line (\d+), in (.*)'
_EXCEPTION = r"(?:[\w.<>]*\.)?((?:[A-Z_]\w*|gaierror|timeout|error)(?:: .*)?)$"
_CHAINED = ("During handling of the above", "The above exception was the direct")


class Link:
    """One exception of a chain, or what native code has printed before it aborts."""

    def __init__(self, text: str, frames: list[str], rank: int | None = None) -> None:
        self.text, self.frames = text, frames
        self.rank = rank
        """The rank that raised it, if that is another process's exception and says so."""

    @property
    def line(self) -> str:
        """The first line that has words. A message may begin with a line break."""
        first, _, rest = self.text.partition("\n")
        more = rest.strip().partition("\n")[0] if re.fullmatch(r"\w+: *", first) else ""
        return f"{first.strip()} {more}".strip()


class TracebackReader:
    """Takes the lines of one process. Other lines may come between them."""

    def __init__(self) -> None:
        self.chain: list[Link] = []
        """The latest exception and those that led to it, the first one first."""
        self.reading: Link | None = None
        self._position: int | None = None

    def add(self, line: str) -> Link | None:
        """Returns the exception that the line completes."""
        if begins := re.search(_BEGINS, line):
            self.reading = Link("", [], int(begins[2]) if begins[2] else None)
            if begins[1] or begins[2]:
                self._position = 0
        elif line.startswith(_CHAINED):
            self._position = len(self.chain)
        elif self.reading and (frame := re.match(_FRAME, line)):
            self.reading.frames[MAX_FRAMES - 1 :] = ["{}:{} in {}".format(*frame.groups())]
        elif (link := self.reading) and (exception := re.match(_EXCEPTION, line)):
            link.text = exception[1]
            if self._position is None:
                self.chain = [link]
            elif len(self.chain) < MAX_LINKS:
                self.chain.insert(self._position, link)
            self.reading = self._position = None
            return link
        return None


def embedded_in(link: Link) -> list[Link]:
    """The exceptions whose tracebacks are a part of this one's message."""
    return list(filter(None, map(TracebackReader().add, link.text.split("\n"))))

"""Turns the bytes of a container's log, as the kubelet sends them with time stamps, into lines.

A progress bar redraws its line after each carriage return. Only the last drawing is kept, and a bar
that goes on for long is shown now and then.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

BAR_SECONDS = 10
"""How often a bar that has not finished is shown."""
LONGEST_LINE = 64 * 1024
"""A longer line is shown in parts."""

# Programs colour their output even in a pipe, and nested bars move the cursor and erase the line.
_DECORATION = re.compile(r"\x1b\[[0-9;]*[mAK]|\x1b\[\?25[hl]")
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)")


class Run(NamedTuple):
    """One run of a container."""

    pod_uid: str = ""
    restarts: int = 0
    """How often the kubelet had restarted the container before."""
    is_replacement: bool = False
    """Whether the pod is younger than an attempt that had ended when the job was looked up."""


class LogLine(NamedTuple):
    pod: str
    container: str
    """Empty for the pod's first container."""
    text: str
    """A user's text: escape it before you show it."""
    label: str = ""
    """What to call the pod: its replica, such as `worker-1`, after its job's name if need be."""
    time: str = ""
    """When it was printed, in a form of RFC 3339 that sorts as text. Empty if that is unknown."""
    run: Run = Run()

    @property
    def source(self) -> str:
        return f"{self.label}/{self.container}" if self.container else self.label


def readable(line: str) -> str:
    """The line's last drawing, without colours. It may still hold other control characters."""
    if line.isprintable():
        return line if line.strip() else ""
    drawings = _DECORATION.sub("", line).split("\r")
    return next((each for each in reversed(drawings) if each.strip()), "")


class LogSplitter:
    """Reads one response. Lines stamped up to `since` came in an earlier one, and are dropped."""

    def __init__(self, since: str = "") -> None:
        self.read_until = since
        """The latest stamp of a line that has been given out."""
        self.time = since
        """The same, where the drawing of an unfinished bar counts as a line."""
        self._since = since
        self._unfinished = b""
        self._bar_due = 0.0

    def feed(self, chunk: bytes, now: float) -> Iterator[str]:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            yield from self._finished(line)
        stamp, _, text = self._unfinished.partition(b" ")
        *drawings, newest = text.split(b"\r")
        # The newest drawing may be incomplete, so the one before it is shown.
        if drawn := next((each for each in reversed(drawings) if each.strip()), None):
            self._unfinished = b"%b %b\r%b" % (stamp, drawn, newest)
            if now >= self._bar_due and _in_utc(stamp) > self._since:
                self._bar_due = now + BAR_SECONDS
                self.time = max(self.time, _in_utc(stamp))
                yield readable(drawn.decode(errors="replace"))
        if len(self._unfinished) > LONGEST_LINE:
            yield from self._finished(self._unfinished)
            self._unfinished = stamp[:64] + b" "

    def end(self) -> Iterator[str]:
        """A last line that has no line feed."""
        if self._unfinished.partition(b" ")[2]:
            yield from self._finished(self._unfinished)

    def _finished(self, line: bytes) -> Iterator[str]:
        stamp, _, text = line.partition(b" ")
        # sinceTime counts whole seconds, so old lines come again.
        if (time := _in_utc(stamp)) > self._since:
            if time > self.read_until:
                self.time = self.read_until = time
            yield readable(text.decode(errors="replace"))


def _in_utc(stamp: bytes) -> str:
    """The stamp in a form that sorts as text. A container runtime writes its node's time zone.

    The result is empty for the kubelet's own errors, which have no stamp.
    """
    if not (parts := _STAMP.fullmatch(stamp)):
        return ""
    if parts[3] == b"Z" and len(parts[2] or b"") == 9:  # It has that form already.
        return stamp.decode()
    seconds, fraction, zone = (part.decode() for part in parts.groups(b""))
    if zone != "Z":
        try:
            seconds = f"{datetime.fromisoformat(seconds + zone).astimezone(UTC):%Y-%m-%dT%H:%M:%S}"
        except (ValueError, OverflowError):
            return ""
    return f"{seconds}.{fraction:0<9}Z"

"""Copies the command's output, and watches it for progress."""

from __future__ import annotations

import os
import re
import select
import threading
from time import monotonic

from .pace import Announcements, step_number
from .sinks import SINKS, say
from .transcript import PrintedErrors, Transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .progress import PatternWatch

MAX_TAIL = 16 * 1024
# With this much unread, the command has to wait for the reader, as it would without the agent.
MAX_BACKLOG = 128 * 1024
# An attempt that is ending gets more room, so that its last lines reach the tail at once.
MAX_BACKLOG_AT_END = 4 * 1024 * 1024
# The most that a process without privileges can make a pipe hold.
MAX_PIPE_SIZE = 1024 * 1024

# Such as "step 80", "'epoch': 0.4", "Iter [12/90]", or tqdm's "35/500 [".
_COUNT = (
    r"(?i)(?<![a-z/])(step|iter|iteration|epoch|batch)s?['\"]? {0,9}[:=#]?[ \[]{0,9}"
    r"(\d{1,12}(?:,\d{3})*(?:\.\d{1,6})?)(?!\d|[.,:]\d| ?m?s\b)|(?<!\d)(\d{1,12}/\d{1,12}) \["
)
# Libraries print bars of their own, such as "Writing model shards: 1/1".
_NOT_TRAINING = r"(Downloading|Fetching|Filter|Generating|Loading|Map|Saving|Writing)\b"
_CLOCK_TIME = r"\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d)?([.,]\d+)?"


def step_counts(text: str) -> str:
    """The counts in the last line that has any."""
    for line in reversed(text.splitlines()):
        if not re.match(_NOT_TRAINING, line) and (found := re.findall(_COUNT, line)):
            return " ".join(bar or f"{name.lower()} {count}" for name, count, bar in found)
    return ""


class Output:
    """Passes on what one attempt prints, and keeps its end and the time of its last progress."""

    def __init__(self, pattern: re.Pattern[str] | None, wake: Callable[[], None]) -> None:
        self.progressed = False
        self.matches = Announcements()
        """The lines that match progressPattern, as steps."""
        self.errors = PrintedErrors()
        self._transcripts = {target: Transcript(self.errors) for target in SINKS}
        self._wake = wake
        self._output_at = self._unblocked_at = monotonic()
        self._tail = b""
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._open: set[int] = set()
        self._blocked: set[int] = set()
        self._max_backlog: float = MAX_BACKLOG
        self._closed, self._closer = os.pipe()
        self._watch: PatternWatch | None = None
        if pattern:
            # A pod with no pattern does not pay for this module.
            from . import progress

            try:
                self._watch = progress.PatternWatch(pattern.pattern, self._note_match)
            except OSError as error:
                say(f"any output counts as progress, as progressPattern is not matched: {error}")

    def progress_at(self, busy_at: float = float("inf")) -> float:
        """Without a pattern, output after `busy_at` is no progress."""
        if self._blocked:  # A command that waits for the reader of its output is not silent.
            return monotonic()
        printed_at = self._watch.progress_at if self._watch else min(self._output_at, busy_at)
        return max(self._unblocked_at, printed_at)

    @property
    def position(self) -> str:
        """How far the attempt has come by its output, without clock times. It may be empty."""
        if self._watch is None:
            return step_counts(self.tail())[:200]
        line = self._watch.line
        return (step_counts(line) or re.sub(_CLOCK_TIME, "", line).strip())[:200]

    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    def pipe_to(self, target: int) -> int:
        source, entry = os.pipe()
        self._open.add(target)
        thread = threading.Thread(target=self._copy, args=(source, target), daemon=True)
        self._threads.append(thread)
        thread.start()
        return entry

    def flush(self, seconds: float) -> None:
        """Waits until the last output is in the tail and matched, but not for its reader."""
        self._allow_backlog(MAX_BACKLOG_AT_END)
        deadline = monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - monotonic()))
        if self._watch:
            self._watch.join(max(0, deadline - monotonic()))

    def close(self) -> None:
        """Takes what the pipes hold now, even if some process still has them open."""
        if self._max_backlog < float("inf"):
            self._allow_backlog(float("inf"))
            os.close(self._closer)
            for thread in self._threads:
                thread.join()
            os.close(self._closed)
            self.flush(0.1)

    def _allow_backlog(self, size: float) -> None:
        self._max_backlog = max(self._max_backlog, size)
        for sink in SINKS.values():
            with sink.changed:
                sink.changed.notify_all()

    def _copy(self, source: int, target: int) -> None:
        poll = select.poll()
        poll.register(source, select.POLLIN)
        poll.register(self._closed, select.POLLIN)
        while source in (ready := dict(poll.poll())):
            last = self._closed in ready
            if chunk := os.read(source, MAX_PIPE_SIZE if last else 64 * 1024):
                self._pass_on(chunk, target)
            if last or not chunk:
                break
        os.close(source)
        self._open.remove(target)
        if self._watch and not self._open:
            self._watch.close()

    def _pass_on(self, chunk: bytes, target: int) -> None:
        sink = SINKS[target]
        sink.put(chunk)
        with self._lock:
            self._tail = (self._tail + chunk[-MAX_TAIL:])[-MAX_TAIL:]
        may_be_progress = self._transcripts[target].feed(chunk)
        if self._watch:
            self._watch.feed(target, chunk)
        elif may_be_progress:
            self._output_at = monotonic()
            self._note_progress()
        with sink.changed:
            while sink.backlog > self._max_backlog:
                # A reader that keeps up with a flood must not make the flood look like progress.
                if not sink.changed.wait(0.5):
                    self._blocked.add(target)
        if target in self._blocked:
            self._unblocked_at = monotonic()
            self._blocked.remove(target)

    def _note_match(self, line: str) -> None:
        is_first = not self.matches.pace.count
        self.matches.add(monotonic(), step_number(line))
        self.progressed = True
        if is_first:
            self._wake()

    def _note_progress(self) -> None:
        if not self.progressed:
            self.progressed = True
            self._wake()

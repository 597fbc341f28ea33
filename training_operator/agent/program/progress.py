"""Finds progress in the output by progressPattern, without ever holding the output up."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import suppress
from time import monotonic

from .sinks import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_BACKLOG = 512 * 1024
# Output that has waited this long for the matcher counts as progress.
BEHIND_SECONDS = 1.0


class PatternWatch:
    """Feeds matcher.py. Output that it cannot check in time is never taken for silence."""

    def __init__(self, pattern: str, on_match: Callable[[str], None]) -> None:
        self.line = ""
        """The last line that matched."""
        self._on_match = on_match
        self._progress_at = self._fed_at = monotonic()
        self._asked_at: float | None = None
        self._backlog = {1: bytearray(), 2: bytearray()}
        self._closed = self._warned = False
        self._changed = threading.Condition()
        # It raises OSError. The process ends with its input, or with the attempt's other ones.
        self._matcher = subprocess.Popen(
            [sys.executable, "-I", "-S", f"{os.path.dirname(__file__)}/matcher.py", pattern],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        # The attempt reaps all children. This keeps Popen from waiting for a process id as well.
        self._matcher.returncode = 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def progress_at(self) -> float:
        asked_at = self._asked_at
        behind = asked_at is not None and monotonic() > asked_at + BEHIND_SECONDS
        return self._fed_at if behind or not self._thread.is_alive() else self._progress_at

    def feed(self, stream: int, chunk: bytes) -> None:
        with self._changed:
            backlog = self._backlog[stream]
            backlog += chunk
            self._fed_at = monotonic()
            if len(backlog) > MAX_BACKLOG:
                del backlog[:-MAX_BACKLOG]
                self._progress_at = self._fed_at
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        requests, replies = self._matcher.stdin, self._matcher.stdout
        assert requests and replies
        with suppress(OSError), replies, requests:
            while batch := self._take():
                for stream, data in batch.items():
                    self._asked_at = monotonic()
                    requests.write(b"%d %d\n%s" % (stream, len(data), data))
                    requests.flush()
                    if not (reply := replies.readline().decode(errors="replace")):
                        return
                    self._note(reply[0], reply[1:-1])
                    self._asked_at = None

    def _take(self) -> dict[int, bytearray]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or any(self._backlog.values()))
            batch, self._backlog = self._backlog, {1: bytearray(), 2: bytearray()}
        return {stream: data for stream, data in batch.items() if data}

    def _note(self, verdict: str, line: str) -> None:
        self.line = line or self.line
        if verdict != "-":
            self._progress_at = self._fed_at
        if verdict == "+":
            self._on_match(line)
        elif verdict == "?" and not self._warned:
            self._warned = True
            say("progressPattern is too slow for some output, which counts as progress")

"""Copies the command's output, and watches it for progress."""

from __future__ import annotations

import os
import re
import select
import threading
from contextlib import suppress
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_TAIL = 16 * 1024


class Output:
    """Passes on what one attempt prints, and keeps its end and the time of its last progress."""

    def __init__(self, pattern: re.Pattern[str] | None, wake: Callable[[], None]) -> None:
        self.progressed = False
        self.progress_at = monotonic()
        self._pattern, self._wake = pattern, wake
        self._tail = b""
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def pipe_to(self, target: int) -> int:
        source, entry = os.pipe()
        self._threads.append(threading.Thread(target=self._copy, args=(source, target)))
        self._threads[-1].start()
        return entry

    def flush(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - monotonic()))

    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    @property
    def position(self) -> str:
        """How far the attempt has come by its output, or nothing."""
        return ""

    def _copy(self, source: int, target: int) -> None:
        line = ""
        while chunk := os.read(source, 64 * 1024):
            with self._lock:
                self._tail = (self._tail + chunk[-MAX_TAIL:])[-MAX_TAIL:]
            line = self._look_for_progress(line, chunk)
            # If nobody takes the output any more, training still goes on.
            with suppress(OSError):
                while chunk:
                    select.select([], [target], [])
                    with suppress(BlockingIOError):
                        chunk = chunk[os.write(target, chunk) :]
        os.close(source)

    def _look_for_progress(self, line: str, chunk: bytes) -> str:
        """Returns the unfinished line, which the next chunk may complete to a match."""
        if self._pattern:
            # A progress bar ends its lines with a carriage return.
            text = line + chunk.decode(errors="replace").replace("\r", "\n")
            if not self._pattern.search(text):
                return text.rpartition("\n")[2][-4096:]
        self.progress_at = monotonic()
        if not self.progressed:
            self.progressed = True
            self._wake()
        return ""

"""The agent's standard output and standard error, which a slow reader may block for any time."""

from __future__ import annotations

import os
import select
import threading
from contextlib import suppress


class Sink:
    """Writes in a thread of its own, in order, and drops nothing while there is a reader."""

    def __init__(self, target: int) -> None:
        self.backlog = 0
        """The number of bytes that have yet to be written."""
        self.changed = threading.Condition()
        self._target = target
        self._chunks: list[bytes] = []
        self._thread: threading.Thread | None = None

    def put(self, chunk: bytes) -> None:
        """Never blocks."""
        with self.changed:
            self._chunks.append(chunk)
            self.backlog += len(chunk)
            self.changed.notify_all()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self._chunks)
                data, self._chunks = b"".join(self._chunks), []
            self._write(memoryview(data))
            with self.changed:
                self.backlog -= len(data)
                self.changed.notify_all()

    def _write(self, data: memoryview) -> None:
        # If nobody takes the output any more, training still goes on.
        with suppress(OSError):
            while data:
                try:
                    data = data[os.write(self._target, data) :]
                except BlockingIOError:
                    select.select([], [self._target], [])


SINKS = {1: Sink(1), 2: Sink(2)}


def say(text: str) -> None:
    """Prints a line of the agent's own. Never blocks."""
    SINKS[2].put(f"training-agent: {text}\n".encode(errors="replace"))


def drain() -> None:
    """Returns when all has been written, however long that takes."""
    for sink in SINKS.values():
        with sink.changed:
            while sink.backlog:
                sink.changed.wait()

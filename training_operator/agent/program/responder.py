"""The hook's thread, which tells the agent what a process that uses a framework is doing.

The thread has a file PID-THREAD in the hook's directory "ranks". While the process imports
its framework or exits, and so has nothing to save, that is a plain file. Otherwise it is a named
pipe. The agent asks by opening the pipe, and the thread answers with one word.
While the hook's directory has an entry "looking", the answer is a description of the rank instead.
With an entry "watching", the description also says whether the rank is busy.
"""

from __future__ import annotations

import atexit
import ctypes
import os
import signal
import struct
import sys
import threading
from contextlib import suppress
from time import monotonic, sleep

from .activity import STOPPABLE, UNKNOWN, activity, lingers
from .conditions import import_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from . import Json

DIRECTORY = os.path.join(os.path.dirname(__file__), "ranks")
LOOKING = os.path.join(os.path.dirname(__file__), "looking")
WATCHING = os.path.join(os.path.dirname(__file__), "watching")
# A rank that has failed ends after this long, if only idle threads keep it alive.
LINGER_SECONDS = 3.0
# The longest that a stoppable process stands still while the agent decides.
HOLD_MILLISECONDS = 1000
# For this long, the thread looks again and again at a process whose activity it does not know.
SAMPLE_SECONDS = 0.2


class Responder:
    def __init__(self, framework: str, look: Callable[[bool], Json]) -> None:
        self._framework, self._look = framework, look
        self._pid, self._path, self._exiting = os.getpid(), "", False
        # With a handler, the agent's SIGURG wakes the main thread. termination.py says why.
        with suppress(ValueError):
            if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
                signal.signal(signal.SIGURG, lambda *_: None)

    def run(self) -> None:
        with suppress(Exception):
            # Signals are for the program's own threads. This also keeps SIGPIPE from killing it.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            _remove_files_of_ended_threads()
            name = f"{self._pid}-{threading.get_native_id()}"
            self._path = os.path.join(DIRECTORY, name)
            self._put_plain_file("new")
            while self._importing():
                sleep(0.02)
            if self._framework in sys.modules:
                self._put_pipe()
                while not self._exiting:
                    self._answer()

    def on_exit(self) -> None:
        """The main thread calls this, at any point of the other thread's work."""
        if self._pid == os.getpid():
            self._exiting = True
            if self._path:
                # With that thread's suffix, this could open its new pipe and wait for ever.
                self._put_plain_file("exit")

    def end_if_idle(self) -> None:
        """Python waits for every thread that is no daemon, even for one that sleeps for ever."""
        with suppress(Exception):
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            idle_since = monotonic()
            while monotonic() < idle_since + LINGER_SECONDS:
                sleep(0.05)
                idle_since = idle_since if lingers() else monotonic()
            os.write(2, b"training-agent: ending a failed rank that only idle threads keep alive\n")
            atexit._run_exitfuncs()
            os._exit(1)

    def _importing(self) -> bool:
        """A slow file system can take seconds before the module is even in sys.modules."""
        return getattr(import_lock(self._framework), "owner", None) is not None

    def _put_plain_file(self, suffix: str) -> None:
        open(f"{self._path}.{suffix}", "wb").close()
        os.rename(f"{self._path}.{suffix}", self._path)

    def _put_pipe(self) -> None:
        os.mkfifo(f"{self._path}.new")
        os.rename(f"{self._path}.new", self._path)
        if self._exiting:  # The pipe may have replaced the file of `on_exit`.
            self._put_plain_file("new")

    def _answer(self) -> None:
        # The thread waits with no file open, so a program may close all of its descriptors.
        pipe = os.open(self._path, os.O_WRONLY)
        try:
            # The next question gets a new pipe, so that this one has an end when it is closed.
            self._put_pipe()
            if self._exiting:  # What was opened may be the plain file, and so no question.
                return
            if (watches := os.path.exists(WATCHING)) or os.path.exists(LOOKING):
                with suppress(Exception):
                    os.write(pipe, ascii(self._look(watches)).encode())
                return
            # Calls through PyDLL keep the GIL.
            libc = ctypes.PyDLL(None)
            write, poll = libc.write, libc.poll
            until_closed = ctypes.create_string_buffer(struct.pack("ihh", pipe, 0, 0))
            found = _sample()
            write(pipe, found.encode(), len(found))
            if found == STOPPABLE:
                # Until the agent closes the pipe or kills the process, no save can begin.
                poll(until_closed, 1, HOLD_MILLISECONDS)
        finally:
            os.close(pipe)


def _sample() -> str:
    """A loop may spend only a small part of its time in anything that is known as a step."""
    deadline = monotonic() + SAMPLE_SECONDS
    with suppress(Exception):
        while monotonic() < deadline:
            if (found := activity()) != UNKNOWN:
                return found
            sleep(0.002)
    return UNKNOWN


def _remove_files_of_ended_threads() -> None:
    for name in os.listdir(DIRECTORY):
        # A file with a suffix is about to be renamed by its thread, which may well be alive.
        if not os.path.exists("/proc/{}/task/{}".format(*name.partition(".")[0].split("-"))):
            with suppress(OSError):
                os.unlink(os.path.join(DIRECTORY, name))

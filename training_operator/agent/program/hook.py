"""The agent's end of the hook, which is sitecustomize.py."""

from __future__ import annotations

import fcntl
import os
from ast import literal_eval
from contextlib import suppress

from .hook_routes import route_to_hook
from .processes import read
from .ranks import Ranks
from .step_counter import DIRECTORY as STEPS_DIRECTORY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from . import Json

_FILES = (
    *("sitecustomize", "watch", "intercept", "membership", "ending", "counters", "places"),
    *("responder", "activity", "inspection", "pace", "step_counter", "profiler", "loaders"),
    *("warm", "proxies", "proxy", "standby", "conditions", "journal", "preload", "replay"),
    *("rendezvous", "events", "launchers", "standby_watch"),
)
DESCRIBE_SECONDS = 1.0
# This holds the exceptions of all ranks of a pod, and is the most that needs no privileges.
PIPE_SIZE = 1024 * 1024
_F_SETPIPE_SZ = 1031


class Hook:
    """Puts the hook where Python finds it, and receives its reports. Raises OSError."""

    def __init__(self, parent: str) -> None:
        self.directory = os.path.join(parent, "hook")
        self.steps_directory = os.path.join(self.directory, STEPS_DIRECTORY)
        os.makedirs(os.path.join(self.directory, "ranks"), exist_ok=True)
        os.makedirs(self.steps_directory, exist_ok=True)
        self.ranks = Ranks(os.path.join(self.directory, "ranks"))
        for name in (f"{each}.py" for each in _FILES):
            with open(os.path.join(self.directory, name), "wb") as file:
                file.write(read(os.path.join(os.path.dirname(__file__), name)))
        self.variables = route_to_hook(self.directory, dict(os.environ))
        """The command needs these in order to load the hook."""
        path = os.path.join(self.directory, "exceptions")
        with suppress(FileExistsError):
            os.mkfifo(path)
        # Also open for writing, so that the pipe has no end when a writer goes.
        self.pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        with suppress(OSError):
            fcntl.fcntl(self.pipe, _F_SETPIPE_SZ, PIPE_SIZE)
        self._unfinished = b""

    def set_flag(self, name: str, value: bool) -> None:
        """With `stopping`, it is the agent that signals the command. responder.py has others."""
        with suppress(OSError):
            (os.mkdir if value else os.rmdir)(os.path.join(self.directory, name))

    def describe(self, pids: Collection[int], *, watch: bool) -> dict[int, Json]:
        """What each of these processes says of itself. One that holds the GIL says nothing.

        With `watch`, each takes a moment to tell whether it is `busy`.
        """
        flag = "watching" if watch else "looking"
        self.set_flag(flag, True)
        answers = self.ranks.describe(pids, DESCRIBE_SECONDS)
        self.set_flag(flag, False)
        return {pid: found for pid, text in answers.items() if (found := _parse(text))}

    def holds(self) -> list[str]:
        """The flags of the launchers that wait before they kill a rank."""
        with suppress(OSError):
            return [f"holds/{name}" for name in os.listdir(f"{self.directory}/holds")]
        return []

    def events(self) -> list[Json]:
        data = self._unfinished
        with suppress(BlockingIOError):
            while len(data) < PIPE_SIZE:
                data += os.read(self.pipe, 64 * 1024)
        *lines, self._unfinished = data.split(b"\n")
        return list(filter(None, (_parse(line.decode(errors="replace")) for line in lines if line)))


def _parse(text: str) -> Json | None:
    """The hook writes Python literals, since it can do that without an import."""
    with suppress(ValueError, SyntaxError):  # A full pipe cuts a line short.
        found = literal_eval(text)
        return found if isinstance(found, dict) else None
    return None

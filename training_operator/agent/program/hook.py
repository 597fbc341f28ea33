"""The agent's end of the hook, which is sitecustomize.py."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from .hook_routes import route_to_hook
from .processes import read
from .ranks import Ranks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json


class Hook:
    """Puts the hook where Python finds it, and receives its reports. Raises OSError."""

    def __init__(self, parent: str) -> None:
        self.directory = os.path.join(parent, "hook")
        os.makedirs(os.path.join(self.directory, "ranks"), exist_ok=True)
        self.ranks = Ranks(os.path.join(self.directory, "ranks"))
        for name in ("sitecustomize.py", "responder.py", "activity.py"):
            with open(os.path.join(self.directory, name), "wb") as file:
                file.write(read(os.path.join(os.path.dirname(__file__), name)))
        self.variables = route_to_hook(self.directory, dict(os.environ))
        """The command needs these in order to load the hook."""
        path = os.path.join(self.directory, "exceptions")
        with suppress(FileExistsError):
            os.mkfifo(path)
        # Also open for writing, so that the pipe has no end when a writer goes.
        self.pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._unfinished = b""

    def set_stopping(self, stopping: bool) -> None:
        """Tells the hook whether it is the agent that signals the command."""
        path = os.path.join(self.directory, "stopping")
        with suppress(OSError):
            if stopping:
                os.mkdir(path)
            else:
                os.rmdir(path)

    def events(self) -> list[Json]:
        data = self._unfinished
        with suppress(BlockingIOError):
            while True:
                data += os.read(self.pipe, 64 * 1024)
        *lines, self._unfinished = data.split(b"\n")
        events = []
        for line in filter(None, lines):
            with suppress(ValueError):  # A full pipe cuts a line short.
                events.append(json.loads(line))
        return events

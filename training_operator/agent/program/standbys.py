"""The agent's end of warm starts: it keeps one standby for each Python process that lasts.

Each standby is the child of a thread of its own, so it is none of the attempt's processes until a
proxy has taken it. standby.py is what runs inside.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from ast import literal_eval
from contextlib import suppress

from . import memory
from .conditions import key_of
from .membership import RANK_PID
from .processes import descendants, read, send
from .proxies import DIRECTORY, find_proxy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from . import Json

# While CPUs are short, a standby that loads takes so many percent of one.
CPU_PERCENT = 5
# What Python takes before any import, and what a proxy adds.
BASE_BYTES = 24 * 2**20
# Memory is checked often enough for a program that takes this much in a second.
BYTES_PER_SECOND = 16 * 2**30
MIN_CHECK_SECONDS, MAX_CHECK_SECONDS = 0.02, 1.0
# A standby whose import turns out to be unsafe is started anew, with less, at most this often.
MAX_TRIES = 4
_NO_ROOM = "there was no room for standbys under the memory limit"


class Standbys:
    def __init__(self, hook: str, wake: Callable[[], None], cpu_share: float) -> None:
        """Raises OSError."""
        self._directory, self._wake = os.path.join(hook, DIRECTORY), wake
        # A standby's probe has a rank's variables. One more tells its hook that it is a helper.
        self._settings = {"share": cpu_share, "as helper": {RANK_PID: "0"}}
        os.makedirs(self._directory, exist_ok=True)
        for name in os.listdir(self._directory):  # They are an earlier container's.
            _remove(os.path.join(self._directory, name))
        # Idle standbys exit when this pipe ends.
        self._lifeline, self._our_end = os.pipe()
        self._standbys: list[_Standby] = []
        self._newest: list[_Standby] = []
        self._limits: dict[str, tuple[str, str]] = {}
        """By a standby's key, the import before which it has to stop, and why."""
        self._ended: list[tuple[int, int]] = []
        self.is_loaded = False
        self._why_none = "its container is new"

    def begin_attempt(self) -> str:
        """Returns why a standby is missing, if one is."""
        why = "" if self._newest and all(e.is_idle for e in self._newest) else self._why_none
        self.is_loaded, self._why_none = False, "the attempt before ended before its first steps"
        return why

    @property
    def at_work(self) -> bool:
        """Whether a standby runs as a process of the attempt."""
        return any(each.is_taken for each in self._standbys)

    def reap(self) -> list[tuple[int, int]]:
        """The id and the wait status of each such process that has ended since the last call."""
        return [self._ended.pop(0) for _ in range(len(self._ended))]

    def load(self) -> None:
        """Starts standbys for the attempt's present processes, once in each attempt."""
        if self.is_loaded:
            return
        self.is_loaded = True
        self.dismiss("no Python process with libraries has lasted")
        threading.Thread(target=self._keep, args=(self._standbys,), daemon=True).start()

    def dismiss(self, why: str) -> None:
        for each in self._standbys:
            each.dismiss()
        self._newest = []
        self._standbys, self._why_none = [e for e in self._standbys if e.is_taken], why

    def _keep(self, standbys: list[_Standby]) -> None:
        """Runs in a thread, since the agent's loop may spend a second on a look at the ranks."""
        try:
            recipes = list(filter(None, map(_recipe_of, descendants())))
            needed = sum(BASE_BYTES + sum(e["memory"] for e in r["imports"]) for r in recipes)
            free, spare = memory.room()
            if recipes and needed > spare:
                self._why_none = _NO_ROOM
                return
            self._newest = new = [_Standby(self, recipe) for recipe in recipes]
            standbys += new
            pause = threading.Event()
            while standbys is self._standbys and spare > 0 and any(e.is_idle for e in new):
                seconds = min(max(free / BYTES_PER_SECOND, MIN_CHECK_SECONDS), MAX_CHECK_SECONDS)
                pause.wait(seconds)
                free, spare = memory.room()
            if spare <= 0:
                self._why_none = "the standbys were ended, as memory got short"
        except (OSError, LookupError, ValueError, RuntimeError) as error:
            self._why_none = f"standbys cannot be kept: {error!r}"
        for each in standbys:
            each.dismiss()


class _Standby:
    def __init__(self, owner: Standbys, recipe: Json) -> None:
        self._owner, self._recipe, self._key = owner, recipe, key_of(recipe["start"])
        self._pid, self._is_dismissed, self._has_ended = 0, False, False
        self._lock = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def _slot(self) -> str:
        return os.path.join(self._owner._directory, str(self._pid))

    @property
    def is_taken(self) -> bool:
        return not self._has_ended and os.path.exists(f"{self._slot}/taken")

    @property
    def is_idle(self) -> bool:
        return not (self._has_ended or self._is_dismissed or self.is_taken)

    def dismiss(self) -> None:
        with self._lock:
            self._is_dismissed = True
            try:
                # A proxy makes a directory of this name. Whoever comes first has the standby.
                os.symlink("dismissed", f"{self._slot}/taken")
            except OSError:
                if self.is_taken:
                    return
            if self._pid:
                send(self._pid, signal.SIGKILL)

    def _run(self) -> None:
        owner = self._owner
        try:
            for _ in range(MAX_TRIES):
                if not self._try():
                    break
        except OSError as error:
            owner._why_none = f"a standby cannot start: {error.strerror}"
        self._has_ended = True
        owner._wake()

    def _try(self) -> bool:
        """Returns when the standby has ended. True if another with fewer imports may do better."""
        owner, imports = self._owner, self._recipe["imports"]
        name, why = owner._limits.get(self._key, ("", ""))
        for index, entry in enumerate(imports):
            if entry["opens"] or entry["name"] == name:
                why = why if entry["name"] == name else "opens a device or a socket"
                name, imports = entry["name"], imports[:index]
                break
        if not any("-packages/" in each["file"] for each in imports):
            owner._why_none = f"importing {name} {why}"
            return False
        with self._lock:
            if self._is_dismissed:
                return False
            process = self._launch({**self._recipe, "imports": imports, **owner._settings})
            self._pid = process.pid
            _remove(f"{self._slot}.status")  # A proxy that was killed has left it.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with self._lock:
            status = process.returncode = os.waitpid(process.pid, 0)[1]
            slot, was_taken, limit = self._slot, self.is_taken, ""
            with suppress(OSError):
                limit = os.readlink(f"{slot}/limit")
            if was_taken:
                owner._ended.append((process.pid, status))
                if proxy := find_proxy(process.pid):
                    # Without the status, the proxy ends as if killed.
                    with suppress(OSError):
                        os.symlink(str(status), f"{slot}.status")
                    send(proxy, signal.SIGCHLD)
            elif not (self._is_dismissed or os.path.exists(f"{slot}/claimed")):
                owner._why_none = "the standbys have ended early"
            self._pid = 0
            _remove(slot)
        if limit:
            name, _, why = limit.partition(" ")
            owner._limits[self._key] = name, why
        return bool(limit)

    def _launch(self, recipe: Json) -> subprocess.Popen[bytes]:
        owner, script = self._owner, os.path.join(os.path.dirname(__file__), "standby_launch.py")
        path = os.path.join(owner._directory, f"recipe-{threading.get_ident()}")
        # The variables may hold secrets, so the file has no name.
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "w+") as file:
            os.unlink(path)
            file.write(ascii(recipe))
            file.seek(0)
            passed = file.fileno(), owner._lifeline
            # Python sets up its streams by their kinds as it starts.
            kinds = recipe["start"]["inherited"]["standard streams"]
            streams = [subprocess.PIPE if each == "pipe" else subprocess.DEVNULL for each in kinds]
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    script,
                    owner._directory,
                    *map(str, passed),
                    self._key,
                ],
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=passed,
            )
        if process.stdin:
            process.stdin.close()
        return process


def _recipe_of(pid: int) -> Json | None:
    """The process's journal, if it has one."""
    with suppress(OSError, ValueError, SyntaxError):
        for path in _journals(pid):
            start, *lines = map(literal_eval, read(path).decode().split("\n")[:-1])
            own = {file: then for each in lines[::-1] for file, then in each.get("own", {}).items()}
            return {"start": start, "imports": [e for e in lines if "name" in e], "own": own}
    return None


def _journals(pid: int) -> Iterator[str]:
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.readlink(path := f"/proc/{pid}/fd/{number}").endswith(
                f"/journal-{pid} (deleted)"
            ):
                yield path


def _remove(path: str) -> None:
    with suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
            return
        for name in os.listdir(path):
            _remove(os.path.join(path, name))
        os.rmdir(path)

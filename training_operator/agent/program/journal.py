"""Notes which libraries a process imports, so that a standby can import them ahead of time.

It runs inside the process, as a part of the hook. The journal is a file with no name, which the
agent reads through /proc. Its first line describes the start, and each other line one import that
no library's import has caused. It ends at the first optimizer step.
"""

from __future__ import annotations

import _thread
import _weakref
import os
import sys

from . import conditions
from .conditions import file_of, is_own_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from . import Json

HERE = os.path.dirname(__file__)
MAX_IMPORTS = 5000


class Journal:
    def __init__(self, start: Json, has_joined: Callable[[], bool]) -> None:
        self._has_joined = has_joined
        self._thread = os.getpid(), _thread.get_ident()
        self._unwritten: list[Json] = [start]
        self._file: tuple[int, int] | None = None
        self._count = 0
        self._open: list[tuple[str, object]] = []
        self._environment = dict(os.environ)
        self._variables: dict[str, str | None] = {}
        """Those that the process has set, other than by importing a library."""
        self._own_modules, self._own_files = {"__main__"}, {}
        if os.path.isfile(sys.argv[0]):
            self._own_files[os.path.abspath(sys.argv[0])] = conditions.stamp(sys.argv[0])
        self.paths_of_libraries: set[str] = set()
        """The entries that imports have added to sys.path."""

    def add_preloaded(self, imports: Sequence[Json]) -> None:
        self._unwritten += imports
        self._write()

    def close(self) -> None:
        self._count = MAX_IMPORTS

    def on_import(self, name: str) -> None:
        if self._count >= MAX_IMPORTS or self._thread != (os.getpid(), _thread.get_ident()):
            return
        if self._open and not is_own_file(file_of(sys.modules.get(self._open[-1][0]))):
            return
        if name.startswith(__package__) or (lock := conditions.import_lock(name)) is None:
            return
        self._note_variables()
        main = file_of(sys.modules["__main__"])
        if is_own_file(main):
            self._own_files.setdefault(os.path.abspath(main), conditions.stamp(main))
        entry = {
            "name": name,
            "variables": dict(self._variables),
            "path": [each for each in sys.path if each not in self.paths_of_libraries],
            "settings": conditions.settings(),
            "joined": self._has_joined(),
            "writes": False,
        }
        own = {*self._own_modules, *(each for each, _ in self._open)}
        if _is_asked_by_own_code() and name not in getattr(sys, "stdlib_module_names", ()):
            entry["patches"] = conditions.patches(own)
        before = conditions.connections(), _memory(), list(sys.path)
        # Python drops the module's lock when the import has ended, and so calls this back.
        ending = _weakref.ref(lock, lambda _: self._on_imported(entry, *before))
        self._open.append((name, (ending, entry)))

    def on_write(self) -> None:
        if self._open:
            self._open[-1][1][1]["writes"] = True  # type: ignore[index]

    def _note_variables(self) -> None:
        now = dict(os.environ)
        for name in conditions.differences(self._environment, now):
            self._variables[name] = now.get(name)
        self._environment = now

    def _on_imported(
        self, entry: Json, connections: set[tuple[int, str]], memory: int, path: list[str]
    ) -> None:
        try:
            name = entry["name"]
            self._open = [each for each in self._open if each[0] != name]
            if self._thread[0] != os.getpid():
                return
            file = file_of(module := sys.modules.get(name))
            if is_own_file(file):
                self._own_modules.add(name)
                self._own_files[file] = conditions.stamp(file)
                self._write()
                return
            self._environment = dict(os.environ)
            self.paths_of_libraries.update(set(sys.path) - set(path))
            is_namespace = not file and hasattr(module, "__path__")
            if module is None or is_namespace:
                return
            opened = sorted(target for _, target in conditions.connections() - connections)
            entry.update(file=file, opens=opened[:1], memory=max(_memory() - memory, 0))
            self._unwritten.append(entry)
            self._count += 1
            self._write()
        except Exception:
            self.close()

    def _write(self) -> None:
        """A process that imports only the standard library has no journal."""
        if self._file is None:
            if not any("-packages/" in each.get("file", "") for each in self._unwritten):
                return
            path = f"{HERE}/journal-{os.getpid()}"
            number = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.unlink(path)
            self._file = number, os.fstat(number).st_ino
        number, inode = self._file
        # A program may have closed the descriptor, and opened a file of its own.
        if os.fstat(number).st_ino == inode:
            lines = [*self._unwritten, *([{"own": self._own_files}] if self._own_files else [])]
            os.write(number, "".join(f"{each!a}\n" for each in lines).encode())
        self._unwritten, self._own_files = [], {}


def _is_asked_by_own_code() -> bool:
    frame = sys._getframe(3)
    while frame.f_back and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return is_own_file(frame.f_code.co_filename)


def _memory() -> int:
    """The bytes that this process shares with no other."""
    resident, shared = map(int, conditions.read_text("/proc/self/statm").split()[1:3])
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")

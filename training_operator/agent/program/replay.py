"""Follows a script that runs in a standby, as it asks for the modules that are loaded already.

Each import has its output at that moment. If the script has set a variable otherwise than the
standby had for the import, the process starts again, cold.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from opcode import opmap

from . import conditions
from .conditions import differences, is_of_an_attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .preload import Preload


class Replay:
    def __init__(self, preload: Preload, start_cold: Callable[[str], None]) -> None:
        self._preload, self._start_cold = preload, start_cold
        self._environment: dict[str, str] = {}
        self._pid = 0
        self._reached = 0
        self._specs: list[list[ModuleSpec]] = []
        for index, loaded in enumerate(preload.loaded):
            specs = (vars(each).get("__spec__") for each in _plain_modules(loaded.modules))
            self._specs.append([each for each in specs if type(each) is ModuleSpec])
            watched = self._watched_kind(index)
            for spec in self._specs[-1]:
                spec.__class__ = watched

    def begin(self) -> None:
        self._environment, self._pid = dict(os.environ), os.getpid()

    def end(self) -> None:
        """The script trains, and so it has imported what it needs for that."""
        self._pid = 0
        self._release(len(self._specs))

    def _watched_kind(self, index: int) -> type[ModuleSpec]:
        def on_import(_: object) -> bool:
            try:  # noqa: SIM105
                self._reach(index)
            except Exception:
                pass
            return False

        # Python asks a loaded module's spec whether it is still loading, whenever it is imported.
        return type("ModuleSpec", (ModuleSpec,), {"_initializing": property(on_import)})

    def _release(self, end: int) -> None:
        for specs in self._specs[self._reached : end]:
            for spec in specs:
                spec.__class__ = ModuleSpec
        self._reached = end

    def _reach(self, index: int) -> None:
        if self._pid != os.getpid() or index < self._reached or not _is_imported_by_program():
            return
        *passed, asked = self._preload.loaded[self._reached : index + 1]
        self._release(index + 1)
        entry = asked.entry
        reads = asked.reads.union(*(each.reads for each in passed))
        replayed = {name for each in passed if each.is_native for name in each.entry["variables"]}
        for name in differences({**self._environment, **entry["variables"]}, os.environ):
            is_native = (asked.is_native or name in replayed) and not is_of_an_attempt(name)
            if name in reads or (is_native and not entry["joined"]):
                self._start_cold(
                    f"the script sets {name} otherwise before it imports {entry['name']}"
                )
        if not entry["joined"] and "patches" in entry:
            path = [each for each in sys.path if each not in self._preload.paths]
            now = {**conditions.settings(), "sys.path": path}
            for name, value in {**entry["settings"], "sys.path": entry["path"]}.items():
                if now.get(name) != value:
                    self._start_cold(f"{name} differs as the script imports {entry['name']}")
        for each in (*passed, asked):
            for stream, output in zip((sys.__stdout__, sys.__stderr__), each.output):
                if stream and output:
                    stream.buffer.write(output)
                    stream.flush()


def _plain_modules(names: list[str]) -> list[object]:
    """A module that loads itself at the first look at it is left alone."""
    modules = (sys.modules.get(name) for name in names)
    plain = type(sys).__getattribute__
    return [each for each in modules if each and type(each).__getattribute__ is plain]


def _is_imported_by_program() -> bool:
    """Python also asks the spec when an attribute is missing, as code that scans modules finds."""
    caller = sys._getframe(3)
    if str(caller.f_globals.get("__name__")).startswith(__package__):
        return False
    code = caller.f_code
    return "importlib" in code.co_filename or code.co_code[caller.f_lasti] == opmap["IMPORT_NAME"]

"""Imports a journal's libraries in a standby, and keeps what they have come to depend on.

Some imports must not come early, and the standby stops before the first of them. Where that shows
only afterwards, the standby gives up, and the agent starts another that stops in time.

An import must wait if it opens a device or a socket, draws or seeds random numbers, sets signal or
log handlers, or leaves a child process. So must one that follows a change of directory, of
PyTorch's default type or device, or of JAX's precision, or a patch of a library.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys
from time import time_ns

from . import conditions
from .conditions import differences, file_of, is_own_file, read_text, stamp
from .intercept import Intercepted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

    from . import Json

HERE = os.path.dirname(__file__)
# A framework calls these just before it takes a device's memory.
_TAKES_DEVICE = (("torch._C", "_cuda_init"), ("jax._src.xla_bridge", "_init_backend"))


class Loaded:
    """One import of the journal, as it went in the standby."""

    def __init__(self, entry: Json) -> None:
        self.entry = entry
        self.reads: set[str] = set()
        self.modules: list[str] = []
        self.is_native = False
        """Whether it has loaded a library's native code, which can read any variable."""
        self.output = b"", b""


class Preload:
    def __init__(self, rest: Callable[[], None], give_up: Callable[[str, str], NoReturn]) -> None:
        """`rest` is called before each module. `give_up` gets the import's name, and why."""
        self._rest, self._give_up = rest, give_up
        self.loaded: list[Loaded] = []
        self.variables: dict[str, str | None] = {}
        """Those that the imports have set."""
        self.paths: list[str] = []
        """The entries that the imports have added to sys.path."""
        self.reads_arguments = self.writes = False
        self._began_at, self._environment = time_ns(), dict(os.environ)
        self._current = Loaded({})
        self._searched: set[str] = set()
        self._listings: dict[str, set[str]] = {}
        self._stamps: dict[str, object] = {}
        self._own_packages: set[str] = set()
        self._path = list(sys.path)

    def load(self, entry: Json) -> bool:
        """Imports the entry's module. False if it must wait for the script."""
        early = next((e.entry for e in self.loaded[::-1] if not e.entry["joined"]), {})
        # A rank that has joined its peers cannot start again without failing them.
        late = differences(early.get("variables", {}), entry["variables"])
        late = late if entry["joined"] else []
        if entry["opens"] or entry["settings"] != conditions.settings():
            return False
        if "patches" in entry and not set(entry["patches"]) <= set(conditions.patches(())):
            return False
        set_variables({**self._environment, **self.variables, **entry["variables"]})
        sys.path[:] = path = [*entry["path"], *self.paths]
        for directory in set(entry["path"]) - self._listings.keys():
            self._listings[directory] = _listing(directory)
            self._own_packages.update(_installed_from_source(directory))
        self._current = loaded = Loaded(entry)
        environment, modules, effects = dict(os.environ), set(sys.modules), _effects()
        self._import(entry["name"])

        changed = differences(environment, os.environ)
        loaded.modules = [name for name in sys.modules if name not in modules]
        files = [file_of(sys.modules[name]) for name in loaded.modules]
        loaded.is_native = any(e.endswith(".so") and "-packages/" in e for e in files)
        now = _effects()
        if found := [name for name in effects if effects[name] != now.get(name)]:
            self._stop(f"changes {found[0]}")
        if found := [name for name in changed if name in entry["variables"]]:
            self._stop(f"sets {found[0]}, as the script does")
        if found := [e for e in late if e in loaded.reads or _may_be_native(loaded, e)]:
            self._stop(f"may read {found[0]}, which the script sets late")
        if (
            sys.path[: len(path)] != path
            or file_of(sys.modules.get(entry["name"])) != entry["file"]
        ):
            self._stop("changes where modules are found")
        self.paths += sys.path[len(path) :]
        self.variables.update({name: os.environ.get(name) for name in changed})
        self._stamps.update({file: stamp(file) for file in files if file})
        self.loaded.append(loaded)
        return True

    def finish(self) -> None:
        """Leaves the process as it started, but for what the libraries have done."""
        sys.path[:] = [*self._path, *self.paths]
        mapped = (line.split(None, 5)[5:] for line in read_text("/proc/self/maps").split("\n"))
        libraries = {each[0] for each in mapped if each and ".so" in each[0]}
        self._stamps.update({file: stamp(file) for file in libraries - self._stamps.keys()})

    def changed_file(self) -> str:
        """A file that a cold start would find otherwise than the standby has, if there is any."""
        for file, before in self._stamps.items():
            now = stamp(file)
            is_generated = os.path.dirname(file) in self.paths
            if now != before or (now and now[2] > self._began_at and not is_generated):
                return file
        for directory, listed in self._listings.items():
            for name in listed ^ _listing(directory):
                if "-packages" in directory or name.partition(".")[0] in self._searched:
                    return os.path.join(directory, name)
        return ""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Python calls this for each import. It finds what the other finders do."""
        self._rest()
        self._searched.add(name)
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := getattr(finder, "find_spec", lambda *_: None)(name, path, target):
                if spec.has_location and conditions.import_lock(name) and self._is_own(spec):
                    self._stop(f"leads to the job's own module {name}")
                return spec
        return None

    def _is_own(self, spec: Any) -> bool:
        if os.path.dirname(spec.origin) in (HERE, *sys.path[len(self._current.entry["path"]) :]):
            return False
        return is_own_file(spec.origin) or spec.name.partition(".")[0] in self._own_packages

    def _stop(self, why: str) -> NoReturn:
        self._give_up(self._current.entry["name"], why)

    def _import(self, name: str) -> None:
        replaced = list(self._spies())
        originals = [getattr(owner, attribute) for owner, attribute, _ in replaced]
        for owner, attribute, spy in replaced:
            setattr(owner, attribute, spy)
        sys.meta_path.insert(0, self)
        self.writes, references = False, sys.getrefcount(sys.argv)
        try:
            __import__(name)
        except BaseException as error:
            self._stop(f"raises {type(error).__name__}")
        sys.meta_path.remove(self)
        # A library that has kept the list of arguments would miss a change.
        self.reads_arguments |= sys.getrefcount(sys.argv) > references
        for (owner, attribute, _), original in zip(replaced, originals):
            setattr(owner, attribute, original)
        output = _take_output()
        # The script may have turned warnings off before the import.
        if self._current.entry["writes"] or not self.writes:
            self._current.output = output

    def _spies(self) -> Iterator[tuple[Any, str, object]]:
        kind, reads = type(os.environ), self._current.reads
        copied: set[object] = set()
        get, iterate = kind.__getitem__, kind.__iter__

        def on_get(environment: Any, name: Any) -> Any:
            # A copy of all variables, as for a child process, depends on none of them.
            if name in copied:
                copied.remove(name)
            else:
                reads.add(os.fsdecode(name))
            return get(environment, name)

        def on_iterate(environment: Any) -> Any:
            names = list(iterate(environment))
            copied.update(names)
            return iter(names)

        yield sys, "argv", _Arguments(sys.argv, self)
        yield kind, "__getitem__", on_get
        yield kind, "__iter__", on_iterate
        for module, name in _TAKES_DEVICE:
            if function := getattr(sys.modules.get(module), name, None):
                stop = Intercepted(function, lambda *_: self._stop("uses a device"), None)
                yield sys.modules[module], name, stop


class _Arguments(list):  # type: ignore[type-arg]
    """Stands in for sys.argv, and notes whether more than the program's name is read."""

    def __init__(self, arguments: list[str], preload: Preload) -> None:
        super().__init__(arguments)
        self._preload = preload

    def __getitem__(self, index: Any) -> Any:
        self._preload.reads_arguments |= index != 0
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[str]:
        self._preload.reads_arguments = True
        return super().__iter__()

    def __contains__(self, item: object) -> bool:
        self._preload.reads_arguments = True
        return super().__contains__(item)


def _may_be_native(loaded: Loaded, variable: str) -> bool:
    return loaded.is_native and not conditions.is_of_an_attempt(variable)


def set_variables(wanted: dict[str, str | None] | dict[str, str]) -> None:
    for name in differences(os.environ, wanted):
        if (value := wanted.get(name)) is None:
            del os.environ[name]
        else:
            os.environ[name] = value


def _effects() -> Json:
    """What a script may have set up before an import. The import must leave that as it is."""
    modules = sys.modules
    found: Json = {
        "the open devices and sockets": conditions.connections(),
        "the signal handlers": [_signal.getsignal(number) for number in range(1, 32)],
        "the directory": os.getcwd(),
        "the child processes": _has_children(),
        "the CPU affinity": os.sched_getaffinity(0),
        "JAX's devices": bool(getattr(modules.get("jax._src.xla_bridge"), "_backends", None)),
    }
    if "logging" in modules:
        found["the log handlers"] = list(modules["logging"].root.handlers)
    if "random" in modules:
        found["Python's random numbers"] = modules["random"].getstate()
    if "numpy.random" in modules:
        state = modules["numpy.random"].get_state()
        found["NumPy's random numbers"] = state[1].tobytes(), state[2:]
    if generator := getattr(modules.get("torch"), "default_generator", None):
        found["PyTorch's random numbers"] = generator.get_state().tolist()
    return found


def _has_children() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def _take_output() -> tuple[bytes, bytes]:
    """Until the hand-over, standard output and standard error are files of the standby's own."""
    found = []
    for number, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
        if stream:
            stream.flush()
        found.append(os.pread(number, os.fstat(number).st_size, 0))
        os.ftruncate(number, 0)
    return found[0], found[1]


def _listing(directory: str) -> set[str]:
    try:
        return set(os.listdir(directory or ".")) - {"__pycache__"}
    except OSError:
        return set()


def _installed_from_source(directory: str) -> Iterator[str]:
    """The packages that `pip install .` or `pip install git+...` has put into the directory."""
    for name in _listing(directory):
        try:
            about = os.path.join(directory, name)
            source = read_text(f"{about}/direct_url.json") if name.endswith(".dist-info") else ""
            from_source = '"dir_info"' in source or '"vcs_info"' in source
            # conda's packages keep this file from their own build.
            if from_source and "conda" not in read_text(f"{about}/INSTALLER"):
                for line in read_text(f"{about}/RECORD").split("\n"):
                    yield line.partition("/")[0].partition(".")[0]
        except OSError:
            pass

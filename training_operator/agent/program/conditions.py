"""The conditions under which a process starts and imports. A standby must have had the same.

It runs inside every Python process of the command, as a part of the hook.

The conditions are the interpreter, script, directory, user, limits, CPU affinity, variables, and
the files of the script and libraries. Arguments, and variables such as RANK, count only if a
library read them as it loaded. A process with a terminal as a standard stream starts cold.
"""

from __future__ import annotations

import os
import sys

from .membership import ALL_PODS, RANK_PID
from .places import is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

    from . import Json

# Launchers and the operator change these between attempts, and no native library reads them as it
# loads. Any other variable may be read there, where nothing shows it.
_OF_AN_ATTEMPT = {
    *("TRAINING_ATTEMPT", RANK_PID, "MASTER_ADDR", "MASTER_PORT", "RANK"),
    *("WORLD_SIZE", "NODE_RANK", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE"),
    *("COORDINATOR_ADDRESS", "NUM_PROCESSES", "PROCESS_ID", "JAX_COORDINATOR_ADDRESS"),
    *("JAX_NUM_PROCESSES", "JAX_PROCESS_ID", ALL_PODS),
}
_PREFIXES_OF_AN_ATTEMPT = ("TORCHELASTIC_", "PET_")
_INHERITED = (
    *("Umask", "Uid", "Gid", "Groups", "CapEff", "NoNewPrivs", "Seccomp", "THP_enabled"),
    *("SigBlk", "SigIgn", "Mems_allowed_list"),
)
_HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/shm/")
# glibc keeps signals 32 and 33 to itself, and posix_spawn() leaves them ignored.
_RESERVED_SIGNALS = 3 << 31


def is_of_an_attempt(variable: str) -> bool:
    return variable in _OF_AN_ATTEMPT or variable.startswith(_PREFIXES_OF_AN_ATTEMPT)


def differences(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def scheduled_seconds(thread: str) -> tuple[float, float] | None:
    """For a thread's directory in /proc, how long it has run and how long it has waited to."""
    try:
        ran, waited, _ = read_text(f"{thread}/schedstat").split()
    except OSError:
        return None
    return int(ran) / 1e9, int(waited) / 1e9


def describe_start() -> Json:
    """What this process has been started with. Call it before any of its own code runs."""
    command = read_text("/proc/self/cmdline").split("\0")[:-1]
    entries = (each.partition("=") for each in read_text("/proc/self/environ").split("\0"))
    return {
        "program": command[: len(command) - len(sys.argv) + 1],
        "arguments": sys.argv[1:],
        "variables": {name: value for name, _, value in entries if name},
        "descriptors": sorted(open_files()),
        "inherited": _inherited(),
    }


def key_of(start: Json) -> str:
    """A process looks for a standby with the same key."""
    text = ascii((start["program"], start["variables"].get("LOCAL_RANK")))
    return str(int.from_bytes(text.encode(), "big") % (2**89 - 1))


def _inherited() -> Json:
    lines = (line.partition(":") for line in read_text("/proc/self/status").split("\n"))
    found: Json = {name: value.strip() for name, _, value in lines if name in _INHERITED}
    for mask in ("SigBlk", "SigIgn"):
        found[mask] = int(found[mask], 16) & ~_RESERVED_SIGNALS
    if os.path.exists("/proc/self/numa_maps"):
        with open("/proc/self/numa_maps", "rb", buffering=0) as file:
            found["NUMA policy"] = file.read(64).split()[1]
    return {
        **found,
        "interpreter": os.readlink("/proc/self/exe"),
        "sys.executable": sys.executable,
        "sys.path": list(sys.path),
        "directory": os.getcwd(),
        "resource limits": read_text("/proc/self/limits"),
        "CPU affinity": sorted(os.sched_getaffinity(0)),
        "priority": os.nice(0),
        "scheduling policy": os.sched_getscheduler(0),
        "cgroup": read_text("/proc/self/cgroup"),
        "namespaces": [os.readlink(f"/proc/self/ns/{each}") for each in ("mnt", "net", "ipc")],
        "standard streams": [_kind(each) for each in (sys.stdin, sys.stdout, sys.stderr)],
    }


def _kind(stream: object) -> str:
    if stream is None or stream.isatty():  # type: ignore[attr-defined]
        return "other"
    return "file" if stream.seekable() else "pipe"  # type: ignore[attr-defined]


def open_files() -> dict[int, str]:
    found = {}
    for name in os.listdir("/proc/self/fd"):
        try:  # noqa: SIM105 (contextlib would cost every process an import.)
            found[int(name)] = os.readlink(f"/proc/self/fd/{name}")
        except OSError:
            pass
    return found


def connections() -> set[tuple[int, str]]:
    """The devices and sockets that this process has open."""
    return {
        (number, target)
        for number, target in open_files().items()
        if target.startswith(("/dev/", "socket:")) and not target.startswith(_HARMLESS_DEVICES)
    }


def settings() -> Json:
    """What a script may set before an import, and the imported library may then depend on."""
    found: Json = {"the directory": os.getcwd()}
    if (dtype := getattr(sys.modules.get("torch"), "get_default_dtype", None)) is not None:
        default = getattr(vars(sys.modules["torch"]).get("_GLOBAL_DEVICE_CONTEXT"), "__dict__", {})
        found["PyTorch's defaults"] = str(dtype()), bool(default.get("device_context"))
    if (config := getattr(sys.modules.get("jax"), "config", None)) is not None:
        found["JAX's precision"] = config.jax_enable_x64
    return found


def patches(own: Collection[str]) -> list[str]:
    """The modules that have been blocked or made up, and the places of own code in libraries."""
    found, kinds = [], (type(patches), type)
    for name, module in list(sys.modules.items()):
        if name.startswith("_") or name.count(".") > 2 or name in own:
            continue
        # A lazy module must not be woken by a look at an attribute.
        members = object.__getattribute__(module, "__dict__") if _is_module(module) else {}
        if "." not in name and (module is None or (members and members.get("__spec__") is None)):
            found.append(name)
        elif "-packages/" in str(members.get("__file__")):
            for member, value in list(members.items()):
                if type(value) in kinds and getattr(value, "__module__", None) in own:
                    found.append(f"{name}.{member}")
    return sorted(found)


def _is_module(module: object) -> bool:
    return issubclass(type(module), type(sys))


def file_of(module: object) -> str:
    found = object.__getattribute__(module, "__dict__") if _is_module(module) else {}
    return file if isinstance(file := found.get("__file__"), str) else ""


def is_own_file(file: str) -> bool:
    return bool(file) and is_own(file)


def stamp(path: str) -> tuple[int, int, int] | None:
    """It changes whenever the file does. The last part is the time of the latest change."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


def import_lock(name: str) -> object:
    """It exists from the beginning of the module's import to its end. A mere search takes none."""
    return getattr(sys.modules["_frozen_importlib"], "_module_locks", {}).get(name, lambda: None)()

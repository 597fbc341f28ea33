"""Picks from an error the line that explains it, and tells what kind of fault that is."""

from __future__ import annotations

import re

from ..protocol import Category, Certainty
from .finding import MAX_MESSAGE, Finding
from .places import places, relative
from .tracebacks import Link, embedded_in

MAX_LINE = 500
MAX_PLACES = 5

# These are a rank's own faults, even inside an error of NCCL's. The first that matches decides.
_OWN_FAULTS: tuple[tuple[Category, str], ...] = (
    (
        "Device",
        r"\bECC error|ECC_UNCORRECTABLE|fallen off the bus|GPU is lost|NVLink error|Xid \d+"
        r"|NVLINK_UNCORRECTABLE|nvlink or a hardware error|CUDA error: unknown error"
        r"|device\(s\) is/are busy or unavailable|unspecified launch failure|LAUNCH_FAILED",
    ),
    (
        "OutOfMemory",
        r"(?i:out of (shared )?memory|can(no|')t allocate memory)|^\w*MemoryError|bad_alloc"
        r"|_ALLOC_FAILED|insufficient shared memory|creating shared memory segment"
        r"|unable to (write to file </torch_|allocate shared memory)",
    ),
    (
        "Program",
        r"device-side assert|illegal (memory access|instruction)|misaligned address"
        r"|invalid device ordinal|Duplicate GPU detected|nccl(InvalidUsage|InvalidArgument)",
    ),
    ("Network", r"EADDRINUSE|(?i:address already in use)"),
    ("Unknown", r"CUDA error: |Cuda failure|ncclUnhandledCudaError"),
)
# A GPU's neighbours on NVLink may report this for its fault.
_MAY_BE_A_NEIGHBOURS = r"unspecified launch failure|LAUNCH_FAILED|(?i:nvlink)"
# What a rank says when a peer has failed.
ECHO = (
    r"Dist(Backend|Network|Store)Error|Rendezvous(Connection|Closed|Timeout)Error"
    r"|gloo/transport|Gloo \w[\w -]* failed|Connection closed by (remote )?peer|monitoredBarrier"
    r"|NCCL (error|communicator was aborted)|nccl(Remote|System)Error|collective operation timeout"
    r"|remote process exited|JAX distributed service detected|Coordination ?ServiceError"
    r"|(?i:barrier (failed|timed out))|HorovodInternalError"
)
# Ranks that disagree about a collective are the program's fault, and no single rank's.
_MISMATCH = r"collective mismatch|mismatch between collectives"
_LOST_CONNECTION = r"(?i)connection (reset|closed|refused)|broken pipe|time(d )?out"
_TIME_OUT = r"(?i)time(d )?out|monitoredBarrier|DEADLINE_EXCEEDED|stopped sending heartbeats"
# Any other exception is the program's.
_SURROUNDINGS: tuple[tuple[Category, str], ...] = (
    (
        "Node",
        r"Input/output error|No space left on device|Stale file handle"
        r"|Transport endpoint is not connected|driver version is insufficient",
    ),
    (
        "Network",
        r"^(\w*Connect(ion)?\w*Error|\w*(Connect|Read)Timeout\w*|gaierror|URLError|SSL\w*Error"
        r"|RemoteDisconnected|IncompleteRead)\b|Network is unreachable|No route to host"
        r"|Connection timed out|^(TimeoutError|timeout): .*timed out|\b(429|5\d\d) \w+ Error\b"
        r"|\bHTTP Error (429|5\d\d)\b",
    ),
    (
        "Unknown",
        r"(killed by|terminated with) signal|died with <Signals|exited unexpectedly"
        r"|No CUDA GPUs are available|no CUDA-capable device|CUDA driver initialization failed"
        r"|iostream error|PytorchStreamWriter failed|unexpected pos \d+ vs",
    ),
)
# With these, a launcher only passes on that a child has failed.
RELAYED = r"ChildFailedError|CalledProcessError|Process(Raised|Exited)Exception"
_FAILED_LOOKUP = r"(Key|Index|Attribute)Error: (.+)"


def explain(
    links: list[Link], rank: int | None, directory: str, default: Category = "Program"
) -> Finding:
    """The first exception of a chain decides, since cleaning up after it often fails as well."""
    last = links[-1]
    # An exception may carry the traceback of another process, such as a data loader's worker.
    links = [each for link in links for each in (*embedded_in(link), link)]
    # In a distributed checkpoint, every rank raises the errors of those that have failed.
    failed = {link.rank for link in links if link.rank is not None}
    links = [link for link in links if link.rank in (None, rank) or rank not in failed]
    own_fault = _own_fault(links)
    first, line, category = own_fault or _root(links, default)
    certainty: Certainty = "Cause"
    if failed and rank is not None and rank not in failed:
        certainty = "Echo"
    elif category == "Device" and re.search(_MAY_BE_A_NEIGHBOURS, line):
        certainty = "Unknown"
    elif not own_fault and _is_echo(first):
        certainty, category = "Echo", "Program" if re.search(_MISMATCH, line) else "Network"
    frames = [relative(each, directory) for each in first.frames or last.frames]
    after = [f"then {last.line[:200]}"] if last.line != first.line and not _is_echo(last) else []
    lines = [line[:MAX_LINE], *(f"  {each}" for each in places(frames, MAX_PLACES)), *after]
    while len(lines) > 2 and len("\n".join(lines)) > MAX_MESSAGE:
        del lines[1]
    found = Finding(certainty, category, "\n".join(lines))
    found.timed_out = category == "Network" and found.is_echo and bool(re.search(_TIME_OUT, line))
    return found


def _own_fault(links: list[Link]) -> tuple[Link, str, Category] | None:
    for category, pattern in _OWN_FAULTS:
        for link in links:
            for line in link.text.split("\n"):
                if not line.startswith("  ") and re.search(pattern, line):
                    kind = re.match(r"\w+: |", link.line) if line != link.line else None
                    return link, (kind[0] if kind else "") + line, category
    return None


def _root(links: list[Link], default: Category) -> tuple[Link, str, Category]:
    first = links[0]
    # A program often turns a failed lookup into an error that says more, as in "no model 'x'". Or
    # the lookup was in a cache, and fetching the missing item has failed.
    lookup = len(first.frames) == 1 and links[1:] and re.match(_FAILED_LOOKUP, first.line)
    if lookup and (lookup[2].strip("'") in links[1].line or _surroundings(links[1])):
        first = links[1]
    return first, first.line, _surroundings(first) or default


def _surroundings(link: Link) -> Category | None:
    found = (category for category, pattern in _SURROUNDINGS if re.search(pattern, link.line))
    return next(found, None)


def _is_echo(link: Link) -> bool:
    in_collective = any("/torch/distributed/distributed_c10d.py" in f for f in link.frames[-1:])
    lost = in_collective and re.search(_LOST_CONNECTION, link.line)
    return bool(lost or re.search(ECHO, link.line))

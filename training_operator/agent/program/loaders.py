"""Times the workers of a rank's data loaders. It runs as a part of the hook.

Loaders prefetch, so of two that are equally slow, only one may keep its rank waiting. Only the
workers' own time tells a slow loader from that.
"""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from functools import wraps
from time import monotonic

from .step_counter import mapped_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DIRECTORY = os.path.join(os.path.dirname(__file__), "loaders")
# The seconds of a worker's finished fetches, and when its present one began, if it is in one.
_RECORD = struct.Struct("dd")


def time_fetches(module: Any, rank_pid: str) -> None:
    """Call it in a worker, with torch.utils.data._utils.fetch."""
    records: list[Any] = []

    def timed(fetch: Any) -> Any:
        @wraps(fetch)
        def timed_fetch(*arguments: Any) -> Any:
            began = monotonic()
            note(0, began)
            try:
                return fetch(*arguments)
            finally:
                note(monotonic() - began, 0)

        return timed_fetch

    def note(seconds: float, began: float) -> None:
        with suppress(OSError):
            if not records:
                _forget_ended_workers()
                path = os.path.join(_DIRECTORY, f"{rank_pid}-{os.getpid()}")
                records.append(mapped_file(path, _RECORD.size))
            _RECORD.pack_into(records[0], 0, _RECORD.unpack(records[0])[0] + seconds, began)

    for fetcher in (module._MapDatasetFetcher, module._IterableDatasetFetcher):
        fetcher.fetch = timed(getattr(fetcher.fetch, "__wrapped__", fetcher.fetch))


class LoaderTimes:
    """The seconds for which each of this rank's workers has fetched so far."""

    def __init__(self) -> None:
        self._at, self._seconds = monotonic(), {}
        with suppress(OSError):
            for name in os.listdir(_DIRECTORY):
                if name.startswith(f"{os.getpid()}-") and _is_alive(name):
                    with suppress(OSError, struct.error), open(
                        f"{_DIRECTORY}/{name}", "rb"
                    ) as file:
                        seconds, began = _RECORD.unpack(file.read())
                        self._seconds[name] = seconds + (self._at - began if began else 0)

    def busy_share_since(self, before: LoaderTimes) -> float:
        """From 0 to 1. It is 1 if all workers are new, since nothing then shows time to spare."""
        common = self._seconds.keys() & before._seconds.keys()
        if (self._seconds or before._seconds) and not common:
            return 1
        # The workers of another loader, such as the evaluation's, rest meanwhile.
        busy = list(filter(None, (self._seconds[e] - before._seconds[e] for e in common)))
        return min(sum(busy) / len(busy) / (self._at - before._at), 1) if busy else 0


def _is_alive(name: str) -> bool:
    return os.path.exists(f"/proc/{name.partition('-')[2]}")


def _forget_ended_workers() -> None:
    os.makedirs(_DIRECTORY, exist_ok=True)
    for name in os.listdir(_DIRECTORY):
        if not _is_alive(name):
            with suppress(OSError):
                os.unlink(os.path.join(_DIRECTORY, name))

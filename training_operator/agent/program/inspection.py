"""Describes a rank that may hang. It runs inside the rank, in the responder's thread."""

from __future__ import annotations

import re
import sys
import threading
from time import monotonic, sleep

from . import counters
from .activity import main_stack, waits_for_device, waits_in_collective
from .ending import Ending, chain, written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from . import Json

WATCH_SECONDS = 0.25
_COMPILES = r"/torch/_dynamo/convert_frame\.py|/jax/_src/compiler\.py"
_COMPUTES = r"/torch/(?!distributed/|utils/data/)|/jax/"


def is_busy() -> bool:
    """Whether the main thread computes, as in an evaluation. A loop that only polls does not."""
    if any(re.search(_COMPILES, frame.f_code.co_filename) for frame in main_stack()):
        return True
    deadline, before, moves, samples = monotonic() + WATCH_SECONDS, main_stack()[-1:], 0, 0
    line = [frame.f_lineno for frame in before]
    while monotonic() < deadline:
        sleep(0.003)
        now, samples = main_stack()[-1:], samples + 1
        # A function that has been called anew has a new frame, even if it is at the same line.
        if now != before or line != [frame.f_lineno for frame in now]:
            if any(re.search(_COMPUTES, frame.f_code.co_filename) for frame in (*before, *now)):
                return True
            moves += 1
        before, line = now, [frame.f_lineno for frame in now]
    return moves > samples / 4


def inspect_rank(ending: Ending) -> tuple[Json, Json | None]:
    """The fields of the rank's Stack, and the reason for which it has stopped training, if any."""
    stack, handling, groups = main_stack(), _handled_by_main_thread(), counters.enqueued()
    links = chain(handling)
    found = {
        "frames": written([(frame, frame.f_lineno) for frame in stack]),
        "collectives": None if groups is None else groups.get("0", 0),
        "pending": counters.has_pending(),
        "waits_for_device": bool(stack) and waits_for_device(stack[-1]),
        "exception": links[0]["text"].partition("\n")[0][:200] if links else "",
    }
    leaves = any(frame.f_code.co_name == "destroy_process_group" for frame in stack)
    waits = found["pending"] or found["waits_for_device"] or waits_in_collective(stack)
    reason = ending.reason(handling if leaves else None)
    return found, reason if (reason["error"] or reason["code"]) and (leaves or not waits) else None


def _handled_by_main_thread() -> BaseException | None:
    """Python tells this from 3.10, and before 3.12 in a tuple."""
    if sys.version_info < (3, 10):
        return None
    found: Any = sys._current_exceptions().get(threading.main_thread().ident or 0)
    error: BaseException | None = found[1] if isinstance(found, tuple) else found
    return error

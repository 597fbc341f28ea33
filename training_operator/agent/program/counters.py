"""Reads PyTorch's flight recorder. It runs inside a rank, as a part of the hook.

The recorder is a private API, so any error here only means that there are no counters.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json

_NCCL, _GLOO = "_dump_nccl_trace_json", "_dump_fr_trace_json"


def enqueued() -> dict[str, int] | None:
    """The number of the last collective that each group has enqueued. "0" is the default group."""
    try:
        groups = _status(_NCCL) or _status(_GLOO)
        return {name: int(each["last_enqueued_collective"]) for name, each in groups.items()}
    except Exception:
        return None


def has_pending() -> bool:
    """Whether a collective of this rank has yet to complete."""
    try:
        if any(map(_lags, _status(_NCCL).values())):
            return True
        # gloo completes out of order, so only its entries tell. NCCL's would query the device.
        lags = any(map(_lags, _status(_GLOO).values()))
        return lags and b'"retired":false' in _dump(_GLOO, entries=True)
    except Exception:
        return False


def _lags(group: Json) -> bool:
    return int(group["last_completed_collective"]) < int(group["last_enqueued_collective"])


def _status(recorder: str) -> Json:
    dumped = _dump(recorder, entries=False)
    import json  # Only a process with PyTorch gets this far, and that has imported it.

    groups: Json = json.loads(dumped).get("pg_status", {})
    return groups


def _dump(recorder: str, *, entries: bool) -> bytes:
    c10d = sys.modules["torch"]._C._distributed_c10d
    if recorder == _NCCL and not hasattr(c10d, recorder):
        return b"{}"
    dumped: bytes = getattr(c10d, recorder)(includeCollectives=entries)
    return dumped

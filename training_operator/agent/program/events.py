"""The hook's end of its pipe to the agent. Each event is one line, and members.py lists them."""

from __future__ import annotations

import os

HERE = os.path.dirname(__file__)
is_muted = False
"""An idle standby has a rank's variables, so the agent would take its events for that rank's."""


def send(event: str, **fields: object) -> None:
    """Never raises, and never waits."""
    if is_muted:
        return
    try:
        line = ascii({"event": event, "pid": os.getpid(), **fields})
        pipe = os.open(f"{HERE}/exceptions", os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"\n{line}\n".encode())
        finally:
            os.close(pipe)
    except Exception:
        pass


def agent_is_stopping() -> bool:
    return os.path.exists(f"{HERE}/stopping")

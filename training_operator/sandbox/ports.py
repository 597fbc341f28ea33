"""Reserves free loopback ports."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"
REPORT_HOST = "127.0.0.2"
"""Where pods reach the report server. For a pod, 127.0.0.1 is the pod itself."""


@contextmanager
def reserved_port(host: str = LOOPBACK) -> Iterator[int]:
    """A free port for a server that sets SO_REUSEADDR, as Go's and asyncio's do.

    We bind the port and never listen. Linux then gives it to nobody who asks for a free port,
    but lets our server bind it. So it stays reserved before the server starts and over restarts.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port

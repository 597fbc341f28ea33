"""Loopback ports that nobody else is given."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"


@contextmanager
def reserved_port() -> Iterator[int]:
    """A free port for a server that sets SO_REUSEADDR, as Go's and asyncio's do.

    Linux hands out no port that is bound, yet lets a server take one on which nobody listens. So
    the port stays ours before the server starts and while it restarts.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port

"""Lets a process wait for its peers' store before it connects. It runs as a part of the hook.

The clients of PyTorch and JAX back off for about a second if their first try is too early. That
is nothing beside a cold start, and most of a warm one.
"""

from __future__ import annotations

import _socket
import sys
from time import monotonic, sleep

from .intercept import Intercepted, intercept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STATIC_RENDEZVOUS = "torch.distributed.elastic.rendezvous.static_tcp_rendezvous"
# After this long, the framework's own client takes over, with its own time-out and messages.
WAIT_SECONDS = 2.0
POLL_SECONDS = 0.005


def hasten_ranks(module: Any) -> None:
    def before(host: str, port: int, rank: int, *_: object) -> None:
        if rank and not module._torchelastic_use_agent_store():
            wait_for_listener(host, port)

    intercept(module, "_create_c10d_store", before)


def hasten_torchrun(module: Any) -> None:
    def before(*_: object) -> None:
        handler = sys._getframe(2).f_locals["self"]
        if handler.rank:
            wait_for_listener(handler.master_addr, handler.master_port)

    # Other modules keep the class itself, for isinstance().
    module.TCPStore = Intercepted(module.TCPStore, before, None)


def hasten_jax(module: Any) -> None:
    def before(address: str, process: int, *_: object) -> None:
        host, port = address.rsplit(":", 1)
        if process:
            wait_for_listener(host.strip("[]"), int(port))

    intercept(getattr(module, "_jax", None), "get_distributed_runtime_client", before)


def wait_for_listener(host: str, port: int) -> None:
    """Raises OSError if the host's name is not known."""
    deadline = monotonic() + WAIT_SECONDS
    family, kind, _, _, address = _socket.getaddrinfo(host, port, 0, _socket.SOCK_STREAM)[0]
    while (left := deadline - monotonic()) > 0:
        probe = _socket.socket(family, kind)
        try:
            probe.settimeout(left)
            if probe.connect_ex(address) == 0:
                return
        finally:
            probe.close()
        sleep(POLL_SECONDS)

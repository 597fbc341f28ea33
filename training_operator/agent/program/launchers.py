"""Watches what a process does with its children, as a launcher. It runs as a part of the hook."""

from __future__ import annotations

import os
import sys
from time import monotonic, sleep

from .events import HERE, agent_is_stopping, send
from .intercept import intercept
from .membership import ALL_PODS
from .proxies import behind

# A launcher waits at most this long for the agent to look at the ranks that it is about to kill.
HOLD_SECONDS = 3.0
_SIGHUP, _SIGINT, _SIGKILL, _SIGTERM = 1, 2, 9, 15


def watch_children() -> None:
    intercept(os, "waitpid", after=_on_reaped)
    intercept(os, "kill", _on_signal)
    intercept(os, "killpg", _on_signal)


def follow_fewer_pods() -> None:
    """A script may tell torchrun the job's full size, for which it would then wait in vain."""
    full, size = os.environ.get(ALL_PODS), os.environ.get("PET_NNODES")
    if not (full and size):
        return
    with open("/proc/self/cmdline", "rb") as file:
        program = file.read().split(b"\0")[: -len(sys.argv)][-1]
    if not program.endswith((b"torchrun", b"torch.distributed.run", b"torch.distributed.launch")):
        return
    for position, word in enumerate(sys.argv):
        if word.startswith("--nnodes"):
            if word == f"--nnodes={full}":
                sys.argv[position] = f"--nnodes={size}"
            elif sys.argv[position : position + 2] == ["--nnodes", full]:
                sys.argv[position + 1] = size
            return


def spare_data_loaders() -> None:
    """torchrun sends SIGTERM to a rank's whole process group. That kills its data loader's
    workers, which makes the rank raise in the middle of its save. So the rank alone gets it."""
    killpg = os.killpg

    def to_rank_alone(group: int, number: int) -> None:
        alone = number == _SIGTERM and agent_is_stopping() and _has_responder(group)
        (os.kill if alone else killpg)(group, number)

    os.killpg = to_rank_alone


def _on_reaped(result: tuple[int, int]) -> None:
    pid, status = result
    if pid > 0 and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
        send("reaped", child=pid, status=status)


def _on_signal(target: int, number: int) -> None:
    if number not in (_SIGHUP, _SIGINT, _SIGKILL, _SIGTERM) or agent_is_stopping():
        return
    if behind(target) != os.getpid() and _has_responder(target):
        _let_agent_look()
    send("signalled", target=abs(target), signal=int(number))


def _let_agent_look() -> None:
    """Waits until the agent has removed this process's flag, which it does after a look."""
    os.makedirs(flag := f"{HERE}/holds/{os.getpid()}", exist_ok=True)
    send("holds")
    deadline = monotonic() + HOLD_SECONDS
    while os.path.exists(flag) and monotonic() < deadline:
        sleep(0.002)


def _has_responder(pid: int) -> bool:
    prefix = f"{behind(pid)}-"
    try:
        return any(name.startswith(prefix) for name in os.listdir(f"{HERE}/ranks"))
    except OSError:
        return False

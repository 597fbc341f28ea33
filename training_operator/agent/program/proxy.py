"""Lets a standby run in a new process's place. The process stays, as the standby's proxy.

The proxy passes on signals, and ends as the standby does. SIGKILL cannot be passed on, so the
kernel kills the standby when a pipe from the proxy closes. The standby has a process group of its
own, which gets the signals that the proxy's group gets. A child of the proxy tells those apart.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import marshal
import os
import sys

from .conditions import read_text
from .proxies import PROXY, name_of, set_arguments, set_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from . import Json

MAX_DESCRIPTORS = 64
# A standby that is still loading first ends its present import, which the process needs as well.
ANSWER_SECONDS = 20.0
# A proxy that has no word from the agent looks this often at whether its standby is still there.
CHECK_SECONDS = 1.0


def address_in(slot: str, name: str, use: Callable[[str], None]) -> None:
    """A socket's address has at most 107 bytes, and the directory's path may have more."""
    directory = os.open(slot, os.O_PATH)
    try:
        use(f"/proc/self/fd/{directory}/{name}")
    finally:
        os.close(directory)


def receive(connection: _socket.socket) -> bytes:
    data = b""
    while len(data) < 4 or len(data) < 4 + int.from_bytes(data[:4], "big"):
        if not (more := connection.recv(1 << 16)):
            raise EOFError
        data += more
    return data[4:]


def hand_over(slot: str, start: Json) -> str:
    """Does not return if the standby takes over. Otherwise it says why not."""
    pid = os.getpid()
    request = {
        "start": start,
        "proxy": pid,
        "environment": dict(os.environ),
        "name": name_of(pid),
        "oom_score": read_text("/proc/self/oom_score_adj"),
        "leads": "session" if os.getsid(0) == pid else "group" if os.getpgrp() == pid else "",
    }
    if len(start["descriptors"]) > MAX_DESCRIPTORS:
        return "it has too many open files"
    of_process, of_group = os.pipe(), os.pipe()
    standby = _socket.socket(_socket.AF_UNIX)
    try:
        standby.settimeout(ANSWER_SECONDS)
        address_in(slot, "claimed", standby.connect)
        numbers = (*start["descriptors"], of_process[0], of_group[0])
        packed = b"".join(each.to_bytes(4, sys.byteorder) for each in numbers)
        standby.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
        body = marshal.dumps(request)
        standby.sendall(len(body).to_bytes(4, "big") + body)
        if (answer := standby.recv(1000)) != b"+":
            return os.fsdecode(answer) or "its standby has ended"
        os.mkdir(f"{slot}/taken")
        _Proxy(slot, of_process[1], of_group).run(standby)
    except OSError as error:
        return f"its standby does not answer: {error}"
    finally:
        standby.close()
        for number in (*of_process, *of_group):
            os.close(number)


class _Proxy:
    def __init__(self, slot: str, of_process: int, of_group: tuple[int, int]) -> None:
        self._slot, self._standby = slot, int(os.path.basename(slot))
        self._of_process, self._of_group = of_process, of_group

    def run(self, standby: _socket.socket) -> NoReturn:
        try:
            _signal.pthread_sigmask(_signal.SIG_BLOCK, signals := _signal.valid_signals())
            # `pkill -f` must find the program once, and not three times.
            set_arguments([f"{PROXY}{self._standby}"])
            set_name("proxy-group")
            witness = self._start_witness()
            set_name(f"{PROXY}{self._standby}")
            standby.sendall(b"+")
            _close_all_but(self._of_process, witness.fileno())
            # The agent is the standby's parent. It leaves the wait status here, and sends SIGCHLD.
            while not os.path.islink(status := f"{self._slot}.status"):
                # CPython's sigtimedwait() returns garbage if its time runs out during a pause.
                if (number := _signal.sigwait(signals)) != _signal.SIGCHLD:
                    self._pass_on(number, witness)
                elif not (os.path.exists(self._slot) or os.path.islink(status)):
                    break
            ended = int(os.readlink(status))
            os.unlink(status)
            witness.close()
            os.waitpid(-1, 0)
            _end_as(ended)
        finally:
            # Whatever has gone wrong, the program must not run here as well.
            os.kill(os.getpid(), _signal.SIGKILL)
            os._exit(1)

    def _pass_on(self, number: int, witness: _socket.socket) -> None:
        try:
            witness.send(bytes([number]))
            to_group = witness.recv(1) == b"\1"
        except OSError:
            to_group = False
        try:  # noqa: SIM105
            os.kill(-os.getpgid(self._standby) if to_group else self._standby, number)
        except OSError:
            pass

    def _start_witness(self) -> _socket.socket:
        """The witness says whether it has got a signal too. The kernel signals it first.

        It also wakes the proxy now and then, which waits for signals with no time limit.
        """
        proxy = os.getpid()
        ours, theirs = _socket.socketpair()
        if os.fork():
            return ours
        try:
            _close_all_but(theirs.fileno(), *self._of_group)
            theirs.settimeout(CHECK_SECONDS)
            while asked := _next_question(theirs, proxy):
                theirs.send(bytes([_signal.sigtimedwait([asked[0]], 0) is not None]))
        finally:
            # The proxy has ended and its group has not, so the standby's group lives on as well.
            fcntl.fcntl(self._of_group[0], fcntl.F_SETFL, 0)
            os._exit(0)


def _next_question(connection: _socket.socket, proxy: int) -> bytes:
    while True:
        try:
            return connection.recv(1)
        except _socket.timeout:
            os.kill(proxy, _signal.SIGCHLD)


def _close_all_but(*kept: int) -> None:
    for number in set(map(int, os.listdir("/proc/self/fd"))) - set(kept):
        os.closerange(number, number + 1)


def _end_as(status: int) -> None:
    if os.WIFEXITED(status):
        os._exit(os.WEXITSTATUS(status))
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if (number := os.WTERMSIG(status)) != _signal.SIGKILL:
        _signal.signal(number, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)

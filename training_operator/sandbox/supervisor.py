"""Runs one command so that neither it nor its descendants outlive the parent process.

This file is a script. It reads the command, one line of JSON, from stdin and keeps reading:
the end of input, which the kernel delivers however the parent dies, kills everything. SIGTERM goes
to the command alone, and the command's exit ends its descendants, as in a container.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

COMMAND = (sys.executable, "-I", "-S", __file__)
"""Start this in a new session, with a pipe as stdin, and write `encode_command` to it."""

CANNOT_START = 128
"""The exit code that container runtimes report for a command that did not start."""

_PR_SET_CHILD_SUBREAPER = 36


def encode_command(
    command: Sequence[str], env: Mapping[str, str], stdin: int = subprocess.DEVNULL
) -> bytes:
    """The script's input. It goes through a pipe because the environment may hold secrets.

    `stdin` is a descriptor that the script inherits. A terminal becomes the command's own.
    """
    return json.dumps([list(command), dict(env), stdin]).encode() + b"\n"


def _children() -> Iterator[int]:
    for stat in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parent = (stat / "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                yield int(stat.name)


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _kill_at_end_of_input(pid: int) -> None:
    while os.read(0, 1):
        pass
    _kill_group(pid)


def _start(command: list[str], env: dict[str, str], stdin: int) -> subprocess.Popen[bytes]:
    """Starts the command as the leader of a process group."""
    if os.isatty(stdin):
        return subprocess.Popen(command, env=env, preexec_fn=lambda: os.login_tty(stdin))
    return subprocess.Popen(command, env=env, stdin=stdin, process_group=0)


def _main() -> int:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return CANNOT_START
    command, env, stdin = json.loads(line)
    if sys.platform == "linux":
        # Launchers put their workers in new sessions. This makes such orphans our children.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A shell's background job ignores these, and a container does not.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    early: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: early.append(number))
    try:
        child = _start(command, env, stdin)
    except (OSError, ValueError) as error:
        print(f"cannot start {command[0]!r}: {error}", file=sys.stderr)
        return CANNOT_START
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child.pid, number))
    if early:
        child.terminate()
    threading.Thread(target=_kill_at_end_of_input, args=[child.pid], daemon=True).start()

    pid = 0
    while pid != child.pid:
        pid, status = os.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child.returncode = code = os.waitstatus_to_exitcode(status)
    _kill_group(child.pid)
    with contextlib.suppress(ChildProcessError):
        while True:  # The children of each killed process become ours.
            for orphan in _children():
                os.kill(orphan, signal.SIGKILL)
            os.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_main())

"""`training-operator exec`: runs a command, or a shell, in one of a job's pods."""

import argparse
import asyncio
import contextlib
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator

from training_operator.cli.signals import signals_as_interrupts
from training_operator.cli.target import add_job_arguments, connect
from training_operator.cli.terminal import note
from training_operator.client.follow import alongside
from training_operator.client.pods import none_running, running_pods
from training_operator.client.shell import enter
from training_operator.kube.errors import ExecError
from training_operator.kube.exec import MESSAGE_BYTES, ExecProcess

_STDIN, _STDOUT, _STDERR = range(3)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FLAG...] JOB [-- COMMAND...]"
    add_job_arguments(parser)
    parser.add_argument(
        "--replica",
        metavar="NAME",
        help="such as worker-1; or a role, an index or a pod; by default the first that runs",
    )


def run(args: argparse.Namespace) -> int:
    with signals_as_interrupts():
        return asyncio.run(_run(args))


async def _run(args: argparse.Namespace) -> int:
    replicas = [args.replica] if args.replica else []
    terminal = all(map(os.isatty, (_STDIN, _STDOUT, _STDERR)))
    # In `exec JOB -- cat log | less`, the keyboard belongs to `less`.
    stdin = sys.stdin is not None and (os.isatty(_STDOUT) or not os.isatty(_STDIN))
    async with connect(args) as target:
        client, job = target.client, await target.job(args.job, note)
        pods = await running_pods(client, job, replicas)
        if not pods:
            raise none_running(job, replicas)
        if pods[1:] and os.isatty(_STDERR):
            note(f"this is {pods[0].replica}; --replica chooses another")
        command = args.after_dashes or ()
        async with enter(client, job, pods[0], command, stdin=stdin, tty=terminal) as process:
            copying = [_copy_size(process)] if terminal else []
            copying += [_copy_input(process)] if stdin else []
            with _raw_terminal() if terminal else contextlib.nullcontext():
                async with alongside(*copying):
                    await _copy_output(process)
        return process.exit_code


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    """Every key goes to the pod's terminal, Ctrl-C too."""
    before = termios.tcgetattr(_STDIN)
    try:
        tty.setraw(_STDIN, termios.TCSADRAIN)
        yield
    finally:
        with contextlib.suppress(termios.error):  # The terminal's window has been closed.
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, before)


async def _copy_size(process: ExecProcess) -> None:
    changed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, changed.set)
    while True:
        await process.resize(*os.get_terminal_size(_STDOUT))
        await changed.wait()
        changed.clear()


async def _copy_input(process: ExecProcess) -> None:
    while data := await _read_input():
        await process.write(data)
    try:
        await process.close_stdin()
    except ExecError as error:  # Most commands never read their input, and work all the same.
        note(str(error))


async def _read_input() -> bytes:
    """Leaves stdin in blocking mode, since other processes may share it."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    with contextlib.suppress(OSError):  # A plain file cannot be watched, and is always ready.
        loop.add_reader(_STDIN, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(_STDIN)
    return os.read(_STDIN, MESSAGE_BYTES)


async def _copy_output(process: ExecProcess) -> None:
    async for stream, data in process.output():
        file = (sys.stdout if stream == "stdout" else sys.stderr).buffer
        file.write(data)
        file.flush()

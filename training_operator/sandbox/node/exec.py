"""Runs commands in running containers, for the API server's `pods/exec`."""

import asyncio
import contextlib
import json
import os
import termios
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aiohttp import WSMsgType, web

from training_operator.kube.exec import CLOSE, RESIZE, STATUS, STDERR, STDIN, STDOUT, V4, V5
from training_operator.kube.objects import Json
from training_operator.sandbox.node.launch import Launch
from training_operator.sandbox.node.volumes import relocate

_READ_BYTES = 64 * 1024


class _Running(NamedTuple):
    launch: Launch
    ended: asyncio.Event


class PodExecs:
    """A command ends with its connection or its container, and takes its children with it."""

    def __init__(self) -> None:
        self._containers: dict[tuple[str, str, str], _Running] = {}

    @contextlib.contextmanager
    def running(self, pod: Json, container: str, launch: Launch) -> Iterator[None]:
        """Lets commands into the container during the block."""
        key = pod["metadata"]["namespace"], pod["metadata"]["name"], container
        self._containers[key] = running = _Running(launch, asyncio.Event())
        try:
            yield
        finally:
            running.ended.set()
            # A successor of a force-deleted pod may have taken the name already.
            if self._containers.get(key) is running:
                del self._containers[key]

    async def answer(self, request: web.Request) -> web.WebSocketResponse:
        """The API server has checked the query."""
        names, query = request.match_info, request.query
        running = self._containers.get((names["namespace"], names["pod"], names["container"]))
        if running is None:
            raise web.HTTPBadRequest(text=f"container {names['container']} is not running")
        socket = web.WebSocketResponse(protocols=(V5, V4), compress=False, max_msg_size=0)
        await socket.prepare(request)
        command = [relocate(word, running.launch.mounts) for word in query.getall("command", [""])]
        try:
            if not running.launch.has_program(command[0]):
                raise FileNotFoundError(f"{command[0]!r} is not a program on this machine")
            with contextlib.closing(_Streams(socket, "tty" in query)) as streams:
                if "input" not in query:
                    streams.close_stdin()
                status = _status(await _run(running, command, streams))
        except OSError as error:
            status = {"status": "Failure", "message": str(error)}
        with contextlib.suppress(ConnectionError):
            await socket.send_bytes(STATUS + json.dumps(status).encode())
        return socket


class _Streams:
    """A command's pipes, or its terminal, and the copying between those and the socket."""

    def __init__(self, socket: web.WebSocketResponse, tty: bool) -> None:
        self._socket, self._tty = socket, tty
        if tty:
            self._stdin, self.stdin = os.openpty()
            self.stdout = self.stderr = self.stdin
            self._outputs = {STDOUT: self._stdin}
        else:
            self.stdin, self._stdin = os.pipe()
            (stdout, self.stdout), (stderr, self.stderr) = os.pipe(), os.pipe()
            self._outputs = {STDOUT: stdout, STDERR: stderr}
        ours = {self._stdin, *self._outputs.values()}
        for descriptor in ours:
            os.set_blocking(descriptor, False)
        self._open = ours | {self.stdin, self.stdout, self.stderr}

    def close(self) -> None:
        self._close(*self._open)

    def close_commands_ends(self) -> None:
        """The output has no end while we hold them too."""
        self._close(self.stdin, self.stdout, self.stderr)

    def close_stdin(self) -> None:
        if not self._tty:  # A terminal's one descriptor carries the output too.
            self._close(self._stdin)

    async def copy_input(self) -> None:
        """Returns when the client has gone."""
        async for message in self._socket:
            if message.type is not WSMsgType.BINARY:
                return
            channel, data = message.data[:1], message.data[1:]
            if channel == STDIN and self._stdin in self._open:
                await _write(self._stdin, data)
            elif channel == CLOSE and data == STDIN:
                self.close_stdin()
            elif channel == RESIZE and self._tty:
                size = json.loads(data)
                termios.tcsetwinsize(self._stdin, (size["Height"], size["Width"]))

    async def copy_output(self) -> None:
        """Returns when the command, and all that it started, have ended."""
        async with asyncio.TaskGroup() as tasks:
            for channel, descriptor in self._outputs.items():
                tasks.create_task(self._copy(channel, descriptor))

    async def _copy(self, channel: bytes, descriptor: int) -> None:
        while data := await _read(descriptor):
            with contextlib.suppress(ConnectionError):
                await self._socket.send_bytes(channel + data)

    def _close(self, *descriptors: int) -> None:
        for descriptor in self._open.intersection(descriptors):
            self._open.remove(descriptor)
            os.close(descriptor)


async def _run(running: _Running, command: list[str], streams: _Streams) -> int:
    process = await running.launch.start(command, streams.stdout, streams.stderr, streams.stdin)
    streams.close_commands_ends()
    assert process.stdin
    kill = process.stdin.close
    try:
        async with asyncio.TaskGroup() as tasks:
            ends = [
                tasks.create_task(each) for each in (streams.copy_input(), running.ended.wait())
            ]
            for task in ends:
                task.add_done_callback(lambda _: kill())
            await streams.copy_output()
            code = await process.wait()
            for task in ends:
                task.cancel()
    finally:
        kill()
    return code


def _status(code: int) -> Json:
    if code == 0:
        return {"status": "Success"}
    return {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


async def _read(descriptor: int) -> bytes:
    loop = asyncio.get_running_loop()
    while True:
        await _ready(descriptor, loop.add_reader, loop.remove_reader)
        try:
            return os.read(descriptor, _READ_BYTES)
        except BlockingIOError:
            pass
        except OSError:  # A terminal reports its end as an error.
            return b""


async def _write(descriptor: int, data: bytes) -> None:
    """Drops the data if the command no longer reads."""
    loop, rest = asyncio.get_running_loop(), memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            await _ready(descriptor, loop.add_writer, loop.remove_writer)
        except OSError:
            return


async def _ready(
    descriptor: int,
    watch: Callable[[int, Callable[[], None]], None],
    unwatch: Callable[[int], bool],
) -> None:
    ready = asyncio.Event()
    watch(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(descriptor)

"""A command in a container, over Kubernetes' WebSocket protocol for `pods/exec`.

Guarantees: a slow side holds the other back, and a command whose end is unknown never passes for
one that succeeded. `ExecProcess` says what is not guaranteed.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Literal

import aiohttp
import msgspec

from training_operator.kube.errors import ExecError, Unreachable, one_line

V5 = "v5.channel.k8s.io"
V4 = "v4.channel.k8s.io"
"""All that Kubernetes 1.29 serves by default. It cannot close stdin."""
STDIN, STDOUT, STDERR, STATUS, RESIZE, CLOSE = (bytes([each]) for each in (0, 1, 2, 3, 4, 255))
"""The first byte of a message names its channel."""
MESSAGE_BYTES = 256 * 1024
"""Longer input is split, since the API server holds each whole message in memory."""
PING_SECONDS = 15.0
"""Keeps load balancers from closing a quiet connection."""
CLOSE_SECONDS = 1.0


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    status: str
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class ExecProcess:
    """A command that runs in a container, as `Client.exec` yields it:

        async with client.exec(namespace, pod, container, ["cat", "/etc/hostname"]) as process:
            stdout, stderr = await process.communicate()
        print(process.exit_code)

    Bytes arrive unchanged and in order. A command that prints much stops reading, so read `output`
    while you `write`. Leaving the block ends the connection, but the command may run on. If a
    command ends while input is still on its way, the server may hang up with no exit code.
    """

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._exit_code: int | None = None

    @property
    def exit_code(self) -> int:
        """Known once `output` has been read to its end."""
        if self._exit_code is None:
            raise RuntimeError("the command's output has not been read to its end")
        return self._exit_code

    async def write(self, data: bytes) -> None:
        """Sends to stdin. Once the connection has ended, input is dropped and `output` says why."""
        for start in range(0, len(data), MESSAGE_BYTES):
            await self._send(STDIN + data[start : start + MESSAGE_BYTES])

    async def close_stdin(self) -> None:
        """Raises ExecError if the cluster cannot do that."""
        if self._socket.protocol != V5:
            raise ExecError(
                "this cluster cannot tell a command that its input has ended; "
                "that takes Kubernetes 1.30 or later"
            )
        await self._send(CLOSE + STDIN)

    async def resize(self, columns: int, rows: int) -> None:
        """Sets the size of the terminal of a command that was started with `tty=True`."""
        await self._send(RESIZE + msgspec.json.encode({"Width": columns, "Height": rows}))

    async def output(self) -> AsyncIterator[tuple[Literal["stdout", "stderr"], bytes]]:
        """What the command prints, until it ends. A terminal has only stdout.

        Raises ExecError if the command could not be run, and Unreachable if the connection is cut.
        """
        status = b""
        while (message := await self._receive()).type is aiohttp.WSMsgType.BINARY:
            channel, data = message.data[:1], message.data[1:]
            if channel == STATUS:
                status += data
            elif data and channel in (STDOUT, STDERR):
                yield "stdout" if channel == STDOUT else "stderr", data
        self._exit_code = _exit_code(status)

    async def aclose(self) -> None:
        """Ends the connection. `Client.exec` does that at the end of its block."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._socket.close(), CLOSE_SECONDS)

    async def _receive(self) -> aiohttp.WSMessage:
        # We ping only after a silence. A server that has closed its end answers a ping with a
        # reset, and drops the output that it has yet to deliver.
        while True:
            with contextlib.suppress(TimeoutError):
                return await self._socket.receive(PING_SECONDS)
            with contextlib.suppress(ConnectionError):
                await self._socket.ping()

    async def communicate(self) -> tuple[bytes, bytes]:
        """All of `output`, as stdout and stderr."""
        printed = {"stdout": bytearray(), "stderr": bytearray()}
        async for stream, data in self.output():
            printed[stream] += data
        return bytes(printed["stdout"]), bytes(printed["stderr"])

    async def _send(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            await self._socket.send_bytes(message)
        await asyncio.sleep(0)  # A send that does not wait must still let `output` run.


def _exit_code(text: bytes) -> int:
    try:
        status = msgspec.json.decode(text, type=_Status)
    except msgspec.DecodeError:
        raise Unreachable("the connection to the pod ended before its command did") from None
    if status.status == "Success":
        return 0
    for cause in status.details.causes:
        if cause.reason == "ExitCode" and cause.message.isdecimal():
            return int(cause.message)
    message = one_line(status.message).replace("Internal error occurred: ", "")
    raise ExecError(message or "the command could not be run")

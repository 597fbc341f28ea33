"""Just enough HTTPS to post to the report server, whose answers always state their length.

http.client would cost each pod 2 MiB, most of it for the email package.
"""

from __future__ import annotations

import re
import socket
import ssl
from contextlib import suppress

CONNECT_SECONDS = 3.0
# The server holds a request for at most 10 s.
ANSWER_SECONDS = 15.0
MAX_BODY = 64 * 1024
# The address, and in it the host and the port; then the path.
URL = re.compile(r"https://(\[?([^/]+?)\]?(?::(\d+))?)(/.*)")


class Connection:
    """Raises OSError, or ValueError or LookupError for an answer that is not HTTP."""

    def __init__(self, url: str, authority_file: str | None) -> None:
        if not (parts := URL.fullmatch(url)):
            raise ValueError(f"{url} is not an HTTPS URL")
        self._address, host, port, self._path = parts.groups("443")
        context = ssl.create_default_context(cafile=authority_file)
        with socket.create_connection((host, int(port)), CONNECT_SECONDS) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket = context.wrap_socket(plain, server_hostname=host)
        self._socket.settimeout(ANSWER_SECONDS)

    def post(self, token: str, body: bytes) -> tuple[int, bytes]:
        """Returns the answer's status and body."""
        head = (
            f"POST {self._path} HTTP/1.1\r\nHost: {self._address}\r\n"
            f"Authorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self._socket.sendall(head.encode() + body)
        with self._socket.makefile("rb") as answer:
            status_line, length = answer.readline(MAX_BODY), 0
            if not status_line:
                raise ConnectionError("the server closed the connection")
            while header := answer.readline(MAX_BODY).strip():
                name, _, value = header.partition(b":")
                if name.lower() == b"content-length":
                    length = int(value)
            return int(status_line.split()[1]), answer.read(min(length, MAX_BODY))

    def interrupt(self) -> None:
        """Ends the wait of another thread's `post`."""
        with suppress(OSError):
            # Below TLS, whose state belongs to the thread that is reading.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

"""Posts reports to the report server, each in a thread of its own."""

from __future__ import annotations

import os
import re
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Callable
from urllib.parse import urlsplit

from ..protocol import (
    HOLD_SECONDS,
    MAX_BODY,
    MAX_DIRECTIVE,
    Directive,
    Report,
    decode_directive,
    encode,
)
from .processes import read

CONNECT_SECONDS = 3.0
ANSWER_SECONDS = HOLD_SECONDS + 5.0
# The agent's exit waits this long for its last report. A standby manager refuses some of the tries.
LAST_REPORT_SECONDS, LAST_REPORT_TRIES = 1.0, 6
# A manager that is stopping, standing by or very busy causes these.
_PASSING = ConnectionError, socket.timeout, ssl.SSLEOFError


def fit(report: Report) -> bytes:
    """Encodes the report, with its log and its stacks cut until the server would accept it."""
    while len(body := encode(report)) > MAX_BODY:
        failure, stacks = report.failure, report.stacks or ()
        if failure and len(encode(replace(report, stacks=None))) > MAX_BODY // 2:
            tail = failure.log_tail[len(failure.log_tail) // 2 :]
            report = replace(report, failure=replace(failure, log_tail=tail))
        elif report.profiles:
            report = replace(report, profiles=())
        elif (depth := max(len(stack.frames) for stack in stacks)) > 1:
            shallower = (replace(each, frames=each.frames[1 - depth :]) for each in stacks)
            report = replace(report, stacks=tuple(shallower))
        else:
            report = replace(report, stacks=stacks[:-1])
    return body


class Request(threading.Thread):
    """One report, and its answer or its error. It takes over the connection of the one before."""

    def __init__(
        self, url: str, report: Report, before: Request | None, wake: Callable[[], None]
    ) -> None:
        super().__init__()
        self.report = report
        self.directive: Directive | None = None
        self.error = ""
        self.connected = self.refused = False
        """Whether a manager took the connection, and whether asking again is of no use."""
        self._url, self._wake = urlsplit(re.sub("/status$", "/agent", url)), wake
        self._abandoned = False
        self._connection: ssl.SSLSocket | None = before.hand_over() if before else None

    def run(self) -> None:
        try:
            self.directive = self._post()
        except (OSError, ValueError, LookupError, TypeError) as error:
            if self._connection:
                self._connection.close()
            self.refused = not isinstance(error, _PASSING)
            self.error = str(error) or type(error).__name__
        self._wake()

    def hand_over(self) -> ssl.SSLSocket | None:
        """Returns the connection if it is free. Otherwise the request is abandoned."""
        if self.directive:
            return self._connection
        self._abandoned = True
        if waiting := self._connection:
            with suppress(OSError):
                # This goes below TLS, whose state belongs to the thread that is reading.
                socket.socket.shutdown(waiting, socket.SHUT_RDWR)
        return None

    def _post(self) -> Directive:
        # The authority and the token are read anew, as both are rotated.
        if self._connection is None or self._connection.fileno() < 0:
            tls = ssl.create_default_context(cafile=os.getenv("KUBEFLOW_TRAINER_SERVER_CA_CERT"))
            host, port = self._url.hostname, self._url.port or 443
            plain = socket.create_connection((host, port), CONNECT_SECONDS)
            self.connected = True
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection = tls.wrap_socket(plain, server_hostname=host)
            connection.settimeout(ANSWER_SECONDS)
            self._connection = connection
        if self._abandoned:
            raise ConnectionAbortedError
        token = "".join(read(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).decode().split())
        body = fit(self.report)
        head = (
            f"POST {self._url.path} HTTP/1.1\r\nHost: {self._url.netloc}\r\n"
            f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        self._connection.sendall(head.encode() + body)
        return decode_directive(_read_answer(self._connection))


def post_last(url: str, report: Report, before: Request | None) -> None:
    deadline = monotonic() + LAST_REPORT_SECONDS
    for _ in range(LAST_REPORT_TRIES):
        before = Request(url, report, before, lambda: None)
        before.start()
        before.join(max(deadline - monotonic(), 0))
        if not before.error:
            return


def _read_answer(connection: ssl.SSLSocket) -> bytes:
    """The server always states the length. http.client would cost every pod 2 MiB."""
    with connection.makefile("rb") as stream:
        status, headers = stream.readline(MAX_BODY).split()[1:2], {}
        if not status:
            raise ConnectionResetError("the server closed the connection")
        while line := stream.readline(MAX_BODY).strip():
            name, _, value = line.lower().partition(b":")
            headers[name] = value.strip()
        body = stream.read(min(int(headers.get(b"content-length", 0)), MAX_DIRECTIVE))
    if status != [b"200"]:
        kind = ConnectionError if status == [b"503"] else ValueError
        raise kind((b"%s %s" % (status[0], body[:300])).decode(errors="replace"))
    if headers.get(b"connection") == b"close":
        connection.close()
    return body

"""Posts reports to the report server, each in a thread of its own."""

from __future__ import annotations

import os
import re
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException, HTTPSConnection
from typing import Callable
from urllib.parse import urlsplit

from ..protocol import HOLD_SECONDS, MAX_BODY, Directive, Report, decode_directive, encode
from .processes import read

CONNECT_SECONDS = 3.0
ANSWER_SECONDS = HOLD_SECONDS + 5.0


def fit(report: Report) -> bytes:
    """Encodes the report, with its log and its stacks cut until the server would accept it."""
    while len(body := encode(report)) > MAX_BODY:
        failure, stacks = report.failure, report.stacks or ()
        if failure and len(encode(replace(report, stacks=None))) > MAX_BODY // 2:
            tail = failure.log_tail[len(failure.log_tail) // 2 :]
            report = replace(report, failure=replace(failure, log_tail=tail))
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
        self._url, self._wake = urlsplit(re.sub("/status$", "/agent", url)), wake
        self._abandoned = False
        self._connection: HTTPSConnection | None = before.hand_over() if before else None

    def run(self) -> None:
        try:
            self.directive = self._post()
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            if self._connection:
                self._connection.close()
            self.error = str(error) or type(error).__name__
        self._wake()

    def hand_over(self) -> HTTPSConnection | None:
        """Returns the connection if it is free. Otherwise the request is abandoned."""
        if self.directive:
            return self._connection
        self._abandoned = True
        if self._connection and (waiting := self._connection.sock):
            with suppress(OSError):
                # This goes below TLS, whose state belongs to the thread that is reading.
                socket.socket.shutdown(waiting, socket.SHUT_RDWR)
        return None

    def _post(self) -> Directive:
        # The authority and the token are read anew, as both are rotated.
        if self._connection is None or self._connection.sock is None:
            tls = ssl.create_default_context(cafile=os.getenv("KUBEFLOW_TRAINER_SERVER_CA_CERT"))
            connection = HTTPSConnection(self._url.netloc, timeout=CONNECT_SECONDS, context=tls)
            connection.connect()
            connection.sock.settimeout(ANSWER_SECONDS)
            self._connection = connection
        if self._abandoned:
            raise ConnectionAbortedError
        # An error about a header with white space in it would quote the token.
        token = "".join(read(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).decode().split())
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection.request("POST", self._url.path, fit(self.report), headers)
        answer = self._connection.getresponse()
        body = answer.read(MAX_BODY)
        if answer.status != 200:
            raise ValueError(f"{answer.status} {body[:300].decode(errors='replace')}")
        return decode_directive(body)

"""Sends reports to the report server, and receives its directives."""

from __future__ import annotations

import json
import os
import re
import threading
from time import monotonic

from .https import MAX_BODY, Connection
from .processes import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from . import Json

# A standby manager refuses, and the next connection may reach the leader.
IMMEDIATE_RETRIES = 3
MAX_RETRY_SECONDS = 2.0


def encode(report: Json) -> bytes:
    """Shortens the log and the stacks until the server would accept the report."""
    while len(body := json.dumps(report).encode()) > MAX_BODY:
        failure, stacks = report["failure"], report["stacks"]
        if failure and len(json.dumps(failure)) > MAX_BODY // 2:
            failure["logTail"] = failure["logTail"][len(failure["logTail"]) // 2 :]
        elif (depth := max(len(stack["frames"]) for stack in stacks)) > 1:
            report["stacks"] = [{**each, "frames": each["frames"][1 - depth :]} for each in stacks]
        else:
            report["stacks"] = stacks[:-1]
    return body


class Request(threading.Thread):
    """One report and its answer, which the server holds back until it has a new directive."""

    def __init__(self, server: Server, connection: Connection | None, body: bytes) -> None:
        super().__init__()
        self.connection = connection
        self.directive: Json | None = None
        self.error = ""
        self.done = False
        self.sent_at = monotonic()
        self._server, self._body = server, body
        self._abandoned = False

    def run(self) -> None:
        try:
            self.directive = self._post()
        except (OSError, ValueError, LookupError, TypeError) as error:
            self.error = str(error) or type(error).__name__
            if self.connection:
                self.connection.close()
            self.connection = None
        self.done = True
        self._server.wake()

    def abandon(self) -> None:
        self._abandoned = True
        if connection := self.connection:
            connection.interrupt()

    def _post(self) -> Json:
        server = self._server
        if self.connection is None:
            # The authority and the token are read anew, as both are rotated.
            self.connection = Connection(server.url, server.authority_file)
        if self._abandoned:
            raise ConnectionAbortedError
        token = "".join(read(server.token_file).decode().split())
        status, body = self.connection.post(token, self._body)
        if status != 200:
            raise ValueError(f"{status} {body[:300].decode(errors='replace')}")
        answer = json.loads(body)
        return {
            "action": answer["action"],
            "attempt": int(answer["attempt"]),
            "probe": int(answer.get("probe", 0)),
            "stacksAfterSeconds": float(answer.get("stacksAfterSeconds", 0)),
        }


class Server:
    """Keeps one request open at the report server, and the last directive that it gave."""

    def __init__(self, url: str, wake: Callable[[], None]) -> None:
        self.url = re.sub("/status$", "/agent", url)
        self.token_file = os.environ.get("KUBEFLOW_TRAINER_SERVER_TOKEN", "")
        self.authority_file = os.environ.get("KUBEFLOW_TRAINER_SERVER_CA_CERT")
        self.wake = wake
        self.directive: Json | None = None
        self.answered_at = monotonic()
        self.error = "no answer"
        self._request: Request | None = None
        self._connection: Connection | None = None
        self._errors = 0
        self._next_at = 0.0
        self._told: object = None

    def receive(self) -> None:
        request = self._request
        if request is None or not request.done:
            return
        self._request, self._connection = None, request.connection
        if request.directive:
            # A server that does not hold requests is not asked without pause.
            self._next_at = request.sent_at + 1 if request.directive == self.directive else 0
            self.directive, self.answered_at, self._errors = request.directive, monotonic(), 0
            return
        self.error = request.error
        self._errors += 1
        if self._errors > IMMEDIATE_RETRIES:
            longest = min(MAX_RETRY_SECONDS, 0.1 * 2 ** min(self._errors - IMMEDIATE_RETRIES, 8))
            self._next_at = monotonic() + longest * (0.5 + os.urandom(1)[0] / 512)

    def send(self, news: object, report: Callable[[], Json]) -> float | None:
        """Posts when it is time, or when `news` has changed. Returns when to call again."""
        if news != self._told:
            self._told, self._next_at = news, 0
            if self._request:
                self._request.abandon()
                self._request = None
        if self._request is None:
            if monotonic() < self._next_at:
                return self._next_at
            body = encode({**report(), "directive": self.directive})
            self._request, self._connection = Request(self, self._connection, body), None
            self._request.start()
        return None

"""Keeps containers' output, and serves it to the API server as a kubelet does."""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime

from aiohttp import web

from training_operator.kube.objects import Json

MAX_BYTES = 10 * 2**20
"""Of each run of a container, which is where a kubelet rotates a log. Older lines are dropped."""


class RunLog:
    """The output of one run of a container."""

    def __init__(self) -> None:
        self.awaits_restart = False
        """A kubelet gives such a run as the previous one too."""
        self._lines: deque[bytes] = deque()
        self._size = self._count = 0
        self._ended = False
        self._changed = asyncio.Event()

    def add(self, text: str) -> None:
        self._lines.append(f"{_stamp(datetime.now(UTC))} {text}\n".encode())
        self._size += len(self._lines[-1])
        self._count += 1
        while self._size > MAX_BYTES:
            self._size -= len(self._lines.popleft())
        self._changed.set()

    def end(self) -> None:
        self._ended = True
        self._changed.set()

    async def read(self, tail: int | None, follow: bool) -> AsyncIterator[list[bytes]]:
        """Batches of lines, each line behind its time stamp."""
        seen = 0 if tail is None else max(0, self._count - tail)
        while True:
            lines = list(itertools.islice(reversed(self._lines), self._count - seen))
            seen, is_last = self._count, self._ended or not follow
            yield lines[::-1]
            if is_last:
                return
            while seen == self._count and not self._ended:
                self._changed.clear()
                await self._changed.wait()


class PodLogs:
    """The last two runs of each container, for as long as its pod exists."""

    def __init__(self) -> None:
        self._pods: dict[tuple[str, str], tuple[str, dict[str, deque[RunLog]]]] = {}

    def begin(self, pod: Json, container: str) -> RunLog:
        key, uid = _identity(pod)
        if self._pods.get(key, ("",))[0] != uid:
            self._pods[key] = uid, {}
        runs = self._pods[key][1].setdefault(container, deque(maxlen=2))
        runs.append(RunLog())
        return runs[-1]

    def forget(self, pod: Json) -> None:
        key, uid = _identity(pod)
        if self._pods.get(key, ("",))[0] == uid:
            del self._pods[key]

    async def answer(self, request: web.Request) -> web.StreamResponse:
        """The API server has checked the query."""
        names, query = request.match_info, request.query
        _, containers = self._pods.get((names["namespace"], names["pod"]), ("", {}))
        runs = list(containers.get(names["container"], ()))
        if query.get("previous") == "true" and runs and not runs[-1].awaits_restart:
            runs.pop()
        if not runs:
            raise web.HTTPBadRequest(text=f"container {names['container']} has no such log")
        tail = int(query["tailLines"]) if "tailLines" in query else None
        room = int(query.get("limitBytes", 2**63))
        since = _since(query)
        skipped = 0 if query.get("timestamps") == "true" else len(since) + 1
        response = web.StreamResponse()
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            async for lines in runs[-1].read(tail, follow=query.get("follow") == "true"):
                text = b"".join(line[skipped:] for line in lines if line >= since)
                await response.write(text[:room])
                if (room := room - len(text)) <= 0:
                    break
        return response


def _identity(pod: Json) -> tuple[tuple[str, str], str]:
    meta = pod["metadata"]
    return (meta["namespace"], meta["name"]), meta["uid"]


def _stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"


def _since(query: Mapping[str, str]) -> bytes:
    """The stamp of the earliest line that is wanted."""
    seconds = 0.0
    if "sinceTime" in query:
        seconds = datetime.fromisoformat(query["sinceTime"]).timestamp()
    elif "sinceSeconds" in query:
        seconds = max(0, datetime.now(UTC).timestamp() - int(query["sinceSeconds"]))
    return _stamp(datetime.fromtimestamp(seconds, UTC)).encode()

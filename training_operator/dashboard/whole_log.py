"""All that the nodes hold of a job's logs, as a file or as the matches of a search."""

import contextlib
from collections import deque
from collections.abc import AsyncGenerator

from aiohttp import web

from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import LogLine
from training_operator.client.logs import JobLogs
from training_operator.client.pods import unmatched
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError

MAX_MATCHES = 500


class WholeLog:
    """Reads it as a stream, so that memory does not grow with the log."""

    def __init__(self, client: Client, job: ClusterJob, replicas: list[str]) -> None:
        self._name, self._replicas = job.name, replicas
        self._notes: list[str] = []
        self._logs = JobLogs(client, job, lambda line: None, self._notes.append, replicas=replicas)

    async def download(self, request: web.Request) -> web.StreamResponse:
        """What could not be read is noted at the end of the file."""
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/plain; charset=utf-8",
                "Content-Disposition": f'attachment; filename="{self._name}.log"',
            }
        )
        with contextlib.suppress(ConnectionError):  # The user has cancelled the download.
            await response.prepare(request)
            async with contextlib.aclosing(self._batches()) as batches:
                async for lines in batches:
                    text = "".join(f"{each.time} [{each.source}] {each.text}\n" for each in lines)
                    await response.write(text.encode())
            await response.write("".join(f"note: {note}\n" for note in self._notes).encode())
        return response

    async def search(self, words: str) -> web.Response:
        """The last matches that are read, uncut and in the order of their times."""
        wanted, count = words.casefold(), 0
        matches: deque[LogLine] = deque(maxlen=MAX_MATCHES)
        async for lines in self._batches():
            found = [each for each in lines if wanted in each.text.casefold()]
            matches.extend(found)
            count += len(found)
        shown = [
            {"source": each.source, "time": each.time, "text": each.text}
            for each in sorted(matches, key=lambda each: each.time)
        ]
        return web.json_response({"count": count, "lines": shown, "problem": " ".join(self._notes)})

    async def _batches(self) -> AsyncGenerator[list[LogLine], None]:
        try:
            if not (pods := await self._logs.list_pods()):
                self._notes.append("the job has no pods")
            elif problem := unmatched([pod.metadata for pod in pods], self._replicas):
                self._notes.append(problem)
            async with contextlib.aclosing(self._logs.batches(pods, previous=True)) as batches:
                async for lines in batches:
                    yield lines
        except KubeError as error:
            self._notes.append(f"cannot read the job's logs: {error}")

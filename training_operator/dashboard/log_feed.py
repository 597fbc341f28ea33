"""The latest lines of a job, or of some of its replicas, for the pages that poll for them."""

import itertools
import secrets
from collections import Counter, defaultdict, deque

from training_operator.client.job import ClusterJob
from training_operator.client.log_lines import LogLine, Run
from training_operator.client.logs import JobLogs
from training_operator.client.pods import unmatched
from training_operator.dashboard.feeds import Feed
from training_operator.kube.client import Client
from training_operator.kube.objects import Json

TAIL_LINES = 200
MAX_LINES = 4000
"""Enough for the tails of 16 replicas, and of their init containers."""
MAX_LINE_LENGTH = 4000


class LogFeed(Feed):
    """static/log.js reads its answers."""

    def __init__(self, client: Client, job: ClusterJob, replicas: list[str]) -> None:
        self._replicas = replicas
        self._logs = JobLogs(client, job, self.add, _ignore, replicas=replicas, tail=TAIL_LINES)
        self._lines: deque[Json] = deque(maxlen=MAX_LINES)
        self._id, self._count = secrets.token_hex(4), 0
        self._numbers: Counter[str] = Counter()
        self._first_times: dict[str, dict[Run, str]] = defaultdict(dict)

    async def run(self) -> None:
        await self._logs.follow()

    def add(self, line: LogLine) -> None:
        source = line.source
        self._count += 1
        self._numbers[source] += 1
        shown = {
            "source": source,
            "time": line.time,
            "text": line.text[:MAX_LINE_LENGTH],
            "cut": max(0, len(line.text) - MAX_LINE_LENGTH),
            "pod": line.run.pod_uid,
            # A page that misses a number knows that lines of this source were dropped.
            "number": self._numbers[source],
        }
        if line.run not in (runs := self._first_times[source]):
            shown["restart"] = _restart(line.run, any(time < line.time for time in runs.values()))
            runs[line.run] = line.time
        self._lines.append(shown)

    def answer(self, feed: str, after: str) -> Json:
        """`feed` and `after` are from the page's last answer. It gets the lines since then."""
        known = feed == self._id and after.isdecimal() and len(after) < 20
        new = max(0, self._count - int(after)) if known else MAX_LINES
        lines = list(itertools.islice(reversed(self._lines), new))[::-1]
        return {"feed": self._id, "after": self._count, "lines": lines, **self._notes()}

    def _notes(self) -> Json:
        """What is wrong, and what the page says in place of lines while it has none."""
        pods = self._logs.watched_pods()
        problem = self._logs.problem or (pods and unmatched(pods, self._replicas)) or ""
        if pods is None:
            empty = "Loading…"
        else:
            empty = "No output yet." if pods else "The job has no pods, so it has no live log."
        return {"problem": problem, "empty": "" if problem else empty}


def _restart(run: Run, saw_earlier: bool) -> str:
    """Says how this run of a container came after an earlier one, if it did."""
    if run.restarts:
        return f"restarted (restart {run.restarts} of its container)"
    return "restarted in a new pod" if saw_earlier or run.is_replacement else ""


def _ignore(warning: str) -> None:
    """A page shows only the present problem, which it asks for."""

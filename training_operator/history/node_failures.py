"""Which nodes have lately failed which jobs, of any kind, through a Device or a Node fault.

A job's own pods report its faults, so they count only within its namespace. Everything is read from
the jobs' statuses: a new manager knows it all again, except for the jobs that have been deleted.
"""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

from training_operator.history.bad_nodes import is_node_fault
from training_operator.kube.objects import Projection
from training_operator.model.snapshot import StoredJob
from training_operator.model.status import Failure

# A node that was bad longer ago has probably been repaired.
REMEMBERED_FOR = timedelta(hours=24)
# Few statuses hold such a fault, and this is far cheaper than decoding each one.
_MENTIONED = re.compile(rb'"(?:Device|Node)"')


class _Attempt(Projection, frozen=True):
    failure: Failure | None = None


class _Status(Projection, frozen=True):
    attempts: tuple[_Attempt, ...] = ()


class NodeFailures:
    def __init__(self) -> None:
        self._latest: dict[str, dict[tuple[str, str], datetime]] = {}
        """By namespace, and then by node and job UID."""

    def note(self, job: StoredJob, now: datetime) -> None:
        status = job.status_as(_Status) if _MENTIONED.search(memoryview(job.status)) else None
        for failure in filter(None, (each.failure for each in status.attempts) if status else ()):
            if is_node_fault(failure) and failure.time.tzinfo:
                latest = self._recent(job.metadata.namespace, now)
                latest[failure.node, job.metadata.uid] = min(failure.time, now)
                self._latest[job.metadata.namespace] = latest

    def jobs_by_node(self, namespace: str, now: datetime) -> Mapping[str, int]:
        if namespace not in self._latest:
            return {}
        return Counter(node for node, _ in self._recent(namespace, now))

    def _recent(self, namespace: str, now: datetime) -> dict[tuple[str, str], datetime]:
        latest = self._latest.get(namespace, {})
        return {key: time for key, time in latest.items() if now - time < REMEMBERED_FOR}

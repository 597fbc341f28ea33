"""Chooses, orders and pages the jobs of the list."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from urllib.parse import urlencode

from training_operator.client.views.fleet import FleetJob, Losses, fleet_job, losses
from training_operator.client.views.summary import JobSummary

PAGE_SIZE = 100
GROUPS = ("running", "waiting", "suspended", "succeeded", "failed")


def group_of(job: JobSummary) -> str:
    """One word for every kind's states. A Running job that is held up counts as waiting."""
    if job.has_ended:
        return "failed" if job.state == "Failed" else "succeeded"
    if job.state == "Suspended":
        return "suspended"
    return "running" if job.state == "Running" and not job.waiting else "waiting"


@dataclass(frozen=True)
class Filters:
    """The fields are the query's parameters. An empty one lets every job through."""

    q: str = ""
    state: str = ""
    kind: str = ""
    namespace: str = ""
    node: str = ""
    """A node on which a failure of the job began."""

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "Filters":
        return cls(**{name: query.get(name, "") for name in asdict(cls())})

    def link(self, **changes: object) -> str:
        given = {name: value for name, value in (asdict(self) | changes).items() if value}
        return "?" + urlencode(given, errors="replace")

    def matches_but_for_state(self, job: JobSummary) -> bool:
        if self.kind not in ("", job.kind) or self.namespace not in ("", job.namespace):
            return False
        if self.node and self.node not in _failed_nodes(job):
            return False
        words = (job.name, job.namespace, job.kind, job.state, job.reason, job.cause)
        text = " ".join((*words, *_failed_nodes(job))).casefold() if self.q else ""
        return all(word in text for word in self.q.casefold().split())


@dataclass(frozen=True)
class Listing:
    filters: Filters
    rows: dict[str, FleetJob]
    """Those of this page, by path."""
    page: int
    pages: int
    matching: int
    total: int
    counts: Counter[str]
    """By group, of the jobs that pass the other filters."""
    kinds: list[str]
    namespaces: list[str]
    losses: Losses
    """Over the matching jobs of all pages."""


def listing(jobs: Mapping[str, FleetJob], query: Mapping[str, str], now: datetime) -> Listing:
    filters = Filters.from_query(query)
    groups = {
        path: group_of(job.summary)
        for path, job in jobs.items()
        if filters.matches_but_for_state(job.summary)
    }
    paths = [path for path, group in groups.items() if filters.state in ("", group)]
    paths.sort(key=lambda path: (*_order(jobs[path].summary), path))
    pages = max(1, -(-len(paths) // PAGE_SIZE))
    asked = query.get("page", "")
    page = min(int(asked), pages) if re.fullmatch("[1-9][0-9]{0,8}", asked) else 1
    shown = paths[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return Listing(
        filters=filters,
        rows={path: up_to_now(jobs[path]) for path in shown},
        page=page,
        pages=pages,
        matching=len(paths),
        total=len(jobs),
        counts=Counter(groups.values()),
        kinds=sorted({filters.kind, *(job.summary.kind for job in jobs.values())} - {""}),
        namespaces=sorted({filters.namespace, *(j.job.namespace for j in jobs.values())} - {""}),
        losses=losses((jobs[path] for path in paths), now),
    )


def up_to_now(job: FleetJob) -> FleetJob:
    """Duration and goodput move on while the job's object stays the same."""
    return job if job.summary.has_ended else fleet_job(job.job)


def _order(job: JobSummary) -> tuple[bool, float]:
    return job.has_ended, -(job.ended or job.created).timestamp()


def _failed_nodes(job: JobSummary) -> list[str]:
    failures = (job.last_failure, *(attempt.failure for attempt in job.attempts))
    return [*(each.node for each in failures if each), *(node.name for node in job.failed_nodes)]

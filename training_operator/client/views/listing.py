"""Chooses, orders and pages the jobs of the list."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from training_operator.client.job import natural_order
from training_operator.client.views.fleet import (
    FleetJob,
    Losses,
    failures_by_node,
    fleet_job,
    losses,
)
from training_operator.client.views.summary import JobSummary, goodput_of
from training_operator.model.waiting import WaitingReason

PAGE_SIZE = 100
GROUPS = ("running", "waiting", "suspended", "succeeded", "failed", "cancelled")
SORT_KEYS: dict[str, Callable[[FleetJob, datetime], Any]] = {
    "name": lambda job, now: natural_order(job.summary.name),
    "state": lambda job, now: GROUPS.index(group_of(job.summary)),
    "size": lambda job, now: job.replicas,
    "progress": lambda job, now: job.summary.progress,
    "restarts": lambda job, now: job.summary.restarts + job.summary.free_restarts,
    "goodput": lambda job, now: goodput_of(job.phases.seconds(now)),
    "duration": lambda job, now: _duration(job.summary, now),
    "created": lambda job, now: job.summary.created,
}
"""A job whose value is None comes last in both directions."""


def group_of(job: JobSummary) -> str:
    """One word for every kind's states. A Running job that is held up counts as waiting."""
    if job.cancelled:
        return "cancelled"
    if job.has_ended:
        return "failed" if job.state == "Failed" else "succeeded"
    if job.state == "Suspended":
        return "suspended"
    held_up = job.waiting and job.waiting.reason != WaitingReason.FEWER_PODS
    return "running" if job.state == "Running" and not held_up else "waiting"


@dataclass(frozen=True)
class Filters:
    """The fields are the query's parameters. An empty one lets every job through."""

    q: str = ""
    state: str = ""
    kind: str = ""
    namespace: str = ""
    node: str = ""
    """A node that is to blame for a failure of the job."""
    sort: str = ""
    """A key of `SORT_KEYS`, after `-` for the largest first. Otherwise, unfinished jobs first."""

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "Filters":
        return cls(**{name: query.get(name, "") for name in asdict(cls())})

    def link(self, **changes: object) -> str:
        given = {name: value for name, value in (asdict(self) | changes).items() if value}
        return "?" + urlencode(given, errors="replace")

    def matches_but_for_state(self, job: JobSummary) -> bool:
        if self.kind not in ("", job.kind) or self.namespace not in ("", job.namespace):
            return False
        if self.node and self.node not in failures_by_node(job):
            return False
        return all(_has_word(job, word) for word in self.q.casefold().split())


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
    if key := SORT_KEYS.get(filters.sort.removeprefix("-")):
        values = {path: value for path in paths if (value := key(jobs[path], now)) is not None}
        ordered = sorted(values, key=values.__getitem__, reverse=filters.sort.startswith("-"))
        paths = ordered + [path for path in paths if path not in values]
    lost = losses((jobs[path] for path in paths), now)
    if filters.node:  # The counts of other nodes would cover only this node's jobs.
        lost = replace(lost, nodes=[node for node in lost.nodes if node.name == filters.node])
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
        losses=lost,
    )


def up_to_now(job: FleetJob) -> FleetJob:
    """Duration and goodput move on while the job's object stays the same."""
    return job if job.summary.has_ended else fleet_job(job.job)


def _order(job: JobSummary) -> tuple[bool, float]:
    return job.has_ended, -(job.ended or job.created).timestamp()


def _duration(job: JobSummary, now: datetime) -> timedelta | None:
    """That of a cached summary is out of date."""
    return (job.ended or now) - job.started if job.started and job.duration is not None else None


def _has_word(job: JobSummary, word: str) -> bool:
    labels = [f"{key}={value}".casefold() for key, value in job.labels.items()]
    key, equals, value = word.partition("=")
    if equals and value and any(label.startswith(f"{key}=") for label in labels):
        return word in labels  # A search for lr=0.1 should not find lr=0.15.
    failures = (job.last_failure, *(attempt.failure for attempt in job.attempts))
    nodes = (*(each.node for each in failures if each), *(node.name for node in job.failed_nodes))
    words = (job.name, job.namespace, job.kind, job.state, group_of(job), job.reason, job.cause)
    return word in " ".join((*words, job.command, *labels, *nodes)).casefold()

"""Chooses and orders the jobs of a list."""

import math
from collections.abc import Iterable

from training_operator.client.job import natural_order
from training_operator.client.views.history import elapsed
from training_operator.client.views.summary import JobSummary


def chosen(jobs: Iterable[JobSummary], *, failed: bool, since: int | None) -> list[JobSummary]:
    """In the order of their names. `since` leaves out those that ended more seconds ago."""
    kept = (
        job
        for job in jobs
        if (job.state == "Failed" or not failed)
        and (since is None or not job.ended or elapsed(job.ended) <= since)
    )
    return sorted(kept, key=lambda job: (job.namespace, natural_order(job.name), job.kind))


def by_metric(jobs: Iterable[JobSummary], metric: str, *, descending: bool) -> list[JobSummary]:
    """In either direction, a job that has reported no number comes last."""

    def key(job: JobSummary) -> tuple[bool, float]:
        try:
            value = float(job.metrics.get(metric, ""))
        except ValueError:
            value = math.nan
        return (True, 0) if math.isnan(value) else (False, -value if descending else value)

    return sorted(jobs, key=key)

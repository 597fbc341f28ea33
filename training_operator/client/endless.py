"""Jobs that would retry for ever. `run` says so, and gives up on one that fails at once."""

from collections.abc import Sequence
from datetime import UTC, datetime

from training_operator.client.errors import Warn
from training_operator.client.job import ClusterJob
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import Document
from training_operator.client.views.summary import JobSummary
from training_operator.controller.dry_run import MemoryCaches
from training_operator.controller.job_kind import JobKind
from training_operator.model.snapshot import Snapshot, StoredJob

FAILURES = 3
RUNNING_SECONDS = 180
"""A job that has run for longer than this, in all, does not fail at once."""


class EndlessJobs:
    def __init__(
        self,
        jobs: Sequence[ClusterJob],
        documents: Sequence[Document],
        kinds: Sequence[JobKind],
        warn: Warn,
    ) -> None:
        """Says which of the jobs have no limit. Runtimes come from `documents` or are shipped."""
        self._pods: dict[str, int] = {}
        for job in jobs:
            checker = Checker(kinds, job.namespace)
            references = checker.references(documents)
            caches = MemoryCaches(references, absent=checker.absent(references))
            snapshot = Snapshot(StoredJob.from_json(job.object), datetime.now(UTC), caches)
            kind = next(each for each in kinds if each is job.kind)
            if kind.retries_for_ever(snapshot):
                counts = job.kind.roles(job.object).values()
                self._pods[job.uid] = sum(1 if n is None else n for n in counts) or 1
                warn(
                    f"{job.title} has no {'.'.join(job.kind.run_policy_path)}.backoffLimit, so it "
                    "would retry for ever. `run` gives up after a few immediate failures"
                )

    def is_hopeless(self, job: ClusterJob, summary: JobSummary) -> bool:
        # The limit may have come from the cluster's defaults.
        if job.uid not in self._pods or summary.backoff_limit is not None:
            return False
        # Each pod may fail once while it waits for the others, and each such failure counts.
        limit = FAILURES + self._pods[job.uid] - 1
        return summary.restarts >= limit and summary.time_spent.get("running", 0) < RUNNING_SECONDS

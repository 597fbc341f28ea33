"""Children that may exist although the caches do not show them, because they lost their label."""

from collections.abc import Container, Iterable

from training_operator.model.job import Replica
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState
from training_operator.runtime.informer import Source


def missing_replicas(state: JobState, present: Container[Replica]) -> list[Replica]:
    """The replicas that were seen running and are now absent. They will be counted as lost."""
    ledger = state.ledger
    running = () if state.ended else ledger.seen - ledger.succeeded - ledger.pending_deletion
    return [replica for replica in running if replica not in present]


def with_unseen_pods(snapshot: Snapshot, jobs: Iterable[BatchJob], pods: Source[Pod]) -> list[str]:
    """The UIDs of the batch Jobs that count more pods than the cache has."""
    return [
        job.metadata.uid
        for job in jobs
        if job.status.active
        and not (job.spec.suspend or job.metadata.deletion_timestamp)
        and job.status.active > len(snapshot.children_of(job, pods))
    ]

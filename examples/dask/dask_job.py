"""DaskJob: a Dask scheduler, its workers, and a driver program that gives them work."""

from training_operator import (
    Env,
    FieldError,
    Framework,
    Job,
    JobSpec,
    Port,
    Progress,
    Replica,
    Role,
)


class DaskSpec(JobSpec):
    """A Dask cluster that lasts as long as its driver."""

    threads_per_worker: int = 1
    """How many tasks each worker runs at once."""


class Dask(Framework[DaskSpec]):
    group = "example.com"
    kind = "DaskJob"
    port = Port("scheduler", 8786)
    roles = (
        Role("Driver", required=True, min_replicas=1, max_replicas=1),
        Role("Scheduler", required=True, min_replicas=1, max_replicas=1),
        Role("Worker", required=True, restart_policy="OnFailure"),
    )

    def env(self, job: Job[DaskSpec], replica: Replica) -> Env:
        return {
            "DASK_SCHEDULER_ADDRESS": f"tcp://{job.host('Scheduler')}:{job.port('Scheduler')}",
            "WORKER_COUNT": str(job.count("Worker")),
            "WORKER_THREADS": str(job.spec.threads_per_worker),
        }

    def validate(self, job: Job[DaskSpec]) -> list[FieldError]:
        if job.spec.threads_per_worker < 1:
            return [FieldError("spec.threadsPerWorker", "must be at least 1")]
        return []

    def succeeded(self, job: Job[DaskSpec], progress: Progress) -> bool:
        return bool(progress.succeeded["Driver"])  # The others never exit by themselves.

"""Whether a TrainJob can train with fewer nodes than it asks for."""

from collections.abc import Iterator

from training_operator.backends.jobset_spec import pod_count, pod_template
from training_operator.model.fewer_pods import NOT_FOR_MPI, Peers, check_min_replicas
from training_operator.schema.model import FieldError
from training_operator.trainjob.api.common import NODE
from training_operator.trainjob.merge.builder import JobSetBuilder

_PATH = "spec.recovery.minReplicas"


def check_fewer_pods(builder: JobSetBuilder) -> Iterator[FieldError]:
    """The builder has been wired, by its plugin too."""
    recovery, trainers = builder.recovery, [job for job, _ in builder.trainers()]
    if recovery is None or recovery.min_replicas is None:
        return
    pods = sum(map(pod_count, trainers))
    if recovery.min_replicas >= pods and "minReplicas" not in (builder.job.recovery or {}):
        return  # The runtime's minimum is for its larger jobs.
    if builder.ml_policy.mpi:
        yield FieldError(_PATH, NOT_FOR_MPI)
    elif len(trainers) != 1 or builder.env_with_fewer_pods(Peers(0, 1, builder.name)) is None:
        message = "cannot be used: this runtime's ML policy cannot tell pods another world size"
        yield FieldError(_PATH, message)
    else:
        yield from check_min_replicas(recovery, _PATH, pods, [(pod_template(trainers[0]), NODE)])
        for job in builder.spec.replicated_jobs:
            if any(need.name == trainers[0].name for need in builder.spec.prerequisites(job)):
                message = f"cannot be used: {job.name} would wait for all the pods that train"
                yield FieldError(_PATH, message)

"""Sets a batch Job up so that the operator, and not the Job controller, judges its pods."""

from training_operator.backends.jobset_spec import JobSetSpec, ReplicatedJob, pod_spec

NO_LIMIT = 2**31 - 1
_OWN_RETRIES = ("backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes", "podFailurePolicy")


def states_retries(spec: JobSetSpec) -> bool:
    """Whether a runtime has chosen its retries in JobSet's or the batch Jobs' own fields."""
    jobs = (job.template.get("spec", {}) for job in spec.replicated_jobs)
    return spec.failure_policy is not None or any(
        name in job for job in jobs for name in _OWN_RETRIES
    )


def clear_retries(job: ReplicatedJob) -> None:
    """Each crash fails its pod, and a successor waits until that pod has stopped."""
    spec = job.template["spec"]
    for name in _OWN_RETRIES:
        spec.pop(name, None)
    spec["podReplacementPolicy"] = "Failed"
    pod_spec(job)["restartPolicy"] = "Never"


def leave_retries_to_operator(job: ReplicatedJob, *, replaces_pods: bool, may_shrink: bool) -> None:
    """The Job replaces either every failed pod, or none.

    A limit for each index keeps the Job from deleting the peers of a failed pod, which would look
    like a disruption, and gives each pod a back-off of its own.
    """
    clear_retries(job)
    spec, limit = job.template["spec"], NO_LIMIT if replaces_pods else 0
    if may_shrink:
        # The other pods train on in this Job, so it must not wait for a lost pod's kubelet. The
        # agent keeps a successor from starting beside its predecessor.
        spec["podReplacementPolicy"] = "TerminatingOrFailed"
    if spec.get("completionMode", "Indexed") == "Indexed":
        spec.update(backoffLimit=NO_LIMIT, backoffLimitPerIndex=limit)
    else:
        spec.update(backoffLimit=limit)

"""The restart policy of a role that sets none, in a job that asks for recovery."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job
from training_operator.model.defaults import BATCH_JOB_RETRIES
from training_operator.model.job import Replica
from training_operator.model.status import Failure

_EVICTION = Failure("", "Evicted", datetime.min.replace(tzinfo=UTC), disrupted=True)


def with_recovering_roles(framework: Framework[Any], job: Job[Any]) -> Job[Any]:
    """A kind's default of Never would fail such a job at its first eviction.

    A Never that the job's author wrote holds, and so does one that a plugin gives a single role.
    Call it for a valid job, once it has the cluster's defaults.
    """
    policy = job.spec.run_policy
    if policy.recovery is None:
        return job
    unset = {
        name: replace(group, restart_policy="OnFailure")
        for name, group in job.groups.items()
        if group.restart_policy == "Never"
        and not (group.role.restart_policy or job.spec.replica_specs[group.key].restart_policy)
        and not framework.tolerates(job, Replica(name, 0), _EVICTION)
    }
    if not unset:
        return job
    had_retries = any(group.restart_policy != "Never" for group in job.groups.values()) or any(
        rule.action == "Retry" for rule in policy.recovery.failure_rules
    )
    if policy.backoff_limit is None and not had_retries:
        # A bug must still end the job.
        policy = msgspec.structs.replace(policy, backoff_limit=BATCH_JOB_RETRIES)
    spec = msgspec.structs.replace(job.spec, run_policy=policy)
    return replace(job, spec=spec, groups={**job.groups, **unset})

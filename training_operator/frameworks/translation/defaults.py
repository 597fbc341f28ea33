"""Gives a plugin's job the cluster's defaults."""

from dataclasses import replace
from typing import Any

import msgspec

from training_operator.frameworks.api.job import Job, no_progress
from training_operator.frameworks.api.validation import Loaded, check_job
from training_operator.kube.resources import SERVICES
from training_operator.model.defaults import filled_in, left_unset, usable, with_retry_limit
from training_operator.model.spec import JobDefaults


def defaults_taken(loaded: Loaded, offered: JobDefaults) -> JobDefaults:
    """The offered defaults that the job leaves unset and can run with."""
    framework, job = loaded.framework, loaded.job
    offered = left_unset(offered, job.spec.run_policy)
    if not framework.replica_services:
        offered = msgspec.structs.replace(offered, services=None)
    if offered.recovery and any(group.role.restart_group for group in job.groups.values()):
        # The kind has said what restarts together, and only the job itself may overrule it.
        recovery = msgspec.structs.replace(offered.recovery, restart_scope="Replica")
        offered = msgspec.structs.replace(offered, recovery=recovery)
    # Defaults cannot be tried on an invalid job. They are tried once it has been corrected.
    if not loaded.errors:
        roles = {*(role.name for role in framework.roles), *job.groups}
        offered = usable(offered, roles, lambda candidate: _works(loaded, candidate))
    if any(group.role.batch for group in job.groups.values()):
        return with_retry_limit(offered, job.spec.run_policy.backoff_limit)
    return offered


def with_cluster_defaults(job: Job[Any], taken: JobDefaults) -> Job[Any]:
    policy = filled_in(job.spec.run_policy, taken)
    return replace(job, spec=msgspec.structs.replace(job.spec, run_policy=policy))


def _works(loaded: Loaded, candidate: JobDefaults) -> bool:
    framework, job = loaded.framework, with_cluster_defaults(loaded.job, candidate)
    if check_job(framework, job):
        return False
    # The Service of the whole job takes the job's name.
    objects = framework.objects(job, no_progress(job)) if candidate.services == "PerJob" else ()
    return not any((each.resource, each.name) == (SERVICES, job.name) for each in objects)

"""Gives a plugin's job the cluster's defaults."""

from dataclasses import replace
from typing import Any

import msgspec

from training_operator.frameworks.api.job import Job, no_progress
from training_operator.frameworks.api.validation import Loaded, check_job
from training_operator.kube.resources import SERVICES
from training_operator.model.defaults import (
    filled_in,
    left_unset,
    skipped,
    usable,
    with_retry_limit,
)
from training_operator.model.spec import JobDefaults
from training_operator.runtime.events import Event


def defaults_taken(
    loaded: Loaded, offered: JobDefaults, *, has_begun: bool
) -> tuple[JobDefaults, list[Event]]:
    """The offered defaults that the job leaves unset and can run with, and events for the rest."""
    framework, job = loaded.framework, loaded.job
    offered, events = left_unset(offered, job.spec.run_policy), []
    if offered.services and not framework.replica_services:
        offered = msgspec.structs.replace(offered, services=None)
        events.append(skipped("services", "its replicas have no Services"))
    whole_job = offered.recovery is not None and offered.recovery.restart_scope == "Job"
    if offered.recovery and whole_job and (why := _restarts_in_parts(loaded, has_begun=has_begun)):
        recovery = msgspec.structs.replace(offered.recovery, restart_scope="Replica")
        offered = msgspec.structs.replace(offered, recovery=recovery)
        events.append(skipped("recovery.restartScope", why))
    # Defaults cannot be tried on an invalid job. They are tried once it has been corrected.
    if not loaded.errors:
        roles = {*(role.name for role in framework.roles), *job.groups}
        offered, more = usable(offered, roles, lambda candidate: _objection(loaded, candidate))
        events += more
    if any(group.role.batch for group in job.groups.values()):
        offered = with_retry_limit(offered, job.spec.run_policy.backoff_limit)
    return offered, events


def _restarts_in_parts(loaded: Loaded, *, has_begun: bool) -> str:
    """Why only the job itself may ask for restarts of the whole job."""
    if any(group.role.restart_group for group in loaded.job.groups.values()):
        return "its kind says which roles restart together"
    # A job that has begun keeps the scope that its pods were made for.
    if not (has_begun or loaded.errors) and loaded.framework.trains_through_resize(loaded.job):
        return "it is elastic, so its other pods train on when one comes or goes"
    return ""


def with_cluster_defaults(job: Job[Any], taken: JobDefaults) -> Job[Any]:
    policy = filled_in(job.spec.run_policy, taken)
    return replace(job, spec=msgspec.structs.replace(job.spec, run_policy=policy))


def _objection(loaded: Loaded, candidate: JobDefaults) -> str:
    framework, job = loaded.framework, with_cluster_defaults(loaded.job, candidate)
    if errors := check_job(framework, job):
        return str(errors[0])
    # The Service of the whole job takes the job's name.
    objects = framework.objects(job, no_progress(job)) if candidate.services == "PerJob" else ()
    taken = any((each.resource, each.name) == (SERVICES, job.name) for each in objects)
    return "its kind has a Service of the job's name" if taken else ""

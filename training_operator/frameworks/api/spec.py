"""The spec fields that every job kind shares."""

from typing import Annotated

import msgspec

from training_operator.model.spec import (
    MAX_REPLICAS,
    CleanPodPolicy,
    Recovery,
    RestartPolicy,
    Services,
)
from training_operator.schema.model import (
    Count,
    Model,
    PodTemplate,
    Quantity,
    Seconds,
    rule,
    schema,
)


class ReplicaSpec(Model):
    """The replicas of one role."""

    template: PodTemplate
    """The pod that each replica runs."""
    replicas: Annotated[int, msgspec.Meta(ge=0, le=MAX_REPLICAS)] | None = None
    """How many replicas. Defaults to 1."""
    restart_policy: RestartPolicy | None = None
    """What a failure leads to. ExitCode retries codes from 128 up and fails the job on others."""


_SAME_QUEUE = rule("self == oldSelf", "spec.runPolicy.schedulingPolicy.queue is immutable")


class SchedulingPolicy(Model):
    """What the job asks of the gang scheduler."""

    min_available: Count | None = None
    """How many pods must fit before any starts. Defaults to all."""
    queue: Annotated[str | None, schema(maxLength=253, rules=[_SAME_QUEUE])] = None
    """The Volcano queue."""
    min_resources: dict[str, Quantity] | None = None
    """What must be free before any pod starts. Defaults to what those pods request."""
    priority_class: str | None = None
    """The priority class of the Volcano group."""
    schedule_timeout_seconds: Seconds | None = None
    """How long scheduler-plugins holds a partly placed group."""


class RunPolicy(Model):
    """The life cycle of the job."""

    clean_pod_policy: CleanPodPolicy | None = None
    """Which pods are deleted when the job ends. Unset, pods are stopped and keep their logs."""
    ttl_seconds_after_finished: Seconds | None = None
    """Deletes the job this long after it ends."""
    active_deadline_seconds: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """Fails the job this long after it started or was last resumed."""
    backoff_limit: Count | None = None
    """How many retries the job may spend. Unlimited if unset."""
    suspend: Annotated[bool, schema(default=False)] = False
    """While true, the job has no pods."""
    managed_by: Annotated[str, msgspec.Meta(max_length=253)] | None = None
    """The controller that runs the job. The operator leaves alone a job that names another."""
    scheduling_policy: SchedulingPolicy | None = None
    """Used when the manager runs with a gang scheduler."""
    recovery: Recovery | None = None
    """Whole-job restarts, failure rules and time-outs."""
    services: Services | None = None
    """A Service for each replica (the default), or one for all. Fixed once the job has started."""


_KEEPS_MANAGER = rule(
    "has(self.managedBy) == has(oldSelf.managedBy)"
    " && (!has(self.managedBy) || self.managedBy == oldSelf.managedBy)",
    "managedBy is immutable",
)


class JobSpec(Model, kw_only=True):
    """What to run."""

    replica_specs: dict[str, ReplicaSpec]
    """The replicas of each role."""
    # The Python SDK cannot read a job that has no runPolicy, hence the stored default.
    run_policy: Annotated[RunPolicy, schema(default={}, rules=[_KEEPS_MANAGER])] = msgspec.field(
        default_factory=RunPolicy
    )
    """The life cycle of the job."""

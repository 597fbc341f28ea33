"""The parts of a spec that every kind of job has."""

from typing import Annotated, Literal

import msgspec

from training_operator.schema.model import Count, Model, Seconds

MULTIKUEUE = "kueue.x-k8s.io/multikueue"
"""The `managedBy` of a job that runs in another cluster."""

# Twice the largest jobs known, and small enough that the ledger's worst case fits in an object.
MAX_REPLICAS = 20_000

CleanPodPolicy = Literal["None", "Running", "All"]
Services = Literal["PerReplica", "PerJob"]
RestartPolicy = Literal["Always", "OnFailure", "Never", "ExitCode"]

Action = Literal["FailJob", "Retry", "RetryForFree"]
Category = Literal["Program", "OutOfMemory", "Device", "Network", "Node", "Unknown"]
_Positive = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]


class FailureRule(Model):
    """Decides the failures that match all of its lists. An empty list matches anything."""

    action: Action
    """FailJob, Retry (counts against backoffLimit) or RetryForFree (does not)."""
    exit_codes: tuple[Annotated[int, msgspec.Meta(ge=0, le=255)], ...] = ()
    """Exit codes of the container that failed. They alone never fail a job on a disruption."""
    roles: tuple[str, ...] = ()
    """Replica types, such as Worker. In a TrainJob, the names of replicated jobs."""
    reasons: tuple[str, ...] = ()
    """Values of status.lastFailure.reason, such as OOMKilled, Evicted or Deleted."""
    categories: tuple[Category, ...] = ()
    """Values of status.lastFailure.category, such as Program or Device."""


class Agent(Model):
    """A small program that wraps the main container's command. It needs python3 in the image."""

    enabled: bool = True
    """False turns a runtime's agent off."""
    restart_in_place: bool = True
    """Under restartScope Job, restarts the processes and keeps their pods."""
    warm_start: bool = True
    """Keeps idle processes with the libraries imported, for the next restart in place."""
    hang_timeout_seconds: _Positive | None = None
    """The job restarts when no pod has made progress for this long. Unset, hangs are only said."""
    first_progress_seconds: _Positive | None = None
    """The time allowed from each start to the first progress. Defaults to hangTimeoutSeconds."""
    progress_pattern: Annotated[str, msgspec.Meta(max_length=1024)] = ""
    """A Python regular expression for the lines that are progress. Unset, any output is."""
    on_hang: Literal["Restart", "Report"] = "Restart"
    """Report only says so, in status.waiting and in an event."""
    fail_fast: bool = False
    """Fails the job when the same Program fault comes twice in a row before any step."""


class Recovery(Model):
    """How the job recovers from failures."""

    restart_scope: Literal["Replica", "Job"] = "Replica"
    """Replica replaces the pod that failed. Job removes every pod, then starts them all anew."""
    failure_rules: Annotated[tuple[FailureRule, ...], msgspec.Meta(max_length=64)] = ()
    """The first rule that matches a failure decides it. With no match, restartPolicy does."""
    start_timeout_seconds: Seconds | None = None
    """Fails the job if its pods have not all started this long after a start, resume or retry."""
    force_delete_after_seconds: Seconds | None = None
    """Force-deletes a pod that is still terminating this long after its grace period ended."""
    node_loss_seconds: Seconds | None = None
    """Under restartScope Job, how long a node may be not ready, with no step. Defaults to 60."""
    agent: Agent | None = None
    """Finds the rank that failed first, notices hangs, and restarts in place. `{}` turns it on."""
    avoid_node_after: _Positive | None = None
    """Keeps new pods off a node once this many of the job's failures have begun on it."""
    min_replicas: _Positive | None = None
    """The job trains on while it has this many pods. The script must cope with any world size."""


class JobDefaults(Model):
    """The cluster's defaults. What a job or its runtime sets wins over them."""

    clean_pod_policy: CleanPodPolicy | None = None
    """Which pods are deleted when the job ends. Not for a TrainJob."""
    ttl_seconds_after_finished: Seconds | None = None
    """Deletes the job this long after it ends."""
    backoff_limit: Count | None = None
    """How many retries the job may spend."""
    recovery: Recovery | None = None
    """Whole-job restarts, failure rules and time-outs."""
    services: Services | None = None
    """A Service for each replica, or one for all. Not for a TrainJob or an MPIJob."""

"""Makes a JobKind of a Framework plugin."""

import logging
from contextlib import suppress
from traceback import walk_tb
from typing import Any

import msgspec

from training_operator.agent.inbox import EMPTY_INBOX, Inbox
from training_operator.agent.reporting import StatusEndpoint
from training_operator.controller.job_kind import Admission, JobKind
from training_operator.frameworks.api.definition import (
    crd_of,
    is_ours,
    owned_resources,
    resource_of,
)
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, WithStatus
from training_operator.frameworks.api.own_status import own_status
from training_operator.frameworks.api.restart_policies import with_recovering_roles
from training_operator.frameworks.api.spec import JobSpec, RunPolicy
from training_operator.frameworks.api.status import JobStatus
from training_operator.frameworks.api.validation import Loaded, load
from training_operator.frameworks.shape import FrameworkShape
from training_operator.frameworks.translation.child_status import status_reference
from training_operator.frameworks.translation.defaults import defaults_taken, with_cluster_defaults
from training_operator.frameworks.translation.manifests import FrameworkManifests, ignored_variables
from training_operator.frameworks.translation.translation import FrameworkTranslation
from training_operator.kube.objects import Json
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, PODS, SERVICES
from training_operator.lifecycle.gangs import GANG_REFERENCES
from training_operator.lifecycle.planner import JobPlan, plan_job, with_events
from training_operator.model.children import Owner, child_source
from training_operator.model.defaults import NO_DEFAULTS, ClusterDefaults, or_none
from training_operator.model.origin import without_ttl_if_tracked
from training_operator.model.pods import BATCH_JOB_SOURCE, POD_SOURCE
from training_operator.model.reported_events import MOUNT_FAILURES, POD_REFUSALS
from training_operator.model.schedulers import GangScheduler
from training_operator.model.snapshot import Caches, Snapshot, StoredJob
from training_operator.model.spec import MULTIKUEUE, JobDefaults
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source
from training_operator.runtime.logs import without_text
from training_operator.schema.model import FieldError, InvalidJob, decode_leniently, read_leniently

log = logging.getLogger(__name__)

# An exception from these modules is a plugin's fault too: its hook returned the wrong thing.
_READ_HOOK_RESULTS = {each.__module__ for each in (FrameworkManifests, Loaded, own_status)}
_UNREADABLE = FieldError("spec", "cannot be read")


class FrameworkKind(FrameworkShape, JobKind):
    def __init__(
        self,
        framework: Framework[Any],
        gang: GangScheduler | None = None,
        status_endpoint: StatusEndpoint | None = None,
        cluster_domain: str = "",
        defaults: ClusterDefaults = NO_DEFAULTS,
    ) -> None:
        """With `status_endpoint`, jobs that have a recovery block can report their progress."""
        roles = [role.name for role in framework.roles]
        super().__init__(
            resource_of(framework), framework.replicas_field, roles, framework.container
        )
        self.plugin = framework
        self.framework = framework.name
        self._gang, self._status_endpoint = gang, status_endpoint
        self._cluster_domain, self._defaults = cluster_domain, defaults
        owned = [PODS, SERVICES, *owned_resources(framework), CONFIG_MAPS]
        owned += [BATCH_JOBS for role in framework.roles if role.batch]
        projected: dict[Any, Source[Any]] = {PODS: POD_SOURCE, BATCH_JOBS: BATCH_JOB_SOURCE}
        self.children = [projected.get(r) or child_source(r) for r in dict.fromkeys(owned)]
        self.references = [MOUNT_FAILURES, *([POD_REFUSALS] if BATCH_JOBS in owned else [])]
        self.references += [
            status_reference(each.resource)
            for each in framework.owns
            if isinstance(each, WithStatus)
        ]
        if gang:
            self.children.append(gang.source)
            self.references += GANG_REFERENCES

    def plan(self, snapshot: Snapshot, inbox: Inbox = EMPTY_INBOX) -> JobPlan:
        try:
            loaded = load(self.plugin, snapshot.job)
            blocked_reason = _invalid(loaded.errors) if loaded.errors else None
            return self._plan(loaded, snapshot, inbox, blocked_reason)
        except InvalidJob as error:
            blocked_reason = _invalid(error.errors)
        except Exception as error:  # A plugin may raise anything, and only this job should suffer.
            log.error("cannot plan the job", exc_info=without_text(error))
            blocked_reason = self.waiting_for(error)
        unreadable = Loaded(self.plugin, _unreadable(snapshot.job), [_UNREADABLE])
        return self._plan(unreadable, snapshot, inbox, blocked_reason)

    def waiting_for(self, error: Exception) -> Waiting:
        waiting = super().waiting_for(error)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
        if not is_ours(type(self.plugin).__module__) and any(
            not is_ours(module) or module in _READ_HOOK_RESULTS for module in modules
        ):
            return Waiting(WaitingReason.PLUGIN_ERROR, waiting.message)
        return waiting

    def crds(self) -> list[Json]:
        return [crd_of(self.plugin)]

    def admissions(self, caches: Caches) -> list[Admission]:
        return [Admission(self.resource, self._validate, self._warnings)]

    def retries_for_ever(self, snapshot: Snapshot) -> bool:
        stored = decode_leniently(snapshot.job.status, JobStatus)
        job, _, _ = self._with_defaults(load(self.plugin, snapshot.job), stored, snapshot)
        policy = job.spec.run_policy
        unlimited = policy.backoff_limit is None and policy.active_deadline_seconds is None
        rules = policy.recovery.failure_rules if policy.recovery else ()
        return unlimited and (
            any(group.restart_policy != "Never" for group in job.groups.values())
            or any(rule.action == "Retry" for rule in rules)
        )

    def hears_reports(self, job: Json) -> bool:
        loaded = load(self.plugin, StoredJob.from_json(job))
        return (
            loaded.job.spec.run_policy.recovery is not None
            or any(group.role.reports for group in loaded.job.groups.values())
            or any(isinstance(each, WithStatus) for each in self.plugin.owns)
        )

    def rules(self) -> list[Json]:
        return [*super().rules(), *self.plugin.grants]

    def _plan(
        self, loaded: Loaded, snapshot: Snapshot, inbox: Inbox, blocked_reason: Waiting | None
    ) -> JobPlan:
        framework = loaded.framework
        if loaded.job.spec.run_policy.managed_by not in (None, *framework.managers):
            return JobPlan()
        own = own_status(framework)
        stored = decode_leniently(snapshot.job.status, own.stored_as if own else JobStatus)
        job, defaults, skips = self._with_defaults(loaded, stored, snapshot)
        translation = FrameworkTranslation(
            framework,
            job,
            stored,
            defaults,
            snapshot,
            self.children,
            self._gang,
            blocked_reason,
            self._cluster_domain,
            sets_recovery=loaded.job.spec.run_policy.recovery is not None,
        )
        plan = plan_job(translation, snapshot, inbox, self._status_endpoint)
        return with_events(plan, skips)

    def _with_defaults(
        self, loaded: Loaded, stored: JobStatus, snapshot: Snapshot
    ) -> tuple[Job[Any], JobDefaults | None, list[Event]]:
        """The job as it runs, the defaults that its status shows, and events for those it skips."""
        job, defaults, skipped = self._with_cluster_defaults(loaded, stored, snapshot)
        job = job if loaded.errors else with_recovering_roles(loaded.framework, job)
        return job, defaults, skipped

    def _with_cluster_defaults(
        self, loaded: Loaded, stored: JobStatus, snapshot: Snapshot
    ) -> tuple[Job[Any], JobDefaults | None, list[Event]]:
        meta = snapshot.job.metadata
        kept, _ = without_ttl_if_tracked(stored.defaults, meta)
        if kept:
            taken, _ = defaults_taken(loaded, kept, has_begun=True)
            return with_cluster_defaults(loaded.job, taken), kept, []
        offered, skips = without_ttl_if_tracked(self._defaults.offered_in(meta.namespace), meta)
        # A job's first children can be created before its first status is stored.
        if not (offered or skips) or stored.conditions or any(map(snapshot.owned, self.children)):
            return loaded.job, None, []
        if offered is None:
            return loaded.job, None, skips
        taken, more = defaults_taken(loaded, offered, has_begun=False)
        return with_cluster_defaults(loaded.job, taken), or_none(taken), [*skips, *more]

    def _validate(self, new: Json, old: Json | None) -> list[FieldError]:
        errors = self._errors(new)
        # A job that was stored invalid can still be suspended, and lose its finalizers.
        known = self._errors(old) if old and errors else []
        return [error for error in errors if error not in known]

    def _errors(self, job: Json) -> list[FieldError]:
        stored = StoredJob.from_json(job)
        try:
            loaded = load(self.plugin, stored)
        except InvalidJob as error:
            return error.errors
        # The controller leaves this check to the API server, whose word is final.
        owner = Owner(self.resource, stored.metadata, loaded.framework.operator_name)
        errors = loaded.errors or [
            *FrameworkManifests(loaded.framework, loaded.job, owner).pod_errors()
        ]
        managers = [*loaded.framework.managers, MULTIKUEUE]
        if loaded.job.spec.run_policy.managed_by in (None, *managers):
            return errors
        message = f"must be one of {', '.join(managers)}"
        return [*errors, FieldError("spec.runPolicy.managedBy", message)]

    def _warnings(self, new: Json, old: Json | None) -> list[str]:
        with suppress(InvalidJob):
            loaded = load(self.plugin, StoredJob.from_json(new))
            if not loaded.errors:
                framework, job = loaded.framework, loaded.job
                return [*framework.warnings(job), *ignored_variables(framework, job)]
        return []


def _invalid(errors: list[FieldError]) -> Waiting:
    return Waiting(WaitingReason.INVALID_SPEC, shorten("; ".join(map(str, errors))))


def _unreadable(stored: StoredJob) -> Job[JobSpec]:
    """A job with no replicas, and with each field of its run policy that can be read."""
    spec = msgspec.json.decode(stored.spec)
    given = spec.get("runPolicy") if isinstance(spec, dict) else None
    policy = read_leniently(given, RunPolicy)
    meta = stored.metadata
    return Job(meta.name, meta.namespace, {}, JobSpec(replica_specs={}, run_policy=policy), {})
